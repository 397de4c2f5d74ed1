"""What a site says of itself, and the one page that holds it."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urlsplit

from cli_chat.core.text import fold
from cli_chat.crawl.html.hours import days_in
from cli_chat.crawl.html.words import pattern, words
from cli_chat.site.pages import FACTS_PAGE, Page
from cli_chat.text.links import markdown_link

_MAX_FACTS = {"name": 2, "phone": 5, "email": 5, "address": 5, "hours": 20, "note": 60}
_WEIGHTS = {"frame": 6, "contact": 4, "home": 4, "data": 4, "imprint": 1, "body": 0}
_MAX_FROM_TEXT = 2


@dataclass(frozen=True, slots=True)
class Fact:
    kind: str
    """`name`, `phone`, `email`, `address`, `hours`, or `note` for the rest of a footer."""
    value: str
    label: str = ""
    """What the page calls it, such as `Sales`."""
    source: str = ""
    """The address of the page that it is on; empty for a file without one."""
    origin: str = "body"
    """`data` (JSON-LD), `frame` (header or footer), `home`, `contact`, `imprint`, or `body`."""


def facts_page(facts: Iterable[Fact], title: str, language: str) -> Page | None:
    """Return a page with each fact once. Pass every page's facts, the start page's first."""
    mentions: dict[str, dict[str, list[Fact]]] = {kind: defaultdict(list) for kind in _MAX_FACTS}
    for fact in _as_visitors_see_them(list(facts)):
        if fact.kind != "email" or not pattern("special_mailbox_words").match(fact.value):
            mentions.get(fact.kind, mentions["note"])[_identity(fact)].append(fact)
    chosen = {kind: _choose(kind, list(found.values())) for kind, found in mentions.items()}
    if not any(found for kind, found in chosen.items() if kind != "name"):
        return None
    text = words(language)
    blocks = []
    for kind, found in chosen.items():
        if found:
            blocks.append(f"## {text[f'heading_{kind}'].format(title)}")
            blocks += _blocks(kind, found, text["source"])
    url = next((fact.source for found in chosen.values() for fact in found if fact.source), None)
    return Page(FACTS_PAGE, text["facts_title"].format(title), "\n\n".join(blocks), url, language)


def _as_visitors_see_them(facts: list[Fact]) -> list[Fact]:
    """Return the facts, with what the pages show in place of JSON-LD that speaks of the same."""
    subjects = {fact: _subjects(fact) for fact in set(facts)}
    said: defaultdict[tuple[str, str], set[object]] = defaultdict(set)
    for fact, named in subjects.items():
        said[fact.kind, fact.origin if fact.origin in ("data", "body") else "own"] |= named

    def stays(fact: Fact) -> bool:
        named, own = subjects[fact], said[fact.kind, "own"]
        if fact.kind == "hours" and fact.origin == "body":
            return bool(named & said["hours", "data"] - own)
        if fact.kind == "hours" and fact.origin == "data":
            return not named & (own | said["hours", "body"])
        return fact.origin != "data" or fact.kind == "name" or not own or bool(named & own)

    return list(filter(stays, facts))


def _subjects(fact: Fact) -> set[object]:
    """Return what two facts must share to be compared: days, an address's numbers, or all."""
    if fact.kind == "hours":
        return {*days_in(fact.value)}
    return {*re.findall(r"\d+", fact.value)} if fact.kind == "address" else {_identity(fact)}


def _identity(fact: Fact) -> str:
    """Return a key that is equal for two spellings of one fact."""
    if fact.kind == "phone":
        return re.sub(r"\D", "", fact.value)[-8:]
    letters = re.sub(r"\]\([^()\s]*\)|[\W_]", "", fold(fact.value))
    if fact.kind == "hours":
        return fact.label + letters
    return letters[:14] if fact.kind == "address" else letters


def _choose(kind: str, mentions: list[list[Fact]]) -> list[Fact]:
    """Return the site's own facts of one kind, the most often and most plainly stated first."""

    def rank(same: list[Fact]) -> tuple[int, bool, int]:
        return sum(_WEIGHTS.get(fact.origin, 0) for fact in same), _is_general(same[0]), len(same)

    own = [same for same in mentions if rank(same)[0] or kind == "hours"]
    if kind in ("hours", "note"):  # these read in the page's order
        kept = {id(same) for same in sorted(own, key=rank, reverse=True)[: _MAX_FACTS[kind]]}
        return [same[0] for same in own if id(same) in kept]
    # A home page also names others, such as a stand-in during the holidays.
    own = [same for same in own if {fact.origin for fact in same} != {"home"}] or own
    if len(own) > _MAX_FACTS[kind]:  # a list of staff or of branches
        lowest = min(rank(same)[:2] for same in own)
        own = [same for same in own if rank(same)[:2] > lowest] or own
    if not own:
        # Among many addresses in running text, only one like info@ is likely to be the site's.
        general = [same for same in mentions if _is_general(same[0])]
        own = general or (mentions if len(mentions) <= _MAX_FROM_TEXT else [])
        own = sorted(own, key=rank, reverse=True)[:_MAX_FROM_TEXT]
    ranked = sorted(own, key=rank, reverse=True)[: _MAX_FACTS[kind]]
    return [
        max(same, key=lambda fact: fact.origin in ("frame", "contact", "home")) for same in ranked
    ]


def _is_general(fact: Fact) -> bool:
    """True for a whole organisation's address: info@, or one named after the site."""
    mailbox = fact.value.partition("@")[0].lower()
    labels = (urlsplit(fact.source).hostname or "").split(".")
    is_role = pattern("role_words").fullmatch(mailbox) is not None
    return fact.kind == "email" and (is_role or mailbox in labels)


def _blocks(kind: str, facts: list[Fact], source_word: str) -> list[str]:
    """Return a paragraph for each fact. Hours that stood together share one."""
    groups: defaultdict[object, list[Fact]] = defaultdict(list)
    for fact in facts:
        groups[(fact.source, fact.label) if kind == "hours" else fact].append(fact)
    blocks = []
    for first, *others in groups.values():
        text = "\n".join(map(_written, (first, *others)))
        label = f"{first.label}:{chr(10) if others else ' '}" if first.label else ""
        source = f" ({markdown_link(source_word, first.source)})" if first.source else ""
        blocks.append(label + text + source)
    return blocks


def _written(fact: Fact) -> str:
    if fact.kind == "phone":
        return f"[{fact.value}](tel:{re.sub(r'[^0-9+]', '', fact.value.replace('(0)', ''))})"
    return f"[{fact.value}](mailto:{fact.value})" if fact.kind == "email" else fact.value
