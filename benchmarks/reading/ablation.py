"""What each rule of the HTML reader changes, when it alone is switched off."""

import difflib
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass
from pkgutil import resolve_name
from unittest.mock import patch

from benchmarks.reading.comparison import lost_facts
from benchmarks.reading.corpus import Site, texts_of
from cli_chat.crawl.html.contacts import read_lines
from cli_chat.crawl.html.document import Document

_PACKAGE = "cli_chat.crawl.html."
_ACTS = object()
"""In place of a result, for a function that changes the tree."""

# By name: the function that holds the rule, and what it returns when the rule does not apply.
RULES = {
    "style sheets": ("document.apply_styles", _ACTS),
    "hidden text": ("document.remove_hidden", _ACTS),
    "revealed text": ("visibility._is_revealed", False),
    "dialogs": ("visibility._is_opened_from_content", False),
    "screen readers": ("visibility._names_what_is_drawn", False),
    "confirmations": ("visibility._is_confirmation", False),
    "comments": ("comments._is_post", False),
    "comment headings": ("comments._thread_after", []),
    "choices": ("choices._belongs_to_product", False),
    "products": ("document.find_products", []),
    "JSON-LD answers": ("additions._Page.add_answer", _ACTS),
    "footnotes": ("prices._is_note", False),
    "split prices": ("prices._join_prices", _ACTS),
    "struck text": ("prices._mark_struck", _ACTS),
    "old price names": ("prices._is_named_old", False),
    "billing periods": ("visibility.is_other_billing", False),
    "counters": ("scripted._finish_counter", _ACTS),
    "marks": ("document.spell_out_marks", _ACTS),
    "drawn marks": ("icons._mark_of_path", None),
    "logos": ("logos._name", ""),
    "tabs": ("controls._title_tabs", _ACTS),
    "tabs by position": ("controls._labels_by_position", []),
    "accordions": ("controls._is_question", False),
    "pricing cards": ("cards._are_plans", False),
    "titled blocks": ("cards._opening_label", None),
    "bold questions": ("cards._is_question", False),
    "figures": ("cards._joined", ""),
    "badges": ("document.lead_cards", _ACTS),
    "layout tables": ("tables._is_layout", False),
    "table headers": ("tables._first_row_names_columns", False),
    "cookie banners": ("clutter._is_cookie_banner", False),
    "heroes": ("clutter._is_hero", False),
    "menus": ("clutter._is_menu", False),
    "marked-up contacts": ("contacts.marked_up", []),
    "address lines": ("contacts._continues_address", False),
    "shown hours": ("contacts.shown_hours", []),
}


@dataclass(frozen=True)
class Effect:
    pages: int
    sites: int
    lines: list[str]
    """Each line that the rule adds (+) or removes (-)."""
    lost_facts: list[str]

    @property
    def figures(self) -> int:
        """Return the number of changed lines that hold a digit."""
        return sum(any(map(str.isdigit, line.partition("](")[0])) for line in self.lines)


class Ablation:
    """Reads every page once, and then again only the pages on which a rule took effect."""

    def __init__(self, sites: list[Site]) -> None:
        self._applied: defaultdict[str, set[tuple[Site, str]]] = defaultdict(set)
        self._documents: dict[Site, dict[str, Document]] = {site: {} for site in sites}
        with ExitStack() as stack:
            for rule in RULES:
                stack.enter_context(self._watching(rule))
            for site in sites:
                for url in site.files:
                    self._page = site, url
                    self._documents[site][url] = _read(site, url)

    def effect_of(self, rule: str) -> Effect:
        function, value = RULES[rule]
        without = {site: dict(documents) for site, documents in self._documents.items()}
        with patch(_PACKAGE + function, lambda *_, **__: value):
            for site, url in self._applied[rule]:
                without[site][url] = _read(site, url)
        changed, lost = [], []
        for site in dict.fromkeys(site for site, _ in self._applied[rule]):
            off, on = (texts_of([*each[site].values()]) for each in (without, self._documents))
            changed += [(site, a, b) for a, b in zip(off, on, strict=True) if a != b]
            lost += set(lost_facts(site, off)) - set(lost_facts(site, on))
        diffs = (difflib.unified_diff(a.split("\n"), b.split("\n"), n=0) for _, a, b in changed)
        lines = [line for diff in diffs for line in list(diff)[2:] if line[0] != "@" and line[1:]]
        return Effect(len(changed), len({site for site, _, _ in changed}), lines, lost)

    def _watching(self, rule: str):
        function, value = RULES[rule]
        original = resolve_name(_PACKAGE + function)

        def watched(*arguments, **options):
            result = original(*arguments, **options)
            if result != value:
                self._applied[rule].add(self._page)
            return result

        return patch(_PACKAGE + function, watched)


def _read(site: Site, url: str) -> Document:
    read_lines.cache_clear()
    return site.read_page(url)
