"""The lock file: each item's last accepted status, so that one regression fails a run."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec
import orjson

from cli_chat.core import limits
from cli_chat.core.errors import DatasetError, NewerFormatError
from cli_chat.core.files import digest, read_text, write_atomically
from cli_chat.core.text import count
from cli_chat.evals.runs.results import Result, Setup, by_item

VERSION = 1
KNOWN_FAILURE = "known failure"

_WHAT_IS_TESTED = (
    *("contains", "not_contains", "pages", "answerable", "assertions"),
    *("site", "history", "cta", "turns", "goal", "persona"),
)
# Apart from the others, so that the digests in earlier locks stay the same.
_TESTED_IF_GIVEN = ("grounded", "page_says")


class LockEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    """An item's last accepted status. It has none of the item's words, which may be a visitor's."""

    status: Literal["pass", "fail", "flaky"]
    digest: str = ""
    """Identifies a failing item's content: once that is edited, the failure is a new one."""


@dataclass(frozen=True, kw_only=True)
class Lock:
    version: int
    items: dict[str, dict[str, LockEntry]]
    """The entries by the type of run, then by id."""
    embeddings: dict[str, str] = field(default_factory=dict)
    """The embedding model of each site."""


@dataclass(frozen=True, kw_only=True)
class LockResult:
    """A run's items against the lock. Each list has ids, and an item with an error is in none."""

    regressed: list[str] = field(default_factory=list)
    new_failures: list[str] = field(default_factory=list)
    """Failing items that are not in the lock, or were edited since."""
    known_failures: list[str] = field(default_factory=list)
    flaky: list[str] = field(default_factory=list)
    """Items that passed in some repeats only. Each is also in one of the lists above."""
    fixed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    """Passing items that are not in the lock."""
    removed: dict[str, str] = field(default_factory=dict)
    """The locked items that the dataset no longer has, each with its locked status."""
    updated: bool = False
    refused: bool = False
    """It was to be renewed, and was left as it is because of the regressions."""

    @property
    def passed(self) -> bool:
        return self.updated or not (self.regressed or self.new_failures or self.removed)

    @property
    def tally(self) -> str:
        """Return the counts, as in `1 regression, 0 new failures, 2 known failures, 1 fixed`."""
        others = {
            "flaky": self.flaky,
            "fixed": self.fixed,
            "added": self.added,
            "removed": self.removed,
        }
        parts = [count(len(ids), kind) for kind, ids in self._failures.items()]
        return ", ".join(parts + [f"{len(ids):,} {kind}" for kind, ids in others.items() if ids])

    @property
    def labels(self) -> dict[str, str]:
        """Return what kind of failure each failing item is, by its id."""
        return {id: kind for kind, ids in self._failures.items() for id in ids}

    @property
    def _failures(self) -> dict[str, list[str]]:
        return {
            "regression": self.regressed,
            "new failure": self.new_failures,
            KNOWN_FAILURE: self.known_failures,
        }


@dataclass(frozen=True, slots=True)
class _Versioned:
    version: int


def read_lock(path: Path, *, may_be_missing: bool = False) -> Lock:
    """Read a lock. Any other file is refused, so that --update-lock never writes over it."""
    text = read_text(path, limits.TABLE_BYTES) if path.exists() else ""
    if not text.strip():
        if may_be_missing:
            return Lock(version=VERSION, items={})
        raise DatasetError(f"There is no lock in {path}. Check the path, or add --update-lock.")
    try:
        if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
            raise NewerFormatError(path, version)
        return msgspec.json.decode(text, type=Lock)
    except (msgspec.DecodeError, RecursionError) as error:
        raise DatasetError(
            f"{path} is not a lock file ({error}). Resolve any merge conflict in it, or name "
            "another file."
        ) from error


def write_lock(path: Path, lock: Lock) -> None:
    """Write the lock sorted and with one item to a line, so that its diffs are short."""

    def block(lines: Mapping[str, str], indent: str) -> str:
        rows = (f"{indent}  {_json(key)}: {lines[key]}" for key in sorted(lines))
        return "{\n" + ",\n".join(rows) + f"\n{indent}}}"

    items = {
        type: block({id: _json(entry) for id, entry in entries.items()}, "    ")
        for type, entries in lock.items.items()
    }
    embeddings = _json(dict(sorted(lock.embeddings.items())))
    whole = {"embeddings": embeddings, "items": block(items, "  "), "version": str(VERSION)}
    write_atomically(path.resolve(), f"{block(whole, '')}\n".encode())


def check_lock(
    lock: Lock, setup: Setup, results: Iterable[Result], ids: Iterable[str] | None
) -> LockResult:
    """Hold results against the lock. `ids` are all the dataset's, or None if unknown."""
    locked, tries = lock.items.get(setup.type, {}), by_item(results)
    gone = sorted(locked.keys() - ids) if ids is not None else []
    found = LockResult(removed={id: locked[id].status for id in gone})
    for id, results_of_item in tries.items():
        if any(result.status == "error" for result in results_of_item):
            continue
        was, now = locked.get(id), _entry(results_of_item)
        if now.status == "flaky":
            found.flaky.append(id)
        if now.status == "pass":
            if was is None or was.status != "pass":
                (found.fixed if was else found.added).append(id)
        elif was and was.status == "pass":
            found.regressed.append(id)
        elif was and was.digest in ("", now.digest):
            found.known_failures.append(id)
        else:
            found.new_failures.append(id)
    return found


def updated_lock(
    lock: Lock,
    setup: Setup,
    results: Iterable[Result],
    removed: Collection[str],
    embeddings: Mapping[str, str],
) -> Lock:
    """Return the lock with these results in it. Items that the run did not try keep theirs."""
    entries = {id: each for id, each in lock.items.get(setup.type, {}).items() if id not in removed}
    entries |= {id: _entry(tries) for id, tries in by_item(results).items()}
    items = {**lock.items, setup.type: entries}
    return replace(lock, items=items, embeddings={**lock.embeddings, **embeddings})


def _entry(tries: list[Result]) -> LockEntry:
    """Return the entry for an item's tries. It passes only if all of them do."""
    passed, first = [result.status == "pass" for result in tries], tries[0]
    if all(passed):
        return LockEntry("pass")
    tested = [first.query, first.expected_output, *map(first.metadata.get, _WHAT_IS_TESTED)]
    tested += filter(None, map(first.metadata.get, _TESTED_IF_GIVEN))
    # A page that changes under a known failure is news.
    tested += [each.actual for each in first.mismatches if each.kind == "page"]
    content = orjson.dumps(tested, option=orjson.OPT_SORT_KEYS)
    return LockEntry("flaky" if any(passed) else "fail", digest=digest(content)[:8])


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()
