"""What went wrong with a request to Langfuse, as one line: the cause, then the remedy."""

from cli_chat.core.errors import LangfuseError
from cli_chat.core.text import printable, shorten
from cli_chat.langfuse.account import KEY_VARIABLES, Account

_KEYS = " and ".join(KEY_VARIABLES)
_DETAIL_CHARACTERS = 300
_REMEDIES = {
    400: "Correct what it names.",
    401: f"Check {_KEYS}, and that LANGFUSE_BASE_URL is their region or server.",
    403: f"Check that {_KEYS} are a project's, and the plan's quota.",
    404: "Check LANGFUSE_BASE_URL, and that the server is 4.59 or newer.",
    413: "Raise the size of request that the server and its proxy accept.",
    429: "That is its rate limit: try again in a minute.",
}


class RefusedError(LangfuseError):
    """Langfuse answered with an HTTP error."""

    def __init__(self, account: Account, status: int, detail: str, retry_after: float | None):
        remedy = "Try again later." if status >= 500 else "Check LANGFUSE_BASE_URL."
        cause = f"answered HTTP {status}"
        super().__init__(_explain(account, cause, detail, _REMEDIES.get(status, remedy)))
        self.status = status
        self.retry_after = retry_after

    @property
    def may_pass(self) -> bool:
        return self.status in (408, 429, 500, 502, 503, 504)


class WrongKeysError(RefusedError):
    """No outage: nothing should hide this."""


def refused(account: Account, status: int, detail: str, retry_after: float | None) -> RefusedError:
    kind = WrongKeysError if status in (401, 403) else RefusedError
    return kind(account, status, detail, retry_after)


def unreachable(account: Account, detail: str) -> LangfuseError:
    remedy = "Check that the server runs, LANGFUSE_BASE_URL and any proxy."
    if "CERTIFICATE_VERIFY_FAILED" in detail:
        remedy = "Set SSL_CERT_FILE to the certificate of the authority that signed it."
    return LangfuseError(_explain(account, "cannot be reached", detail, remedy))


def timed_out(account: Account) -> LangfuseError:
    cause = f"timed out after {account.timeout:g} s"
    return LangfuseError(_explain(account, cause, "", "Try again, or raise LANGFUSE_TIMEOUT."))


def unreadable(account: Account, what: str = "a reply that is not its API's") -> LangfuseError:
    return LangfuseError(_explain(account, f"sent {what}", "", _REMEDIES[404]))


def _explain(account: Account, cause: str, detail: str, remedy: str) -> str:
    # Masked before it is shortened, which could leave half a key.
    detail = printable(shorten(account.redact(detail), _DETAIL_CHARACTERS)).rstrip(".")
    return f"Langfuse at {account.url} {cause}{f': {detail}' if detail else ''}. {remedy}"
