"""The token that opens one visitor's conversation on one site."""

import secrets
from dataclasses import dataclass
from hashlib import sha256

from cli_chat.app.visitors.counters import Counters
from cli_chat.app.visitors.errors import NotFoundError
from cli_chat.history.base import History
from cli_chat.history.summary import VISITOR_PREFIX

_UNUSED_SECONDS = 86_400


@dataclass(frozen=True, slots=True)
class Tokens:
    """Issues and checks tokens. The session id is the token's hash, so the store holds no token."""

    site_name: str
    counters: Counters
    history: History

    def issue(self) -> str:
        """Return a new token, which expires in a day unless a message is sent with it."""
        token = secrets.token_urlsafe(32)
        self.counters.add(f"new:{self._session_id(token)}", 1, _UNUSED_SECONDS)
        return token

    def find(self, token: str) -> tuple[str, int]:
        """Return the token's session id and its number of turns, or raise `NotFoundError`."""
        session_id = self._session_id(token)
        # In this order, since a first turn is stored before its counter goes.
        is_new = self.counters.count(f"new:{session_id}")
        if summary := self.history.summary(session_id):
            return session_id, summary.turn_count
        if is_new:
            return session_id, 0
        raise NotFoundError("There is no such conversation. Start a new one.")

    def mark_used(self, session_id: str) -> None:
        """Tie a token to its stored conversation, so that erasing that voids the token."""
        if self.history.summary(session_id):
            self.counters.reset(f"new:{session_id}")

    def _session_id(self, token: str) -> str:
        hashed = sha256(f"{self.site_name} {token}".encode(errors="replace")).hexdigest()
        return VISITOR_PREFIX + hashed[:32]
