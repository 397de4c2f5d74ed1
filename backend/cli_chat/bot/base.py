"""What every bot offers."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from cli_chat.core.events import Event
from cli_chat.core.messages import Message
from cli_chat.core.prompter import Prompter
from cli_chat.core.turn import OFFLINE, State, ToolUse
from cli_chat.site.site import Site

Events = Generator[Event, None, None]
Permissions = Literal["ask", "allow", "deny"]

BUILTIN = "builtin"
UNREPORTED_MODEL = "unknown"


class Capabilities(Struct, frozen=True, kw_only=True):
    """What a bot can do. Ask this, never for the bot's name."""

    uses_settings: bool = False
    """It obeys the request's model, features and choice of tools, so a cassette can serve it."""
    reports_decisions: bool = False
    """It reports every intent, skill, source and model call: none reported means none made."""
    uses_site_examples: bool = False
    """It classifies by the site's examples and thresholds, so editing them changes it."""


BUILTIN_CAPABILITIES = Capabilities(
    uses_settings=True, reports_decisions=True, uses_site_examples=True
)


def choose_bot(given: str | None, site: Site) -> str:
    """Return the name of the bot that answers."""
    return given or site.config.bot or BUILTIN


def is_openai_compatible(bot_name: str | None) -> bool:
    """True for a URL that ends in /v1. Such a bot needs no site."""
    url = (bot_name or "").strip().lower().partition("?")[0]
    return url.startswith(("http://", "https://")) and url.rstrip("/").endswith("/v1")


def capabilities_of(bot_name: str) -> Capabilities:
    """Return what the bot of a stored Turn can do, without loading that bot."""
    return BUILTIN_CAPABILITIES if bot_name == BUILTIN else Bot.capabilities


@dataclass(frozen=True, kw_only=True)
class ToolOptions:
    offer_all: bool = False
    """Give the model every tool of the site, not only those of the selected skills."""
    permissions: Permissions | None = None
    """None leaves it to site.toml."""
    prompter: Prompter | None = None
    """None when nobody can be asked."""
    recorded: Sequence[ToolUse] | None = None
    """If given, no tool runs: these results serve."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """All that a bot is given for one turn. `Service.request` builds it."""

    site: Site
    message: str
    session_id: str = ""
    number: int = 1
    history: Sequence[Message] = ()
    turns_left_out: int = 0
    """How many turns came before `history`."""
    state: State = field(default_factory=State)
    features: Mapping[str, bool] = field(default_factory=dict)
    """Overrides of the site's features."""
    cta: int | None = None
    model: str = OFFLINE
    bot: str | None = None
    """None leaves it to site.toml."""
    bot_session: str | None = None
    """The bot's own id for this conversation, if it keeps one."""
    context: Mapping[str, str] = field(default_factory=dict, repr=False)
    tools: ToolOptions = field(default_factory=ToolOptions)
    classify_only: bool = False
    """Stop once the intent and the skills are known."""
    is_served: bool = False
    """A visitor's turn. It has a time limit, and the next may go to another worker or not come."""

    @property
    def bot_name(self) -> str:
        return choose_bot(self.bot, self.site)


@dataclass(frozen=True, slots=True)
class BotSession:
    """A conversation that an outside bot keeps for itself."""

    id: str
    title: str = ""
    updated_at: str = ""


class Bot(ABC):
    """Safe to share among threads and conversations."""

    capabilities = Capabilities()
    memory: int | None = None
    """How many earlier turns it can use. None is all; a bot with 0 remembers for itself."""

    @abstractmethod
    def respond(self, request: Request) -> Events:
        """Answer, event by event. Closing the generator cancels the work."""

    def recall(self, request: Request) -> State:
        """Return the state after the request's history, for a caller that keeps only messages."""
        return State()

    def prepare(self, request: Request) -> Events:
        """Get ready before the first message, which `request` does not hold yet. Optional."""
        yield from ()

    def embedding_model(self, site: Site) -> Generator[Event, None, str | None]:
        """Return the name of its embedding model: `none` for keywords alone, None if unknown."""
        yield from ()
        return None

    def sessions(self) -> list[BotSession] | None:
        """Return the bot's own conversations; None if it keeps none."""
        return None

    def leave(self, session_id: str) -> Events:
        """Release a conversation that the user has moved on from."""
        yield from ()

    def close(self) -> None:
        """Release connections and child processes."""
        return
