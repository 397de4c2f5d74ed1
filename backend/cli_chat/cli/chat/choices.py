"""The options of cli-chat, and which of them go together."""

import sys
from dataclasses import dataclass

from cli_chat.core import limits
from cli_chat.core.errors import UsageError


@dataclass(frozen=True, kw_only=True)
class Choices:
    message: str | None
    site: str | None
    resume: bool
    session: str | None
    interactive: bool
    environment: str | None
    model: str | None
    features: dict[str, bool]
    cta: int | None
    as_json: bool
    debug: bool

    def __post_init__(self) -> None:
        if self.resume and self.session is not None:
            raise UsageError("--continue and --session each choose a conversation. Give only one.")
        if not (self.site or self.continues):
            raise UsageError(
                "No conversation is chosen. Add --site NAME to start one (try --site demo), "
                "or --continue to go on with the last."
            )

    @property
    def continues(self) -> bool:
        return self.resume or self.session is not None

    def read_message(self) -> str:
        """Standard input is read only for `-`, or when there is nothing else to send."""
        nothing_to_send = self.message is None and self.cta is None and not self.interactive
        if self.message != "-" and not nothing_to_send:
            return self.message or ""
        # A little more than the limit is enough to refuse it, and endless input cannot hang us.
        is_piped = self.message == "-" or (sys.stdin is not None and not sys.stdin.isatty())
        text = sys.stdin.read(limits.MESSAGE_CHARACTERS + 3) if is_piped else ""
        if not text.strip():
            raise UsageError("There is no message. Give one in quotes, pipe one in, or use -i.")
        return text.removeprefix("\ufeff")
