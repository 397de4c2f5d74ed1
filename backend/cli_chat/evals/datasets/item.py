"""A dataset item: a message, what came before it, and what is expected of the bot."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, Literal

import msgspec
import orjson

from cli_chat.core import limits
from cli_chat.core.decoding import convert, known_keys, normal_keys
from cli_chat.core.errors import FileError, NewerFormatError, UsageError
from cli_chat.core.features import check_features
from cli_chat.core.files import digest
from cli_chat.core.messages import Message
from cli_chat.core.text import shorten
from cli_chat.core.turn import State
from cli_chat.evals.datasets.shapes import in_our_shape
from cli_chat.evals.grading.assertions import Assertion

VERSION = 1
PROMPTFOO_LABEL = "__metadata"
"""Begins the name of a column that only labels a row, whatever follows."""

EvalType = Literal["e2e", "intent-classifier", "skill-selector"]

EXPECTED_FIELD: dict[EvalType, str] = {
    "e2e": "response",
    "intent-classifier": "intent",
    "skill-selector": "skills",
}

_PARTS = ("id", "input", "expected_output", "metadata")
_EXPECTED = ("response", "intent", "skills")
_SETTING = ("site", "history", "features", "state", "cta", "open_tools")
_CHECKS = ("pages", "answerable", "contains", "not_contains", "assertions", "grounded", "page_says")
_VISIT = ("persona", "goal", "max_turns")
_METADATA = (*_SETTING, *_CHECKS, *_VISIT, "session_id")
_LISTS = ("skills", "pages", "contains", "not_contains", "assertions")
_TURN = ("query", "cta", *_EXPECTED, *_CHECKS)
# These are compared without their underscores.
_UNSUPPORTED = re.compile(r"expectedtools|referencetoolcalls|rubrics|assert|threshold")
_TEXT_CHECK = re.compile(
    r"(must|should|does)?(not)?contains?(any|all)?\d*|(must|should)(not)?(include|mention|say)\d*"
)
_EXPECTATION = re.compile(r"(expect|gold|ideal|groundtruth|correct|must|should).*|answer|response")
_DESCRIPTIVE = re.compile(
    r"notes?|comments?|description|name|title|tags?|category|topic|language|priority|owner|author"
    r"|metric|status|version|(created|updated)at|(additional)?metadata.*|datasetname"
    r"|(?!(in)?valid|avoid|forbid)\w*id"
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    id: str = ""
    query: str

    response: str | None = None
    intent: str | None = None
    skills: list[str] | None = None
    """`[]` expects no skill; None expects nothing."""

    site: str | None = None
    history: list[Message] = field(default_factory=list)
    features: dict[str, bool] = field(default_factory=dict)
    state: State = field(default_factory=State)
    """The conversation's state before the query."""
    cta: int | None = None
    open_tools: bool = False
    """Whether the model is offered every tool, as with `cli-chat --open`."""

    pages: list[str] = field(default_factory=list)
    answerable: bool | None = None
    contains: list[str] = field(default_factory=list)
    not_contains: list[str] = field(default_factory=list)
    assertions: list[str] = field(default_factory=list)
    """Checks in promptfoo's notation, such as `icontains:free`."""
    grounded: bool = False
    """Whether every figure, link and contact of the reply must be on the site."""
    page_says: str | None = None
    """Sentences that each of `pages` must still have, however the bot words its reply."""

    turns: list["Item"] = field(default_factory=list)
    """A scenario's messages, each with its checks. The item's `query` then only names it."""
    goal: str | None = None
    """What a judge must find met. With no `turns`, a model plays the visitor."""
    persona: str | None = None
    max_turns: Annotated[int, msgspec.Meta(ge=1, le=limits.SCENARIO_TURNS)] = 6

    session_id: str | None = None
    """The conversation that it was taken from."""
    notes: dict[str, Any] = field(default_factory=dict)
    """Any other metadata, kept as it came."""

    @property
    def case_id(self) -> str:
        """Return a digest of what is put to the bot, whatever is expected of it."""
        case = [self.query, *(getattr(self, name) for name in _SETTING)]
        if self.is_conversation:
            case += [self.persona, *(turn.case_id for turn in self.turns)]
        return digest(orjson.dumps(case, option=orjson.OPT_SORT_KEYS))

    @property
    def conversation(self) -> str:
        """Return the id of the item's conversation, or else a digest of its opening message."""
        opening = next((each.content for each in self.history if each.role == "user"), self.query)
        return self.session_id or digest(f"{self.site}\n{opening}")

    @property
    def is_conversation(self) -> bool:
        return bool(self.turns or self.goal)

    @property
    def has_checks(self) -> bool:
        checks: tuple[object, ...] = (
            self.pages,
            self.contains,
            self.not_contains,
            self.assertions,
            self.goal,
        )
        checks += (self.grounded, self.page_says, self.answerable is not None)
        return any(checks) or any(turn.types for turn in self.turns)

    @property
    def types(self) -> list[EvalType]:
        """Return the types of run in which something is expected of the item."""
        return [
            kind
            for kind, name in EXPECTED_FIELD.items()
            if getattr(self, name) is not None or (kind == "e2e" and self.has_checks)
        ]

    @property
    def unread(self) -> list[str]:
        """Return the notes whose names read as expectations, such as `gold_answer`."""
        return list(filter(_is_expectation, self.notes))

    def to_data(self) -> dict[str, Any]:
        """Return the item as a line of a .jsonl file, without the fields at their default."""
        metadata = {**self.notes, **msgspec.to_builtins(self._given(_METADATA))}
        if self.history:
            metadata["history"] = [{"role": m.role, "content": m.content} for m in self.history]
        return {
            "id": self.id,
            "input": {"query": self.query},
            "expected_output": self._given(_EXPECTED),
            "metadata": metadata,
            **({"turns": [turn._given(_TURN) for turn in self.turns]} if self.turns else {}),
        }

    def _given(self, names: tuple[str, ...]) -> dict[str, Any]:
        values = {name: getattr(self, name) for name in names}
        return {name: each for name, each in values.items() if each != getattr(_BLANK, name)}


_BLANK = Item(query="")


def parse_item(data: object, where: object, bare: str = "response") -> Item:
    """Parse a line of a .jsonl file, or an item of Langfuse. One with no id gets its `case_id`.

    An `expected_output` that is a bare value is taken for the field `bare`.
    """
    parts = _part(in_our_shape(data, bare, where), (*_PARTS, *_CHECKS), where)
    if isinstance(version := parts.get("version"), int) and version > VERSION:
        raise NewerFormatError(where, version)
    asked = _part(
        _named(parts.pop("input", parts.pop("query", None)), "query"), ("query",), f"{where}: input"
    )
    expected = _named(parts.pop("expected_output", None), bare)
    expected = _part(expected, _EXPECTED, f"{where}: expected_output")
    metadata = _part(parts.get("metadata", {}), _METADATA, f"{where}: metadata")
    # A field in the wrong part is still meant, and dropping it would drop a check.
    anywhere = parts | asked | expected
    metadata = {name: anywhere[name] for name in _METADATA if name in anywhere} | metadata

    # Beside a query of its own, a goal is only a note.
    is_conversation = "turns" in parts or asked.get("query") in (None, "", metadata.get("goal"))
    known = [name for name in _METADATA if is_conversation or name not in _VISIT]
    values = {
        "id": parts.get("id", ""),
        "query": asked.get("query", ""),
        **{name: anywhere[name] for name in _EXPECTED if name in anywhere},
        **{name: metadata[name] for name in known if name in metadata},
        "notes": {name: each for name, each in metadata.items() if name not in known},
    }
    item = convert(_tidied(values, where), Item, where)
    if item.page_says and not item.pages:
        raise FileError(f"{where} has page_says, but names no page. List it under pages.")
    if "turns" in parts or item.goal:
        item = _as_conversation(item, parts.get("turns"), where)
    read = (*_PARTS, *_EXPECTED, *known, "turns")
    unread = {key: each for key, each in (parts | expected).items() if key not in read}
    # Metadata may hold anything, so only a name that reads as an expectation counts there.
    refuse_unread(item, unread | {name: item.notes[name] for name in item.unread}, where)
    stray = {key: each for key, each in unread.items() if _is_expectation(key)}
    item = replace(item, notes=stray | item.notes) if stray else item
    if not item.query.strip():
        raise FileError(f'{where} has no query. Give it one: {{"input": {{"query": "..."}}}}.')
    return item if item.id else replace(item, id=item.case_id)


def refuse_unread(item: Item, others: Mapping[str, object], where: object) -> None:
    """Raise if a field that was not read may be what the item expects."""
    for name in (name for name, value in others.items() if value not in ("", "[]", [], {})):
        if name.startswith(PROMPTFOO_LABEL):
            continue
        plain = name.replace("_", "")
        if _UNSUPPORTED.fullmatch(plain):
            raise FileError(f"{where}: cli-chat cannot check {name}. Remove it.")
        if _TEXT_CHECK.fullmatch(plain):
            raise FileError(
                f"{where}: {name!r} was not read. List its texts under contains or not_contains."
            )
        if not item.types and not _DESCRIPTIVE.fullmatch(plain):
            raise FileError(
                f"{where} expects nothing, and {name!r} was not read. "
                "Rename that to response, contains, intent or skills, or else to notes."
            )


def _is_expectation(name: str) -> bool:
    plain = name.replace("_", "")
    return bool(_EXPECTATION.fullmatch(plain) or _TEXT_CHECK.fullmatch(plain))


def _as_conversation(item: Item, given: object, where: object) -> Item:
    if own := item._given((*_EXPECTED, *_CHECKS, "cta")):
        raise FileError(f"{where}: a conversation has no {min(own)} of its own. Put it in a turn.")
    if given is None:
        return replace(item, query=item.query or item.goal or "")
    if not (isinstance(given, list) and 1 <= len(given) <= limits.SCENARIO_TURNS):
        raise FileError(f"{where}: turns must list 1 to {limits.SCENARIO_TURNS} turns. Correct it.")
    turns = [_parse_turn(each, f"{where}, turn {n}") for n, each in enumerate(given, start=1)]
    name = " → ".join(turn.query or f"(button {turn.cta})" for turn in turns)
    return replace(item, turns=turns, query=item.query or shorten(name, 200))


def _parse_turn(data: object, where: str) -> Item:
    keys = known_keys({"query": data} if isinstance(data, str) else data, _TURN, where)
    values = {name: value for name, value in keys.items() if value is not None}
    turn = convert(_tidied({"query": "", **values}, where), Item, where)
    if turn.page_says and not turn.pages:
        raise FileError(f"{where} has page_says, but names no page. List it under pages.")
    if turn.cta is None and not turn.query.strip():
        raise FileError(f"{where} sends nothing. Give it a query, or a cta to press.")
    return turn


def item_from_fields(fields: Mapping[str, object], where: object) -> Item:
    """Make an item from its fields side by side, as in a row of a table."""
    if not (fields.get("query") or fields.get("goal")):
        raise FileError(f"{where} has no query. Fill that cell in, or delete the row.")
    data = {
        "id": fields.get("id"),
        "input": {"query": fields.get("query")},
        "expected_output": {name: fields.get(name) for name in _EXPECTED},
        "metadata": {k: v for k, v in fields.items() if k not in ("id", "query", *_EXPECTED)},
    }
    item = parse_item(data, where)
    refuse_unread(item, item.notes, where)
    return item


def _named(part: object, name: str) -> object:
    """Return a bare string or list as a mapping under `name`."""
    return {name: part} if part is None or isinstance(part, str | list) else part


def _part(data: object, known: tuple[str, ...], where: object) -> dict[str, Any]:
    """Return a part's keys and values. A misspelt key is refused, since nothing checks it."""
    values = {key: each for key, each in normal_keys(data, where).items() if each is not None}
    for key in values:
        if (meant := _misspelling_of(key, known)) and meant not in values:
            raise FileError(f"{where}: unknown key {key!r}. Did you mean {meant}?")
    return values


@cache
def _misspelling_of(key: str, known: tuple[str, ...]) -> str | None:
    if key in known:
        return None
    return next(iter(get_close_matches(key, known, n=1, cutoff=0.85)), None)


def _tidied(values: dict[str, Any], where: object) -> dict[str, Any]:
    """Turn a number into text where text belongs, and one entry into a list where a list does."""

    def text(value: object) -> object:
        return str(value) if type(value) in (int, float) else value

    def trimmed(value: object) -> object:
        return value.strip() if isinstance(value, str) else value

    for name in values.keys() & ("id", "query", "response", "intent", "session_id"):
        values[name] = text(values[name])
    for name in values.keys() & ("id", "intent", "site"):
        values[name] = trimmed(values[name])
    for name in values.keys() & _LISTS:
        entries = values[name] if isinstance(values[name], list) else [values[name]]
        values[name] = [trimmed(text(each)) for each in entries if str(each).strip()]
    try:
        values["features"] = check_features(normal_keys(values.get("features", {}), where))
        for text in values.get("assertions", []):
            Assertion.parse(str(text))
    except UsageError as error:
        raise FileError(f"{where}: {error}") from error
    return values
