"""Make a dataset item of a turn, and add it once to a file or to Langfuse."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from cli_chat.bot.base import capabilities_of
from cli_chat.core import limits
from cli_chat.core.decoding import read_jsonl
from cli_chat.core.errors import DatasetError
from cli_chat.core.turn import OFFLINE, RULE_ROUTES, State, Turn, transcript
from cli_chat.core.workspace import Workspace
from cli_chat.evals.datasets import jsonl
from cli_chat.evals.datasets.item import EXPECTED_FIELD, VERSION, EvalType, Item, parse_item
from cli_chat.evals.datasets.spreadsheets import with_our_names
from cli_chat.evals.grading.checks import Checks, check_turn
from cli_chat.langfuse.datasets import remote_id
from cli_chat.text.personal_data import Anonymizer

if TYPE_CHECKING:
    from cli_chat.langfuse import Langfuse

_CHECKS = ("contains", "not_contains", "pages", "answerable", "grounded")
_OPTIONS = {"response": "--response", "intent": "--intent", "skills": "--skill"}

SaveOutcome = Literal["added", "corrected", "present", "archived", "declined"]


class CaseError(DatasetError):
    """This turn cannot be saved as asked. The dataset can still take others."""


@dataclass(frozen=True, kw_only=True)
class Corrections:
    """What the bot should have done."""

    response: str | None = None
    intent: str | None = None
    skills: list[str] | None = None
    contains: list[str] = field(default_factory=list)
    not_contains: list[str] = field(default_factory=list)
    pages: list[str] = field(default_factory=list)
    answerable: bool | None = None
    grounded: bool | None = None
    was_ungrounded: bool = False
    """Whether the turn's answer had a value that is not on the site."""
    overwrite: bool = False
    """Whether to replace even someone's earlier correction."""

    @classmethod
    def from_checks(cls, turn: Turn, checks: Checks) -> Self:
        """Return the corrections that `--expect` and its kin imply. A right label needs none."""

        def misses(**some: Any) -> bool:
            return any(check_turn(turn, Checks(**some)))

        # One of an item's pages is enough, so a cited page would hide one that is missing.
        pages = [group for group in checks.pages if misses(pages=[group])] or checks.pages
        return cls(
            intent=next((each for each in checks.intents if misses(intents=[each])), None),
            skills=list(checks.skills) if misses(skills=checks.skills) else None,
            contains=list(checks.contains),
            not_contains=list(checks.not_contains),
            pages=[page for group in pages for page in group],
            answerable=checks.answerable,
            grounded=bool(checks.unsupported) or None,
            was_ungrounded=misses(unsupported=checks.unsupported),
        )

    @property
    def checks(self) -> dict[str, Any]:
        """Return the checks that are given, as an item's fields."""
        values = {name: getattr(self, name) for name in _CHECKS}
        return {name: value for name, value in values.items() if value not in (None, [])}

    def types(self) -> list[EvalType]:
        """Return the types of item that the corrections concern."""
        return [
            kind
            for kind, name in EXPECTED_FIELD.items()
            if getattr(self, name) is not None or (kind == "e2e" and self.checks)
        ]

    def reject(self, turn: Turn) -> bool:
        """True if the checks say that the turn's answer is wrong."""
        checks = Checks(
            contains=self.contains,
            not_contains=self.not_contains,
            pages=[self.pages] if self.pages else [],
            answerable=self.answerable,
        )
        is_missed = turn.status != "ok" or self.was_ungrounded or any(check_turn(turn, checks))
        return bool(self.checks) and is_missed

    def anonymized(self, anonymizer: Anonymizer) -> Self:
        return replace(
            self,
            response=self.response and anonymizer.text(self.response),
            contains=list(map(anonymizer.text, self.contains)),
            not_contains=list(map(anonymizer.text, self.not_contains)),
        )


@dataclass(frozen=True)
class Case:
    """A turn that is to be saved as an item of one type."""

    turn: Turn
    type: EvalType
    item: Item
    corrections: Corrections

    @classmethod
    def of(
        cls, turn: Turn, earlier: Sequence[Turn], type: EvalType, corrections: Corrections
    ) -> "Case":
        name = EXPECTED_FIELD[type]
        expected = getattr(corrections, name)
        # Any way of declining will do, so its words are not kept.
        only_checks = corrections.answerable is False or corrections.reject(turn)
        if expected is None and not (type == "e2e" and only_checks):
            expected = _actual_output(turn, name)
        item = Item(
            query=turn.query,
            site=turn.site_name,
            history=transcript(earlier),
            features=turn.features,
            state=earlier[-1].state if earlier else State(),
            cta=turn.cta,
            open_tools=turn.open_tools,
            session_id=turn.session_id,
            notes=_answered_by(turn, type),
            **(corrections.checks if type == "e2e" else {}),
        )
        item = replace(item, id=f"{item.case_id}-{name}", **{name: expected})
        return cls(turn, type, item, corrections)

    def to_data(self) -> dict[str, Any]:
        """Return the item's data with every field that a rerun needs, even an empty one."""
        data = self.item.to_data()
        blank: dict[str, Any] = {
            "site": None,
            "history": [],
            "features": {},
            "state": {},
            "cta": None,
        }
        return {**data, "metadata": blank | data["metadata"]}

    def read(self, data: object, where: object) -> Item:
        """Parse an item of the dataset. A bare expected value is of this case's type."""
        return parse_item(data, where, EXPECTED_FIELD[self.type])

    def is_same_as(self, other: Item) -> bool:
        """True if the item has this case's id, or puts the same case to the bot."""
        is_alike = self.type in (other.types or ["e2e"]) and other.case_id == self.item.case_id
        return other.id == self.item.id or is_alike

    def correct(self, data: dict[str, Any], stored: Item) -> dict[str, Any] | None:
        """Return the stored item's data with the corrections, or None if it needs none."""
        given = self.corrections
        name, checks = EXPECTED_FIELD[self.type], given.checks if self.type == "e2e" else {}
        held, wanted = getattr(stored, name), getattr(given, name)
        is_this_turn = held in (None, getattr(self.turn, name))
        outputs: dict[str, Any] = {}
        if wanted not in (None, held):
            self._require_consent(stored, is_this_turn, f"this turn's {name}")
            outputs[name] = wanted
        elif wanted is None and held and checks and given.reject(replace(self.turn, response=held)):
            # A longer answer could hold both someone's correction and the new text.
            may_go = is_this_turn or given.overwrite
            self._require_consent(stored, may_go or given.answerable is not False, "no answer")
            outputs |= {name: None} if may_go else {}

        for texts in checks.keys() & ("contains", "not_contains"):
            checks[texts] = list(dict.fromkeys([*getattr(stored, texts), *checks[texts]]))
        checks = {key: value for key, value in checks.items() if value != getattr(stored, key)}
        for key in checks.keys() & ("pages", "answerable"):
            self._require_consent(stored, getattr(stored, key) in (None, []), f"that for {key}")

        parts = {"expected_output": outputs, "metadata": checks}
        changes = {part: _updated(stored, data, part, new) for part, new in parts.items() if new}
        return data | changes if changes else None

    def _require_consent(self, stored: Item, is_harmless: bool, instead_of: str) -> None:
        if not (is_harmless or self.corrections.overwrite):
            raise CaseError(
                f"The item {stored.id} expects something other than {instead_of}, perhaps "
                "someone's correction. Add --overwrite to cli-session promote to replace that."
            )


def _answered_by(turn: Turn, type: EvalType) -> dict[str, Any]:
    """Return a note of who answered. A dataset may come from anyone, so it never chooses a bot."""
    if not capabilities_of(turn.bot).uses_settings:
        return {"bot": turn.bot}
    return {"model": turn.model} if type == "e2e" and turn.model != OFFLINE else {}


def _actual_output(turn: Turn, name: str) -> object:
    if turn.status != "ok":
        cause = "failed" if turn.status == "failed" else "was cancelled"
    elif name == "response" or turn.intent is not None or (name == "skills" and turn.skills):
        return getattr(turn, name)
    elif turn.route in RULE_ROUTES:
        cause = f"is part of a {turn.route.lower()}, where nothing is classified"
    else:
        cause = "was not classified"
    raise CaseError(
        f"Turn {turn.number} {cause}, so it has no {name} to keep. "
        f"Say what is expected with cli-session promote {_OPTIONS[name]}."
    )


def _updated(stored: Item, data: dict[str, Any], part: str, values: dict[str, Any]) -> object:
    """Return a part of the stored data with the values merged in. None removes a key."""
    held = data.get(part)
    merged = (held if isinstance(held, dict) else stored.to_data()[part]) | values
    return {key: each for key, each in merged.items() if each is not None or key not in values}


def add_to_file(workspace: Workspace, path: Path, case: Case) -> tuple[str, SaveOutcome]:
    """Add or correct the case's item, and return its id and what was done."""
    with jsonl.locked(workspace, path) as path:
        rows = 0
        for where, data in read_jsonl(path) if path.exists() else ():
            if case.is_same_as(stored := case.read(data, where)):
                if corrected := case.correct(data, stored):
                    jsonl.replace_rows(path, {rows: corrected})
                return stored.id, "corrected" if corrected else "present"
            rows += 1
        if rows >= limits.DATASET_ITEMS:
            raise DatasetError(f"{path} is full, at {rows:,} items. Name another file.")
        jsonl.append_rows(path, [{**case.to_data(), "version": VERSION}])
    return case.item.id, "added"


def scenario_row(scenario: Item) -> dict[str, Any]:
    """Return a scenario as a line of a dataset. Its id comes from its messages."""
    data, id = scenario.to_data(), f"{scenario.case_id}-scenario"
    row = {"id": id, "turns": data["turns"], "metadata": data["metadata"], "version": VERSION}
    parse_item(row, "The conversation")  # never write what cannot be read
    return row


def add_scenario(workspace: Workspace, path: Path, row: dict[str, Any]) -> SaveOutcome:
    """Add a scenario's row, unless the file has one with its id."""
    with jsonl.locked(workspace, path) as path:
        for where, data in read_jsonl(path) if path.exists() else ():
            stored = parse_item(with_our_names(data, "response", where), where)
            if stored.id == row["id"]:
                return "present"
        jsonl.append_rows(path, [row])
    return "added"


def add_to_langfuse(
    langfuse: "Langfuse", name: str, case: Case, before_adding: Callable[[], None]
) -> tuple[str, SaveOutcome]:
    id = remote_id(name, case.item.id)
    if (data := langfuse.datasets.item(name, id)) is None:
        before_adding()
        # That may have taken a minute, and writing replaces whatever has the id by now.
        data = langfuse.datasets.item(name, id)
    if data is None:
        langfuse.datasets.write(name, {**case.to_data(), "id": id}, source=case.turn)
        return id, "added"
    if data.pop("archived"):
        return id, "archived"
    if corrected := case.correct(data, case.read(data, f"{name}, item {id}")):
        langfuse.datasets.write(name, corrected)
    return id, "corrected" if corrected else "present"
