"""Sending turns as traces, each once: Langfuse does not reliably merge a span sent twice."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from cli_chat.core.errors import LangfuseError
from cli_chat.core.turn import Turn
from cli_chat.langfuse.config import StatusError
from cli_chat.langfuse.connection import Connection, unless_missing
from cli_chat.langfuse.observations import TurnInContext, start_time, trace_id
from cli_chat.langfuse.scores import Score, score_id, send_scores, unsupported_score

log = logging.getLogger(__name__)

_RETRIES = 6
_WAIT_SECONDS = 60
_PAGE_SIZE = 1000
_CLOCK_MARGIN = timedelta(minutes=1)


class Traces:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._config = connection.config
        self._config.settings.flag("IX_IS_LOCAL")  # a wrong value is refused before any turn
        self._wait_seconds = self._config.settings.number("CLI_CHAT_TRACE_WAIT", _WAIT_SECONDS)

    def send(self, traced: TurnInContext, *, bulk: bool = False) -> None:
        """Send the turn's trace. Unless `bulk`, that succeeds or fails within the timeout."""
        from cli_chat.langfuse import otlp

        turn = traced.turn
        otlp.export(self._connection, otlp.spans_of(traced, self._config.settings), bulk=bulk)
        with suppress(OSError):  # without the marker, `push` asks Langfuse
            self._sent_marker(turn).touch()
        if turn.unsupported:  # not a 0 for every turn: Cloud allows few score requests
            try:
                self.score(turn, unsupported_score(turn))
            except LangfuseError as error:
                log.warning("The trace lacks its score `unsupported`. %s", error)

    def push(self, turns: Sequence[TurnInContext]) -> list[Turn]:
        """Send those of one conversation's turns that Langfuse lacks, and return them."""
        from filelock import FileLock  # slow to import: it loads asyncio

        with FileLock(self._config.folder("sent") / "lock"):
            unsent = [each for each in turns if not self._sent_marker(each.turn).exists()]
            # They may have been sent from elsewhere, or by a request whose reply never came.
            doubtful = [each.turn for each in unsent]
            known = unless_missing(lambda: self._readable(doubtful)) if doubtful else None
            unsent = [each for each in unsent if trace_id(each.turn) not in (known or ())]
            for each in unsent:
                self.send(each, bulk=True)
        return [each.turn for each in unsent]

    def score(self, turn: Turn, score: Score) -> None:
        """Score the turn's trace, replacing any earlier score of that name."""
        id = trace_id(turn)
        request = score.request(id, start_time(turn), turn.environment, trace_id=id)
        send_scores(self._connection, [request])

    def remove_score(self, turn: Turn, name: str) -> None:
        with self._connection.api() as api:
            unless_missing(lambda: api.scores.delete(score_id(trace_id(turn), name)))

    def require_readable(self) -> None:
        """Raise if the server lacks the tables that traces and experiments are read from."""
        query = {"fromStartTime": datetime.now(UTC).isoformat(), "fields": "core", "limit": "1"}
        if unless_missing(lambda: self._connection.fetch("v2/observations", dict, **query)) is None:
            remedy = (
                "Set its LANGFUSE_MIGRATION_V4_WRITE_MODE to dual or events_only, not legacy, and "
                "LANGFUSE_MIGRATION_V4_ALLOW_PREVIEW_OPT_IN to true."
            )
            cause = "has no v2/observations, so traces cannot be read back or shown as experiments"
            raise LangfuseError(self._config.explain(cause, remedy))

    def url(self, turn: Turn) -> str:
        return f"{self._traces_url}/{trace_id(turn)}"

    def wait_for(self, turn: Turn) -> None:
        """Return once the trace can be read. The pauses double, and add up to the whole wait."""
        started = time.monotonic()
        not_before, last_error = started, ""
        for retry in range(_RETRIES + 1):
            due = started + self._wait_seconds * (2**retry - 1) / (2**_RETRIES - 1)
            if due < not_before:
                continue
            if retry:
                pause = max(due - time.monotonic(), 0)
                plan = f"retry {retry} of {_RETRIES} in {pause:.0f} s"
                self._connection.on_wait(f"Waiting for Langfuse to show the trace: {plan}")
                time.sleep(pause)
            try:
                if trace_id(turn) in self._readable([turn], bulk=False):
                    return
                last_error = ""
            except StatusError as error:
                if not error.transient:
                    raise
                not_before, last_error = time.monotonic() + (error.retry_after or 0), str(error)
            except LangfuseError as error:
                last_error = str(error)
        raise LangfuseError(
            last_error
            or f"Langfuse did not show it in {self._wait_seconds:g} s. It may yet appear."
        )

    @cached_property
    def _traces_url(self) -> str:
        try:
            return f"{self._connection.project_url}/traces"
        except LangfuseError:  # the server finds the project itself, and redirects
            return f"{self._config.url}/trace"

    def _readable(self, turns: Sequence[Turn], *, bulk: bool = True) -> set[str]:
        """Return the ids of the turns' traces whose root Langfuse shows."""
        found: set[str] = set()
        cursors: list[str | None] = [None]
        with self._connection.api(bulk=bulk) as api:
            while True:
                page = api.observations.get_many(
                    trace_id=trace_id(turns[0]) if len(turns) == 1 else None,
                    session_id=None if len(turns) == 1 else turns[0].session_id,
                    is_root_observation=True,
                    from_start_time=min(map(start_time, turns)) - _CLOCK_MARGIN,
                    fields="core",
                    limit=_PAGE_SIZE,
                    cursor=cursors[-1],
                )
                found.update(row.trace_id for row in page.data if row.trace_id)
                if page.meta.cursor in cursors:
                    return found
                cursors.append(page.meta.cursor)

    def _sent_marker(self, turn: Turn) -> Path:
        """Return the file that marks a trace as sent, before Langfuse shows it."""
        return self._config.folder("sent") / trace_id(turn)
