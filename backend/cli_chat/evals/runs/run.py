"""A run: its verdict, and saving, loading, resuming and merging it.

`cli-eval --json` prints a run as one object. The workspace keeps it as JSON Lines, so that it can
grow: that object with no items, then each result. A later result replaces one with the same key.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import msgspec
import orjson

from cli_chat.core import limits
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import DatasetError, NewerFormatError
from cli_chat.core.files import append_privately, read_text, write_atomically
from cli_chat.core.workspace import Workspace
from cli_chat.evals.asking import ModelUse
from cli_chat.evals.runs.lock import LockResult
from cli_chat.evals.runs.metrics import BestThreshold, best_threshold, measure, pass_marks
from cli_chat.evals.runs.provenance import SiteVersion, changes
from cli_chat.evals.runs.results import Result, Setup

VERSION = 1

_FOLDER = "runs"
_ROUNDING = 1e-9
_VERDICT_OPTIONS = ("threshold", "micro_f1_threshold", "lock")
_OPTIONS = {
    "more_datasets": "--dataset",
    "every_type": "--type",
    "environment": "--env",
    "features": "--feature or --agentic-system",
}


def _new_run_id() -> str:
    """Return a new id. Its random part comes first, so that a short prefix names a run."""
    return f"{os.urandom(4).hex()}-{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}"


@dataclass(frozen=True, kw_only=True)
class Run:
    version: int = VERSION
    run_id: str = field(default_factory=_new_run_id)
    created_at: str = field(default_factory=timestamp)
    setup: Setup
    dataset_digest: str = ""
    """A digest of the chosen items, over all shards."""
    planned: int = 0
    """How many results it has when it is finished."""
    items: list[Result] = field(default_factory=list)
    sites: dict[str, SiteVersion] = field(default_factory=dict)
    lock: LockResult | None = None

    @cached_property
    def metrics(self) -> dict[str, float]:
        return measure(self.setup, self.items)

    @cached_property
    def best_intent_threshold(self) -> BestThreshold | None:
        return best_threshold(self.items) if self.setup.type == "intent-classifier" else None

    @property
    def thresholds(self) -> dict[str, float]:
        marks = pass_marks(self.setup, defaults=not self.setup.lock)
        return {name: mark for name, mark in marks.items() if name in self.metrics}

    @property
    def shortfalls(self) -> list[str]:
        """Return the metrics that are under their pass marks."""
        marks = self.thresholds.items()
        return [name for name, mark in marks if self.metrics[name] < mark - _ROUNDING]

    @property
    def errors(self) -> int:
        return sum(result.status == "error" for result in self.items)

    @property
    def cost(self) -> float | None:
        """Return what the bot's model calls cost in US dollars, or None if no price is known."""
        known = [result.cost for result in self.items if result.cost is not None]
        return sum(known) if known else None

    @property
    def judging(self) -> ModelUse:
        """Return the calls, tokens and cost of the judge's verdicts."""
        total = ModelUse()
        for use in filter(None, (result.judging for result in self.items)):
            total.add(use)
        return total

    @property
    def complete(self) -> bool:
        return len(self.items) >= self.planned

    @property
    def passed(self) -> bool:
        if self.errors or not self.complete:
            return False
        if self.setup.lock and not (self.lock and self.lock.passed):
            return False
        return not self.shortfalls or bool(self.lock and self.lock.updated)

    @property
    def failures(self) -> list[str]:
        """Return a line for each failure that the lock does not know, and each vanished item."""
        known = set(self.lock.known_failures if self.lock else ())
        failed = (each for each in self.items if each.status != "pass" and each.id not in known)
        gone = [
            f"{id}: It is gone from the dataset." for id in (self.lock.removed if self.lock else ())
        ]
        return [f"{each.id}: {each.query} {' '.join(each.reasons)}" for each in failed] + gone

    def with_results(self, results: Iterable[Result]) -> Self:
        """Return the run with these results added or replaced, in the dataset's order."""
        latest = {result.key: result for result in (*self.items, *results)}
        return replace(self, items=sorted(latest.values(), key=lambda r: (r.position, r.repeat)))

    def to_data(self, *, items: bool = True) -> dict[str, Any]:
        """Return what `--json` prints, ready for orjson."""
        return {
            "version": self.version,
            "run_id": self.run_id,
            "passed": self.passed,
            "metrics": self.metrics,
            "thresholds": self.thresholds,
            "best_intent_threshold": self.best_intent_threshold,
            "errors": self.errors,
            "cost": self.cost,
            "judging": self.judging,
            "planned": self.planned,
            "created_at": self.created_at,
            "setup": self.setup,
            "dataset_digest": self.dataset_digest,
            "sites": self.sites,
            "lock": self.lock,
            "complete": self.complete,
        } | ({"items": orjson.Fragment(msgspec.json.encode(self.items))} if items else {})


def save_run(workspace: Workspace, run: Run) -> Path:
    """Save the run in the workspace, and return its file."""
    path = workspace.folder(_FOLDER) / f"{run.run_id}.jsonl"
    lines = msgspec.json.Encoder().encode_lines([replace(run, items=[]), *run.items])
    write_atomically(path, lines, private=True)
    return path


def save_result(path: Path, result: Result) -> None:
    append_privately(path, msgspec.json.encode(result).decode() + "\n")


def saved_runs(workspace: Workspace) -> list[Path]:
    """Return the files of the saved runs, the one last written first."""
    paths = (workspace.data / _FOLDER).glob("*.jsonl")
    return sorted(paths, key=lambda path: path.stat().st_mtime_ns, reverse=True)


def load_run(workspace: Workspace, name: str) -> Run:
    """Load a run by its file, its id, or the start of its id."""
    if Path(name).is_file():
        return read_run(Path(name))
    saved = saved_runs(workspace)
    matches = [path for path in saved if name and path.stem.startswith(name)]
    if len(matches) == 1:
        return read_run(matches[0])
    ids = ", ".join(path.stem for path in (matches or saved)[:3])
    if matches:
        raise DatasetError(f"Several runs begin with {name}, such as {ids}. Give more of the id.")
    remedy = f"The latest are: {ids}." if saved else "Make one with cli-eval --dataset FILE."
    raise DatasetError(f"There is no run or file {name}. {remedy}")


@dataclass(frozen=True, slots=True)
class _Versioned:
    version: int


def read_run(path: Path) -> Run:
    text, results = read_text(path, limits.RUN_BYTES), ""
    try:
        if _is_json(first := text.partition("\n")[0]):
            # A last line with no end was cut off as it was written.
            text, results = first, text[len(first) : text.rfind("\n") + 1]
        if (version := msgspec.json.decode(text, type=_Versioned).version) > VERSION:
            raise NewerFormatError(path, version)
        run = msgspec.json.decode(text, type=Run)
        return run.with_results(msgspec.json.Decoder(Result).decode_lines(results))
    except (msgspec.DecodeError, RecursionError) as error:
        raise DatasetError(
            f"{path} is not a run ({error}). Name a run's id, or what cli-eval --json printed."
        ) from error


def _is_json(line: str) -> bool:
    """True if the line ends a JSON object."""
    return line.rstrip().endswith("}")


def run_to_resume(workspace: Workspace, name: str | None, wanted: Mapping[str, object]) -> Run:
    """Return the named run, or else the latest with work left whose setup has `wanted`."""
    if name:
        run = load_run(workspace, name)
        if option := _first_mismatch(run.setup, wanted):
            raise DatasetError(f"The run {run.run_id} began with another {option}. Leave that out.")
        return run
    for path in saved_runs(workspace):
        with suppress(DatasetError):
            run = read_run(path)
            if (run.errors or not run.complete) and not _first_mismatch(run.setup, wanted):
                return run
    which = " with these options" if wanted else ""
    raise DatasetError(f"There is no unfinished run{which}. Start one without --resume.")


def merge_shards(runs: Sequence[Run], verdict_options: Mapping[str, Any]) -> Run:
    """Return the run that there would have been without --shard."""
    first = runs[0]
    # Each machine may have its own path to the dataset, so its content is compared instead.
    own = ("shard", "dataset", "more_datasets")
    shared = [each.name for each in fields(Setup) if each.name not in own]
    sites: dict[str, SiteVersion] = {}
    for run in runs:
        if not run.complete:
            raise DatasetError(f"The run {run.run_id} is unfinished. Finish it with --resume.")
        other = _first_mismatch(run.setup, {name: getattr(first.setup, name) for name in shared})
        if other or run.dataset_digest != first.dataset_digest:
            raise DatasetError(
                f"The runs {first.run_id} and {run.run_id} differ in {other or 'their items'}. "
                "Run every shard with the same options and dataset."
            )
        if change := next(changes(sites, run.sites), None):
            raise DatasetError(f"Between the shards, {change}. Run them all again.")
        sites |= run.sites
    _require_each_once([run.setup.shard or (1, 1) for run in runs])
    whole = Run(
        setup=replace(first.setup, shard=None, **verdict_options),
        dataset_digest=first.dataset_digest,
        planned=sum(run.planned for run in runs),
        sites=sites,
    )
    return whole.with_results(result for run in runs for result in run.items)


def _require_each_once(shards: Sequence[tuple[int, int]]) -> None:
    total = shards[0][1]
    if any(each != total for _, each in shards):
        raise DatasetError("The runs were not split the same way. Give each --shard I/N one N.")
    given = Counter(number for number, _ in shards)
    for number in range(1, total + 1):
        if given[number] != 1:
            problem = "given twice" if given[number] else "missing"
            raise DatasetError(f"The shard {number}/{total} is {problem}. Name each shard once.")


def _first_mismatch(setup: Setup, wanted: Mapping[str, object]) -> str | None:
    """Return the first command-line option that differs, apart from pass marks and the lock."""
    for name, value in wanted.items():
        if name not in _VERDICT_OPTIONS and getattr(setup, name) != value:
            return _OPTIONS.get(name, f"--{name.replace('_', '-')}")
    return None
