"""Word the best passages for a visitor: as an answer, or as a short list of results."""

import re
from collections.abc import Iterator, Sequence

from cli_chat.bot.builtin.excerpts import CODE, Excerpter
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.text import fold, shorten
from cli_chat.core.turn import Source
from cli_chat.knowledge.blocks import ITEM_MARK
from cli_chat.knowledge.search import TIE, Hit
from cli_chat.knowledge.terms import words
from cli_chat.site.pages import FACTS_PAGE
from cli_chat.text.links import markdown_link
from cli_chat.text.markdown import plain_text
from cli_chat.text.money import has_amount

ANSWER_CHARACTERS, RESULT_CHARACTERS = 220, 160
"""The visible length up to which an excerpt takes in the sentences around its best one."""
RIVAL_MARGIN, NEIGHBOUR_MARGIN = 0.3, 0.5
"""A second passage joins an answer if it scores this near the best: elsewhere, or beside it."""
RESULT_MARGIN = 0.7
"""A passage that scores this far below the best is not worth offering."""

_MAX_RESULTS = 3
_MAX_SIBLINGS = 4
_WHOLE_APPROVED_CHARACTERS = 600
_REPEATED, _FEW_WORDS = 0.9, 12
_LABEL_CHARACTERS, _NAME_CHARACTERS = 45, 70
_LIKE_A_CITATION = re.compile(r"\\?\[(\s*\^?\d[\d\s,;–-]*)\\?\](?!\()")
_TITLE_END = re.compile(r" [-|–—·•] ")
# The facts page has words for the search in its headings, and a link to its origin after each fact.
_SEARCH_WORDS = re.compile(r" \([^()]*\)$")
_ORIGIN = re.compile(r" \(\[\w+\]\(\S+\)\)$", re.MULTILINE)
_MARKDOWN_SIGN = re.compile(r"[\\*_`<\[\]]")


class Quoter:
    """Quotes `hits`, which are best first, in Markdown with citations."""

    def __init__(self, found: Found, hits: Sequence[Hit], language: Language, site_title: str):
        self._all_hits = found.retrieval.hits
        self._hits = _without_repeats(hits, self._all_hits[0].passage.source.language) or hits
        self._site_title = site_title
        self._excerpter = Excerpter(
            found.retrieval.question, found.query.answer_type, language, found.embedder
        )

    @property
    def best(self) -> Hit:
        return self._hits[0]

    def answer(self) -> str:
        """Return the sentence or row that answers, and any that fit about as well."""
        best, *others = self._hits
        rivals = [hit for hit in others if _may_answer_too(hit, best)]
        # Two plans out of three would read as the whole price list.
        siblings = [hit for hit in rivals if _are_sibling_prices(hit, best)]
        chosen = [best, *(siblings[:_MAX_SIBLINGS] if rivals[:1] == siblings[:1] else rivals[:1])]
        return "\n\n".join(map(self._quotation, _by_section(chosen)))

    def choices(self) -> list[Hit]:
        """Return the passages that differ only in their subject, if the question names none."""
        best = self._hits[0]
        twins = [
            hit
            for hit in self._hits
            if _is_twin(hit.passage.source, best.passage.source)
            and best.score - hit.score <= TIE
            and (hit.names, hit.word_share, hit.has_type)
            >= (best.names, best.word_share, best.has_type)
        ]
        return [best, *twins] if twins and best.names else []

    def results(self, hits: Sequence[Hit] = ()) -> str:
        """Return a list with a link and an excerpt for each of the best sources, or for `hits`."""
        near = [hit for hit in self._hits if self._hits[0].score - hit.score <= RESULT_MARGIN]
        return "\n".join(self._result(each[:2]) for each in _by_section(hits or near))

    def _quotation(self, hits: list[Hit]) -> str:
        text = "\n\n".join(self._excerpts(hits, ANSWER_CHARACTERS))
        label = self._label(hits[0], with_context=has_amount(text))
        if "\n" not in text and (mark := ITEM_MARK.match(text)):
            text = text[mark.end() :]
        text += ("\n\n" if text.endswith(("```", "~~~")) else " ") + _citation(hits)
        if not label or fold(plain_text(text)).startswith(fold(label)):
            return text
        opens_with_a_block = ITEM_MARK.match(text) or text.startswith(("```", "~~~", ">"))
        return f"**{label}**{_after(label)}" + ("\n\n" if opens_with_a_block else " ") + text

    def _result(self, hits: list[Hit]) -> str:
        source = hits[0].passage.source
        excerpts = self._excerpts(hits, RESULT_CHARACTERS, may_cut=True)
        text = " … ".join(map(_on_one_line, excerpts)).replace("… …", "…")
        label = self._label(hits[0], with_context=True) or _escaped(source.page)
        is_web = (source.url or "").lower().startswith(("https://", "http://"))
        name = markdown_link(label, source.url or "") if is_web else f"**{label}**"
        return f"- {name}{_after(label)} {text} {_citation(hits)}"

    def _excerpts(self, hits: list[Hit], limit: int, *, may_cut: bool = False) -> Iterator[str]:
        """Yield an excerpt of each passage of one section. Several get less room each."""
        limit = limit if len(hits) == 1 else limit * 2 // 3
        for hit in sorted(hits, key=lambda hit: hit.passage.position):
            source = hit.passage.source
            room = _WHOLE_APPROVED_CHARACTERS if source.approved else limit
            whole = _ORIGIN.sub("", source.text) if source.page == FACTS_PAGE else source.text
            text = self._excerpter.excerpt(whole, source.heading, room, may_cut=may_cut)
            yield without_citations(text)

    def _label(self, hit: Hit, *, with_context: bool) -> str:
        """Name a passage's subject: its heading, after any that tell it from a like one.

        `with_context` adds the heading above and the page's name, if they are short.
        """
        source = hit.passage.source
        if source.approved:
            return _escaped(source.heading)
        path = _path(source)
        kept = {len(path) - 1} if source.heading or source.title != source.page else set()
        if len(path) > 1 and has_amount(path[-1]):
            kept.add(len(path) - 2)
        for other in self._all_hits:
            if _is_twin(other.passage.source, source):
                theirs = _path(other.passage.source)
                kept |= set([at for at, name in enumerate(path) if name not in theirs][-1:])
        if with_context and not path[-1].endswith("?"):
            for at in (len(path) - 2, 0):
                length = sum(len(path[each]) for each in {*kept, at})
                is_telling = at >= 0 and path[at] not in (self._site_title, source.page)
                if is_telling and length <= _LABEL_CHARACTERS:
                    kept.add(at)
        names = (shorten(path[at], _NAME_CHARACTERS).rstrip(".: ") for at in sorted(kept))
        label = _escaped(" – ".join(filter(None, names)))
        return f"{label} ({source.date})" if source.date else label


def under_question(question: str, answer: str) -> str:
    """Return an approved answer below its question, for a visitor who asked in other words."""
    return f"**{_escaped(question)}**\n\n{answer}"


def without_citations(markdown: str) -> str:
    """Write a page's own `[3]` as `(3)`, so that it does not pass for a citation. Code is kept."""
    parts = re.split(f"({CODE.pattern})", markdown, flags=re.DOTALL)
    parts[::2] = [_LIKE_A_CITATION.sub(r"(\1)", part) for part in parts[::2]]
    return "".join(parts)


def _by_section(hits: Sequence[Hit]) -> list[list[Hit]]:
    """Group the hits by section, best first, until there are enough sections."""
    groups: dict[tuple[str, str], list[Hit]] = {}
    for hit in hits:
        if len(groups) < _MAX_RESULTS:
            groups.setdefault((hit.passage.file, hit.passage.source.heading), []).append(hit)
    return list(groups.values())


def _citation(hits: Sequence[Hit]) -> str:
    return f"[{', '.join(map(str, sorted({hit.number for hit in hits})))}]"


def _are_sibling_prices(one: Hit, other: Hit) -> bool:
    """True for two priced rows of one table, or two priced sections under one heading."""
    own, theirs = one.passage.source, other.passage.source
    is_beside = own.page == theirs.page and _path(own)[:-1] == _path(theirs)[:-1]
    return is_beside and has_amount(own.text) and has_amount(theirs.text)


def _may_answer_too(hit: Hit, best: Hit) -> bool:
    margin = NEIGHBOUR_MARGIN if hit.number == best.number else RIVAL_MARGIN
    if best.word_share == 1 and (hit.word_share < 1 or hit.names < best.names):
        return False
    is_worse = hit.has_type < best.has_type or hit.is_old > best.is_old
    return best.score - hit.score <= margin and not (is_worse or hit.passage.source.approved)


def _path(source: Source) -> list[str]:
    """Return the page's own name, from its title, and the headings above the passage."""
    name = _TITLE_END.split(source.title)[0]
    headings = source.heading.split(" > ") if source.heading else []
    if source.page == FACTS_PAGE:
        headings = [_SEARCH_WORDS.sub("", each) for each in headings]
    is_redundant = headings and set(words(name)) <= set(words(headings[0]))
    return headings if is_redundant else [name, *headings]


def _is_twin(one: Source, other: Source) -> bool:
    """True for two passages with the same heading that stand under different ones."""
    own, theirs = _path(one), _path(other)
    return own[-1] == theirs[-1] and own != theirs and not (one.approved or other.approved)


def _without_repeats(hits: Sequence[Hit], language: str | None) -> list[Hit]:
    """Drop translations, and passages that repeat a better one from another source."""
    kept: list[tuple[Hit, set[str]]] = []
    for hit in hits:
        source = hit.passage.source
        own = set(words(hit.passage.searched_text.partition("\n")[2]))
        is_repeat = any(
            own - theirs == set(filter(str.isalpha, own - theirs))  # no figure of its own
            and len(own & theirs) >= _REPEATED * min(len(own), max(len(theirs), _FEW_WORDS))
            for better, theirs in kept
            if better.number != hit.number
        )
        if not is_repeat and (source.approved or source.language == language):
            kept.append((hit, own))
    return [hit for hit, _ in kept]


def _on_one_line(markdown: str) -> str:
    """Join lines and list items, and turn a block of code into inline code."""
    markdown = re.sub(
        r"(?s)(?:```|~~~)[^\n]*\n(.*?)(?:```|~~~|\Z)",
        lambda code: "\n".join(
            f"`{line.strip()}`" for line in code[1].splitlines() if line.strip()
        ),
        markdown,
    )
    text = ""
    for line in filter(None, (each.lstrip("> ") for each in markdown.splitlines())):
        mark = ITEM_MARK.match(line)
        runs_on = text.rstrip("*").endswith(tuple(".!?:;,")) or (line[0].islower() and not mark)
        text += (" " if runs_on else " · ") * bool(text) + line[mark.end() if mark else 0 :]
    return text


def _after(label: str) -> str:
    return "" if label.endswith(("?", "!")) else ":"


def _escaped(text: str) -> str:
    return _MARKDOWN_SIGN.sub(r"\\\g<0>", text.replace("[", "(").replace("]", ")"))
