"""The foot of the terminal, where rows can still change."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast

from cli_chat.cli.output import held

_CLEAR_RIGHT, _CLEAR_BELOW = "\x1b[K", "\x1b[J"


class Screen:
    """Settled rows scroll away for good. Live rows, below them, are drawn over in place."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._live = [""]

    def size(self) -> tuple[int, int]:
        """Columns and rows. COLUMNS may be stale, so the terminal itself is asked."""
        columns = rows = 0
        with suppress(OSError):  # it has been closed
            columns, rows = os.get_terminal_size(self._file.fileno())
        return columns or 80, rows or 24

    def paint(self, settled: Sequence[str], live: Sequence[str], height: int) -> None:
        """One write, from the first row that differs. No row may be as wide as the terminal."""
        # The cursor cannot go back to a row that has scrolled away, so live ones must all fit.
        live = list(live[-max(height - 1, 1) :]) or [""]
        before, after = self._live, [*settled, *live]
        if after == before and not settled:
            return
        same = 0
        while same < min(len(before), len(after)) - 1 and before[same] == after[same]:
            same += 1
        up = len(before) - 1 - same
        back = f"\r\x1b[{up}A" if up else "\r"
        self._live = live
        self.write(back + f"{_CLEAR_RIGHT}\n".join(after[same:]) + _CLEAR_BELOW)

    def write(self, text: str) -> None:
        self._file.write(text)
        self._file.flush()


def set_echo(on: bool) -> None:
    """Keys that the terminal echoed among live rows would shift them. They still reach us."""
    if sys.platform != "win32" and sys.stdin and sys.stdin.isatty():
        import termios

        with suppress(termios.error):  # the terminal has been closed
            modes = termios.tcgetattr(sys.stdin)
            modes[3] = modes[3] | termios.ECHO if on else modes[3] & ~termios.ECHO
            termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)


@contextmanager
def before_printing(make_room: Callable[[], None]) -> Iterator[None]:
    """Be told before anyone else, such as a tool or a prompter, writes to the terminal."""

    def announced(stream: TextIO) -> TextIO:
        return cast(TextIO, _Announced(stream, make_room))

    ours = dict(held)
    held.update({name: announced(stream) for name, stream in ours.items()})
    try:
        with redirect_stdout(announced(sys.stdout)), redirect_stderr(announced(sys.stderr)):
            yield
    finally:
        held.update(ours)


class _Announced:
    def __init__(self, stream: TextIO, announce: Callable[[], None]) -> None:
        self._stream, self._announce = stream, announce

    def write(self, text: str) -> int:
        if text:
            self._announce()
        return self._stream.write(text)

    def flush(self) -> None:
        """`input` flushes, and then writes its prompt past us."""
        self._announce()
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
