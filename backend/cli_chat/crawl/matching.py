"""Telling which saved page a renamed file or a new address is, and which new text is no page."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from itertools import pairwise

from cli_chat.crawl.manifest import Manifest, PageRecord
from cli_chat.crawl.page_store import PageStore
from cli_chat.crawl.results import CrawlResult
from cli_chat.site.pages import Page

MIN_SIMILARITY = 0.5
MAX_CANDIDATES = 20

# A word, or one character of a script that is written without spaces.
_TOKEN = re.compile(r"[^\W\u0e00-\u0e7f\u3040-\u9fff]+|\w")
_HEADING = re.compile(r"^#+ .*", re.M)

_Bigrams = frozenset[tuple[str, str]]


def find_renamed(manifest: Manifest, store: PageStore, result: CrawlResult) -> dict[str, str]:
    """Return the new name of each file that the user renamed, and maybe edited, by its key."""
    missing = {key: record for key, record in manifest.pages.items() if record.name not in store}
    if not missing:
        return {}
    accounted_for = {*manifest.own_pages, *(record.name for record in manifest.pages.values())}
    files = {name: store.page(name) for name in store.names if name not in accounted_for}
    digests = {name: store.digest(name) for name in files}
    current = {key: _current_page(key, result) for key in missing}
    # The first release recorded neither, so the source's present ones stand in.
    urls = {key: record.url or current[key].url for key, record in missing.items()}
    titles = {key: record.title or current[key].title for key, record in missing.items()}
    renamed: dict[str, str] = {}

    def pair(of_key: Callable[[str], object], of_file: Callable[[str], object]) -> None:
        names = {of_file(name): name for name in files}
        for key in missing:
            if key not in renamed and (sign := of_key(key)) and (name := names.pop(sign, None)):
                renamed[key] = name
                del files[name]

    # From the surest sign to the least. The page of facts shares its address with another page.
    pair(lambda key: missing[key].digest, digests.get)
    pair(lambda key: (urls[key], titles[key]), lambda name: (files[name].url, files[name].title))
    pair(urls.get, lambda name: files[name].url)

    texts = {name: _bigrams(page) for name, page in files.items() if not page.url}
    for key in [key for key in missing if key not in renamed]:
        text = _bigrams(current[key])
        scores = {name: _dice(text, other) for name, other in texts.items()}
        if scores and scores[best := max(scores, key=scores.__getitem__)] >= MIN_SIMILARITY:
            renamed[key] = best
            del texts[best]
    return renamed


def find_moved(
    records: Mapping[str, PageRecord], store: PageStore, result: CrawlResult
) -> dict[str, str]:
    """Return the new key of each saved page that has moved to a new address."""
    absent = {key: record for key, record in records.items() if key not in result.pages}
    new = {key: each.page for key, each in result.pages.items() if key not in records and each.page}
    if not (absent and new):
        return {}
    by_text = {text: key for key in new for text in result.pages[key].visit.fingerprints[-1:]}
    by_titles = defaultdict(list)
    for key, page in new.items():
        by_titles[_titles(page)].append(key)

    # Each is a score, the old key and the new. Of merged pages, the most similar has moved.
    matches: list[tuple[float, str, str]] = []
    for key, record in absent.items():
        saved, is_gone = store.page(record.name), key in result.gone
        if (target := result.redirects.get(key) or result.duplicates.get(key, "")) in new:
            matches.append((similarity(saved, new[target]) + is_gone, key, target))
        elif same := [by_text[each] for each in record.visit.fingerprints if each in by_text]:
            matches.append((1, key, same[0]))
        elif is_gone:
            candidates = by_titles[_titles(saved)][:MAX_CANDIDATES]
            matches += [(similarity(saved, new[other]), key, other) for other in candidates]

    moved: dict[str, str] = {}
    for score, old_key, new_key in sorted(matches, reverse=True):
        if score >= MIN_SIMILARITY and old_key not in moved and new_key in new:
            del new[new_key]
            moved[old_key] = new_key
    return moved


def find_repeated_screens(
    records: Mapping[str, PageRecord], store: PageStore, result: CrawlResult
) -> list[str]:
    """Return the keys that show one new text in place of different pages, as in maintenance."""
    groups = defaultdict(list)
    for key, shown in result.duplicates.items():
        groups[shown].append(key)
    for key, shown in result.redirects.items():
        links = result.pages[shown].visit.links
        # A permanent redirect may well merge pages, and a page that leads on to others is real.
        leads_on = any(each != shown and each in result.pages for each in links)
        if key not in result.gone and not (shown in records and leads_on):
            groups[shown].append(key)

    screens: list[str] = []
    for shown, others in groups.items():
        if (page := result.pages[shown].page) is None:
            continue
        replaced = {
            key
            for key in (shown, *others)
            if key in records and similarity(store.page(records[key].name), page) < MIN_SIMILARITY
        }
        if len(replaced) > 1 and (shown in replaced or shown not in records):
            leading_here = [key for key, end in result.redirects.items() if end == shown]
            screens += dict.fromkeys([shown, *others, *leading_here])
    return screens


def similarity(first: Page, second: Page) -> float:
    """Return the Dice coefficient of the pages' word pairs, from 0 to 1."""
    return _dice(_bigrams(first), _bigrams(second))


def _current_page(key: str, result: CrawlResult) -> Page:
    """Return the page as the source has it now, or an empty one."""
    source = result.pages.get(result.redirects.get(key, key))
    return source.page if source and source.page else Page("", "", "")


def _bigrams(page: Page) -> _Bigrams:
    return frozenset(pairwise(["", *_TOKEN.findall(page.body.lower())]))


def _dice(first: _Bigrams, second: _Bigrams) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def _titles(page: Page) -> tuple[str, str]:
    """Return the title and the first heading."""
    heading = _HEADING.search(page.body)
    return page.title, heading[0] if heading else ""
