"""Send turns to Langfuse as traces, and save them as dataset items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cli_chat.app.traces import anonymizer_for, traces_keep_personal, with_stand_ins
from cli_chat.core.errors import CliChatError, DatasetError, LangfuseError, UsageError, describe
from cli_chat.core.events import Notice, Progress
from cli_chat.core.settings import Settings
from cli_chat.core.text import count
from cli_chat.core.turn import Turn
from cli_chat.evals.datasets.from_turn import (
    Case,
    CaseError,
    Corrections,
    SaveOutcome,
    add_to_file,
    add_to_langfuse,
)
from cli_chat.evals.datasets.item import EvalType
from cli_chat.evals.datasets.reading import names_a_file
from cli_chat.evals.grading.checks import Checks, check_turn
from cli_chat.langfuse import Langfuse, connect
from cli_chat.langfuse.datasets import check_dataset_name
from cli_chat.langfuse.observations import TurnInContext

_MESSAGES = {
    "added": "Added the {type} item {id} to {dataset}.",
    "corrected": "Corrected the {type} item {id} in {dataset}.",
    "present": "{dataset} already has this case, as the {type} item {id}. It is unchanged.",
    "archived": "{dataset} already has this case, as the archived item {id}. It is unchanged.",
    "declined": "The {type} item was not added to {dataset}.",
}


@dataclass(frozen=True, slots=True)
class SavedItem:
    dataset: str
    type: str
    id: str
    outcome: SaveOutcome

    def __str__(self) -> str:
        return _MESSAGES[self.outcome].format(dataset=self.dataset, type=self.type, id=self.id)


@dataclass(frozen=True, slots=True)
class TraceSent:
    turn: int
    url: str


SaveEvent = Progress | Notice | TraceSent | SavedItem
OnSaveEvent = Callable[[SaveEvent], None]
Approve = Callable[[dict[str, Any]], bool]
"""Shows a person an item that has a visitor's words, as it will be written, and says if it may be.

Stand-ins cover contacts, but no rule finds a name, a street or an illness.
"""


def nobody_approves(_item: dict[str, Any]) -> bool:
    raise UsageError("A visitor wrote this turn, so read it first. Add --yes to save it as shown.")


class TurnExporter:
    """Traces turns and saves them as items. It connects to Langfuse only when it has to."""

    def __init__(
        self,
        settings: Settings,
        on_event: OnSaveEvent = lambda _event: None,
        *,
        keep_personal: bool = False,
        approve: Approve = nobody_approves,
    ) -> None:
        self._approve = approve
        self._keep_personal = keep_personal
        self._settings = settings
        self._on_event = on_event
        self._client: Langfuse | None = None
        self._unsent: Turn | None = None

    def connect(self) -> Langfuse:
        self._client = self._client or connect(
            self._settings, lambda text: self._on_event(Progress(text))
        )
        return self._client

    def trace(self, turn: Turn, earlier: Sequence[Turn]) -> None:
        """Send the turn's trace. A failure is a notice, not an error."""
        try:
            self.connect().traces.send(self._traced(turn, earlier))
        except LangfuseError as error:
            self._report_unsent(turn, error)
        else:
            self._on_event(self._sent(turn))

    def push(self, turns: Sequence[Turn], conversation: Sequence[Turn]) -> list[TraceSent]:
        """Send those of the conversation's `turns` that Langfuse lacks."""
        traced = [self._traced(turn, conversation[: turn.number - 1]) for turn in turns]
        return list(map(self._sent, self.connect().traces.push(traced)))

    def save(
        self,
        turn: Turn,
        earlier: Sequence[Turn],
        dataset: str,
        type: EvalType,
        corrections: Corrections,
    ) -> SavedItem:
        """Save a turn as one item, with stand-ins. A visitor's turn needs approval first."""
        dataset, redact = writable_dataset(dataset), self._settings.redact
        turns, corrections = redact([*earlier, turn]), redact(corrections)
        anonymizer = anonymizer_for(self._settings, turn.site_name)
        if not self._keep_personal:
            turns, corrections = anonymizer.turns(turns), corrections.anonymized(anonymizer)
        case = Case.of(turns[-1], turns[:-1], type, corrections)
        if any(each.served for each in turns) and not self._approve(case.to_data()):
            self._on_event(declined := SavedItem(dataset, type, case.item.id, "declined"))
            return declined
        try:
            if _is_jsonl(dataset):
                path = Path(dataset).expanduser() if dataset.startswith("~/") else Path(dataset)
                id, outcome = add_to_file(self._settings.workspace, path, case)
            else:
                id, outcome = add_to_langfuse(
                    self.connect(), dataset, case, lambda: self._await_trace(turn, earlier)
                )
        except (CliChatError, OSError) as error:
            kind = CaseError if isinstance(error, CaseError) else DatasetError
            raise kind(f"Nothing was added to {dataset}. {describe(error)}") from error
        self._on_event(saved := SavedItem(dataset, type, id, outcome))
        if outcome == "added" and anonymizer.replaced:
            contacts = count(anonymizer.replaced, "contact")
            self._on_event(
                Notice(f"It has stand-ins for {contacts} of the visitor. See --keep-personal.")
            )
        if (
            outcome == "added"
            and type == "e2e"
            and not case.item.response
            and corrections.reject(turn)
        ):
            self._on_event(Notice("The answer misses the checks, so the item holds only those."))
        return saved

    def save_checked(
        self, turn: Turn, earlier: Sequence[Turn], dataset: str, type: EvalType, checks: Checks
    ) -> list[SavedItem]:
        """Save a turn with its checks. If it misses one, what was expected chooses the types."""
        corrections = Corrections.from_checks(turn, checks)
        types = corrections.types() if any(check_turn(turn, checks)) else [type]
        return [self.save(turn, earlier, dataset, each, corrections) for each in types]

    def close(self) -> None:
        if self._client:
            self._client.close()

    def _sent(self, turn: Turn) -> TraceSent:
        return TraceSent(turn.number, self.connect().traces.url(turn))

    def _traced(self, turn: Turn, earlier: Sequence[Turn]) -> TurnInContext:
        traced = TurnInContext.after(earlier, turn)
        is_visitors = any(each.served for each in (*earlier, turn))
        if not is_visitors or self._keep_personal or traces_keep_personal(self._settings):
            return traced
        return with_stand_ins(traced, earlier, self._settings)

    def _await_trace(self, turn: Turn, earlier: Sequence[Turn]) -> None:
        """Send the trace and wait for it. A failure is a notice: the item does not need it."""
        if turn is self._unsent:
            return
        try:
            for sent in self.push([turn], earlier):
                self._on_event(sent)
        except LangfuseError as error:
            self._report_unsent(turn, error)
            return
        try:
            self.connect().traces.wait_for(turn)
        except LangfuseError as error:
            problem = "The trace cannot be read yet, so the item's link may lead nowhere."
            self._on_event(Notice(f"{problem} {error}"))

    def _report_unsent(self, turn: Turn, error: LangfuseError) -> None:
        self._unsent = turn
        later = f"cli-session push {turn.session_id}"
        self._on_event(Notice(f"The trace was not sent. {error} To send it later: {later}"))


def writable_dataset(dataset: str) -> str:
    """Return the name, or raise unless it is a .jsonl file or a dataset in Langfuse."""
    if _is_jsonl(dataset):
        return dataset
    if names_a_file(dataset):
        raise UsageError(f"Items cannot be added to {dataset}. Name a file that ends in .jsonl.")
    return check_dataset_name(dataset)


def _is_jsonl(dataset: str) -> bool:
    return dataset.lower().endswith(".jsonl")
