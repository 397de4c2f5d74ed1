"""What a bot reports while it answers. `Recorder` folds these into the Turn."""

from dataclasses import dataclass, field
from typing import Literal

from cli_chat.core.messages import Message, ReplyDetails, ToolCall, Usage
from cli_chat.core.turn import Ranking, Route, Source, State, System, Turn, Unsupported


@dataclass(frozen=True, slots=True)
class Text:
    """The next piece of the answer."""

    text: str


@dataclass(frozen=True, slots=True)
class Thought:
    """The next piece of the model's reasoning."""

    text: str


@dataclass(frozen=True, slots=True)
class Progress:
    """Slow work is under way, such as indexing."""

    text: str
    done: int | None = None
    total: int | None = None


@dataclass(frozen=True, slots=True)
class Notice:
    """Something that the user should know, though the turn goes on."""

    text: str


@dataclass(frozen=True, slots=True)
class Log:
    """A line that a tool or an outside bot logged."""

    text: str
    level: str = "info"


@dataclass(frozen=True, slots=True)
class PlanStep:
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


@dataclass(frozen=True, slots=True)
class Plan:
    """The bot's whole plan as it now stands."""

    steps: list[PlanStep]


@dataclass(frozen=True, slots=True)
class Started:
    """Who is answering. What is None stays as the conversation set it."""

    system: System | None = None
    model: str | None = None
    bot_session: str | None = None


@dataclass(frozen=True, slots=True)
class StageStarted:
    """A stage lasts until the next one starts or the turn ends."""

    name: str


@dataclass(frozen=True, slots=True)
class FilesRead:
    """The site's files that fed a decision: by path, a digest of the part that did."""

    digests: dict[str, str]
    fed: Literal["everything", "retrieval", "intent", "skills", "prompt"] = "prompt"


@dataclass(frozen=True, slots=True)
class Retrieved:
    """The passages, best first. A `[n]` in the answer marks the nth as cited."""

    sources: list[Source]
    confidence: float | None = None
    """From 0 to 1: how likely the best of them are to hold the answer."""


@dataclass(frozen=True, slots=True)
class Classified:
    intent: str | None
    skills: list[str] = field(default_factory=list)
    ranking: Ranking = field(default_factory=Ranking)


@dataclass(frozen=True, slots=True)
class Routed:
    route: Route
    reason: str | None = None


@dataclass(frozen=True, slots=True)
class Unanswered:
    """The bot does not know, or sends the visitor elsewhere."""

    reason: str


@dataclass(frozen=True, slots=True)
class Withheld:
    """The check kept these values of a draft from the visitor."""

    values: list[Unsupported]


@dataclass(frozen=True, slots=True)
class ModelFailed:
    """The model gave no whole reply, so the visitor gets the offline one."""

    reason: str


@dataclass(frozen=True, slots=True)
class StateChanged:
    state: State


@dataclass(frozen=True, slots=True)
class Trimmed:
    """Something was left out of the prompt to fit the model's window."""

    text: str


@dataclass(frozen=True, slots=True)
class ContextUsed:
    """How full the model's window is, in tokens."""

    used: int
    window: int


@dataclass(frozen=True, slots=True)
class ModelAsked:
    model: str
    messages: list[Message]
    prompt: str | None = None
    prompt_version: str | None = None
    tools: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class ModelReplied:
    """The raw reply to the last `ModelAsked`."""

    text: str
    tool_calls: list[ToolCall] = field(default_factory=list)
    usage: Usage | None = None
    first_token_after_ms: float | None = None
    details: ReplyDetails = field(default_factory=ReplyDetails)


@dataclass(frozen=True, slots=True)
class ToolCalled:
    id: str
    name: str
    arguments: str = "{}"


@dataclass(frozen=True, slots=True)
class ToolReturned:
    id: str
    name: str
    result: str = ""
    failed: bool = False


@dataclass(frozen=True, slots=True)
class Finished:
    """The last event of a conversation's stream. Bots never send it."""

    turn: Turn


Event = (
    Text
    | Thought
    | Progress
    | Notice
    | Log
    | Plan
    | Started
    | StageStarted
    | FilesRead
    | Retrieved
    | Classified
    | Routed
    | Unanswered
    | Withheld
    | ModelFailed
    | StateChanged
    | Trimmed
    | ContextUsed
    | ModelAsked
    | ModelReplied
    | ToolCalled
    | ToolReturned
    | Finished
)
