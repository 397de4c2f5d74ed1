"""Runs that come in pieces: interrupted ones, and shards."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from typing import Any

from cli_chat.core.errors import DatasetError
from cli_chat.core.workspace import Workspace
from cli_chat.evals.runs.results import Setup
from cli_chat.evals.runs.run import Run, load_run, read_run, saved_runs

_PASS_MARKS = ("threshold", "micro_f1_threshold")
_OPTIONS = {"environment": "--env", "features": "--feature or --agentic-system"}


def run_to_resume(workspace: Workspace, name: str | None, wanted: Mapping[str, object]) -> Run:
    """That run; else the latest with work left. `wanted` holds fields that its setup must have."""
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


def merge_shards(runs: Sequence[Run], pass_marks: Mapping[str, Any]) -> Run:
    """The run that there would have been without --shard."""
    first = runs[0]
    # Each machine may have its own path to the dataset, so its content is compared instead.
    shared = [each.name for each in fields(Setup) if each.name not in ("shard", "dataset")]
    for run in runs:
        if not run.complete:
            raise DatasetError(f"The run {run.run_id} is unfinished. Finish it with --resume.")
        other = _first_mismatch(run.setup, {name: getattr(first.setup, name) for name in shared})
        if other or run.dataset_digest != first.dataset_digest:
            raise DatasetError(
                f"The runs {first.run_id} and {run.run_id} differ in {other or 'their items'}. "
                "Run every shard with the same options and dataset."
            )
    _require_each_once([run.setup.shard or (1, 1) for run in runs])
    whole = Run(
        setup=replace(first.setup, shard=None, **pass_marks),
        dataset_digest=first.dataset_digest,
        planned=sum(run.planned for run in runs),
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
    """As the option that sets it. Pass marks change no result."""
    for name, value in wanted.items():
        if name not in _PASS_MARKS and getattr(setup, name) != value:
            return _OPTIONS.get(name, f"--{name.replace('_', '-')}")
    return None
