"""Who may call: the lists of hosts, origins and proxies, and the key of the /v1 routes."""

import hmac
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from ipaddress import IPv6Address, ip_address, ip_network
from typing import Self

import httpx
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.middleware.proxy_headers import ProxyHeadersMiddleware

from cli_chat.app.visitors.log import log, warn_once
from cli_chat.core.errors import UsageError
from cli_chat.core.text import printable
from cli_chat.server.schema import error_response

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ORIGIN = re.compile(r"https?://[^\s/?#*@]+")
_SIGNS_OF_A_PROXY = ("x-forwarded-for", "forwarded", "x-real-ip", "via")
_MAX_LOGGED_REFUSALS = 100


@dataclass(frozen=True, slots=True)
class Access:
    origins: list[str]
    hosts: list[str]
    proxies: list[str]
    key: str | None = field(repr=False)
    _logged: set[str] = field(default_factory=set, repr=False)

    @classmethod
    def of(
        cls, origins: Sequence[str], hosts: Sequence[str], proxies: Sequence[str], key: str | None
    ) -> Self:
        """Read the lists as people write them, and refuse an entry that could never match."""
        for proxy in proxies:
            try:
                ip_network(proxy)
            except ValueError:
                raise UsageError(
                    f"{proxy!r} is no proxy's address. Write it as 127.0.0.1 or 10.0.0.0/8."
                ) from None
        names = [_punycode(_host_name(each.split("://")[-1].rstrip("/"))) for each in hosts]
        names = [each for each in names if each not in _LOOPBACK]
        return cls([_origin(each) for each in origins], names, list(proxies), key)

    def middleware(self) -> list[Middleware]:
        return [
            Middleware(_UnmapIpv4),
            Middleware(ProxyHeadersMiddleware, self.proxies),
            Middleware(_CheckHostAndOrigin, self),
            Middleware(
                CORSMiddleware,
                allow_origins=self.origins,
                allow_methods=["GET", "POST", "PUT", "DELETE"],
                allow_headers=["*"],  # SDKs and tracing libraries add their own
                expose_headers=["Retry-After"],
            ),
        ]

    def refusal(self, headers: Headers) -> tuple[int, str] | None:
        """Return the status and the message with which to refuse a request, if any."""
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if not any(fnmatchcase(_host_name(host), each) for each in (*_LOOPBACK, *self.hosts)):
            self._log_refusal("host", _host_name(host))
            return 400, "This host is not allowed. The server's owner can add it with --allow-host."
        if origin is None or origin.lower().partition("://")[2] == host:
            return None
        if origin not in self.origins and "*" not in self.origins:
            self._log_refusal("origin", origin)
            return 403, "This origin is not allowed. The owner can add it with --allow-origin."
        return None

    def _log_refusal(self, kind: str, name: str) -> None:
        """Tell the owner of each refused name once, with the option that allows it."""
        if name not in self._logged and len(self._logged) < _MAX_LOGGED_REFUSALS:
            self._logged.add(name)
            shown = shlex.quote(printable(name[:200]))
            log.warning("Refused the %s %s. If it is yours: --allow-%s %s", *[kind, shown] * 2)

    @property
    def _is_deployed(self) -> bool:
        embedders = (_host_name(each.partition("://")[2]) for each in self.origins)
        return bool(self.hosts or self.proxies or any(x not in _LOOPBACK for x in embedders))

    def require_key(self, request: Request) -> None:
        """Raise 401 unless the request has the key, or none is set and all is on this machine.

        A proxy's requests come from loopback too, so any sign of a proxy makes the key needed.
        """
        if self.key:
            scheme, _, given = request.headers.get("authorization", "").partition(" ")
            if scheme.lower() == "bearer" and hmac.compare_digest(
                given.encode(), self.key.encode()
            ):
                return
        elif not self._is_deployed and is_local(request):
            return
        message = "This route needs the server's CLI_CHAT_SERVER_KEY, as a bearer token."
        raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})


def visitor_address(request: Request) -> str:
    """Return the address that the limits count by. One visitor has a whole /64 of IPv6."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        if isinstance(address := ip_address(host), IPv6Address):
            return str(address.ipv4_mapped or ip_network((address, 64), strict=False))
    return host


def warn_of_unnamed_proxy(request: Request) -> None:
    """Tell the owner if an address over its limit seems to stand for many visitors."""
    first_hop = request.headers.get("x-forwarded-for", "").partition(",")[0].strip()
    if first_hop and request.client and _host_name(first_hop) != request.client.host:
        warn_once(
            "An address over its limit was forwarding for others, who all share that limit. "
            "Name your proxy, and each range of your CDN, with --trust-proxy."
        )


def _origin(written: str) -> str:
    """Return an origin as browsers send it: lower case, in Punycode, with no default port."""
    origin = written.strip().lower().rstrip("/")
    if origin == "*":
        return origin
    with suppress(httpx.InvalidURL):
        if _ORIGIN.fullmatch(origin):
            url = httpx.URL(origin)
            return f"{url.scheme}://{url.netloc.decode()}"
    raise UsageError(f"{written!r} is no origin. Write it as https://www.example.com.")


def _punycode(pattern: str) -> str:
    """Encode the accented labels of a host name, and leave any wildcard as it is."""
    try:
        labels = pattern.split(".")
        return ".".join(x if x.isascii() else httpx.URL(host=x).netloc.decode() for x in labels)
    except httpx.InvalidURL:
        raise UsageError(f"{pattern!r} is no host name. Write it as chat.example.com.") from None


def is_local(request: Request) -> bool:
    """True for a request from this machine that has passed through no proxy."""
    is_direct = not any(name in request.headers for name in _SIGNS_OF_A_PROXY)
    return is_direct and request.client is not None and request.client.host in _LOOPBACK


def _host_name(host: str) -> str:
    """Return a host without its port or brackets."""
    if host.startswith("["):
        return host[1:].partition("]")[0].lower()
    return (host.partition(":")[0] if host.count(":") == 1 else host).lower()


@dataclass(frozen=True, slots=True)
class _CheckHostAndOrigin:
    app: ASGIApp
    access: Access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A load balancer asks for the health by a worker's own address.
        is_checked = scope["type"] == "http" and not scope["path"].endswith("/healthz")
        refusal = self.access.refusal(Headers(scope=scope)) if is_checked else None
        await (error_response(*refusal) if refusal else self.app)(scope, receive, send)


@dataclass(frozen=True, slots=True)
class _UnmapIpv4:
    """Reports an IPv4 client of an IPv6 socket, `::ffff:127.0.0.1`, by its IPv4 address."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if (client := scope.get("client")) and "." in client[0]:
            scope["client"] = client[0].removeprefix("::ffff:"), client[1]
        await self.app(scope, receive, send)
