"""The Turn: the whole record of one message and its answer. docs/turn.md describes each field."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, field
from typing import Literal, Self

import orjson

from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, Usage

VERSION = 1
NO_INTENT = "OTHER"
OFFLINE = "offline"

Status = Literal["ok", "failed", "cancelled"]
System = Literal["new", "legacy"]
Route = Literal["ANSWER", "REDIRECT", "BOOKING", "HANDOFF"]
RULE_ROUTES = ("BOOKING", "HANDOFF")
"""Their turns follow rules: nothing is retrieved or classified."""


@dataclass(frozen=True, slots=True)
class Source:
    """A retrieved passage. The answer's `[n]` is the nth source."""

    page: str
    url: str | None = None
    title: str = ""
    text: str = ""
    score: float = 0.0
    cited: bool = False
    heading: str = ""
    """The headings above the passage, outermost first, joined by ` > `."""
    language: str | None = None
    keyword_rank: int | None = None
    embedding_rank: int | None = None
    date: str | None = None
    """The day on which a post was published, as `2024-05-31`. A lasting page has none."""
    approved: bool = False
    """True for an approved answer, whose `heading` is its question."""

    @property
    def file(self) -> str:
        """Its file in the site's folder."""
        return f"{self.page}.md" if self.approved else f"pages/{self.page}.md"

    def is_from(self, page: str) -> bool:
        """True if `page` is the name, the file or the URL of the passage's page."""
        name = page.strip().lower().removeprefix("pages/").removesuffix(".md").strip("/")
        return name in (self.page.lower(), (self.url or self.page).lower().strip("/"))


@dataclass(frozen=True, slots=True)
class Score:
    """How well an intent or a skill fits the message."""

    name: str
    score: float
    examples: list[str] = field(default_factory=list)
    """Its examples that are nearest to the message."""


@dataclass(frozen=True, slots=True)
class Ranking:
    """Intents and skills, best first, with the scores that they had to reach."""

    intents: list[Score] = field(default_factory=list)
    skills: list[Score] = field(default_factory=list)
    intent_threshold: float | None = None
    skill_threshold: float | None = None


@dataclass(frozen=True, slots=True)
class Form:
    """What a booking and a handoff both collect. It is complete with an address or a number."""

    step: Literal["awaiting_email", "complete"]
    email: str | None = None
    _: KW_ONLY
    phone: str | None = None
    name: str | None = field(default=None, compare=False)
    request: str = field(default="", compare=False)
    """What the visitor wants, in their own words."""
    number: int = field(default=0, compare=False)
    """Which of the visitor's messages completed it. A correction keeps the number."""


@dataclass(frozen=True, slots=True)
class Booking(Form):
    redirect_url: str | None = None
    cta: int = 1
    button: tuple[str, str] | None = field(default=None, compare=False)
    """The button's label and address when the booking began."""


@dataclass(frozen=True, slots=True)
class Handoff(Form):
    """The visitor wants to hear from a person."""


@dataclass(frozen=True, slots=True)
class State:
    """What the conversation carries to its next turn."""

    booking: Booking | None = None
    handoff: Handoff | None = None


@dataclass(frozen=True, slots=True)
class Stage:
    """A step of the turn. Times are milliseconds after `Turn.created_at`."""

    name: str
    start_ms: float
    end_ms: float


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One request to a model, exactly as sent, and its reply."""

    stage: str
    model: str
    messages: list[Message]
    prompt: str | None = None
    prompt_version: str | None = None
    tools: list[str] = field(default_factory=list)
    reply: str = ""
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage | None = None
    start_ms: float = 0.0
    first_token_ms: float | None = None
    end_ms: float = 0.0
    details: ReplyDetails = field(default_factory=ReplyDetails)


@dataclass(frozen=True, slots=True)
class ToolUse:
    """One run of a tool."""

    id: str
    name: str
    arguments: str
    result: str = ""
    failed: bool = False
    start_ms: float = 0.0
    end_ms: float = 0.0


@dataclass(frozen=True, slots=True)
class Unsupported:
    """A value in a model's draft that nothing backs, such as an `amount` or a `link`."""

    kind: str
    text: str


@dataclass(slots=True, kw_only=True)
class Turn:
    version: int = VERSION
    id: str = ""
    session_id: str
    site_name: str
    number: int
    created_at: str = ""
    status: Status = "ok"
    error: str | None = None
    query: str
    cta: int | None = None
    response: str = ""
    answered: bool = False
    unanswered_reason: str | None = None
    system: System = "new"
    intent: str | None = None
    route: Route | None = None
    route_reason: str | None = None
    skills: list[str] = field(default_factory=list)
    ranking: Ranking = field(default_factory=Ranking)
    sources: list[Source] = field(default_factory=list)
    state: State = field(default_factory=State)
    features: dict[str, bool] = field(default_factory=dict)
    environment: str = "development"
    bot: str = "builtin"
    bot_session: str | None = None
    model: str = OFFLINE
    usage: Usage | None = None
    context_used: int | None = None
    context_window: int | None = None
    trimmed: list[str] = field(default_factory=list)
    timings_ms: dict[str, float] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    stages: list[Stage] = field(default_factory=list)
    model_calls: list[ModelCall] = field(default_factory=list)
    tool_calls: list[ToolUse] = field(default_factory=list)
    open_tools: bool = False
    context_keys: list[str] = field(default_factory=list)
    files: dict[str, dict[str, str]] = field(default_factory=dict)
    confidence: float | None = None
    unsupported: list[Unsupported] = field(default_factory=list)
    model_error: str | None = None
    cost: float | None = None
    served: bool = False

    def __str__(self) -> str:
        return self.response

    def to_json(self) -> bytes:
        return orjson.dumps(self)

    @classmethod
    def from_json(cls, text: str | bytes, where: object = "A stored turn") -> Self:
        return cls.from_data(parse_json(text, where), where)

    @classmethod
    def from_data(cls, data: object, where: object = "A stored turn") -> Self:
        turn = convert_stored(data, cls, where, version=VERSION)
        if isinstance(data, dict) and "served" not in data:  # then only its id told
            turn.served = turn.session_id.startswith("web_")
        return turn


def transcript(turns: Iterable[Turn]) -> list[Message]:
    """Return the messages of earlier turns, without the failed and cancelled ones."""
    return [
        message
        for turn in turns
        if turn.status == "ok"
        for message in (Message("user", turn.query), _answer(turn))
    ]


def _answer(turn: Turn) -> Message:
    answers = [call for call in turn.model_calls if call.stage == "answer"]
    reasoning = answers[-1].details.reasoning if answers else None
    return Message("assistant", turn.response, reasoning=reasoning)
