"""Let a site's owner log in, and try the bot."""

import hmac
import secrets
from dataclasses import dataclass, field

from cli_chat.app.visitors.counters import Counters
from cli_chat.app.visitors.errors import TooFastError
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.errors import UsageError
from cli_chat.core.files import digest
from cli_chat.core.names import check_session_id

TRIAL_PREFIX = "try_"
"""The start of the id of a conversation in which the owner tries the bot."""


@dataclass(frozen=True, slots=True)
class Logins:
    """The log-ins to one site. They are in the store, so every worker knows them.

    The store has only a keyed hash of each token, so a new key ends them all.
    """

    site_name: str
    key: str = field(repr=False)
    counters: Counters
    limits_tries: bool = True
    """False for a random key, which nobody can guess."""

    def log_in(self, key: str, address: str) -> str | None:
        """Return a new token, or None for a wrong key. After too many, raise `TooFastError`."""
        tries = {
            f"login:{self.site_name}:{digest(address)}": limits.LOGIN_TRIES,
            f"login:{self.site_name}": limits.SITE_LOGIN_TRIES,
        }
        tries = tries if self.limits_tries else {}
        # A try counts before it is checked, so that many at once gain nothing.
        for counter, limit in tries.items():
            used, seconds = self.counters.add(counter, 1, limits.LOGIN_SECONDS)
            if used > limit:
                raise TooFastError(seconds)
        if not _same(key.strip(), self.key):
            return None
        for counter in tries:
            self.counters.add(counter, -1, limits.LOGIN_SECONDS)
        token = secrets.token_urlsafe(32)
        self.counters.add(self._counter(token), 1, limits.OWNER_SESSION_SECONDS)
        return token

    def is_logged_in(self, token: str) -> bool:
        return bool(token and self.counters.count(self._counter(token)))

    def log_out(self, token: str) -> None:
        self.counters.reset(self._counter(token))

    def form_token(self, token: str) -> str:
        """Return what a form must send back, which no other site's page can know."""
        return self._sign("form", token)

    def is_own_form(self, token: str, form_token: str) -> bool:
        return _same(form_token, self.form_token(token))

    def _counter(self, token: str) -> str:
        return f"owner:{self._sign('session', token)}"

    def _sign(self, purpose: str, token: str) -> str:
        message = f"{purpose} {self.site_name} {token}".encode(errors="replace")
        return hmac.new(self.key.encode(errors="replace"), message, "sha256").hexdigest()


def new_trial_id() -> str:
    return TRIAL_PREFIX + secrets.token_hex(8)


def try_message(chatbot: Chatbot, session_id: str, message: str, key: str) -> None:
    """Send a message as a test, which no report counts and whose lead notifies nobody.

    A message that comes twice with one `key`, as after a double click, is answered once.
    """
    if not check_session_id(session_id).startswith(TRIAL_PREFIX):
        raise UsageError("That conversation is not one of your tests. Start a new one.")
    if len(message) > (limit := limits.VISITOR_MESSAGE_CHARACTERS):
        raise UsageError(f"The message is longer than {limit:,} characters. Shorten it.")
    list(chatbot.chat(session_id, persist=True).stream(message, idempotency_key=key or None))


def _same(one: str, other: str) -> bool:
    return hmac.compare_digest(one.encode(errors="replace"), other.encode(errors="replace"))
