"""A reply's citations as a visitor sees them: numbered from 1, in the order of first use."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from cli_chat.bot.base import BUILTIN
from cli_chat.core.text import CITATION, numbers_in
from cli_chat.core.turn import Source, Turn
from cli_chat.site.answers import FOLDER as ANSWERS

_CODE = re.compile(r"```.*?(?:```|\Z)|`[^`\n]*`", re.DOTALL)


class Citation(Struct):
    number: Annotated[int, Meta(description="Its [n] in the response.")]
    url: str | None
    title: str


class Piece(Struct, omit_defaults=True):
    """Some text of a reply, and the sources that it is the first to cite."""

    text: str
    sources: list[Citation] = []


class Citations:
    """Renumbers one reply, whole or piece by piece. In a Turn, `[n]` is the nth retrieved source.

    An outside bot keeps its own numbers, since its sources may come only after its text.
    """

    def __init__(self, approved_title: str = "") -> None:
        self._approved_title = approved_title
        self._numbers: dict[int, int] = {}
        self._text = ""

    def whole(self, turn: Turn) -> Piece:
        """Return a finished turn's reply, with all that it cites."""
        if turn.bot == BUILTIN:
            return self.piece(turn.response, turn)
        numbered = enumerate(turn.sources, start=1)
        return Piece(turn.response, [self._citation(n, each) for n, each in numbered if each.cited])

    def piece(self, text: str, turn: Turn) -> Piece:
        """Return the next text of a turn that is under way."""
        offset, known = len(self._text), len(self._numbers)
        self._text += text
        if turn.bot != BUILTIN or not CITATION.search(text):
            return Piece(text)
        code = [range(*each.span()) for each in _CODE.finditer(self._text)]

        def renumber(mark: re.Match[str]) -> str:
            numbers, is_code = numbers_in(mark), any(offset + mark.start() in x for x in code)
            is_link = text.startswith("(", mark.end())
            if is_code or is_link or not all(1 <= n <= len(turn.sources) for n in numbers):
                return mark[0]
            shown = {self._numbers.setdefault(n, len(self._numbers) + 1) for n in numbers}
            return f"[{', '.join(map(str, sorted(shown)))}]"

        renumbered = CITATION.sub(renumber, text)
        new = list(self._numbers.items())[known:]
        return Piece(renumbered, [self._citation(shown, turn.sources[n - 1]) for n, shown in new])

    def _citation(self, number: int, source: Source) -> Citation:
        """Describe a source. An address that is not on the web, such as a file's, is left out."""
        is_on_web = (source.url or "").lower().startswith(("http://", "https://"))
        is_approved = source.page.startswith(f"{ANSWERS}/") and not source.url
        title = (is_approved and self._approved_title) or source.title
        url = source.url if is_on_web else None
        return Citation(number, url, title or source.page.rpartition("/")[2])
