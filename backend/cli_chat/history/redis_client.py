"""Talk to a Redis server, cluster or sentinel group: time-outs, retries and errors."""

import logging
import queue
import re
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.retry import Retry

from cli_chat.core.errors import HistoryError
from cli_chat.core.secrets import Redactor
from cli_chat.core.text import printable, shorten
from cli_chat.history.redis_url import RedisAddress

_log = logging.getLogger(__name__)

_CONNECT_SECONDS = 1.8
_REPLY_SECONDS = 1.5
_SENTINEL_SECONDS = 0.6
_RETRY_PAUSE_SECONDS = 0.1

_FAILURES = (exceptions.RedisError, exceptions.RedisClusterException, OSError)
_UNREACHABLE = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterError,
    exceptions.RedisClusterException,
    OSError,
)
# What follows these is our script's digest or text, or a dump of each sentinel's client.
_NOISE = re.compile(" script: |, with args | : <")
_START_IT = "Start it (`make redis` runs a local one), or unset REDIS_URL to use SQLite."
_SEE_LOG = "See its log, and check that nothing else writes to the keys cli-chat:*."
# Words of an error, in lower case, and what to do about it. The first that fits is used.
_REMEDIES = {
    (
        "authenticat",
        "noauth",
        "wrongpass",
        "auth <",
    ): "Check the user name and password in REDIS_URL.",
    ("no permission", "noperm", "acl failure", "user executing"): (
        "Give the user access: ~cli-chat:* +@read +@write +@scripting +@connection +time."
    ),
    ("certificate", "[ssl"): "Check the TLS settings in REDIS_URL, such as ssl_ca_certs.",
    ("maxmemory",): "It is out of memory: raise maxmemory, or delete old conversations.",
    ("read only",): "Point REDIS_URL at the master.",
    ("misconf",): "It cannot write to its disk: free some space there.",
    ("good replicas", "good slaves"): "Bring its replicas back.",
    ("db index",): "Choose another database number in REDIS_URL.",
    ("cluster mode is not", "cluster support disabled"): "Take +cluster out of REDIS_URL.",
    (
        "movederror",
        "error moved ",
        "in cluster mode",
    ): "It is a cluster: start REDIS_URL with redis+cluster://.",
    ("unknown command 'eval'",): "If it is a sentinel, start REDIS_URL with redis+sentinel://.",
    ("no master found",): "Check the sentinels and the master's name in REDIS_URL, or unset it.",
}


class CommandError(HistoryError):
    """Redis answered but refused the command, for example because it is full or read-only."""


class RedisClient:
    """Runs Lua scripts on Redis. It connects when it is first used."""

    def __init__(self, address: RedisAddress) -> None:
        self._address = address
        self._redis: Any = None
        self._connecting = threading.Lock()

    def run(
        self, script: str, keys: Sequence[str], *arguments: object, retry_seconds: float = 0.5
    ) -> Any:
        """Run a script and return its reply. It may run twice, so it must be idempotent.

        A Redis that has answered before is tried for `retry_seconds` seconds; any other, once.
        """
        give_up_at = time.monotonic() + (retry_seconds if self._redis else 0)
        while True:
            try:
                client = self._redis or self._connect_once()
                return client.eval(script, len(keys), *keys, *arguments)
            except _FAILURES as error:
                if is_demoted := "read only replica" in str(error):
                    self._drop_connections()
                is_passing = is_demoted or isinstance(error, _UNREACHABLE)
                if not is_passing or time.monotonic() >= give_up_at:
                    raise self._explain(error) from error
                _log.debug("Trying %s again after %s", self._address.name, type(error).__name__)
                time.sleep(_RETRY_PAUSE_SECONDS)

    def setting(self, name: str) -> str | None:
        """Return a setting of the server, or None if it does not tell, as managed ones do not."""
        with suppress(*_FAILURES):
            return cast(
                str | None, (self._redis or self._connect_once()).config_get(name).get(name)
            )
        return None

    def close(self) -> None:
        client, self._redis = self._redis, None
        if client:
            client.close()

    def _drop_connections(self) -> None:
        """Close the idle connections, which after a failover still lead to the former master."""
        if pool := getattr(self._redis, "connection_pool", None):  # a cluster finds its own way
            pool.disconnect(inuse_connections=False)

    def _connect_once(self) -> Any:
        """Connect, sharing one attempt among the threads that arrive together."""
        if not self._connecting.acquire(timeout=_CONNECT_SECONDS):
            raise exceptions.TimeoutError(f"No answer in {_CONNECT_SECONDS} s")
        try:
            client = self._redis = self._redis or self._connect_in_time()
        finally:
            self._connecting.release()
        return client

    def _connect_in_time(self) -> Any:
        """Connect in a thread, since no socket time-out covers a name look-up or many nodes."""
        outcomes: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def connect() -> None:
            try:
                outcomes.put(_connect(self._address))
            except Exception as error:
                outcomes.put(error)

        threading.Thread(target=connect, name="redis-connect", daemon=True).start()
        try:
            outcome = outcomes.get(timeout=_CONNECT_SECONDS)
        except queue.Empty:
            raise exceptions.TimeoutError(f"No answer in {_CONNECT_SECONDS} s") from None
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def _explain(self, error: Exception) -> HistoryError:
        options = self._address.options
        redact = Redactor(value for key, value in options.items() if key.endswith("password"))
        cause = _NOISE.split(redact(str(error)))[0]
        cause = printable(shorten(cause, 200)).rstrip(".?")
        words = f"{type(error).__name__} {error}".lower()
        remedy = next(
            (fix for signs, fix in _REMEDIES.items() if any(s in words for s in signs)), ""
        )
        name = self._address.name
        if isinstance(error, exceptions.ResponseError) and not isinstance(error, _UNREACHABLE):
            return CommandError(f"Redis at {name} refused: {cause}. {remedy or _SEE_LOG}")
        return HistoryError(f"Cannot reach Redis at {name}: {cause}. {remedy or _START_IT}")


def _connect(address: RedisAddress) -> Any:
    options = {**_timeouts(_REPLY_SECONDS), **address.options}
    sentinel_login = {key: options.pop(f"sentinel_{key}", None) for key in ("username", "password")}
    for option in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
        if option in options and not Path(options[option]).is_file():
            raise HistoryError(
                f"{option} in REDIS_URL is {options[option]}, which is no file. Correct it."
            )
    if address.is_cluster:
        nodes = [ClusterNode(host, port) for host, port in address.nodes]  # type: ignore[no-untyped-call]
        return redis.RedisCluster(startup_nodes=nodes, require_full_coverage=False, **options)
    if address.is_sentinel:
        to_sentinels = {**options, **_timeouts(_SENTINEL_SECONDS), **sentinel_login}
        sentinels = redis.Sentinel(address.nodes, sentinel_kwargs=to_sentinels)
        client = sentinels.master_for(address.path, db=address.db, **options)
    elif address.nodes:
        [(host, port)] = address.nodes
        client = redis.Redis(host, port, address.db, **options)
    else:
        client = redis.Redis(unix_socket_path=address.path, db=address.db, **options)
    client.ping()
    return client


def _timeouts(seconds: float) -> dict[str, Any]:
    """Return options for one short try. By default redis-py waits 5 s and retries ten times."""
    return {
        "socket_timeout": seconds,
        "socket_connect_timeout": seconds,
        "retry": Retry(NoBackoff(), 0),
        "protocol": 2,
    }
