"""Kept-alive connections to one server, for any number of threads.

They use httpcore, the transport under httpx, which loads in a third of the time.
"""

import os
import socket
import sys
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from ipaddress import ip_address, ip_network
from ssl import SSLContext
from urllib.parse import SplitResult, quote, unquote, urlsplit

import httpcore
from socksio import SOCKSError

from cli_chat.core import http
from cli_chat.core.errors import describe
from cli_chat.models.endpoints import Endpoint
from cli_chat.models.errors import RequestError

_UNREACHABLE = httpcore.ConnectError, httpcore.ConnectTimeout, httpcore.ProxyError, SOCKSError
_BROKEN = httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException, zlib.error

_CONNECT_SECONDS = 10
_DRAIN_SECONDS = 0.5
_IDLE_SECONDS = 60
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_ERROR_BYTES = 64_000
_PROXY_SCHEMES = ("http", "https", "socks5", "socks5h")
_UNQUOTED = "%/?:@!$&'()*+,;=[]"
_HEADERS = {
    "User-Agent": http.USER_AGENT,
    "Content-Type": "application/json",
    "Accept": "*/*",
    # Compression would hold tokens back, and let a small reply swell past our limits.
    "Accept-Encoding": "identity",
}


class Reply:
    """A server's reply, whose body is still to be read."""

    def __init__(self, response: httpcore.Response) -> None:
        self._response = response
        self.status = response.status
        self.chunks = response.iter_stream()
        if self.headers.get("content-encoding", "").lower() in ("gzip", "deflate"):
            self.chunks = map(zlib.decompressobj(_GZIP_OR_ZLIB).decompress, self.chunks)

    @property
    def headers(self) -> dict[str, str]:
        """Its headers, with their names in lower case."""
        pairs = self._response.headers
        return {name.decode().lower(): value.decode(errors="replace") for name, value in pairs}

    def error_text(self) -> str:
        """Return the start of the body, or nothing if it breaks off: the status says enough."""
        with suppress(*_BROKEN):
            return http.read_up_to(_ERROR_BYTES, self.chunks).decode(errors="replace")
        return ""

    def drain(self) -> None:
        """Read the body to its end, which frees its connection. Hang up if that takes long."""
        connection = self._response.extensions["network_stream"].get_extra_info("socket")

        def hang_up() -> None:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

        timer = threading.Timer(_DRAIN_SECONDS, hang_up)
        timer.start()
        try:
            with suppress(*_BROKEN):
                for _ in self.chunks:
                    pass
        finally:
            timer.cancel()


class Connections:
    """Lends each request a pool of its own, the most recently used one first.

    In one shared pool, every request takes time that grows with the square of the number of
    open connections.
    """

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._url = endpoint, endpoint.url
        self._lock = threading.Lock()
        self._all: set[httpcore.ConnectionPool] = set()
        self._idle: list[httpcore.ConnectionPool] = []

    def prepare(self) -> None:
        """Read the proxy settings and load the trusted authorities."""
        with self._borrow():
            pass

    @contextmanager
    def post(self, content: bytes, seconds: float | None) -> Iterator[Reply]:
        """Send JSON, and follow no redirect. A silence of `seconds` raises `TimeoutError`."""
        endpoint = self._endpoint
        connect = min(seconds or _CONNECT_SECONDS, _CONNECT_SECONDS)
        limits = {"timeout": {"connect": connect, "read": seconds, "write": seconds}}
        try:
            url = _as_ascii(self._url)
            given = {"Host": _host_header(url), **_HEADERS, **endpoint.headers}
            headers = [(name.encode(), value.encode()) for name, value in given.items()]
            with (
                self._borrow() as pool,
                pool.stream(
                    "POST", url, headers=headers, content=content, extensions=limits
                ) as got,
            ):
                yield Reply(got)
        except (httpcore.ReadTimeout, httpcore.WriteTimeout) as error:
            raise TimeoutError from error
        except _UNREACHABLE as error:
            cause = f"cannot be reached at {endpoint}"
            remedy = http.connection_remedy(error, endpoint.url_variable)
            raise RequestError(cause, remedy, str(error), not http.is_untrusted(error)) from error
        except _BROKEN as error:
            raise RequestError("broke off", detail=describe(error), transient=True) from error
        except UnicodeError as error:
            remedy = f"Correct {endpoint.url_variable}."
            raise RequestError("has an invalid address", remedy, str(error)) from error

    def close(self) -> None:
        """Close every connection. A later request opens a new one."""
        with self._lock:
            for pool in self._all:
                pool.close()
            self._all, self._idle = set(), []

    @contextmanager
    def _borrow(self) -> Iterator[httpcore.ConnectionPool]:
        with self._lock:
            pool = self._idle.pop() if self._idle else self._open()
        try:
            yield pool
        finally:
            with self._lock:
                if pool in self._all:
                    self._idle.append(pool)
                else:
                    pool.close()

    def _open(self) -> httpcore.ConnectionPool:
        with http.explaining_settings():
            pool = httpcore.ConnectionPool(
                self._trust, _proxy_for(self._url), keepalive_expiry=_IDLE_SECONDS
            )
        self._all.add(pool)
        return pool

    @cached_property
    def _trust(self) -> SSLContext | None:
        return http.authorities() if self._url.scheme == "https" else None


def _proxy_for(url: SplitResult) -> httpcore.Proxy | None:
    """Return the proxy that the environment or the system names for an address."""
    if sys.platform == "linux" and not any(name.lower().endswith("_proxy") for name in os.environ):
        return None  # only variables can name one there, and the import below is slow
    from urllib.request import getproxies, proxy_bypass

    proxies = getproxies()
    given = proxies.get(url.scheme) or proxies.get("all")
    exempt = (each.strip().lower() for each in proxies.get("no", "").split(","))
    if not given or proxy_bypass(url.netloc) or any(_exempts(each, url) for each in exempt):
        return None
    proxy = urlsplit(given if "://" in given else f"http://{given}")
    if proxy.scheme not in _PROXY_SCHEMES or not proxy.hostname:
        raise ValueError("not a proxy's address")
    login = unquote(proxy.username or "").encode(), unquote(proxy.password or "").encode()
    return httpcore.Proxy(_as_ascii(proxy), login if any(login) else None)


def _exempts(entry: str, url: SplitResult) -> bool:
    """True if an entry of NO_PROXY covers the URL in a way that `proxy_bypass` does not know."""
    with suppress(ValueError):
        return ip_address(url.hostname or "") in ip_network(entry, strict=False)
    scheme, _, host = entry.partition("://")
    return entry == "*" or (
        "://" in entry and scheme in ("all", url.scheme) and host in ("", url.hostname, url.netloc)
    )


def _as_ascii(url: SplitResult) -> httpcore.URL:
    target = (url.path or "/") + (f"?{url.query}" if url.query else "")
    if not (host := url.hostname or "").isascii():
        import idna  # Python's own codec is older, and sends `ß` to another host

        host = idna.encode(host).decode()
    return httpcore.URL(
        scheme=url.scheme, host=host, port=url.port, target=quote(target, _UNQUOTED)
    )


def _host_header(url: httpcore.URL) -> str:
    host = f"[{url.host.decode()}]" if b":" in url.host else url.host.decode()
    return (
        host
        if url.port in (None, {b"http": 80, b"https": 443}[url.scheme])
        else f"{host}:{url.port}"
    )
