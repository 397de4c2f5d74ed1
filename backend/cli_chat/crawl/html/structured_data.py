"""JSON-LD: the site's facts, and the products and answers that the markup leaves out."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from cli_chat.core import limits
from cli_chat.core.text import fold
from cli_chat.crawl.html.facts import Fact
from cli_chat.crawl.html.prices import amount_of, is_only_price
from cli_chat.crawl.html.words import words
from cli_chat.text.money import find_amounts

Item = dict[str, Any]

_WRAPPING = re.compile(r"^[\s/*]*(<!\[CDATA\[|<!--)[\s/*]*|(/[/*])?\s?(\]\]>|-->)(\s?\*/)?$")
_HOLDS_ITEMS = ("@graph", "mainEntity", "publisher", "hasVariant", "itemListElement", "item")
_NOT_THE_SITE = re.compile(r"Person|Event|Product|Offer|Posting|Article|Review|^Place$|ListItem")
_ORGANIZATION = re.compile(r"Organization|Business|Corporation|Store|Restaurant|NGO")
_DAYS = ("mo", "tu", "we", "th", "fr", "sa", "su")
_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}
_ADDRESS_PARTS = (
    "streetAddress",
    "addressLocality",
    "addressRegion",
    "postalCode",
    "addressCountry",
)
_MAX_ITEMS = 500


def read_json_ld(blocks: Iterable[str]) -> tuple[list[Item], list[str]]:
    """The items that the blocks describe, and what is wrong with any block that is left out."""
    items: list[Item] = []
    problems = []
    for block in filter(None, map(str.strip, blocks)):
        if len(block) > limits.JSON_LD_BYTES:
            problems.append(f"is larger than {limits.JSON_LD_BYTES:,} bytes")
            continue
        try:
            # Not strict: shops paste descriptions in with their line breaks.
            pending = _listed(json.loads(_WRAPPING.sub("", block).rstrip("; "), strict=False))
        except (ValueError, RecursionError):
            problems.append("is not valid JSON")
            continue
        for item in pending:  # grows
            if isinstance(item, dict):
                items.append(item)
                pending += (each for key in _HOLDS_ITEMS for each in _listed(item.get(key)))
    return items[:_MAX_ITEMS], problems


def facts_in(items: list[Item], source: str, language: str) -> Iterator[Fact]:
    for item in items:
        kind = type_of(item)
        has_contact = not item.keys().isdisjoint(("telephone", "address", "openingHours"))
        if _NOT_THE_SITE.search(kind) or not (has_contact or _ORGANIZATION.search(kind)):
            continue
        found = [("name", _text(item.get(key)), "") for key in ("name", "legalName")]
        for point in (item, *_items(item.get("contactPoint"))):
            label = _text(point.get("contactType"))
            for number in _listed(point.get("telephone")):
                found.append(("phone", _text(number).removeprefix("tel:"), label))
            for address in _listed(point.get("email")):
                found.append(("email", _text(address).removeprefix("mailto:"), label))
        found += (("address", _address(each), "") for each in _listed(item.get("address")))
        found += (("hours", each, "") for each in _hours(item, language))
        yield from (
            Fact(name, value, label, source, "data") for name, value, label in found if value
        )


def add_missing(markdown: str, items: list[Item], language: str) -> str:
    """The page with each answer under its question, and each product's price, if it lacks them."""
    if not any(
        "acceptedAnswer" in item or "offers" in item or type_of(item) == "Offer" for item in items
    ):
        return markdown
    blocks = markdown.split("\n\n") if markdown else []
    places = {_key(block): number for number, block in reversed(list(enumerate(blocks)))}
    shown = _key(markdown)
    amounts = {each.value.number for each in find_amounts(markdown)}
    added: dict[int, list[str]] = {}
    for item in items:
        name = _text(item.get("name"))
        place = places.get(_key(name)) if name else None
        answers = [_text(each.get("text")) for each in _items(item.get("acceptedAnswer"))]
        offers = [line for amount, line in _offers(item, language) if amount not in amounts]
        if place is not None and len(offers) == 1 and _shows_a_price(blocks[place + 1 : place + 6]):
            offers = []  # the data is stale, or in another currency: the visitor sees the markup
        texts = [*answers, _text(item.get("description")) if offers else ""]
        lines = [text for text in texts if _key(text)[:80] not in shown] + offers
        if lines and place is None:
            added.setdefault(len(blocks), []).extend([f"## {name}", *lines] if name else lines)
        elif lines and place is not None:
            added.setdefault(place, []).extend(lines)
    merged = (
        each for at, block in enumerate([*blocks, ""]) for each in (block, *added.get(at, ()))
    )
    return "\n\n".join(filter(None, merged))


def _shows_a_price(blocks: list[str]) -> bool:
    return any(is_only_price(block.replace("*", "")) for block in blocks)


def _offers(item: Item, language: str) -> Iterator[tuple[Decimal, str]]:
    """Each offer's amount, for comparing, and a line that states it."""
    offers = [item] if type_of(item) == "Offer" else _items(item.get("offers"))
    seen = set()
    for offer in offers[:50]:
        terms = {**next(iter(_items(offer.get("priceSpecification"))), {}), **offer}
        currency = _text(terms.get("priceCurrency"))
        keys = ("price",) if "price" in terms else ("lowPrice", "highPrice")
        amounts = [
            text for key in keys if re.fullmatch(r"\d[\d.,]*", text := _text(terms.get(key)))
        ]
        prices = (
            f"{_SYMBOLS.get(currency, '')}{_with_cents(each)}" for each in dict.fromkeys(amounts)
        )
        stock = _text(terms.get("availability")).rpartition("/")[2]
        state = {"InStock": "in_stock", "OutOfStock": "out_of_stock", "SoldOut": "out_of_stock"}
        notes = [
            "" if offer is item else _text(offer.get("name")),
            words(language).get(state.get(stock, "")),
        ]
        note = ", ".join(filter(None, notes))
        line = f"{words(language)['price']}: {' – '.join(prices)} {currency}".strip()
        line += f" ({note})" if note else ""
        if amounts and line not in seen:
            seen.add(line)
            yield amount_of(f"${amounts[0]}"), line


def _with_cents(amount: str) -> str:
    return f"{amount}0" if re.fullmatch(r"\d+\.\d", amount) else amount


def _address(address: object) -> str:
    parts = [address.get(key) for key in _ADDRESS_PARTS] if isinstance(address, dict) else [address]
    return ", ".join(filter(None, map(_text, parts)))


def _hours(item: Item, language: str) -> Iterator[str]:
    names = dict(zip(_DAYS, words(language)["weekdays"], strict=True))
    for hours in _listed(item.get("openingHours")):
        spelt = re.sub(
            r"\b[A-Z][a-z]\b", lambda day: names.get(day[0].lower(), day[0]), _text(hours)
        )
        yield re.sub(r",(?=\S)", ", ", spelt)
    for period in _items(item.get("openingHoursSpecification")):
        keys = (
            _text(day).rpartition("/")[2][:2].lower() for day in _listed(period.get("dayOfWeek"))
        )
        days = ", ".join(names[key] for key in keys if key in names)
        opens, closes = (_text(period.get(key))[:5] for key in ("opens", "closes"))
        if days and opens and "validThrough" not in period:
            yield f"{days}: {words(language)['closed'] if opens == closes else f'{opens}–{closes}'}"


def type_of(item: Item) -> str:
    return " ".join(_text(each).rpartition("/")[2] for each in _listed(item.get("@type")))


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def _items(value: object) -> list[Item]:
    return [each for each in _listed(value) if isinstance(each, dict)]


def _text(value: object) -> str:
    """One line of plain text, from a string that may hold HTML, a number or a named thing."""
    value = value[0] if isinstance(value, list) and value else value
    value = value.get("name") or value.get("@value") if isinstance(value, dict) else value
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    text = html.unescape(str(value)[:10_000])
    if "<" in text:
        spaced = re.sub(r"(?i)<(?=/?(p|li|br|div|h\d|tr|td)\b)", " <", text)
        fragment = LexborHTMLParser(spaced.encode(errors="replace"))
        fragment.strip_tags(["script", "style"])
        text = fragment.text()
    return " ".join(text.split()).lstrip("#`~ ")


def _key(text: str) -> str:
    """Only the letters and digits, for comparing."""
    return re.sub(r"\]\([^()\s]*\)|[\W_]", "", fold(text))
