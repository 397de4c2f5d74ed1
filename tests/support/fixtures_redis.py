"""Real Redis servers on loopback."""

import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.http import free_port
from tests.support.waiting import wait_until

HOST = "127.0.0.1"


class RedisServer:
    """A redis-server process. `config` is lines of redis.conf; `client` is a redis-py client."""

    def __init__(self, folder, *config, password=None, sentinel=False):
        import redis
        from redis.backoff import NoBackoff
        from redis.retry import Retry

        program = shutil.which("redis-server")
        if not program:
            pytest.fail('These tests need redis-server: PATH="$(scripts/ensure-redis.sh):$PATH"')
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.url = f"redis://{f':{password}@' if password else ''}{self.address}/0"
        self.client = redis.Redis(
            HOST, self.port, password=password, socket_timeout=10, retry=Retry(NoBackoff(), 1)
        )
        self._log = folder / "redis.log"
        self._command = [program, folder / "redis.conf", *(["--sentinel"] if sentinel else [])]
        lines = [f"bind {HOST}", f"port {self.port}", f'dir "{folder}"']
        lines += [] if sentinel else ['save ""', "repl-diskless-sync-delay 0"]
        lines += [f'requirepass "{password}"'] if password else []
        (folder / "redis.conf").write_text("\n".join([*lines, *config, ""]))

    def start(self):
        """Also after `kill`: the port and the folder stay the same."""
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            )
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.client.close()

    def restart(self):
        """The data survives only with `appendonly yes` in the config."""
        self.kill()
        self.start()

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def configure(self, **settings):
        """`configure(maxmemory=1)` makes it refuse writes for lack of memory."""
        for name, value in settings.items():
            self.client.config_set(name.replace("_", "-"), value)

    def make_read_only(self):
        """By making it the replica of a port where nothing listens."""
        self.client.replicaof(HOST, free_port())

    def _answers(self):
        import redis

        assert self.process.poll() is None, self._log.read_text()
        try:
            return self.client.ping()
        except redis.ConnectionError:
            return False


@contextmanager
def redis_starter(tmp_path_factory):
    """A function that starts servers, which last until the end of the block."""
    with ExitStack() as servers:

        def start(*config, **options):
            server = RedisServer(tmp_path_factory.mktemp("redis"), *config, **options)
            servers.callback(server.kill)
            server.start()
            return server

        yield start


@pytest.fixture
def start_redis(tmp_path_factory):
    """`start_redis("appendonly yes", password=...)` gives a `RedisServer` of the test's own."""
    with redis_starter(tmp_path_factory) as start:
        yield start


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with redis_starter(tmp_path_factory) as start:
        yield start()


@pytest.fixture
def redis_url(shared_redis):
    """An empty database."""
    shared_redis.client.flushall()
    return shared_redis.url


@pytest.fixture(params=["sqlite", "redis"])
def store_env(request):
    """The variables that choose each store."""
    return {"REDIS_URL": request.getfixturevalue("redis_url")} if request.param == "redis" else {}
