"""Copy a dataset's items between a file and Langfuse, so that a second copy changes nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from cli_chat.app.save_turn import writable_dataset
from cli_chat.core import limits
from cli_chat.core.decoding import read_jsonl
from cli_chat.core.errors import DatasetError
from cli_chat.core.settings import Settings
from cli_chat.evals.datasets import jsonl
from cli_chat.evals.datasets.item import VERSION, Item, parse_item
from cli_chat.evals.datasets.reading import (
    names_a_file,
    parse_row,
    read_dataset,
    require_keys,
    with_unique_ids,
)
from cli_chat.evals.datasets.spreadsheets import is_archived
from cli_chat.langfuse import Langfuse, connect
from cli_chat.langfuse.datasets import MissingDatasetError, local_id, remote_id

Outcome = Literal["added", "replaced", "unchanged", "differs", "archived"]

_ITEMS_PER_REPORT = 25


@dataclass(frozen=True, slots=True)
class CopiedItem:
    id: str
    query: str
    outcome: Outcome


def copy_dataset(
    settings: Settings,
    source: str,
    target: str,
    *,
    expected: str = "response",
    overwrite: bool = False,
    on_progress: Callable[[str], None] = lambda _text: None,
) -> list[CopiedItem]:
    """Add the items that the target lacks, and return what became of each.

    Nothing is deleted. An item that differs in the target is replaced only with `overwrite`.
    `expected` is the field that an expected output holds, where an item does not name it.
    """
    source, target = source.strip(), writable_dataset(target)
    require_keys(source, settings)
    with ExitStack() as stack:
        is_local = names_a_file(source) and names_a_file(target)
        langfuse = None if is_local else stack.enter_context(connect(settings, on_progress))
        items = settings.redact(read_dataset(source, langfuse, expected))
        if not names_a_file(source):
            items = [replace(item, id=local_id(source, item.id)) for item in items]
        copy = _Copy(target, items, expected, overwrite)
        if langfuse is None or names_a_file(target):
            with jsonl.locked(settings.workspace, Path(target).expanduser()) as path:
                outcomes = copy.to_file(path)
        else:
            outcomes = list(copy.to_langfuse(langfuse, on_progress))
    return [CopiedItem(i.id, i.query, each) for i, each in zip(items, outcomes, strict=True)]


@dataclass(frozen=True, slots=True)
class _Copy:
    target: str
    items: Sequence[Item]
    expected: str
    overwrite: bool

    def to_file(self, path: Path) -> list[Outcome]:
        rows = list(read_jsonl(path)) if path.exists() else []
        stored = with_unique_ids((at, parse_row(data, self.expected, at)) for at, data in rows)
        places = {item.id: row for row, item in enumerate(stored)}
        added, outcomes = [], list[Outcome]()
        replaced: dict[int, dict[str, Any]] = {}
        for item in self.items:
            data = {**item.to_data(), "version": VERSION}
            if (row := places.get(item.id)) is None:
                outcomes.append("added")
                added.append(data)
            else:
                outcomes.append(self._compare(item, stored[row], is_archived(rows[row][1])))
                replaced |= {row: data} if outcomes[-1] == "replaced" else {}
        if len(rows) + len(added) > limits.DATASET_ITEMS:
            raise DatasetError(f"{path} would have over {limits.DATASET_ITEMS:,} items. Split it.")
        if replaced:
            jsonl.replace_rows(path, replaced)
        if added:
            jsonl.append_rows(path, added)
        return outcomes

    def to_langfuse(
        self, langfuse: Langfuse, on_progress: Callable[[str], None]
    ) -> Iterator[Outcome]:
        name, datasets, is_new = self.target, langfuse.datasets, False
        try:
            active = {data["id"]: data for data in datasets.read(name)}
        except MissingDatasetError:
            active, is_new = {}, True
        for number, item in enumerate(self.items, start=1):
            if number % _ITEMS_PER_REPORT == 0:
                on_progress(f"Copying: {number:,}/{len(self.items):,}")
            ids = (remote_id(name, item.id), item.id)  # the second is of an item made there
            held = next(filter(None, map(active.get, ids)), None)
            if held is None and not is_new:  # a listing leaves out archived items
                held = next(filter(None, (datasets.item(name, id) for id in ids)), None)
            outcome: Outcome = "added"
            if held:
                archived = held.pop("archived", False)
                stored = parse_item(held, f"{name}, item {held['id']}", self.expected)
                outcome = self._compare(item, stored, archived)
            if outcome in ("added", "replaced"):
                datasets.write(name, _for_langfuse(item, held["id"] if held else ids[0]))
            yield outcome

    def _compare(self, item: Item, stored: Item, archived: bool) -> Outcome:
        if archived:
            return "archived"
        if replace(stored, id=item.id) == item:
            return "unchanged"
        return "replaced" if self.overwrite else "differs"


def _for_langfuse(item: Item, id: str) -> dict[str, Any]:
    data = item.to_data()
    if turns := data.pop("turns", None):
        data["input"]["turns"] = turns
    return data | {"id": id}
