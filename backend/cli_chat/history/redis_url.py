"""Reading `REDIS_URL`. No message repeats a part of it: that part might be the password."""

from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from cli_chat.core.errors import UsageError

_SCHEMES = (
    "redis",
    "rediss",
    "unix",
    "redis+cluster",
    "rediss+cluster",
    "redis+sentinel",
    "rediss+sentinel",
)
_LOGIN_OPTIONS = ("username", "password", "sentinel_username", "sentinel_password")
_TLS_OPTIONS = (
    "ssl_ca_certs",
    "ssl_certfile",
    "ssl_keyfile",
    "ssl_password",
    "ssl_cert_reqs",
    "ssl_check_hostname",
)
# A URL that is shared with an application may tune its client. Ours has its own time-outs.
_IGNORED_OPTIONS = (
    "client_name",
    "decode_responses",
    "health_check_interval",
    "max_connections",
    "protocol",
    "retry_on_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "socket_timeout",
)
_ENCODE = "In a password, write / ? # @ as %2F %3F %23 %40."


@dataclass(frozen=True, slots=True)
class RedisAddress:
    scheme: str
    nodes: list[tuple[str, int]]
    path: str
    """A Unix socket's file, or the name by which sentinels know the master."""
    db: int
    options: dict[str, Any] = field(repr=False)
    """Logins and TLS settings, under redis-py's names."""

    @property
    def is_cluster(self) -> bool:
        return self.scheme.endswith("+cluster")

    @property
    def is_sentinel(self) -> bool:
        return self.scheme.endswith("+sentinel")

    @property
    def name(self) -> str:
        """Return the URL in full, without logins and options."""
        if self.scheme == "unix":
            return f"unix://{self.path}?db={self.db}"
        hosts = ",".join(
            f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            for host, port in sorted(self.nodes)
        )
        master = f"/{self.path}" if self.is_sentinel else ""
        return f"{self.scheme}://{hosts}{master}/{self.db}"


def parse_redis_url(url: str) -> RedisAddress:
    scheme, separator, rest = url.partition("://")
    scheme = scheme.lower()
    if not separator or scheme not in _SCHEMES:
        raise UsageError(f"REDIS_URL must start with one of {'://, '.join(_SCHEMES)}://.")
    place, _, query = rest.partition("?")
    authority, slash, path = place.partition("/")
    login, _, hosts = authority.rpartition("@")
    username, _, password = map(unquote, login.partition(":"))

    options: dict[str, Any] = dict(parse_qsl(query, keep_blank_values=True))
    db = options.pop("db", "")
    options |= {
        key: value for key, value in [("username", username), ("password", password)] if value
    }
    options = _checked_options(options, tls=scheme.startswith("rediss"))

    if scheme == "unix":
        if hosts or not path:
            raise UsageError(
                "REDIS_URL needs the socket's full path, as in unix:///run/redis.sock."
            )
        return RedisAddress(scheme, [], unquote(slash + path), _database(db), options)

    master, port = "", 6379
    if scheme.endswith("+sentinel"):
        (master, _, path), port = path.partition("/"), 26379
        if not master or "@" in master:
            raise UsageError(f"REDIS_URL needs the master's name: {scheme}://HOST/NAME. {_ENCODE}")
    nodes = [_node(host, port) for host in hosts.split(",")]
    in_path = _database(path.strip("/"))
    address = RedisAddress(scheme, nodes, unquote(master), _database(db) or in_path, options)
    if len(nodes) > 1 and "+" not in scheme:
        raise UsageError("REDIS_URL has several hosts. Use redis+cluster:// or redis+sentinel://.")
    if address.is_cluster and address.db:
        raise UsageError("A Redis Cluster has only database 0. Take the number out of REDIS_URL.")
    return address


def _node(text: str, default_port: int) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{text.strip()}")
        host = parts.hostname or "localhost"
        host.encode("idna")
        if parts.netloc == text.strip():
            return host, default_port if parts.port is None else parts.port
    except ValueError:
        pass
    raise UsageError(f"REDIS_URL has no valid HOST:PORT. {_ENCODE}")


def _database(text: str) -> int:
    if text and not (text.isdecimal() and len(text) < 10):
        raise UsageError(f"The database in REDIS_URL must be a number, as in /0. {_ENCODE}")
    return int(text or 0)


def _checked_options(given: dict[str, str], *, tls: bool) -> dict[str, Any]:
    known = _LOGIN_OPTIONS + _TLS_OPTIONS
    if given.keys() - {*known, *_IGNORED_OPTIONS}:
        raise UsageError(f"REDIS_URL takes only the options db, {', '.join(known)}. {_ENCODE}")
    options: dict[str, Any] = {key: given[key] for key in known if given.get(key)}
    if not tls:
        if options.keys() & _TLS_OPTIONS:
            raise UsageError("REDIS_URL has TLS options but no TLS. Start it with rediss.")
        return options
    verify = options.get("ssl_cert_reqs", "").lower().removeprefix("cert_") != "none"
    check_name = options.get("ssl_check_hostname", "").lower() not in ("false", "no", "off", "0")
    return options | {
        "ssl": True,
        "ssl_cert_reqs": "required" if verify else "none",
        "ssl_check_hostname": verify and check_name,
    }
