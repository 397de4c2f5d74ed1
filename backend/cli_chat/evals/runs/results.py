"""A run's settings, and the result of each item."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from cli_chat.core.turn import Turn
from cli_chat.evals.asking import ModelUse
from cli_chat.evals.datasets.item import EvalType
from cli_chat.evals.grading.grader import Mismatch
from cli_chat.evals.grading.judge import Judgement

ItemStatus = Literal["pass", "fail", "error"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Setup:
    """All that decides a run's results. Context is left out: its values may be secrets."""

    type: EvalType
    every_type: bool = False
    """No type was chosen, so this e2e run also takes the items that expect only labels."""
    dataset: str = ""
    more_datasets: list[str] = field(default_factory=list)
    site: str | None = None
    """The site of the items that name none."""
    model: str = "offline"
    judge: str | None = None
    """The model that grades replies that are not the expected ones. With None, they are changed."""
    grounded: bool = False
    """Whether every reply's figures, links and contacts must be on the site."""
    visitor: str | None = None
    """The model that plays simulated visitors. None is the judge."""
    bot: str | None = None
    features: dict[str, bool] = field(default_factory=dict)
    environment: str = "test"
    local_prompt: bool = False
    item: str | None = None
    sample_size: int | None = None
    seed: int = 0
    repeat: int = 1
    shard: tuple[int, int] | None = None
    threshold: float | None = None
    """The pass mark. None stands for the default of the type."""
    micro_f1_threshold: float | None = None
    lock: str | None = None
    """The lock file's path. With a lock, the default pass marks are ignored."""

    @property
    def datasets(self) -> list[str]:
        return [self.dataset, *self.more_datasets]

    @property
    def dataset_names(self) -> str:
        return ", ".join(self.datasets)


class Result(msgspec.Struct, frozen=True, kw_only=True):
    """One try of one item. Metrics need only its own fields, so its Turn is decoded on demand."""

    id: str
    status: ItemStatus
    score: float
    """From 0 to 1. An error scores 0."""
    repeat: int = 1
    position: int = 0
    """The item's place among those chosen, over all shards."""
    conversation: str = ""
    """Items that share it are not independent."""
    query: str = ""
    expected_output: dict[str, Any] = {}
    actual_output: dict[str, Any] = {}
    """Like `expected_output`: the response, the intent or the skills. Empty after an error."""
    metadata: dict[str, Any] = {}
    reasons: list[str] = []
    """Why it did not pass."""
    checks_met: bool | None = None
    """Whether it meets all that the run's type does not score. None if it expects no more."""
    changed: bool = False
    """It fails only because its reply differs from the expected one, and nobody judged that."""
    mismatches: list[Mismatch] = []
    verdicts: list[Judgement] = []
    """The judge's, with their reasons, also where it found a reply correct."""
    duration_ms: float = 0.0
    tokens: int | None = None
    """The bot's tokens, in and out. None when unknown."""
    cost: float | None = None
    """What the bot's model calls cost, in US dollars. None when unknown."""
    judging: ModelUse | None = None
    turn_json: msgspec.Raw = msgspec.field(name="turn", default=msgspec.Raw(b"null"))

    @property
    def key(self) -> tuple[str, int]:
        return self.id, self.repeat

    @property
    def outcome(self) -> str:
        """Return the status, with `changed` told apart from `fail`."""
        return "changed" if self.changed else self.status

    @property
    def turn(self) -> Turn | None:
        """Decode the Turn, or return None if the item could not be put to the bot."""
        text = bytes(self.turn_json)
        return None if text == b"null" else Turn.from_json(text, f"The turn of item {self.id}")


def by_item(results: Iterable[Result]) -> dict[str, list[Result]]:
    """Group the tries of each item under its id."""
    tries: dict[str, list[Result]] = {}
    for result in results:
        tries.setdefault(result.id, []).append(result)
    return tries


def spell(output: str | list[str] | None) -> str:
    """Return a response, an intent or a list of skills as text."""
    return (", ".join(output) if isinstance(output, list) else output) or "(none)"
