"""What all our HTTP clients share: whom they trust, the wait before a retry, and size limits."""

import os
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from cli_chat.core.errors import UsageError

if TYPE_CHECKING:
    from ssl import SSLContext

USER_AGENT = "cli-chat"
MAX_RETRY_SECONDS = 60
"""A server that asks for a longer wait is not retried."""


def authorities() -> "SSLContext":
    """Load the authorities in SSL_CERT_FILE, or else in SSL_CERT_DIR, or else certifi's."""
    import ssl

    import certifi

    file, folder = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    if folder and not file:
        return ssl.create_default_context(capath=folder)
    return ssl.create_default_context(cafile=file or certifi.where())


@contextmanager
def explaining_settings(also: type[Exception] = ValueError) -> Iterator[None]:
    """Blame the proxy and certificate settings for an error in setting up a client."""
    try:
        yield
    except (OSError, ValueError, also) as error:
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
    from email.utils import mktime_tz, parsedate_tz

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


def read_up_to(limit: int, chunks: Iterable[bytes]) -> bytes:
    """Read a body, and stop once more than `limit` bytes have come."""
    content = bytearray()
    for chunk in chunks:
        content += chunk
        if len(content) > limit:
            break
    return bytes(content)
