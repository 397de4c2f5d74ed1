"""Review a run's changed replies, and make the right ones the expected ones."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from cli_chat.core.decoding import read_jsonl
from cli_chat.core.errors import DatasetError
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.evals.datasets.editing import with_responses
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.datasets.jsonl import locked, replace_rows
from cli_chat.evals.datasets.reading import names_a_file, read_dataset, read_items, require_keys
from cli_chat.evals.datasets.spreadsheets import is_archived
from cli_chat.evals.grading.grader import Mismatch
from cli_chat.evals.runs.planning import is_chosen_by, origins_of
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run, read_run, save_run, saved_runs
from cli_chat.langfuse import Langfuse, connect


def latest_run(workspace: Workspace) -> Run:
    """Return the saved run that began last."""
    if not (paths := saved_runs(workspace)):
        raise DatasetError("There is no run yet. Make one with cli-eval --dataset FILE.")
    # An id ends in the time. Within one second, the first of `paths` was written last.
    return read_run(max(paths, key=lambda path: path.stem.partition("-")[2]))


class Review:
    """The changed replies of one run. Each decision is saved at once."""

    def __init__(self, workspace: Workspace, run: Run) -> None:
        self._workspace = workspace
        self._run = run
        self._stack = ExitStack()

    def open_changes(self, text: str | None = None) -> list[Result]:
        """Return a try of each item whose reply differed, and whose expectation still stands.

        `text` chooses items as `--item` does.
        """
        differing = [each for each in self._run.items if _replies(each)]
        chosen = [r for r in differing if text is None or is_chosen_by(text, r.id, r.query)]
        if text is not None and not chosen:
            raise DatasetError(
                f"No changed item of the run {self._run.run_id} has an id that begins with "
                f"{text!r}, or a query that holds it. Change --item."
            )
        first_tries = {each.id: each for each in reversed(chosen) if self._is_open(each)}
        return list(reversed(first_tries.values()))

    def accept(self, results: Sequence[Result]) -> None:
        """Write the results' replies into their datasets, in place of the expected ones."""
        by_dataset: dict[str, dict[str, Result]] = {}
        for result in results:
            dataset, item = self._origins[result.id]
            if not all(each.actual.strip() for each in _replies(result)):
                raise DatasetError(f"The reply to {result.id} is empty, and cannot be expected.")
            if names_a_file(dataset) and not dataset.lower().endswith((".jsonl", ".ndjson")):
                raise DatasetError(
                    "Only a .jsonl file or a dataset in Langfuse can be updated. Copy the reply "
                    f"to {item.id} into {dataset}, or convert that with cli-eval copy."
                )
            by_dataset.setdefault(dataset, {})[item.id] = result
        for dataset, by_id in by_dataset.items():
            (self._write_file if names_a_file(dataset) else self._write_langfuse)(dataset, by_id)

    def reject(self, result: Result) -> None:
        """Record in the saved run that the reply is wrong, so that it is not offered again."""
        rejected = [
            msgspec.structs.replace(
                each,
                changed=False,
                reasons=[*each.reasons, "It was rejected."],
                mismatches=[
                    replace(m, kind="rejected") if m in _replies(each) else m
                    for m in each.mismatches
                ],
            )
            for each in self._run.items
            if each.id == result.id and _replies(each)
        ]
        self._run = self._run.with_results(rejected)
        save_run(self._workspace, self._run)

    def close(self) -> None:
        self._stack.close()

    def _write_file(self, dataset: str, results: Mapping[str, Result]) -> None:
        with locked(self._workspace, Path(dataset)) as path:
            rows = enumerate(data for _, data in read_jsonl(path))
            active = [(row, data) for row, data in rows if not is_archived(data)]
            edited = {
                row: self._edited(data, results[item.id])
                for (row, data), item in zip(active, read_items(path), strict=True)
                if item.id in results
            }
            if len(edited) < len(results):
                raise DatasetError(f"{dataset} has just lost an item. Run cli-eval again.")
            replace_rows(path, edited)

    def _write_langfuse(self, dataset: str, results: Mapping[str, Result]) -> None:
        for id, result in results.items():
            if not (data := self._langfuse.datasets.item(dataset, id)) or data.pop("archived"):
                raise DatasetError(f"{dataset} has just lost the item {id}. Run cli-eval again.")
            self._langfuse.datasets.write(dataset, self._edited(data, result))

    def _edited(self, data: Any, result: Result) -> Any:
        dataset, item = self._origins[result.id]
        replies = {each.turn: each.actual for each in _replies(result)}
        return with_responses(data, item, replies, f"{dataset}, item {item.id}")

    def _is_open(self, result: Result) -> bool:
        if result.id not in self._origins:
            return False
        item = self._settings.redact(self._origins[result.id][1])
        expected = dict(enumerate(each.response for each in (item, *item.turns)))
        is_same_case = item.query == result.query
        return is_same_case and all(
            expected.get(m.turn or 0) == m.expected for m in _replies(result)
        )

    @cached_property
    def _origins(self) -> dict[str, tuple[str, Item]]:
        """Return each item's dataset and the item as it is now, by its id in the run."""
        datasets = {}
        for name in self._run.setup.datasets:
            require_keys(name, self._settings)
            datasets[name] = read_dataset(name, None if names_a_file(name) else self._langfuse)
        return origins_of(datasets)

    @cached_property
    def _settings(self) -> Settings:
        setup = self._run.setup
        settings = Settings.load(setup.environment, self._workspace)
        sites = list(self._run.sites)
        return settings.for_site(sites[0]) if setup.site and len(sites) == 1 else settings

    @cached_property
    def _langfuse(self) -> Langfuse:
        return self._stack.enter_context(connect(self._settings))


def _replies(result: Result) -> list[Mismatch]:
    return [each for each in result.mismatches if each.kind in ("changed", "incorrect")]
