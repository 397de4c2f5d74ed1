"""An evaluation run as a Langfuse experiment: a trace and scores for each item."""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from cli_chat.core import limits
from cli_chat.core.errors import LangfuseError
from cli_chat.core.files import digest
from cli_chat.core.text import count, shorten
from cli_chat.core.turn import Turn
from cli_chat.langfuse import otlp, sdk
from cli_chat.langfuse.config import StatusError
from cli_chat.langfuse.connection import Connection
from cli_chat.langfuse.observations import observation_id, trace_id

# Cloud's smallest plan takes 30 requests with scores a minute, each of up to 1 MB.
_BATCH_SCORES = 250
_BATCH_ITEMS = 100
_COMMENT_CHARACTERS = 500
_MAX_FAILURES_IN_A_ROW = 2


@dataclass
class _Batch:
    items: int = 0
    size: int = 0
    spans: list[Span] = field(default_factory=list)
    scores: list[sdk.api.CreateScoreRequest] = field(default_factory=list)

    @property
    def is_full(self) -> bool:
        is_large = self.size >= limits.LANGFUSE_REQUEST_BYTES
        return is_large or self.items >= _BATCH_ITEMS or len(self.scores) >= _BATCH_SCORES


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
        self, connection: Connection, name: str, dataset_id: str, metadata: Mapping[str, object]
    ) -> None:
        self.id = digest(f"{dataset_id}\n{name}")
        self.url: str | None = None
        """Set by `finish`, if anything was sent."""
        self._connection = connection
        self._settings = connection.config.settings
        self._identity = {
            "langfuse.experiment.id": self.id,
            "langfuse.experiment.name": name,
            "langfuse.experiment.dataset.id": dataset_id,
            "langfuse.experiment.metadata": self._settings.redact(dict(metadata)) or None,
        }
        self._lock = threading.Lock()
        self._batch = _Batch()
        self._sent = self._lost = 0
        self._trace_errors, self._score_errors = _CircuitBreaker(), _CircuitBreaker()

    def add(
        self,
        item_id: str,
        expected_output: object,
        turn: Turn,
        scores: Mapping[str, float | None],
        comment: str | None = None,
    ) -> None:
        """Queue an item's trace and scores, and send the batch if that fills it."""
        root = observation_id(turn)
        redact = self._settings.redact
        spans = otlp.spans_of(
            turn,
            self._settings,
            on_all={
                **self._identity,
                "langfuse.experiment.item.id": item_id,
                "langfuse.experiment.item.root_observation_id": root,
            },
            on_root={"langfuse.experiment.item.expected_output": redact(expected_output)},
        )
        comment = shorten(redact(comment), _COMMENT_CHARACTERS) if comment else None
        scored = self._scores(
            root, scores, trace_id=trace_id(turn), observation_id=root, comment=comment
        )
        with self._lock:
            self._batch.items += 1
            self._batch.size += sum(span.ByteSize() for span in spans)
            self._batch.spans += spans
            self._batch.scores += scored
            if self._batch.is_full:
                self._flush()

    def finish(self, scores: Mapping[str, float | None]) -> list[str]:
        """Send what is left, with the scores of the whole run. Returns warnings."""
        with self._lock:
            self._batch.scores += self._scores(self.id, scores, dataset_run_id=self.id)
            self._flush()
            if self._sent:
                with suppress(LangfuseError):
                    page = f"{self._connection.project_url}/experiments/results"
                    self.url = f"{page}?baseline={self.id}"
            lacks = count(self._lost, "item")
            return [
                *(f"The experiment lacks {lacks}. {each}" for each in self._trace_errors.messages),
                *(
                    f"The experiment lacks some scores. {each}"
                    for each in self._score_errors.messages
                ),
            ]

    def _scores(
        self, owner: str, values: Mapping[str, float | None], **target: Any
    ) -> list[sdk.api.CreateScoreRequest]:
        """Build the scores, with ids that let a retry replace them."""
        return [
            sdk.api.CreateScoreRequest(
                id=digest(f"{owner}\n{name}"),
                name=name,
                value=float(value),
                environment=self._settings.environment,
                **{key: each for key, each in target.items() if each},
            )
            for name, value in values.items()
            if value is not None
        ]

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
            self._score_errors.attempt(lambda: self._send_scores(batch.scores))

    def _send_scores(self, scores: list[sdk.api.CreateScoreRequest]) -> None:
        try:
            with self._connection.api() as api:
                reply = api.scores.create(request=scores)
        except StatusError as error:
            if error.status == 400:  # an old server takes no list
                self._connection.require_supported_version()
            raise
        for rejection in getattr(reply, "errors", [])[:1]:
            reason = shorten(self._connection.config.redact(rejection.message), _COMMENT_CHARACTERS)
            self._score_errors.messages[f"Langfuse rejected them: {reason}"] = None
