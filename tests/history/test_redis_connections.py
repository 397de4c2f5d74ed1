"""Logins, TLS, sockets, and failing over."""

import tempfile

import pytest

from cli_chat.core.errors import HistoryError
from cli_chat.history.redis import RedisHistory
from cli_chat.history.redis_url import parse_redis_url
from tests.history.servers import start_cluster, start_sentinel
from tests.history.support import take_turn, turn
from tests.support.fixtures_redis import HOST
from tests.support.http import free_port
from tests.support.waiting import wait_until

RIGHTS = "~cli-chat:* +@read +@write +@scripting +@connection +time -@dangerous"


@pytest.fixture
def chat(open_store):
    """Takes a turn through a URL, and gives its number."""
    return lambda url: take_turn(open_store(REDIS_URL=url)).number


@pytest.fixture
def tls(certificate):
    """A port, and the configuration that serves TLS on it."""
    cert, key = certificate
    port = free_port()
    files = [f'tls-cert-file "{cert}"', f'tls-key-file "{key}"', f'tls-ca-cert-file "{cert}"']
    return port, [f"tls-port {port}", *files]


def test_passwords_and_users(start_redis, chat):
    server = start_redis(
        f"user ada on >hers {RIGHTS}",
        "user bob on >his ~other:* +@all",
        password="p@ss/word",
    )
    assert chat(f"redis://:p%40ss%2Fword@{server.address}") == 1
    assert chat(f"redis://{server.address}?password=p%40ss%2Fword") == 2
    assert chat(f"redis://ada:hers@{server.address}") == 3
    for login, remedy in [("", "password"), (":s3cret@", "password"), ("bob:his@", "access")]:
        with pytest.raises(HistoryError, match=remedy) as caught:
            chat(f"redis://{login}{server.address}")
        assert "s3cret" not in str(caught.value)


def test_databases_are_apart(shared_redis, redis_url, chat):
    assert [chat(f"redis://{shared_redis.address}/{db}") for db in (0, 1, 0)] == [1, 1, 2]
    with pytest.raises(HistoryError, match="another database number"):
        chat(f"redis://{shared_redis.address}/99")


def test_a_unix_socket(start_redis, chat):
    # Not under tmp_path, which can be longer than a socket's path may be.
    with tempfile.TemporaryDirectory() as folder:
        start_redis(f"unixsocket {folder}/redis.sock", password="s3cret")
        assert chat(f"unix://:s3cret@{folder}/redis.sock?db=1") == 1


def test_tls_checks_the_certificate_and_the_name(start_redis, chat, tls, certificate):
    port, config = tls
    start_redis(*config, "tls-auth-clients no")
    trust = f"ssl_ca_certs={certificate[0]}"
    assert chat(f"rediss://{HOST}:{port}?{trust}") == 1
    assert chat(f"rediss://localhost:{port}?{trust}&ssl_check_hostname=false") == 2
    assert chat(f"rediss://{HOST}:{port}?ssl_cert_reqs=none") == 3
    for url in (f"rediss://{HOST}:{port}", f"rediss://localhost:{port}?{trust}"):
        with pytest.raises(HistoryError, match=r"certificate verify failed.*TLS settings"):
            chat(url)
    with pytest.raises(HistoryError, match=r"ssl_ca_certs.*absent\.pem"):
        chat(f"rediss://{HOST}:{port}?ssl_ca_certs=absent.pem")


def test_a_cluster_with_a_user_and_client_certificates(start_redis, chat, tls, certificate):
    (port, config), (cert, key) = tls, certificate
    start_cluster(
        start_redis,
        *config,
        "tls-cluster yes",
        f"cluster-announce-ip {HOST}",
        f"user ada on >hers {RIGHTS} +cluster|slots",
        masters=1,
        password="s3cret",
    )
    options = f"ssl_ca_certs={cert}&ssl_certfile={cert}&ssl_keyfile={key}"
    assert chat(f"rediss+cluster://ada:hers@{HOST}:{port}?{options}") == 1


def test_sentinels_with_tls_and_a_password_of_their_own(start_redis, chat, tls, certificate):
    (master_port, config), port = tls, free_port()
    config += ["tls-auth-clients no", "tls-replication yes"]
    start_redis(*config, password="s3cret")
    own = [f"tls-port {port}", "sentinel auth-pass chats s3cret"]
    start_sentinel(start_redis, master_port, *config, *own, password="theirs")
    url = f"rediss+sentinel://:s3cret@{HOST}:{free_port()},{HOST}:{port}/chats"
    url += f"?ssl_ca_certs={certificate[0]}"
    assert chat(f"{url}&sentinel_password=theirs") == 1
    with pytest.raises(HistoryError, match="password"):
        chat(url)


def test_the_wrong_kind_of_url_is_named(shared_redis, shared_sentinel, shared_cluster, chat):
    with pytest.raises(HistoryError, match=r"Take \+cluster out"):
        chat(f"redis+cluster://{shared_redis.address}")
    with pytest.raises(HistoryError, match="master's name"):
        chat(f"redis+sentinel://{shared_sentinel.address}/other")
    with pytest.raises(HistoryError, match=r"redis\+sentinel://"):
        chat(shared_sentinel.url)
    with pytest.raises(HistoryError, match=r"redis\+cluster://"):
        chat(shared_cluster[0].url)


def test_a_cluster_spreads_conversations(cluster_url, shared_cluster, open_store):
    history = open_store(REDIS_URL=cluster_url)
    for number in range(30):
        history.append([turn(1, f"c{number}")])
    assert all(node.client.dbsize() for node in shared_cluster)


def assert_survives_failover(url, master, replica):
    """The master is killed in the middle of a turn."""
    history = RedisHistory(parse_redis_url(url), append_seconds=60)
    names = [f"c{number}" for number in range(12)]
    for name in names:
        history.append([turn(1, name)])
    wait_until(lambda: 0 < master.client.dbsize() == replica.client.dbsize())
    with history.lock("c0"):
        master.kill()
        for name in names:
            history.append([turn(2, name)])
    assert replica.client.info("replication")["role"] == "master"
    newcomer = RedisHistory(parse_redis_url(url))
    assert [summary.turn_count for summary in newcomer.summaries()] == [2] * len(names)


def test_a_cluster_fails_over(start_redis):
    master, other, _, replica = start_cluster(start_redis, "cluster-node-timeout 1000", replicas=1)
    assert_survives_failover(f"redis+cluster://{master.address},{other.address}", master, replica)


def test_sentinels_fail_over(start_redis):
    master = start_redis()
    replica = start_redis(f"replicaof {HOST} {master.port}")
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    sentinel = start_sentinel(
        start_redis, master.port, "sentinel down-after-milliseconds chats 1000"
    )
    wait_until(lambda: sentinel.client.sentinel_slaves("chats"))
    assert_survives_failover(f"redis+sentinel://{sentinel.address}/chats", master, replica)
