"""Answer a website's visitors, within their limits. Nothing here knows HTTP."""

from cli_chat.app.visitors.errors import NotFoundError, TooFastError, TooLargeError, VisitorError
from cli_chat.app.visitors.service import OnText, Quotas, Visitors

__all__ = [
    "NotFoundError",
    "OnText",
    "Quotas",
    "TooFastError",
    "TooLargeError",
    "VisitorError",
    "Visitors",
]
