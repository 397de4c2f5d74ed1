"""Keeping a public site from leading the crawler into a private network."""

import asyncio
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

import httpx

from cli_chat.crawl.results import UnusableError

IpAddress = IPv4Address | IPv6Address

_PRIVATE_SUFFIXES = (".localhost", ".local", ".localdomain", ".internal", ".home.arpa")
_NAT64 = ip_network("64:ff9b::/96")


class AddressGuard:
    """Refuses private addresses, unless the site itself is private, as one on localhost is."""

    def __init__(self, start: httpx.URL) -> None:
        self._site_host = _host(start)
        self._site_is_private: bool | None = None
        self._lookups: dict[str, list[IpAddress]] = {}

    async def check(self, url: httpx.URL) -> None:
        """Raise UnusableError if the site may not lead to this host."""
        host = _host(url)
        if self._site_is_private is None:
            self._site_is_private = await self._is_private(self._site_host, all)
        if host == self._site_host:
            return
        if self._site_is_private:
            with suppress(ValueError):  # a name is checked when it is connected to
                if not self._accepts(host, ip_address(host)):
                    raise _refusal()
        elif await self._is_private(host, any):
            raise _refusal()

    def connection_check(self, url: httpx.URL) -> Callable[[str, dict[str, Any]], Awaitable[None]]:
        """Return an httpx hook that checks the peer before a byte is sent, as DNS can change."""
        host, direct = _host(url), False

        async def trace(event: str, info: dict[str, Any]) -> None:
            nonlocal direct
            if event == "connection.connect_tcp.started":
                direct = info["host"] == host  # a proxy is the user's own, wherever it is
            elif event == "connection.connect_tcp.complete" and direct:
                stream = info["return_value"]
                peer = stream.get_extra_info("server_addr")
                if not (peer and self._accepts(host, ip_address(peer[0]))):
                    await stream.aclose()
                    raise _refusal()

        return trace

    def _accepts(self, host: str, peer: IpAddress) -> bool:
        if host == self._site_host and is_public(peer):
            self._site_is_private = False
        if not self._site_is_private:
            return is_public(peer)
        # Clouds serve a machine's credentials at a link-local address.
        return host == self._site_host or not _unwrapped(peer).is_link_local

    async def _is_private(self, host: str, quantifier: Callable[[list[bool]], bool]) -> bool:
        if host not in self._lookups:
            self._lookups[host] = await _look_up(host)
        if addresses := self._lookups[host]:
            return quantifier([not is_public(address) for address in addresses])
        # Only a proxy can still resolve it, so the name is all that there is to go by.
        name = host.rstrip(".")
        return "." not in name or name.endswith(_PRIVATE_SUFFIXES)


def is_public(address: IpAddress) -> bool:
    address = _unwrapped(address)
    return address.is_global and not address.is_multicast


def _unwrapped(address: IpAddress) -> IpAddress:
    """Return the IPv4 address that an IPv6 address stands for, or else the address itself."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


async def _look_up(host: str) -> list[IpAddress]:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return [ip_address(entry[4][0]) for entry in found]


def _host(url: httpx.URL) -> str:
    return url.raw_host.decode()


def _refusal() -> UnusableError:
    return UnusableError("a private address, which the site may not lead to")
