"""Which items of a dataset a run tries, and how often."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import orjson

from cli_chat.core import limits
from cli_chat.core.errors import DatasetError
from cli_chat.core.files import digest
from cli_chat.core.text import count, fold, mentions, shorten, some_of
from cli_chat.evals.datasets.item import EXPECTED_FIELD, Item
from cli_chat.evals.runs.results import Setup


@dataclass(frozen=True, slots=True)
class Trial:
    item: Item
    position: int
    repeat: int

    @property
    def key(self) -> tuple[str, int]:
        return self.item.id, self.repeat


@dataclass(frozen=True, slots=True)
class RunPlan:
    trials: list[Trial]
    """The tries that this shard runs."""
    ids: list[str] | None
    """The ids of all items of the run's type, over shards and samples. None with `--item`."""
    dataset_digest: str
    notices: list[str]


def origins_of(datasets: Mapping[str, Sequence[Item]]) -> dict[str, tuple[str, Item]]:
    """Return each item and its dataset, by its id in a run: ID@DATASET if several use the id."""
    names = {PurePath(name): name for name in datasets}  # ./a.csv is a.csv
    uses = Counter(item.id for name in names.values() for item in datasets[name])
    file_names = Counter(path.name for path in names)
    origins = {}
    for path, name in names.items():
        _require_items(datasets[name], str(path))
        label = path.name if file_names[path.name] == 1 else path.as_posix()
        for item in datasets[name]:
            origins[f"{item.id}@{label}" if uses[item.id] > 1 else item.id] = name, item
    return origins


def join_datasets(datasets: Mapping[str, Sequence[Item]]) -> list[Item]:
    """Return all their items, with ids that are unique in a run."""
    return [replace(item, id=id) for id, (_, item) in origins_of(datasets).items()]


def plan_run(items: Sequence[Item], setup: Setup) -> RunPlan:
    _require_items(items, setup.dataset)
    matching = _matching(items, setup)
    suited = _of_type(matching, setup)
    chosen = _sample(suited, setup)
    if len(chosen) * setup.repeat > limits.RUN_RESULTS:
        raise DatasetError(f"A run has at most {limits.RUN_RESULTS:,} results. Lower --repeat.")

    notices = []
    if others := len(matching) - len(suited):
        notices.append(f"Left out {count(others, 'item')} of another type than {setup.type}.")
    bare = 0 if setup.grounded else sum(not item.types for item in chosen)
    if bare == len(chosen):
        raise DatasetError(
            f"{setup.dataset_names} expects nothing, so any reply would pass. Give its items a "
            "response or contains, or add --grounded to hold the replies against the site."
        )
    if bare:
        notices.append(f"Nothing is expected of {count(bare, 'item')}: any answer passes.")
    if unread := sorted({name for item in chosen for name in item.unread}):
        notices.append(
            f"Nothing checks {some_of(unread)}. To expect it, rename it to response or contains."
        )
    shard, shards = setup.shard or (1, 1)
    trials = [
        Trial(item, position, repeat)
        for position, item in enumerate(chosen)
        if position % shards == shard - 1
        for repeat in range(1, setup.repeat + 1)
    ]
    content = orjson.dumps([item.to_data() for item in chosen], option=orjson.OPT_SORT_KEYS)
    ids = [item.id for item in suited] if setup.item is None else None
    return RunPlan(trials, ids, digest(content), notices)


def is_chosen_by(text: str, id: str, query: str) -> bool:
    """True if `--item TEXT` chooses the item: its id begins so, or its query holds the text."""
    text = fold(text.strip())
    return fold(id).startswith(text) or mentions(fold(query), text)


def _require_items(items: Sequence[Item], dataset: str) -> None:
    if not items:
        raise DatasetError(f"The dataset {dataset} has no items. Add some.")


def _matching(items: Sequence[Item], setup: Setup) -> Sequence[Item]:
    if setup.item is None:
        return items
    found = [item for item in items if is_chosen_by(setup.item, item.id, item.query)]
    if not found:
        raise DatasetError(
            f"No item of {setup.dataset_names} has an id that begins with {setup.item!r}, "
            "or a query that holds it. Change --item."
        )
    return found


def _of_type(items: Sequence[Item], setup: Setup) -> list[Item]:
    """Return the items to run. One that expects nothing can still be answered."""
    suited = [
        item
        for item in items
        if setup.type in (item.types or ["e2e" if item.is_conversation else setup.type])
    ]
    field = EXPECTED_FIELD[setup.type]
    if not (suited or setup.grounded):
        raise DatasetError(
            f"No item of {setup.dataset_names} has an expected {field}. "
            f"Did you mean --type {(items[0].types or ['e2e'])[0]}?"
        )
    if setup.type == "e2e":
        return list(items) if setup.every_type or not suited else suited
    if bare := next((item for item in suited if not item.types), None):
        raise DatasetError(
            f"{setup.dataset_names}: the item {bare.id} ({shorten(bare.query, 40)!r}) has no "
            f"expected {field}. Give it one, or remove it."
        )
    return suited


def _sample(items: list[Item], setup: Setup) -> list[Item]:
    """Draw the sample by a hash, so that a seed picks the same items anywhere and in any order."""
    if setup.sample_size is None:
        return items
    drawn = sorted((item.id for item in items), key=lambda id: digest(f"{setup.seed} {id}"))
    kept = set(drawn[: setup.sample_size])
    return [item for item in items if item.id in kept]
