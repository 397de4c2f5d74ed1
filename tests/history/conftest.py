import os
import subprocess
import sys
from contextlib import ExitStack, closing

import pytest

from cli_chat.history import open_history
from tests.history import support
from tests.history.servers import start_cluster, start_sentinel
from tests.support.fixtures_redis import HOST, redis_starter


@pytest.fixture
def open_store(make_settings):
    with ExitStack() as stores:
        yield lambda **env: stores.enter_context(closing(open_history(make_settings(**env))))


@pytest.fixture
def start_users(workspace):
    """Starts processes that run `support.main`, and lets them go at the same moment."""
    with ExitStack() as running:

        def start(*arguments, env=None, count=1):
            users = []
            for _ in range(count):
                user = subprocess.Popen(
                    [sys.executable, support.__file__, *map(str, arguments)],
                    env={**os.environ, "CLI_CHAT_HOME": str(workspace.root), **(env or {})},
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    text=True,
                )
                users.append(running.enter_context(user))
                running.callback(user.kill)
            assert [user.stdout.readline() for user in users] == ["ready\n"] * count
            for user in users:
                print(file=user.stdin, flush=True)
            return users

        yield start


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with redis_starter(tmp_path_factory) as start:
        yield start_cluster(start)


@pytest.fixture
def cluster_url(shared_cluster):
    for node in shared_cluster:
        node.client.flushall()
    return f"redis+cluster://{','.join(node.address for node in shared_cluster)}"


@pytest.fixture(scope="session")
def shared_sentinel(tmp_path_factory, shared_redis):
    with redis_starter(tmp_path_factory) as start:
        yield start_sentinel(start, shared_redis.port)


@pytest.fixture
def sentinel_url(shared_sentinel, redis_url):
    return f"redis+sentinel://{shared_sentinel.address}/chats/2"


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """The files of a self-signed certificate for 127.0.0.1, and of its key."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test "
        f"-addext subjectAltName=IP:{HOST} -out cert.pem -keyout key.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"
