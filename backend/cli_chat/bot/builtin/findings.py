"""What the earlier stages hand to whichever writes the answer."""

from msgspec import Struct

from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.events import Classified, Unanswered
from cli_chat.core.turn import Route
from cli_chat.knowledge.search import Retrieval


class Findings(Struct, frozen=True):
    language: Language
    found: Found
    classified: Classified | None
    """None in the legacy system."""
    route: Route

    @property
    def retrieval(self) -> Retrieval:
        return self.found.retrieval

    @property
    def intent(self) -> str | None:
        return self.classified.intent if self.classified else None

    @property
    def skills(self) -> list[str]:
        return self.classified.skills if self.classified else []

    @property
    def redirected(self) -> Unanswered:
        return Unanswered(f"the visitor was redirected: the intent is {self.intent}")
