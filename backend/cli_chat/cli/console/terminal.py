"""The display in a terminal: colours, a spinner, and Markdown as it arrives."""

import os
import sys
import textwrap
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO, cast, get_args

import rich.console
import rich.theme
from rich.text import Text

from cli_chat.cli.console.display import Display
from cli_chat.cli.console.markdown import MarkdownStream
from cli_chat.cli.console.theme import Role, Theme
from cli_chat.cli.output import held, stdout
from cli_chat.core.text import printable

_FRAME_SECONDS = 1 / 30
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_SPINS_AFTER_SECONDS = 0.15
_CLEAR_RIGHT, _CLEAR_BELOW = "\x1b[K", "\x1b[J"


class TerminalDisplay(Display):
    """Draws in a terminal. A thread paints the frames, so drawing never slows the turn."""

    def __init__(self) -> None:
        super().__init__()
        self._screen = Screen(stdout())
        self._rich = rich.console.Console(
            file=stdout(), force_terminal=True, no_color=bool(os.environ.get("NO_COLOR"))
        )
        self._lock = threading.RLock()
        self._line_length: int | None = None
        self._markdown: MarkdownStream | None = None
        self._pieces: list[str] = []
        self._preview: list[str] = []
        self._status = ""
        self._busy_since: float | None = None
        self._is_live = False
        self._after_gap = False
        self._rich.push_theme(_styles_of(self.theme))

    def configure(self, theme: Theme, title: str, line_length: int | None) -> None:
        self._rich.pop_theme()
        super().configure(theme, title, line_length)
        self._rich.push_theme(_styles_of(theme))
        self._line_length = line_length

    def prompt(self) -> str:
        self._after_gap = False
        return self._styled([Text(self._label(self.theme.user_label), "user")])[0] + " "

    @contextmanager
    def busy(self) -> Iterator[None]:
        done = threading.Event()
        painter = threading.Thread(target=self._animate, args=[done], daemon=True)
        self._busy_since, self._status = time.monotonic(), ""
        try:
            with before_printing(self._make_room):
                self._go_live()
                painter.start()
                yield
        finally:
            done.set()
            self._busy_since = None
            self._make_room()
            self._markdown = None

    def answer(self, piece: str) -> None:
        with self._lock:
            if self._markdown is None:
                self.gap()
                if label := self._label(self.theme.bot_label):
                    self.note(label, "bot")
                self._markdown = MarkdownStream(self._rich)
            self._pieces.append(piece)
            self._status = ""
            self._go_live()

    def status(self, text: str) -> None:
        with self._lock:
            self._status = text
            self._go_live()

    def result(self, text: str, role: Role | None = None) -> None:
        self.note(text, role)

    def note(self, text: str, role: Role | None = "aside") -> None:
        width, _ = self._screen.size()
        rows = (row for line in printable(text).split("\n") for row in _wrapped(line, width))
        self._print([Text(row, role or "") for row in rows])

    def brief(self, text: str, role: Role = "aside") -> None:
        self._print([self._one_row(text, role)])

    def gap(self) -> None:
        with self._lock:
            self._settle()
            if not self._after_gap:
                self._print([Text()])

    def _print(self, rows: Sequence[Text]) -> None:
        with self._lock:
            self._settle()
            self._screen.write("\n".join([*self._styled(rows), ""]))
            self._after_gap = not rows[-1]

    def _go_live(self) -> None:
        if self._busy_since is not None and not self._is_live:
            set_echo(False)
            self._is_live = True

    def _make_room(self) -> None:
        """Leave the terminal to others until there is something new to show."""
        with self._lock:
            if self._is_live:
                self._is_live = False
                set_echo(True)
            self._settle()
            self._after_gap = False

    def _settle(self) -> None:
        height = self._measure()
        rows = self._new_rows() + self._markdown.finish() if self._markdown else []
        self._preview = []
        self._screen.paint(self._styled(rows), [], height)

    def _animate(self, done: threading.Event) -> None:
        while not done.wait(_FRAME_SECONDS):
            with self._lock:
                if self._is_live:
                    self._draw_frame()

    def _draw_frame(self) -> None:
        height, settled = self._measure(), []
        if self._markdown and self._pieces:
            settled = self._styled(self._new_rows())
            self._preview = self._styled(self._markdown.preview())
        self._screen.paint(settled, self._preview + self._spinner(), height)

    def _new_rows(self) -> list[Text]:
        if not (self._markdown and self._pieces):
            return []
        text, self._pieces, self._after_gap = "".join(self._pieces), [], False
        return self._markdown.feed(text)

    def _spinner(self) -> list[str]:
        now = time.monotonic()
        waited = now - (self._busy_since or now)
        if waited < _SPINS_AFTER_SECONDS or (self._markdown and not self._status):
            return []
        mark = _SPINNER[int(waited * 10) % len(_SPINNER)]
        clock = f"{waited:.0f} s" if waited >= 2 else ""
        return self._styled([self._one_row(f"{mark} {clock} {self._status}", "aside")])

    def _one_row(self, text: str, role: Role) -> Text:
        self._measure()
        row = Text(" ".join(printable(text[: self._rich.width * 4]).split()), role)
        row.truncate(self._rich.width, overflow="ellipsis")
        return row

    def _measure(self) -> int:
        """Follow the terminal's width, and give its height."""
        columns, height = self._screen.size()
        self._rich.size = max(min(columns - 1, self._line_length or columns), 1), height
        return height

    def _styled(self, rows: Sequence[Text]) -> list[str]:
        if not rows:
            return []
        with self._rich.capture() as captured:
            self._rich.print(Text("\n").join(rows), soft_wrap=True, end="")
        return captured.get().split("\n")


def _wrapped(line: str, width: int) -> list[str]:
    """Wrap a line under its indent or last column, keeping paths and addresses whole."""
    if len(line) <= width:
        return [line]
    column = line.rfind("  ", 0, width // 2)
    margin = " " * (column + 2 if column >= 0 else 0)
    return textwrap.wrap(
        line, width, subsequent_indent=margin, break_long_words=False, break_on_hyphens=False
    )


def _styles_of(theme: Theme) -> rich.theme.Theme:
    return rich.theme.Theme({role: getattr(theme, role) for role in get_args(Role)})


class Screen:
    """Paints settled rows, which scroll away, and below them live rows, redrawn in place."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._live = [""]

    def size(self) -> tuple[int, int]:
        """Return the columns and rows. COLUMNS may be stale, so the terminal itself is asked."""
        columns = rows = 0
        with suppress(OSError):  # it has been closed
            columns, rows = os.get_terminal_size(self._file.fileno())
        return columns or 80, rows or 24

    def paint(self, settled: Sequence[str], live: Sequence[str], height: int) -> None:
        """Redraw from the first row that differs. No row may be as wide as the terminal."""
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
    """Turn the terminal's echo on or off. An echoed key would shift the rows being redrawn."""
    if sys.platform != "win32" and sys.stdin and sys.stdin.isatty():
        import termios

        with suppress(termios.error):  # the terminal has been closed
            modes = termios.tcgetattr(sys.stdin)
            modes[3] = modes[3] | termios.ECHO if on else modes[3] & ~termios.ECHO
            termios.tcsetattr(sys.stdin, termios.TCSANOW, modes)


@contextmanager
def before_printing(make_room: Callable[[], None]) -> Iterator[None]:
    """Call `make_room` before anyone else, such as a tool, writes to the terminal."""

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
        """Flush, and make room, since `input` then writes its prompt past this stream."""
        self._announce()
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
