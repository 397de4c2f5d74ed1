"""Where the console's words go."""

from collections.abc import Iterator
from contextlib import contextmanager

from cli_chat.cli.console.theme import Role, Theme
from cli_chat.cli.output import say, show
from cli_chat.core.text import printable, shorten

_BRIEF = 200
_COLOURS = {"notice": "yellow", "error": "red"}


class Display:
    """Prints plain lines: results on standard output, and the rest on standard error."""

    def __init__(self) -> None:
        self.theme = Theme()
        self.title = ""
        self._line_is_open = False

    def configure(self, theme: Theme, title: str, line_length: int | None) -> None:
        self.theme, self.title = theme, title

    def prompt(self) -> str:
        """Return the label that stands before the user's words."""
        return f"{self._label(self.theme.user_label)} "

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Wrap a turn or other slow work, and end the line of output after it."""
        try:
            yield
        finally:
            self._end_line()

    def answer(self, piece: str) -> None:
        """Show the next piece of an answer's Markdown."""
        show(piece, end="")
        self._line_is_open = not piece.endswith("\n")

    def status(self, text: str) -> None:
        """Show what is under way, in a line that leaves no trace."""

    def result(self, text: str, role: Role | None = None) -> None:
        self._end_line()
        show(text)

    def note(self, text: str, role: Role | None = "aside") -> None:
        self._end_line()
        say(text, colour=_COLOURS.get(role or ""), dim=role == "aside")

    def brief(self, text: str, role: Role = "aside") -> None:
        """Show a note, cut to one line."""
        self.note(shorten(text, _BRIEF), role)

    def gap(self) -> None:
        """Show an empty line, if a person is reading."""

    def _label(self, template: str) -> str:
        return printable(shorten(template.replace("{title}", self.title), 60))

    def _end_line(self) -> None:
        if self._line_is_open:
            self._line_is_open = False
            show()
