"""Hold a model's text until it is checked: a sentence, a list item or a table row at a time."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

from msgspec import Struct

from cli_chat.bot.builtin.citations import citations_in, read_form_mark, read_marks
from cli_chat.core.text import CITATION
from cli_chat.core.turn import Route
from cli_chat.text.emergency import is_emergency_number
from cli_chat.text.grounding import Checker, claims_in
from cli_chat.text.inference import is_a_price
from cli_chat.text.links import MARKDOWN_LINK
from cli_chat.text.sentences import sentence_ends
from cli_chat.text.values import Value

_FENCE = re.compile(r"\s*(?:```|~~~)")
_MAY_END = re.compile(r"[\s\u3002\uff01\uff1f]")
_MAY_BE_A_DATE = re.compile(r"\d\. \w*\Z")  # "11. M" may go on as "11. März"
_LOOK_BACK = 200
_MAX_PIECE = 2_000


class _Piece(Struct, frozen=True):
    text: str
    claims: list[Value]
    citations: list[tuple[int, list[int]]]


class Gate:
    """Lets one draft through, up to its first unsupported figure."""

    def __init__(
        self,
        checker: Checker,
        source_numbers: Sequence[int],
        shown: str = "",
        redact: Callable[[str], str] = str,
    ) -> None:
        """Start on a draft. `shown` is what the visitor already has, and is not repeated."""
        self.source_numbers = source_numbers
        self.stopped: list[Value] = []
        self.cited_when_stopped: list[int] = []
        """The sources of the first sentence that was stopped."""
        self.dropped_links: list[Value] = []
        self.emergency_numbers: list[str] = []
        """Those in the text that was not let through."""
        self.says_unknown = False
        self.form: Route | None = None
        """The form that the draft asks for."""
        self._checker = checker
        self._redact = redact
        self._shown = _wording(shown)
        self._unfinished = ""
        self._in_code = False
        self._held: deque[_Piece] = deque()
        self._last_cited: list[int] = []

    def feed(self, text: str) -> Iterator[str]:
        """Take the next text of the draft, and yield what may now be shown."""
        searched = max(len(self._unfinished) - _LOOK_BACK, 0)
        self._unfinished += text
        may_end = _MAY_END.search(text) or len(self._unfinished) > _MAX_PIECE
        while may_end and (end := _end_of_piece(self._unfinished, searched)):
            piece, self._unfinished, searched = self._unfinished[:end], self._unfinished[end:], 0
            self._hold(piece)
            if len(self._held) == 1 or self._held[-1].citations:  # or the first still waits
                yield from self._release(is_last=False)

    def finish(self, *, is_whole: bool = True) -> Iterator[str]:
        """Yield the rest. Of a draft that broke off, the unfinished sentence is dropped."""
        piece, self._unfinished = self._unfinished, ""
        if is_whole:
            self._hold(piece)
        else:
            self._note_emergency_numbers(piece, claims_in(piece))
        yield from self._release(is_last=True)

    def _hold(self, text: str) -> None:
        text = self._redact(text)  # or a part of a secret could be named as a value
        is_fence = bool(_FENCE.match(text))
        is_code, self._in_code = self._in_code or is_fence, self._in_code ^ is_fence
        if not is_code:
            text, form = read_form_mark(text)
            self.form = self.form or form
            text, says_unknown = read_marks(text, self.source_numbers)
            self.says_unknown |= says_unknown
        self._held.append(_Piece(text, claims_in(text), [] if is_code else citations_in(text)))

    def _release(self, *, is_last: bool) -> Iterator[str]:
        while self._held:
            piece = self._held[0]
            later = next((each.citations[0][1] for each in self._held if each.citations), None)
            cites_nothing = is_last and later is None and not self._last_cited
            failed = self._check(piece, later or [], cites_nothing)
            figures = [found for found in failed if not _is_behind_a_label(found, piece.text)]
            if figures and later is None and not is_last:
                return  # its citation may come at the end of the list or the paragraph
            self._held.popleft()
            self._last_cited = piece.citations[-1][1] if piece.citations else self._last_cited
            if figures and not self.stopped:
                self.cited_when_stopped = [n for _, each in piece.citations for n in each]
            self.stopped += figures
            if self.stopped:
                self._note_emergency_numbers(piece.text, piece.claims)
            elif not self._was_shown(piece.text):
                self.dropped_links += failed
                yield _without_addresses(piece.text, failed)

    def _check(self, piece: _Piece, later: list[int], cites_nothing: bool) -> list[Value]:
        """Check each value against the next citation in its sentence, or else those around it."""
        own = [number for _, numbers in piece.citations for number in numbers]
        around = [number - 1 for number in (*own, *self._last_cited, *later)]
        everywhere = [number - 1 for number in self.source_numbers]
        closest = cache(partial(self._checker.closest_passages, piece.text))

        def cited_for(found: Value) -> list[int]:
            following = [numbers for start, numbers in piece.citations if start >= found.end]
            if following:
                # A number may be part of a name that the whole sentence is about.
                return [n - 1 for n in (own if found.kind == "quantity" else following[0])]
            if cites_nothing and not is_a_price(found):
                return everywhere
            near = around + closest(with_prices=found.kind == "amount" and not around)
            return near or (everywhere if cites_nothing else [])

        claims = [(found, cited_for(found)) for found in piece.claims]
        return self._checker.unsupported(piece.text, claims) if claims else []

    def _was_shown(self, text: str) -> bool:
        """True while a second draft only repeats the first, as it may a table's head."""
        if _wording(text) not in self._shown:
            self._shown = ""
        return bool(self._shown)

    def _note_emergency_numbers(self, text: str, claims: Sequence[Value]) -> None:
        self.emergency_numbers += (each.text for each in claims if is_emergency_number(each, text))


def prepare_gate() -> None:
    """Compile the patterns that nearly every reply needs."""
    sample = "It takes 2 days [1]. Yes."
    _end_of_piece(sample, 0)
    claims_in(read_marks(sample, [1])[0])


def _end_of_piece(text: str, searched: int) -> int | None:
    """Return where the first line ends or, if it is no table row, its first sentence."""
    text = text[: _MAX_PIECE + 1]
    line_end = text.find("\n", searched) + 1
    if not text.lstrip().startswith("|"):
        for end in sentence_ends(text[searched : line_end or None]):
            before = text[: searched + end]
            is_inside = before.count("[") > before.count("]") or before.count("`") % 2
            if not (is_inside or _MAY_BE_A_DATE.match(text, max(len(before) - 3, 0))):
                return searched + end
    if not line_end and len(text) > _MAX_PIECE:  # a model that loops must not make the check slow
        return text.rfind(" ", 0, _MAX_PIECE) + 1 or _MAX_PIECE
    return line_end or None


def _is_behind_a_label(found: Value, text: str) -> bool:
    """True for a link's target whose sentence still reads without it."""
    links = MARKDOWN_LINK.finditer(text)
    return any(link.start("target") <= found.start < link.end("target") for link in links)


def _without_addresses(text: str, failed: Sequence[Value]) -> str:
    def keep_if_sound(link: re.Match[str]) -> str:
        is_bad = any(link.start() <= each.start < link.end() for each in failed)
        return link["label"] if is_bad else link[0]

    return MARKDOWN_LINK.sub(keep_if_sound, text) if failed else text


def _wording(text: str) -> str:
    return "".join(CITATION.sub("", text).split())
