"""Writing site.toml: the one that a new site starts with, and the globs that a sync adds."""

import re
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

import tomlkit

from cli_chat.core.files import read_text, replacing
from cli_chat.crawl.html.ctas import propose
from cli_chat.crawl.html.words import pattern
from cli_chat.crawl.results import SourcePage
from cli_chat.site.config import SiteConfig
from cli_chat.site.locales import Locales
from cli_chat.site.pages import Page

_TITLE_SEPARATOR = re.compile(r" [-–—|·•:]+ ")
_MAX_NAME_WORDS = 4


def propose_config(sources: Sequence[SourcePage], name: str) -> SiteConfig:
    """Propose a title, a language and buttons. The first page is the one the user gave."""
    pages = [each.page for each in sources if each.page]
    sample = " ".join(page.body[:500] for page in pages[:40])
    language = pages[0].language or Locales().detect(sample) or "en"
    native = [each for each in sources if each.page and each.page.language in (language, None)]
    names = (fact.value for each in sources for fact in each.visit.facts if fact.kind == "name")
    title = sources[0].site_title or _shared_part([page.title for page in pages])
    return SiteConfig(
        title=title or next(names, None) or _home_title(pages[0]) or name,
        language=language,
        cta=propose(button for each in native for button in each.buttons),
    )


def write_config(path: Path, config: SiteConfig) -> None:
    keys = {
        "title": config.title,
        "language": config.language,
        "include": config.include,
        "exclude": config.exclude,
        "cta": [asdict(cta) for cta in config.cta],
    }
    text = tomlkit.dumps({key: value for key, value in keys.items() if value})
    path.write_text(f"# Proposed by cli-site add, and yours to edit.\n{text}", encoding="utf-8")


def add_globs(path: Path, key: str, globs: Iterable[str]) -> None:
    """Add to the list `include` or `exclude`. The rest of the file stays as the user wrote it."""
    document = tomlkit.parse(read_text(path))
    key = next((each for each in document if each.strip().lower() == key), key)
    if not isinstance(present := document.get(key), list):
        document[key] = [str(present)] if present else []
    kept = document.get(key, [])
    kept.extend(glob for glob in globs if glob not in kept)
    with replacing(path.resolve()) as temporary:
        line_end = "\r\n" if b"\r\n" in path.read_bytes() else "\n"
        temporary.write_text(tomlkit.dumps(document), "utf-8", newline=line_end)
        shutil.copymode(path, temporary)


def _shared_part(titles: list[str]) -> str | None:
    """Return what most titles share: `Acme`, from `Pricing | Acme` and `Acme - Home`."""
    parts = Counter(
        part for title in titles for part in dict.fromkeys(_TITLE_SEPARATOR.split(title))
    )
    [(part, times)] = parts.most_common(1)
    return part if times > 1 and times * 2 >= len(titles) else None


def _home_title(page: Page) -> str | None:
    """Return the name in a home page's title: `Acme`, from `Acme - Ladders of every length`."""
    first = _TITLE_SEPARATOR.split(page.title)[0]
    is_name = len(first.split()) <= _MAX_NAME_WORDS and not pattern("home_title_words").search(
        first
    )
    return first if page.url and page.name == "index" and is_name else None
