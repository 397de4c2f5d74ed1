"""A run under way, on standard error."""

import sys
from collections import Counter

from cli_chat.cli.output import StatusLine, warn
from cli_chat.core.events import Event, Notice, Progress
from cli_chat.core.text import count
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run


class RunProgress:
    """A bar, and each notice once, however many items bring it."""

    def __init__(self, run: Run) -> None:
        self._planned = run.planned
        self._outcomes = Counter(result.status for result in run.items)
        self._noticed: set[str] = set()
        self._line = StatusLine()

    def tell(self, update: Event | Result) -> None:
        match update:
            case Result(status=status):
                self._outcomes[status] += 1
                self.draw()
            case Progress(text, done, total):
                self._line.update(text, done, total)
            case Notice(text) if text not in self._noticed:
                self._noticed.add(text)
                self._line.clear()
                warn(text)

    def draw(self) -> None:
        """A log gets a line for each tenth of a long run."""
        done = self._outcomes.total()
        failed, errors = self._outcomes["fail"], self._outcomes["error"]
        trouble = [f"{failed:,} failed"] * bool(failed) + [count(errors, "error")] * bool(errors)
        text = f"Evaluating ({', '.join(trouble)})" if trouble else "Evaluating"
        if sys.stderr.isatty():
            self._line.update(text, done, self._planned)
        elif done % max(self._planned // 10, 10) == 0:
            self._line.update(f"{text}: {done:,}/{self._planned:,}")

    def close(self) -> None:
        self._line.clear()
