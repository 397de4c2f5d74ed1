"""The caller's side. `socket` and `signal` take longer to import than their C halves."""

import marshal
import os
import sys

from cli_chat.warm.address import socket_path

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
else:
    import _signal as signal
    import _socket as socket

_PATIENCE_SECONDS = 2
_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGWINCH", "SIGTSTP", "SIGCONT")


def hand_over(module: str) -> None:
    """Have a worker run the module's command, and exit with its code. Returns if none can."""
    if os.name != "posix" or None in (sys.stdin, sys.stdout, sys.stderr):
        return
    try:
        path, files = socket_path(), _inherited_files()
    except OSError:
        return
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.settimeout(_PATIENCE_SECONDS)
        connection.connect(path)
        fork = int(connection.recv(16))
        connection.settimeout(None)
        _send_request(connection, module, files)
    except (OSError, ValueError):
        connection.close()
        _start_worker(path)
        return
    _wait_for(fork, connection)


def _inherited_files() -> list[int]:
    """The three streams, and any more, such as a shell's <(...)."""
    listed = os.listdir("/dev/fd")
    return sorted({0, 1, 2} | {int(fd) for fd in listed if os.path.exists(f"/dev/fd/{fd}")})


def _send_request(connection: socket.socket, module: str, files: list[int]) -> None:
    umask = os.umask(0)
    os.umask(umask)
    request = marshal.dumps(
        (module, sys.argv, sys.path, dict(os.environ), os.getcwd(), umask, files)
    )
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in files)
    connection.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
    connection.sendall(request)


def _wait_for(fork: int, connection: socket.socket) -> None:
    def forward(number: int, _frame: object) -> None:
        # The fork has no terminal of its own, so only SIGSTOP can suspend it.
        suspends = number == signal.SIGTSTP
        try:
            os.killpg(fork, signal.SIGSTOP if suspends else number)
        except ProcessLookupError:
            return
        if suspends:
            os.kill(os.getpid(), signal.SIGSTOP)

    for name in _FORWARDED:
        if signal.getsignal(number := getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(number, forward)
    try:
        os._exit(connection.recv(1)[0])
    except (OSError, IndexError):  # the fork was killed, as this process would have been
        os.kill(os.getpid(), signal.SIGKILL)


def _start_worker(path: str) -> None:
    from contextlib import suppress
    from subprocess import DEVNULL, Popen

    # Not with -m, or Click would name every command after that module.
    command = [sys.executable, "-P", "-c", "from cli_chat.warm.worker import main; main()", path]
    with suppress(OSError):
        Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
