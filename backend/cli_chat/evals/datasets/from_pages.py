"""Make test items from a site's pages, with no model."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cli_chat.core.files import digest
from cli_chat.core.text import fold
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.datasets.phrases import phrases
from cli_chat.knowledge.passages import context_of, is_fragment, is_table_row, split_page
from cli_chat.knowledge.terms import words
from cli_chat.site.pages import Page, page_files, read_page
from cli_chat.site.site import Site
from cli_chat.text.contacts import PHONE_SHAPE
from cli_chat.text.links import MARKDOWN_LINK
from cli_chat.text.markdown import plain_text

KINDS = ("decline", "contact", "faq", "price", "page", "fact", "section", "passage")
"""Most valuable first: a suite that is too large loses the last."""

_SUBJECT_WORDS = 5
_AMOUNT = r"\d+(?:[.,\u00a0\u202f]\d+)*"
_PRICE = re.compile(rf"[$€£¥₹]\s?{_AMOUNT}|{_AMOUNT}\s?(?:[$€£¥₹]|(?:USD|EUR|GBP|CHF)\b)")
_CONTACTS = {
    "email": re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+"),
    "phone": PHONE_SHAPE,
}
_QUESTION = re.compile(r"([^\n.!?\uff1f]{8,200}[?\uff1f])\s+(\S.*)", re.DOTALL)
_ASIDE = re.compile(r"\s*\([^()]*\)$")
_SOURCE_LINK = re.compile(rf"[ ]\({MARKDOWN_LINK.pattern}\)$", re.MULTILINE | re.VERBOSE)


@dataclass(frozen=True, slots=True)
class _Excerpt:
    """A passage as a reader sees it, with its place."""

    page: Page
    language: str
    heading: str
    number: int
    """Among the page's passages under that heading, from 0."""
    text: str
    is_row: bool

    @property
    def topic(self) -> str:
        """The first cell of a table's row; else the nearest heading that gives no price away."""
        if self.is_row:
            return self.text.partition(" — ")[0].rpartition(": ")[2]
        headings = (each for each in reversed(self.heading.split(" > ")) if each)
        return next((each for each in headings if not _PRICE.search(each)), self.page.title)

    @property
    def own_heading(self) -> str:
        """The heading, for the first passage under it."""
        return "" if self.number else self.heading.rpartition(" > ")[2]


def generate_items(site: Site, limit: int) -> tuple[list[Item], int]:
    """At most `limit` items in the order of the pages, and how many were left out."""
    items: dict[str, Item] = {}
    for item in _Generator(site).items():
        # The bot may cite any of the pages that repeat a passage.
        twin = items.setdefault(fold(item.response or item.query), item)
        twin.pages.extend(page for page in item.pages if page not in twin.pages)
    ranked = sorted(items.values(), key=lambda item: (KINDS.index(item.notes["kind"]), item.id))
    kept = {item.id for item in ranked[:limit]}
    return [item for item in items.values() if item.id in kept], len(ranked) - len(kept)


class _Generator:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._excerpts = list(_read_excerpts(site))
        self._frequency = Counter(word for each in self._excerpts for word in set(words(each.text)))

    def items(self) -> Iterator[Item]:
        if not self._excerpts:
            return
        contacts = list(self._contacts())
        yield from contacts
        asked = {item.contains[0] for item in contacts}
        previous = None
        for excerpt in self._excerpts:
            yield from self._price(excerpt)
            if excerpt.text not in asked:
                yield self._passage(excerpt, opens_page=excerpt.page is not previous)
                previous = excerpt.page
        yield from self._declines()

    def _contacts(self) -> Iterator[Item]:
        """The first address and number on a contact page."""
        language = self._site.config.language
        contact = re.compile("|".join(self._site.locales[language].patterns.get("contact", [])))
        excerpts = [
            each
            for each in self._excerpts
            if "contact" in each.page.name.lower()
            or (contact.pattern and contact.search(fold(f"{each.page.title} {each.heading}")))
        ]
        for name, shape in _CONTACTS.items():
            found = [(each.page, m[0]) for each in excerpts if (m := shape.search(each.text))]
            if found:
                value = found[0][1]
                pages = {each.page.name: None for each in self._excerpts if value in each.text}
                query = self._say(language, f"test_{name}")
                yield self._item("contact", name, query, contains=[value], pages=list(pages))

    def _price(self, excerpt: _Excerpt) -> Iterator[Item]:
        """Only where the thing with the price has a name: a table's row, or a short heading."""
        subject = excerpt.topic if excerpt.number == 0 or excerpt.is_row else ""
        prices = _PRICE.findall(f"{excerpt.own_heading}\n{excerpt.text}")
        is_name = 0 < len(subject.split()) <= _SUBJECT_WORDS and not re.search(r"[\d?:]", subject)
        asks_price = self._site.locales[excerpt.language].patterns.get("asks_price", [])
        is_a_price_list = any(re.search(rf"\b(?:{each})\b", fold(subject)) for each in asks_price)
        if prices and is_name and not is_a_price_list:
            query = self._say(excerpt.language, "test_price", subject=subject)
            place = f"price {_place(excerpt)}"
            yield self._item("price", place, query, contains=prices[:1], pages=[excerpt.page.name])

    def _passage(self, excerpt: _Excerpt, *, opens_page: bool) -> Item:
        text = excerpt.text
        if excerpt.number == 0 and excerpt.topic.endswith(("?", "\uff1f")):
            kind, query = "faq", excerpt.topic
        elif entry := _QUESTION.fullmatch(text):
            kind, query, text = "faq", entry[1], entry[2]
        else:
            kind, query = "page" if opens_page else self._kind(excerpt), self._question(excerpt)
        response = "\n".join(line.strip() for line in text.splitlines() if line.strip())
        if kind != "faq" and _PRICE.search(excerpt.own_heading):
            response = f"{excerpt.own_heading}\n{response}"
        return self._item(
            kind, _place(excerpt), query, response=response, pages=[excerpt.page.name]
        )

    def _kind(self, excerpt: _Excerpt) -> str:
        negations = self._site.locales[excerpt.language].word_set("negation")
        if re.search(r"\d", excerpt.text) or not negations.isdisjoint(words(excerpt.text)):
            return "fact"
        return "passage" if excerpt.number else "section"

    def _question(self, excerpt: _Excerpt) -> str:
        language = excerpt.language
        locale = self._site.locales[language]
        topic = _ASIDE.sub("", excerpt.topic).rstrip(".:!") or excerpt.topic
        known = locale.function_words | set(words(topic))

        def idf(phrase: str) -> float:
            total = len(self._excerpts) + 1
            found = set(words(phrase)) - known
            return math.fsum(math.log(total / (self._frequency[word] or 1)) for word in found)

        phrase = max(phrases(excerpt.text, locale), key=idf, default="")
        name = "test_passage" if idf(phrase) else "test_topic"
        return self._say(language, name, topic=topic, phrase=phrase)

    def _declines(self) -> Iterator[Item]:
        """Questions on other subjects, but for those that this site may well answer."""
        language = self._site.config.language
        common = self._site.locales[language].function_words
        for query in self._say(language, "test_off_topic").splitlines():
            subject = set(words(query)) - common
            if 2 * len(subject & self._frequency.keys()) < len(subject):
                yield self._item("decline", query, query, answerable=False)

    def _say(self, language: str, name: str, **fields: str) -> str:
        return self._site.locales.sentence(language, name).format(site=self._site.title, **fields)

    def _item(self, kind: str, place: str, query: str, **expected: Any) -> Item:
        """The id comes from the place alone, so it outlives a change of the fact."""
        item = Item(id=f"gen-{digest(place)[:12]}", query=query, site=self._site.name, **expected)
        return replace(item, notes={"generated": True, "kind": kind})


def _read_excerpts(site: Site) -> Iterator[_Excerpt]:
    for name, entry in sorted(dict(page_files(site.pages_folder)).items()):
        page = read_page(name, Path(entry))
        language = site.locales.of_page(page.body, page.language, site.config.language)
        seen: Counter[str] = Counter()
        for passage in split_page(page):
            context = context_of(page.title, passage.heading)
            text = plain_text(_SOURCE_LINK.sub("", passage.text)).strip()
            if (
                words(text)
                and not is_fragment(passage.text, context)
                and not _is_code(passage.text)
            ):
                is_row = is_table_row(passage.text.partition("\n")[0])
                yield _Excerpt(page, language, passage.heading, seen[passage.heading], text, is_row)
                seen[passage.heading] += 1


def _is_code(markdown: str) -> bool:
    return markdown.lstrip().startswith(("```", "~~~"))


def _place(excerpt: _Excerpt) -> str:
    return f"{excerpt.page.name}\n{excerpt.heading}\n{excerpt.number}"
