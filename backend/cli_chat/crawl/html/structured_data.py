"""JSON-LD: reading its items, and the facts that they give of the site."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from cli_chat.core import limits
from cli_chat.crawl.html.facts import Fact
from cli_chat.crawl.html.hours import days_in
from cli_chat.crawl.html.words import words
from cli_chat.site.pages import parse_date
from cli_chat.text.times import find_times

Item = dict[str, Any]

_WRAPPING = re.compile(r"^[\s/*]*(<!\[CDATA\[|<!--)[\s/*]*|(/[/*])?\s?(\]\]>|-->)(\s?\*/)?$")
_HOLDS_ITEMS = ("@graph", "mainEntity", "publisher", "hasVariant", "itemListElement", "item")
_NOT_THE_SITE = re.compile(r"Person|Event|Product|Offer|Posting|Article|Review|^Place$|ListItem")
_ORGANIZATION = re.compile(r"Organization|Business|Corporation|Store|Restaurant|NGO")
_ADDRESS = ("streetAddress", "addressLocality", "addressRegion", "postalCode", "addressCountry")
_NEXT_DAYS = re.compile(r"(?<=[\dmM])[,; ]+(?=Mo|Tu|We|Th|Fr|Sa|Su)")
_MAX_ITEMS = 500


def read_json_ld(blocks: Iterable[str]) -> tuple[list[Item], list[str]]:
    """Return the items that the blocks describe, and the fault of each block that is left out."""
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
        has_contact = any(key.startswith(("telephone", "address", "openingHours")) for key in item)
        if _NOT_THE_SITE.search(kind) or not (has_contact or _ORGANIZATION.search(kind)):
            continue
        found = [("name", text_of(item.get(key)), "") for key in ("name", "legalName")]
        for point in (item, *items_in(item.get("contactPoint"))):
            label = text_of(point.get("contactType"))
            for number in _listed(point.get("telephone")):
                found.append(("phone", text_of(number).removeprefix("tel:"), label))
            for address in _listed(point.get("email")):
                found.append(("email", text_of(address).removeprefix("mailto:"), label))
        found += (("address", _address(each), "") for each in _listed(item.get("address")))
        found += (("hours", each, "") for each in _hours(item, language))
        yield from (
            Fact(name, value, label, source, "data") for name, value, label in found if value
        )


def _address(address: object) -> str:
    parts = [address.get(key) for key in _ADDRESS] if isinstance(address, dict) else [address]
    return ", ".join(filter(None, map(text_of, parts)))


def _hours(item: Item, language: str) -> Iterator[str]:
    """Yield a line for each day, so that a page can overrule one day and leave the others."""
    periods: defaultdict[int, list[str]] = defaultdict(list)
    for hours in _listed(item.get("openingHours")):
        for part in _NEXT_DAYS.split(text_of(hours)):
            days, *times = re.split(r"(?=\d)", part, maxsplit=1)
            for day in days_in(days) if times else ():
                periods[day] += times
    for period in filter(is_current, items_in(item.get("openingHoursSpecification"))):
        ends = [find_times(text_of(period.get(key)).lstrip("T")) for key in ("opens", "closes")]
        span = "–".join(f"{found[0].value:%H:%M}" for found in ends if found)
        is_closed = not period.get("opens") or span == "00:00–00:00"
        names = (text_of(day).rpartition("/")[2] for day in _listed(period.get("dayOfWeek")))
        for day in days_in(" ".join(names)) if is_closed or all(ends) else ():
            periods[day].append(words(language)["closed"] if is_closed else span)
    for day in sorted(periods):
        yield f"{words(language)['weekdays'][day]}: {', '.join(dict.fromkeys(periods[day]))}"


def is_current(item: Item) -> bool:
    """True unless an offer or a period has ended, or has yet to begin."""
    start = parse_date(text_of(item.get("validFrom")))
    end = parse_date(text_of(item.get("validThrough") or item.get("priceValidUntil")))
    return (start or date.min) <= datetime.now(UTC).date() <= (end or date.max)


def type_of(item: Item) -> str:
    return " ".join(text_of(each).rpartition("/")[2] for each in _listed(item.get("@type")))


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list) else [] if value is None else [value]


def items_in(value: object) -> list[Item]:
    return [each for each in _listed(value) if isinstance(each, dict)]


def text_of(value: object) -> str:
    """Return one line of plain text for a number, a named thing or a string with HTML."""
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
