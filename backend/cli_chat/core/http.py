"""What all our HTTP clients share: their set-up, the wait before a retry, and size limits."""

import random
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, TypeVar

import httpx

from cli_chat.core.errors import UsageError

Client = TypeVar("Client", httpx.Client, httpx.AsyncClient)

MAX_RETRY_SECONDS = 60
"""A server that asks for a longer wait is not retried."""


def new_client(
    kind: type[Client],
    headers: Mapping[str, str],
    *,
    tls: bool | ssl.SSLContext = True,
    **options: Any,
) -> Client:
    """Make a client that follows no redirects, which could take a key to another host."""
    # Loading the authorities is slow, and plain HTTP never uses them. This context trusts nobody.
    verify = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with _explaining_settings():
        return kind(headers={"User-Agent": "cli-chat", **headers}, verify=verify, **options)


def authorities() -> ssl.SSLContext:
    """Load the trusted authorities, for several clients to share as their `tls`."""
    with _explaining_settings():
        return httpx.create_ssl_context()


@contextmanager
def _explaining_settings() -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, httpx.InvalidURL) as error:
        # Only the kind of error is shown: its text may quote a proxy's password.
        raise UsageError(
            f"The proxy or certificate settings cannot be used ({type(error).__name__}). Check "
            "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY, SSL_CERT_FILE and SSL_CERT_DIR; "
            "a proxy's address starts with http://, https://, socks5:// or socks5h://."
        ) from None


def is_untrusted(error: Exception) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error)


def connection_remedy(error: Exception, url_variable: str) -> str:
    if is_untrusted(error):
        return "Set SSL_CERT_FILE to the certificate of the authority that signed it."
    return f"Check that the server runs, {url_variable} and any proxy."


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds to wait, from `retry-after-ms` or the standard header."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return seconds
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(mktime_tz(date) - time.time(), 0)
    return None


def retry_delay(retry: int, requested: float | None) -> float:
    """Return the wait that the server requested, or else 0.5 s doubling up to 8 s."""
    backoff = 0.5 * 2.0 ** min(retry - 1, 4) * random.uniform(0.75, 1)
    return backoff if requested is None else requested


def read_up_to(limit: int, response: httpx.Response) -> bytes:
    """Read the body, and stop once more than `limit` bytes have come."""
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > limit:
            break
    return bytes(content)
