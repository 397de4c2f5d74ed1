"""Which passages a dataset depends on: drift after a sync, and untested pages."""

import os
import shutil
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from cli_chat.bot.base import BUILTIN
from cli_chat.chat.service import Service
from cli_chat.core.errors import BotError, CliChatError
from cli_chat.core.events import Event
from cli_chat.core.names import site_name_from
from cli_chat.core.settings import Settings
from cli_chat.core.turn import OFFLINE, Source
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.datasets.reading import names_a_file, read_dataset, require_keys
from cli_chat.evals.grading.wording import holds
from cli_chat.knowledge.passages import split_page
from cli_chat.knowledge.terms import words
from cli_chat.langfuse import connect
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.site import Site

DriftSearch = Generator[Event, None, "list[Drift] | None"]
_FOLDERS_DEEP = 3
_NO_DATASETS = ("logs", "node_modules", "pages", "venv")


@dataclass(frozen=True, slots=True)
class Drift:
    """An item, and a passage under it that is no longer on the site as it was."""

    dataset: str
    id: str
    query: str
    page: str
    heading: str


@contextmanager
def watching_drift(
    settings: Settings, name: str, datasets: Sequence[str]
) -> Iterator[Callable[[Collection[str]], DriftSearch]]:
    """Keep the site as it is before a sync, and give a function to call with the changed pages.

    That returns the items whose passages changed, or None if the site has no items.
    """
    with Service(settings) as service, TemporaryDirectory(prefix="cli-chat-") as temporary:
        site = service.site(name)
        named = {dataset: items_for(site, dataset, settings) for dataset in datasets}
        found = named or dict(_workspace_datasets(site, settings))
        items = [(dataset, item) for dataset in found for item in found[dataset]]
        # Under the same name, the copy shares the site's index, and nothing is embedded again.
        old = replace(site, folder=Path(temporary, site.name))
        if items:
            shutil.copytree(site.folder, old.folder, ignore_dangling_symlinks=True)

        def find(pages: Collection[str]) -> DriftSearch:
            present = {
                (page, passage.heading, passage.text)
                for page, entry in page_files(site.pages_folder)
                if page in pages
                for passage in split_page(read_page(page, Path(entry)))
            }
            drift = []
            for dataset, item in items if pages else ():
                for each in (yield from _rests_on(service, old, item)):
                    if each.page in pages and (each.page, each.heading, each.text) not in present:
                        drift.append(Drift(dataset, item.id, item.query, each.page, each.heading))
                        break
            return drift if items else None

        yield find


def untouched_pages(
    service: Service, items: Sequence[Item], site: Site
) -> Generator[Event, None, list[str]]:
    """Return the pages that no item names or rests on."""
    touched, named = set(), {page for item in items for page in item.pages}
    for item in items:
        touched |= {source.page for source in (yield from _rests_on(service, site, item))}
    left = sorted(dict(page_files(site.pages_folder)).items())
    pages = (read_page(name, Path(entry)) for name, entry in left)
    return [
        page.name
        for page in pages
        if page.name not in touched and not any(map(Source(page.name, page.url).is_from, named))
    ]


def _rests_on(service: Service, site: Site, item: Item) -> Generator[Event, None, list[Source]]:
    """Return what the offline bot cites, and the best passage for each thing that is expected."""
    if item.answerable is False or item.cta is not None or "e2e" not in (item.types or ["e2e"]):
        return []
    sources = yield from _retrieve(service, site, item)
    expected = [
        *(next((s for s in sources if s.is_from(page)), None) for page in item.pages),
        *(next((s for s in sources if holds(s.text, text)), None) for text in item.contains),
        _likeliest_source(item.response or item.page_says or "", sources, site),
    ]
    return [source for source in sources if source.cited or source in expected]


def _likeliest_source(response: str, sources: Sequence[Source], site: Site) -> Source | None:
    """Return the first passage that has most of a reply's content words.

    A model's answer, or a person's, may come from a passage that the offline bot passes over.
    """
    wanted = set(words(response)) - site.locales[site.config.language].function_words
    shares = ((s, len(wanted.intersection(words(f"{s.heading}\n{s.text}")))) for s in sources)
    return next((s for s, shared in shares if shared > len(wanted) / 2), None)


def _retrieve(service: Service, site: Site, item: Item) -> Generator[Event, None, list[Source]]:
    request = service.request(
        site,
        item.query,
        history=item.history,
        state=item.state,
        features={"enable_new_agentic_system": False},  # no classifier has to be learned
        model=OFFLINE,
        bot=BUILTIN,
    )
    pending = service.begin(request)
    with closing(pending.events):
        yield from pending.events
    if pending.turn.error:
        raise BotError(pending.turn.error)
    return pending.turn.sources


def items_for(site: Site, dataset: str, settings: Settings) -> list[Item]:
    """Return the dataset's items that name this site, or none."""
    settings = settings.for_site(site.name)
    require_keys(dataset, settings)
    with nullcontext() if names_a_file(dataset) else connect(settings) as langfuse:
        items = read_dataset(dataset, langfuse)
    name = site_name_from(site.name)
    return [item for item in items if item.site is None or site_name_from(item.site) == name]


def _workspace_datasets(site: Site, settings: Settings) -> Iterator[tuple[str, list[Item]]]:
    """Yield each .jsonl file of the workspace that reads as a dataset, with the site's items."""
    workspace = settings.workspace
    for folder, inner, files in os.walk(workspace.root):
        is_deepest = len(Path(folder).relative_to(workspace.root).parts) == _FOLDERS_DEEP
        wanted = (each for each in inner if each[0] != "." and each not in _NO_DATASETS)
        inner[:] = [] if is_deepest else sorted(wanted)
        for path in sorted(Path(folder, each) for each in files if each.lower().endswith(".jsonl")):
            with suppress(CliChatError, OSError):
                yield workspace.display(path), items_for(site, str(path), settings)
