"""The first stage at which two turns differ, and the edited files behind it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from difflib import SequenceMatcher
from pathlib import Path
from typing import Literal

from cli_chat.core.files import digest
from cli_chat.core.turn import OFFLINE, RULE_ROUTES, ModelCall, Turn
from cli_chat.site.pages import page_files
from cli_chat.site.site import Site

StageName = Literal["retrieval", "intent", "skills", "route", "prompt", "answer"]
DiffPart = tuple[Literal["same", "removed", "added"], str]

# Matching takes quadratic time, and texts that differ at such length are better read whole.
_MAX_WORDS_MATCHED = 2_000
_PACKAGED = "(packaged) "


@dataclass(frozen=True, slots=True)
class Difference:
    stage: StageName
    detail: str
    files: list[str]
    """The edited files that fed the stage."""


@dataclass(frozen=True, slots=True)
class Replayed:
    before: Turn
    after: Turn
    difference: Difference | None


def first_difference(before: Turn, after: Turn) -> Difference | None:
    for stage, detail in _differences(before, after):
        return Difference(stage, detail, _edited_files(before, after, stage))
    return None


def word_diff(before: str, after: str) -> list[DiffPart]:
    """Return the same, removed and added pieces of two texts, with every character kept."""
    old, new = (re.findall(r"\S+|\s+", text) for text in (before, after))
    if max(len(old), len(new)) > 2 * _MAX_WORDS_MATCHED and old != new:
        old, new = [before], [after]
    pieces: list[DiffPart] = []
    matcher = SequenceMatcher(str.isspace, old, new, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        was, now = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        pieces += [("same", was)] if tag == "equal" else [("removed", was), ("added", now)]
    return [(kind, text) for kind, text in pieces if text]


def _differences(before: Turn, after: Turn) -> Iterator[tuple[StageName, str]]:
    if before.route not in RULE_ROUTES and after.route not in RULE_ROUTES:
        if detail := _retrieval(before, after):
            yield "retrieval", detail
        if before.intent != after.intent:
            yield "intent", _change(before.intent, after.intent)
        if set(before.skills) != set(after.skills):
            yield "skills", _change(", ".join(before.skills), ", ".join(after.skills))
    if before.route != after.route:
        yield "route", _change(before.route, after.route)
    if detail := _prompt(before, after):
        yield "prompt", detail
    if detail := _answer(before, after):
        yield "answer", detail


def _change(before: str | None, after: str | None) -> str:
    return f"was {before or 'none'}, now {after or 'none'}"


def _retrieval(before: Turn, after: Turn) -> str | None:
    old, new = (
        [(s.page, s.title, s.url, s.heading, s.text) for s in turn.sources]
        for turn in (before, after)
    )
    if old == new:
        return None
    pages = dict.fromkeys(each[0] for each in (*new, *old) if (each in old) != (each in new))
    return f"other passages, from {', '.join(pages)}" if pages else "the passages' order changed"


def _prompt(before: Turn, after: Turn) -> str | None:
    old, new = _answering_call(before), _answering_call(after)
    if old and new:
        if old.messages[:1] != new.messages[:1]:
            return "the instructions changed"
        if old.messages != new.messages:
            return "the history changed"
        if old.tools != new.tools:
            return f"the tools changed: {_change(', '.join(old.tools), ', '.join(new.tools))}"
    elif before.model == after.model == OFFLINE and _edited_in(before, after, "prompt"):
        return "the instructions changed; offline does not read them, but a model would"
    return None


def _answer(before: Turn, after: Turn) -> str | None:
    def outcome(turn: Turn) -> object:
        return turn.status, turn.response, turn.answered, turn.state

    def tool_results(turn: Turn) -> object:
        return {(use.name, use.arguments, use.result) for use in turn.tool_calls}

    if outcome(before) == outcome(after):
        return None
    if before.status != after.status:
        return f"the status {_change(before.status, after.status)}"
    if before.model != after.model:
        return f"the model {_change(before.model, after.model)}"
    if tool_results(before) != tool_results(after):
        return "the tool calls or their results changed"
    if _edited_tools(before, after):
        return "the tools' code or descriptions changed"
    if _answering_call(after):
        return "the inputs were the same, and only the model's words differ"
    return "the answer changed"


def _answering_call(turn: Turn) -> ModelCall | None:
    return next((call for call in turn.model_calls if call.stage != "classify"), None)


def _edited_files(before: Turn, after: Turn, stage: StageName) -> list[str]:
    if stage == "answer" and _answering_call(before) and _answering_call(after):
        return _edited_tools(before, after)  # the prompt was the same, so no other edit told
    return [*_edited_in(before, after, stage), *_edited_in(before, after, "everything")]


def _edited_tools(before: Turn, after: Turn) -> list[str]:
    return [path for path in _edited_in(before, after, "prompt") if path.endswith(".py")]


def _edited_in(before: Turn, after: Turn, stage: str) -> list[str]:
    if stage not in before.files or stage not in after.files:
        return []
    labels = before.files[stage].keys() | after.files[stage].keys()
    # The site's own copy of a packaged file is that file, and no edit unless it differs.
    old, new = (
        {label.removeprefix(_PACKAGED): digest for label, digest in turn.files[stage].items()}
        for turn in (before, after)
    )
    # A page that only one turn retrieved need not have been edited.
    paths = old.keys() & new.keys() if stage == "retrieval" else old.keys() | new.keys()
    edited = sorted(path for path in paths if old.get(path) != new.get(path))
    return [path for path in edited if path in labels] or [_PACKAGED + path for path in edited]


def edited_pages(site: Site, before: Turn, after: Turn) -> tuple[list[str], list[str]]:
    """Return the edited pages that either turn retrieved, and others that may have been edited.

    A Turn has digests only of the pages that it retrieved. For any other page the evidence is its
    modification time, unless a copy or a checkout has given new times to all.
    """
    then, now = before.files.get("retrieval"), after.files.get("retrieval")
    if then is None or now is None:  # an outside bot's sources need not be our pages
        return [], []
    files = {f"pages/{name}.md": Path(entry) for name, entry in page_files(site.pages_folder)}
    same = {page for page in then.keys() & files if digest(files[page].read_bytes()) == then[page]}
    edited, newcomers = then.keys() - same, now.keys() - then.keys()

    asked_at = datetime.fromisoformat(before.created_at).timestamp()
    saved_since = {page for page, path in files.items() if path.stat().st_mtime > asked_at}
    if saved_since & same or saved_since == files.keys():
        return sorted(edited), sorted(newcomers)
    return sorted(edited | (newcomers & saved_since)), sorted(saved_since)
