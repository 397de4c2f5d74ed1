"""Listen on a port, and run the app under uvicorn in one process or several."""

import os
import socket
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from uvicorn.supervisors import Multiprocess

from cli_chat.core import limits
from cli_chat.core.errors import CliChatError, UsageError

_BACKLOG = 2_048
_LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "WARNING", "propagate": False}
        for name in ("uvicorn", "cli_chat.server")
    },
}
_NOT_STARTED = "The server did not start. Mend what the lines above name."


class _Supervisor(Multiprocess):
    """Ends with the exit code that one process would. Uvicorn's own always reports success."""

    _ending: BaseException | None = CliChatError(_NOT_STARTED)

    def run(self) -> None:
        super().run()
        if self._ending:
            raise self._ending

    def keep_subprocess_alive(self) -> None:
        # While we hold a worker's end of its pipe, a check that it dies during waits a minute.
        for process in self.processes:
            process.child_conn.close()
        super().keep_subprocess_alive()

    def handle_int(self) -> None:
        self._ending = KeyboardInterrupt()
        super().handle_int()

    def handle_term(self) -> None:
        self._ending = None
        super().handle_term()


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """Return a listening socket, and the address at which to reach it."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        both = host == "::" and socket.has_dualstack_ipv6()
        listener = socket.create_server(
            address, family=family, backlog=_BACKLOG, dualstack_ipv6=both
        )
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else "there is no such host"
        raise UsageError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from error
    # Accepted sockets inherit it. Without it, a stream's small writes wait for each other.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return listener, f"http://{f'[{shown}]' if ':' in shown else shown}:{listener.getsockname()[1]}"


def run(make_app: Callable[[], Starlette], listener: socket.socket, workers: int) -> None:
    """Serve until a signal. Several workers each get `make_app` pickled; a dead one is replaced."""
    config = uvicorn.Config(
        make_app,
        factory=True,
        workers=workers,
        lifespan="on",
        ws="none",
        backlog=_BACKLOG,
        log_config=_LOGGING,
        access_log=False,  # a path holds the visitor's token
        proxy_headers=False,  # the app has its own list of proxies
        server_header=False,
        timeout_keep_alive=75,
        timeout_worker_healthcheck=60,
        timeout_graceful_shutdown=limits.SERVED_TURN_SECONDS,
    )
    if workers > 1:
        _Supervisor(config, sockets=[listener]).run()
        return
    server = uvicorn.Server(config)
    server.run([listener])
    if not server.started:
        raise CliChatError(_NOT_STARTED)
