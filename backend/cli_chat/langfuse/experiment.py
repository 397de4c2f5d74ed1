"""An evaluation run as a Langfuse experiment: a trace and scores for each item."""

import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from cli_chat.core import limits
from cli_chat.core.errors import LangfuseError
from cli_chat.core.files import digest
from cli_chat.core.text import count
from cli_chat.langfuse import otlp
from cli_chat.langfuse.connection import Connection
from cli_chat.langfuse.observations import TurnInContext, observation_id, start_time, trace_id
from cli_chat.langfuse.scores import Score, send_scores

ENVIRONMENT = "sdk-experiment"
"""Langfuse keeps this one out of its trace list, and from its default evaluators."""

# Cloud's smallest plan takes 30 requests with scores a minute, each of up to 1 MB.
_BATCH_SCORES = 250
_BATCH_COMMENT_BYTES = 700_000
_BATCH_ITEMS = 100
_MAX_FAILURES_IN_A_ROW = 2


@dataclass
class _Batch:
    items: int = 0
    size: int = 0
    comment_size: int = 0
    spans: list[Span] = field(default_factory=list)
    scores: list[dict[str, Any]] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        return (
            self.size >= limits.LANGFUSE_REQUEST_BYTES
            or self.items >= _BATCH_ITEMS
            or len(self.scores) >= _BATCH_SCORES
            or self.comment_size >= _BATCH_COMMENT_BYTES
        )


class _CircuitBreaker:
    """Collects errors, and makes no more attempts once several in a row have failed."""

    def __init__(self) -> None:
        self.messages: dict[str, None] = {}
        self._failures_in_a_row = 0

    def attempt(self, request: Callable[[], None]) -> bool:
        if self._failures_in_a_row < _MAX_FAILURES_IN_A_ROW:
            try:
                request()
                self._failures_in_a_row = 0
            except LangfuseError as error:
                self._failures_in_a_row += 1
                self.messages[str(error)] = None
        return self._failures_in_a_row == 0


class Experiment:
    """Sends results in batches, from any thread. Failures become warnings, not errors."""

    def __init__(
        self,
        connection: Connection,
        name: str,
        dataset: str,
        dataset_id: str | None,
        metadata: Mapping[str, object],
    ) -> None:
        """Start an experiment. Only a dataset that is in Langfuse has a `dataset_id`."""
        self.id = digest(f"{dataset_id or dataset}\n{name}")
        self.url: str | None = None
        """Set by `finish`, if anything was sent."""
        self._connection = connection
        self._settings = connection.config.settings
        self._identity = {
            "langfuse.environment": ENVIRONMENT,
            "langfuse.experiment.id": self.id,
            "langfuse.experiment.name": name,
            "langfuse.experiment.dataset.id": dataset_id,
            "langfuse.experiment.metadata": self._settings.redact(dict(metadata)) or None,
        }
        self._lock = threading.Lock()
        self._batch = _Batch()
        self._sent = self._lost = 0
        self._trace_errors, self._score_errors = _CircuitBreaker(), _CircuitBreaker()

    def add(self, item: Mapping[str, Any], traced: TurnInContext, scores: Iterable[Score]) -> None:
        """Queue an item's trace and scores, and send the batch if that fills it.

        `item` is plain data, with its `id`, `expected_output` and `metadata`.
        """
        turn, item = traced.turn, self._settings.redact(dict(item))
        root = observation_id(turn)
        spans = otlp.spans_of(
            traced,
            self._settings,
            on_all={
                **self._identity,
                "langfuse.experiment.item.id": item["id"],
                "langfuse.experiment.item.root_observation_id": root,
            },
            on_root={
                "langfuse.experiment.item.expected_output": item.get("expected_output") or None,
                "langfuse.experiment.item.metadata": item.get("metadata") or None,
            },
        )
        target = {"trace_id": trace_id(turn), "observation_id": root}
        scored = [each.request(root, start_time(turn), ENVIRONMENT, **target) for each in scores]
        with self._lock:
            self._batch.items += 1
            self._batch.size += sum(span.ByteSize() for span in spans)
            self._batch.comment_size += sum(len(s.get("comment", "").encode()) for s in scored)
            self._batch.spans += spans
            self._batch.scores += scored
            if self._batch.is_full:
                self._flush()

    def finish(self, metrics: Mapping[str, float], began: datetime) -> list[str]:
        """Send what is left, with the metrics of the run that `began`. Return warnings."""
        with self._lock:
            self._batch.scores += (
                Score(name, value).request(self.id, began, ENVIRONMENT, dataset_run_id=self.id)
                for name, value in metrics.items()
            )
            self._flush()
            if self._sent:
                with suppress(LangfuseError):
                    page = f"{self._connection.project_url}/experiments/results"
                    self.url = f"{page}?baseline={self.id}"
            lacks = [(count(self._lost, "item"), each) for each in self._trace_errors.messages]
            lacks += (("some scores", each) for each in self._score_errors.messages)
            return [f"The experiment lacks {what}. {cause}" for what, cause in lacks]

    def _flush(self) -> None:
        """Send the batch's traces, then its scores. Refused scores cost no trace."""
        batch, self._batch = self._batch, _Batch()
        if not self._trace_errors.attempt(
            lambda: otlp.export(self._connection, batch.spans, bulk=True)
        ):
            self._lost += batch.items
            return
        self._sent += batch.items
        if batch.scores:
            self._score_errors.attempt(lambda: send_scores(self._connection, batch.scores))
