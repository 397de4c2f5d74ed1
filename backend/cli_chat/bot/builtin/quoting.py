"""The offline answer: the best passages, quoted whole under their headings and cited."""

import re
from collections.abc import Sequence
from itertools import groupby

from cli_chat.core.text import fold
from cli_chat.knowledge.blocks import ITEM_MARK
from cli_chat.knowledge.search import Hit, join
from cli_chat.knowledge.terms import words
from cli_chat.text.links import markdown_link
from cli_chat.text.markdown import plain_text
from cli_chat.text.money import has_amount

MAX_CHARACTERS = 700
"""Of visible text. The best passage is quoted even if it is longer."""

_MAX_QUOTES, _MAX_UNSURE_QUOTES = 3, 2
_RIVAL_MARGIN = 0.35
"""A passage that scores this near the best may be the answer too."""
_NEIGHBOUR_MARGIN, _TIE_MARGIN = 0.5, 0.1
_REPEATED, _FEW_WORDS = 0.9, 12
_MAX_LABEL_CHARACTERS = 45
_LIKE_A_CITATION = re.compile(r"\\?\[(\s*\^?\d[\d\s,;–-]*)\\?\](?!\()")
_CODE = re.compile(r"(```.*?```|`[^`\n]*`)", re.DOTALL)


def quote(hits: Sequence[Hit], *, is_sure: bool = True) -> str:
    """Markdown. `hits` are best first."""
    chosen, max_quotes = [hits[0]], _MAX_QUOTES if is_sure else _MAX_UNSURE_QUOTES
    for hit in hits[1:]:
        margin = _NEIGHBOUR_MARGIN if any(_touch(hit, each) for each in chosen) else _RIVAL_MARGIN
        if hits[0].score - hit.score > margin or _is_repeated(hit, chosen):
            continue
        if hits[0].is_full_match and not (hit.is_full_match and _is_equal(hit, hits[0])):
            continue
        runs = _runs([*chosen, hit])
        if len(runs) <= max_quotes and len(plain_text(_write(runs))) <= MAX_CHARACTERS:
            chosen.append(hit)
    return _write(_runs(chosen))


def link(hit: Hit) -> str:
    """To the passage's page; empty if that has no address."""
    source = hit.passage.source
    is_web = (source.url or "").lower().startswith(("https://", "http://"))
    return markdown_link(source.title, source.url or "") if is_web else ""


def without_citations(markdown: str) -> str:
    """A page's own `[3]` must not pass for a citation. In code it is no citation anyway."""
    parts = _CODE.split(markdown)
    parts[::2] = [_LIKE_A_CITATION.sub(r"(\1)", part) for part in parts[::2]]
    return "".join(parts)


def _touch(one: Hit, other: Hit) -> bool:
    return one.number == other.number and abs(one.passage.position - other.passage.position) == 1


def _is_equal(hit: Hit, best: Hit) -> bool:
    """Of its source; or as good and under the same heading, as a second plan is."""
    own, other = hit.passage.source, best.passage.source
    above = [each.heading.rpartition(" > ")[0] for each in (own, other)]
    is_sibling = own.page == other.page and above[0] == above[1]
    return hit.number == best.number or (is_sibling and best.score - hit.score <= _TIE_MARGIN)


def _is_repeated(hit: Hit, chosen: Sequence[Hit]) -> bool:
    """The same words from another page, or their translation."""
    source = hit.passage.source
    if source.language != chosen[0].passage.source.language:
        return True
    own = set(words(plain_text(source.text)))
    others = (
        set(words(plain_text(each.passage.source.text)))
        for each in chosen
        if each.number != hit.number
    )
    return any(
        len(own & other) >= _REPEATED * min(len(own), max(len(other), _FEW_WORDS))
        for other in others
    )


def _runs(chosen: Sequence[Hit]) -> list[list[Hit]]:
    """The passages of each source in the page's order, with the best source first."""
    by_source = sorted(chosen, key=lambda hit: (hit.number, hit.passage.position))
    return [list(run) for _, run in groupby(by_source, lambda hit: hit.number)]


def _write(runs: Sequence[Sequence[Hit]]) -> str:
    return "\n\n".join(map(_write_run, runs))


def _write_run(run: Sequence[Hit]) -> str:
    source = join(hit.passage for hit in run)
    text = without_citations(source.text.strip())
    if "\n" not in text and (mark := ITEM_MARK.match(text)):
        text = text[mark.end() :]
    citation = f"\n\n[{run[0].number}]" if text.endswith(("```", "~~~")) else f" [{run[0].number}]"
    heading = without_citations(_label(source.heading)).rstrip(".: ")
    if not heading or fold(plain_text(text)).startswith(fold(heading)):
        return text + citation
    label = f"**{heading}**" if heading.endswith(("?", "!")) else f"**{heading}**:"
    opens_with_a_block = ITEM_MARK.match(text) or text.startswith(("```", "~~~", ">"))
    return label + ("\n\n" if opens_with_a_block else " ") + text + citation


def _label(headings: str) -> str:
    """The last heading; after the one above it if it is a price, or both are short."""
    *above, last = headings.split(" > ")
    both = " – ".join([*above[-1:], last])
    is_short = len(above) > 1 and len(both) <= _MAX_LABEL_CHARACTERS
    return both if is_short or has_amount(last) else last
