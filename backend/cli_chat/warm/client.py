"""The caller's side: find a worker, hand it the command, and wait for the exit code.

Every warm run imports this, so it uses the C halves of `socket` and `signal`, which load faster.
"""

import _thread
import marshal
import os
import sys
from zlib import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
else:
    import _signal as signal
    import _socket as socket

_CONNECT_SECONDS = 2
_FORWARDED = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGWINCH", "SIGTSTP")
# The interpreter and its libraries read these as they load, too early for a fork to change them.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "DYLD_", "OMP_", "OPENBLAS_", "ORT_")


def hand_over(module: str) -> None:
    """Have a worker run the module's command, and exit with its code. Returns if none can."""
    if os.name != "posix" or None in (sys.stdin, sys.stdout, sys.stderr) or _needs_own_terminal():
        return
    try:
        path, files = _socket_path(), _inherited_files()
    except OSError:
        return
    connection = socket.socket(socket.AF_UNIX)
    terminal, forks_end = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        connection.settimeout(_CONNECT_SECONDS)
        connection.connect(path)
        fork = int(connection.recv(16))
        connection.settimeout(None)
        _send_request(connection, module, files, forks_end.fileno())
    except (OSError, ValueError):
        for each in (connection, terminal, forks_end):
            each.close()
        _start_worker(path)
        return
    if os.isatty(0):
        _thread.start_new_thread(_serve_terminal, (terminal,))
    _wait_for(fork, connection)


def _needs_own_terminal() -> bool:
    """Return whether the command needs the shell's job control, which a fork cannot use."""
    flags = (each for each in sys.argv[1:] if each[:1] == "-" and each[:2] != "--")
    if os.isatty(0) and ("--interactive" in sys.argv or any("i" in each for each in flags)):
        return True
    for fd in filter(os.isatty, (1, 2)):
        import termios

        return bool(termios.tcgetattr(fd)[3] & termios.TOSTOP)
    return False


def stop_workers() -> int:
    """Stop the user's workers, and return how many there were. Running commands finish."""
    from glob import escape, glob

    return sum(map(_stop, glob(f"{escape(_private_folder())}/*.pid"))) if os.name == "posix" else 0


def _stop(pid_file: str) -> bool:
    """Stop a worker. It holds the file's lock while it lives, so the pid is never another's."""
    import fcntl

    with open(pid_file) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if pid := lock.read():
                os.killpg(int(pid), signal.SIGKILL)
                fcntl.flock(lock, fcntl.LOCK_EX)
                return True
    return False


def _inherited_files() -> list[int]:
    """Return the open descriptors: the three streams, and any such as a shell's <(...)."""
    listed = os.listdir("/dev/fd")
    return sorted({0, 1, 2} | {int(fd) for fd in listed if os.path.exists(f"/dev/fd/{fd}")})


def _send_request(connection: socket.socket, module: str, files: list[int], terminal: int) -> None:
    umask = os.umask(0)
    os.umask(umask)
    request = marshal.dumps(
        (module, sys.argv, sys.path, dict(os.environ), os.getcwd(), umask, files)
    )
    rights = b"".join(fd.to_bytes(4, sys.byteorder) for fd in [*files, terminal])
    connection.sendmsg([b"\0"], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, rights)])
    connection.sendall(request)


def _serve_terminal(fork: socket.socket) -> None:
    """Read the terminal for the fork. In the background, the system then stops this job.

    A request is a number of bytes. With 0, the fork only asks to be in the foreground.
    """
    import termios

    signal.pthread_sigmask(signal.SIG_BLOCK, [getattr(signal, name) for name in _FORWARDED])
    while True:
        size = int(fork.recv(16))
        try:
            if not size:
                termios.tcdrain(0)
            data = os.read(0, size) if size else b""
        except (OSError, termios.error):  # the terminal is gone
            data = b""
        fork.send(b"+" + data)


def _wait_for(fork: int, connection: socket.socket) -> None:
    def send(number: int) -> None:
        try:  # noqa: SIM105 - contextlib is slow to import
            os.killpg(fork, number)
        except ProcessLookupError:
            pass

    def forward(number: int, _frame: object) -> None:
        if number != signal.SIGTSTP:
            return send(number)
        send(signal.SIGSTOP)  # outside a shell's job, SIGTSTP is ignored
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)  # returns after fg or bg
        signal.signal(number, forward)
        return send(signal.SIGCONT)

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


def _private_folder() -> str:
    """Return the folder for sockets, or raise `OSError` unless it is this user's alone."""
    parent = os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("TMPDIR") or "/tmp"
    folder = f"{parent}/cli-chat-{os.geteuid()}"
    os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is open to other users.")
    return folder


def _socket_path() -> str:
    """Return the worker's socket, named for the settings that a fork cannot change."""
    import resource

    variables = sorted(each for each in os.environ.items() if each[0].startswith(_READ_AT_START))
    limits = [getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")]
    identity = (
        (sys.executable, sys.version, __file__),
        (variables, os.getegid(), os.getgroups(), list(map(resource.getrlimit, limits))),
    )
    return f"{_private_folder()}/{crc32(ascii(identity).encode()):08x}"
