"""Make an httpx client."""

import ssl
from collections.abc import Mapping
from typing import Any, TypeVar

import httpx

from cli_chat.core import http

Client = TypeVar("Client", httpx.Client, httpx.AsyncClient)


def new_client(
    kind: type[Client], headers: Mapping[str, str], *, tls: bool = True, **options: Any
) -> Client:
    """Make a client that follows no redirects, which could take a key to another host."""
    with http.explaining_settings(httpx.InvalidURL):
        # Loading the authorities is slow, and plain HTTP never uses them.
        trust = http.authorities() if tls else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        return kind(headers={"User-Agent": http.USER_AGENT, **headers}, verify=trust, **options)
