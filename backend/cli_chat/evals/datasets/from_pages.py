"""Make test items from a site's pages and approved answers, with no model."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from cli_chat.core.files import digest
from cli_chat.core.text import fold
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.datasets.phrases import phrases
from cli_chat.evals.grading.site_text import SiteText, passage_texts
from cli_chat.evals.grading.wording import normal_form
from cli_chat.knowledge.passages import context_of, is_fragment, is_table_row
from cli_chat.knowledge.terms import words
from cli_chat.site.pages import Page
from cli_chat.site.site import Site
from cli_chat.text.money import find_amounts, has_amount
from cli_chat.text.quantities import Quantity
from cli_chat.text.sentences import sentences
from cli_chat.text.values import Value, find_values

KINDS = ("approved", "decline", "contact", "faq", "price", "page", "fact", "section", "passage")
"""The kinds of item, most valuable first: a suite that is too large loses the last."""

_SUBJECT_WORDS = 5
_VALUES_EXPECTED = 2
_LARGEST_SPELT_OUT = 12
_QUESTION = re.compile(r"([^\n.!?\uff1f]{8,200}[?\uff1f])\s+(\S.*)", re.DOTALL)
_ASIDE = re.compile(r"\s*\([^()]*\)$")


@dataclass(frozen=True, slots=True)
class _Excerpt:
    """A passage as a reader sees it, with its place."""

    page: Page
    language: str
    heading: str
    number: int
    """Its place among the page's passages under that heading, from 0."""
    text: str
    is_row: bool

    @property
    def topic(self) -> str:
        """Return the first cell of a table's row, or else the nearest heading that has no price."""
        if self.is_row:
            return self.body.partition(" — ")[0].rpartition(": ")[2]
        headings = (each for each in reversed(self.heading.split(" > ")) if each)
        return next((each for each in headings if not has_amount(each)), self.page.title)

    @property
    def body(self) -> str:
        """Return the text without the heading that it may begin with."""
        return self.text.removeprefix(f"{self.heading.rpartition(' > ')[2]}\n")

    @property
    def place(self) -> str:
        return f"{self.page.name}\n{self.heading}\n{self.number}"


def generate_items(site: Site, limit: int, *, quotes: bool) -> tuple[list[Item], int]:
    """Return at most `limit` items in the order of the pages, and how many were left out.

    `quotes` says that the bot answers in the site's words. Any other is asked for a fact's values.
    """
    items: dict[str, Item] = {}
    for item in _Generator(site, quotes).items():
        # The bot may cite any of the pages that repeat a passage.
        is_passage = item.page_says and item.notes["kind"] != "approved"
        key = normal_form(item.page_says or "") if is_passage else f"? {fold(item.query)}"
        twin = items.setdefault(key, item)
        if twin.page_says == item.page_says:
            twin.pages.extend(page for page in item.pages if page not in twin.pages)
    ranked = sorted(items.values(), key=lambda item: (KINDS.index(item.notes["kind"]), item.id))
    kept = {item.id for item in ranked[:limit]}
    return [item for item in items.values() if item.id in kept], len(ranked) - len(kept)


class _Generator:
    def __init__(self, site: Site, quotes: bool) -> None:
        self._site = site
        self._quotes = quotes
        self._text = SiteText(site)
        self._excerpts = [each for page in self._text.pages for each in _excerpts_of(page, site)]
        self._frequency = Counter(word for each in self._excerpts for word in set(words(each.text)))

    def items(self) -> Iterator[Item]:
        yield from map(self._approved, self._text.answers)
        if not self._excerpts:
            return
        yield from self._contacts()
        previous = None
        for excerpt in self._excerpts:
            yield from self._price(excerpt)
            yield self._passage(excerpt, opens_page=excerpt.page is not previous)
            previous = excerpt.page
        yield from self._declines()

    def _approved(self, answer: Page) -> Item:
        text = "\n".join(text for _, text in passage_texts(answer))
        expected = {"response": answer.body} if self._quotes else {"contains": _fact_in(text)[1]}
        says = {"page_says": text or None, "pages": [answer.name]}
        return self._item("approved", answer.name, answer.title, **says, **expected)

    def _contacts(self) -> Iterator[Item]:
        """Ask for the first address and the first number on a contact page."""
        language = self._site.config.language
        contact = re.compile("|".join(self._site.locales[language].patterns.get("contact", [])))
        texts = [
            each.text
            for each in self._excerpts
            if "contact" in each.page.name.lower()
            or (contact.pattern and contact.search(fold(f"{each.page.title} {each.heading}")))
        ]
        found = [value for text in texts for value in find_values(text)]
        for name in ("email", "phone"):
            if value := next((each.text for each in found if each.kind == name), None):
                pages = {each.page.name: None for each in self._excerpts if value in each.text}
                query = self._say(language, f"test_{name}")
                yield self._item("contact", name, query, contains=[value], pages=list(pages))

    def _price(self, excerpt: _Excerpt) -> Iterator[Item]:
        """Ask for a price, if its subject has a name: a table's row, or a short heading."""
        subject = excerpt.topic if excerpt.number == 0 or excerpt.is_row else ""
        is_name = 0 < len(subject.split()) <= _SUBJECT_WORDS and not re.search(r"[\d?:]", subject)
        asks_price = self._site.locales[excerpt.language].patterns.get("asks_price", [])
        is_a_price_list = any(re.search(rf"\b(?:{each})\b", fold(subject)) for each in asks_price)
        if is_name and not is_a_price_list and (prices := find_amounts(excerpt.text)):
            query = self._say(excerpt.language, "test_price", subject=subject)
            expected = {"contains": [prices[0].text], "pages": [excerpt.page.name]}
            yield self._item("price", f"price {excerpt.place}", query, **expected)

    def _passage(self, excerpt: _Excerpt, *, opens_page: bool) -> Item:
        kind, query, answer = "faq", "", excerpt.body
        if excerpt.number == 0 and excerpt.topic.endswith(("?", "\uff1f")):
            query = excerpt.topic
        elif entry := _QUESTION.fullmatch(answer):
            query, answer = entry.groups()
        else:
            kind = "page" if opens_page else self._kind(excerpt)
        sentence, values = ("", []) if self._quotes else _fact_in(answer)
        return self._item(
            kind,
            excerpt.place,
            query := query or self._question(excerpt, sentence or answer),
            page_says=excerpt.text,
            contains=[value for value in values if value not in query],
            pages=[excerpt.page.name],
        )

    def _kind(self, excerpt: _Excerpt) -> str:
        negations = self._site.locales[excerpt.language].word_set("negation")
        if re.search(r"\d", excerpt.text) or not negations.isdisjoint(words(excerpt.text)):
            return "fact"
        return "passage" if excerpt.number else "section"

    def _question(self, excerpt: _Excerpt, text: str) -> str:
        """Ask about the excerpt's topic, and the phrase of `text` that is rarest on the site."""
        language = excerpt.language
        locale = self._site.locales[language]
        topic = _ASIDE.sub("", excerpt.topic).rstrip(".:!") or excerpt.topic
        known = locale.function_words | set(words(topic))

        def idf(phrase: str) -> float:
            total = len(self._excerpts) + 1
            found = set(words(phrase)) - known
            return math.fsum(math.log(total / (self._frequency[word] or 1)) for word in found)

        phrase = max(phrases(text, locale), key=idf, default="")
        name = "test_passage" if idf(phrase) else "test_topic"
        return self._say(language, name, topic=topic, phrase=phrase)

    def _declines(self) -> Iterator[Item]:
        """Ask about other subjects, but for those that this site may well cover."""
        language = self._site.config.language
        common = self._site.locales[language].function_words
        for query in self._say(language, "test_off_topic").splitlines():
            subject = set(words(query)) - common
            if 2 * len(subject & self._frequency.keys()) < len(subject):
                yield self._item("decline", query, query, answerable=False)

    def _say(self, language: str, name: str, **fields: str) -> str:
        return self._site.locales.sentence(language, name).format(site=self._site.title, **fields)

    def _item(self, kind: str, place: str, query: str, **expected: Any) -> Item:
        """Make an item. Its id comes from the place alone, so it outlives a change of the fact."""
        item = Item(id=f"gen-{digest(place)[:12]}", query=query, site=self._site.name, **expected)
        return replace(item, notes={"generated": True, "kind": kind})


def _excerpts_of(page: Page, site: Site) -> Iterator[_Excerpt]:
    language = site.locales.of_page(page.body, page.language, site.config.language)
    seen: Counter[str] = Counter()
    for passage, text in passage_texts(page):
        is_code = passage.text.lstrip().startswith(("```", "~~~"))
        context = context_of(page.title, passage.heading)
        if words(text) and not is_code and not is_fragment(passage.text, context):
            is_row = is_table_row(passage.text.partition("\n")[0])
            yield _Excerpt(page, language, passage.heading, seen[passage.heading], text, is_row)
            seen[passage.heading] += 1


def _fact_in(text: str) -> tuple[str, list[str]]:
    """Return the first sentence that has values, and those that an answer about it must give.

    Of a long row of values, a good answer may give only the first.
    """
    for sentence in (each for line in text.splitlines() for each in sentences(line)):
        if values := [each.text for each in find_values(sentence) if _is_kept_in_any_wording(each)]:
            return sentence, values if len(values) <= _VALUES_EXPECTED else values[:1]
    return "", []


def _is_kept_in_any_wording(found: Value) -> bool:
    """False for a link and for a small count, which a reply may leave out or spell out."""
    match found.value:
        case Quantity(unit=None, number=number):
            return number > _LARGEST_SPELT_OUT
    return found.kind != "link"
