"""Where sentences end."""

from collections.abc import Iterator

from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold
from cli_chat.text.dates import months_in

_END = lazy(r"""[.!?…]["”’»)*_]{0,4}(?:\[[\d, ]{1,40}\]){0,9}\s+|[\u3002\uff01\uff1f]""")
_OPENING = lazy(r"""["“«¿¡(*_\[]{0,4}(.?)""")
_ABBREVIATION = lazy(
    r"\b(?:[A-Za-z]|Mrs?|Ms|Dra?|Prof|Mme|Sra?|St|[Aa]rt|cf|vs|ex|N[or]|S?Fr|Rs|[Tt][eé]l|approx"
    r"|ca|env|bzw|[ie][nx][ck]l|zzgl|ggf|[Mm]in|[Mm]ax|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\Z"
    r"|^\s*\d+\Z|\b(?:am|ab|bis|de[mnr]|im|[Jj]eden|vom|zum) \**\d\d?\Z"  # an ordinal
)
_DAY_AND_WORD = lazy(r"(?<=\d)\. ([^\W\d]+)")
_LOOK_BACK = 12


def sentence_ends(text: str) -> Iterator[int]:
    """Yield the place after each sentence that is closed by a mark and a space."""
    start = 0
    for end in _END.finditer(text):
        before = text[max(start, end.start() - _LOOK_BACK) : end.start()]
        following = _OPENING.match(text, end.end())
        runs_on = bool(following and following[1].islower())
        if word := _DAY_AND_WORD.match(text, end.start()):  # "11. März"
            runs_on |= bool(months_in({fold(word[1])}))
        if not (runs_on or (end[0].startswith(".") and _ABBREVIATION.search(before))):
            yield (start := end.end())


def sentences(text: str) -> list[str]:
    """Return the sentences of a paragraph, without the space around them."""
    ends = [*sentence_ends(text), len(text)]
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], ends, strict=False))
    return [piece for piece in pieces if piece]
