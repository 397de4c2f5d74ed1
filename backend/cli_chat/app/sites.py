"""Adding a site from a website or a folder, keeping it up to date, and indexing it."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from msgspec import structs

from cli_chat.app.answers import watching_figures
from cli_chat.app.site_files import locked_site
from cli_chat.core.errors import SiteError, UsageError, describe
from cli_chat.core.events import Event
from cli_chat.core.files import set_aside
from cli_chat.core.settings import Settings
from cli_chat.core.text import count, some_of
from cli_chat.core.turn import OFFLINE
from cli_chat.core.workspace import Workspace
from cli_chat.crawl.crawler import CrawlOptions
from cli_chat.crawl.folder import names_private
from cli_chat.crawl.manifest import (
    FACTS_KEY,
    FILE_NAME,
    DamagedManifestError,
    Manifest,
    read_manifest,
)
from cli_chat.crawl.page_store import PageStore
from cli_chat.crawl.results import CrawlResult, OnProgress, Skipped, Visit
from cli_chat.crawl.site_toml import add_globs, propose_config, write_config
from cli_chat.crawl.source import (
    NEEDS_JAVASCRIPT,
    SiteSource,
    default_name,
    load_source,
    parse_source,
    read_source,
    shown_source,
    stored_source,
)
from cli_chat.crawl.sync import PageChanges, SyncPlan
from cli_chat.crawl.urls import PathFilter, Scope, fixed_part
from cli_chat.site.catalog import find_site, new_site_folder
from cli_chat.site.config import Cta, SiteConfig
from cli_chat.site.conflicts import unsettled
from cli_chat.site.site import Site

MAX_LOST_SHARE = 1 / 3
MAX_LOST_PAGES = 2
"""A sync stops if it would remove or empty more than both of these."""


@dataclass(frozen=True, slots=True)
class ReadOptions:
    """How a source is read. All of it is remembered; None keeps what was given before."""

    max_pages: int | None = None
    max_seconds: float | None = None
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    render: bool | None = None

    def __post_init__(self) -> None:
        if not all(glob.strip() for glob in (*self.include, *self.exclude)):
            raise UsageError("A glob is empty. Give a path, such as --exclude '/blog/*'.")


@dataclass(slots=True, kw_only=True)
class SyncReport(PageChanges):
    """What `add` or `sync` did, or in a dry run would do."""

    version: int = 1
    site: str
    source: str
    dry_run: bool = False
    skipped: list[Skipped] = field(default_factory=list)
    cta: list[Cta] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    unsettled: list[str] = field(default_factory=list)
    """The user's versions that this or an earlier sync kept beside their pages, as paths."""

    @property
    def totals(self) -> str:
        kinds = ("added", "changed", "removed", "unchanged")
        return ", ".join(f"{len(getattr(self, kind)):,} {kind}" for kind in kinds)


def _no_progress(_done: int, _total: int) -> None:
    """Show nothing."""


def add_site(
    workspace: Workspace,
    source: str,
    name: str | None = None,
    options: ReadOptions | None = None,
    progress: OnProgress = _no_progress,
) -> SyncReport:
    """Make a new site. If that fails or is interrupted, nothing is left of it."""
    origin, options = parse_source(source), options or ReadOptions()
    name = default_name(origin) if name is None else name
    if all(fixed_part(glob) == glob for glob in options.include):
        options = _beside_the_rest(options, origin)
    with new_site_folder(workspace, name) as folder:
        manifest = _with_options(Manifest(source=stored_source(workspace, origin)), options)
        scope = _with_globs(SiteConfig(), options)
        result = _read(workspace, origin, manifest, scope, {}, progress)
        config = _with_globs(propose_config(list(result.pages.values()), name), options)
        write_config(folder / "site.toml", config)
        plan = SyncPlan(folder, manifest, result, config)
        plan.apply()
    return replace(_report(name, origin, plan, result), cta=config.cta)


def sync_site(
    workspace: Workspace,
    name: str,
    source: str | None = None,
    options: ReadOptions | None = None,
    progress: OnProgress = _no_progress,
    *,
    dry_run: bool = False,
    force: bool = False,
) -> SyncReport:
    """Read the site's source again. A source that is given replaces the stored one."""
    options = options or ReadOptions()
    with locked_site(workspace, name, "sync") as folder:
        old, is_damaged = _stored_manifest(folder, source)
        origin = parse_source(source) if source else load_source(workspace, old.source, folder.name)
        manifest = replace(old, source=stored_source(workspace, origin))
        if isinstance(origin, Path):
            manifest = replace(manifest, render=False)
        manifest = _with_options(manifest, options)
        if (old.source, old.render) != (manifest.source, manifest.render):
            manifest = _without_validators(manifest)
        site = Site.load(folder)
        if not site.config.include:
            options = _beside_the_rest(options, origin)
        config = _with_globs(site.config, options)

        known = _known_pages(folder, manifest)
        result = _read(workspace, origin, manifest, config, known, progress)
        plan = SyncPlan(folder, manifest, result, config, force=force)
        report = replace(_report(folder.name, origin, plan, result), dry_run=dry_run)
        objection = None if force else _objection(old, plan, result)
        if dry_run:
            if objection:
                report.notices.insert(0, f"{objection} So it would stop, unless given --force.")
            return report
        if objection:
            raise SiteError(
                f"{objection} The pages are as they were. Try again later, "
                "look with --dry-run, or go ahead with --force."
            )

        if is_damaged:
            report.notices.append(f"A damaged file is now {set_aside(folder / FILE_NAME)}.")
        for key, globs in (("include", options.include), ("exclude", options.exclude)):
            if globs:
                add_globs(folder / "site.toml", key, globs)
        find_stale = watching_figures(workspace, site)
        try:
            plan.apply()
        except OSError as error:
            raise SiteError(
                f"The sync stopped part of the way: {describe(error)}. "
                f"Mend that, and complete it with: cli-site sync {folder.name}"
            ) from error
        report.unsettled = [workspace.display(path) for path in unsettled(folder)]
        report.notices[:0] = find_stale()
        return report


def index_site(settings: Settings, name: str) -> Generator[Event, None, None]:
    """Bring the site's index up to date, so that its first question is not kept waiting."""
    from cli_chat.knowledge.embeddings import load_embedder
    from cli_chat.knowledge.reranker import Reranker
    from cli_chat.knowledge.retriever import Retriever

    site = Site.load(find_site(settings.workspace, name))
    settings = settings.for_site(site.name)
    embedder = yield from load_embedder(settings, site.config.language)
    with closing(Retriever(settings.workspace, site.folder, embedder)) as retriever:
        yield from retriever.refresh(site)
    if site.model(settings) == OFFLINE:  # only offline answers rerank
        yield from Reranker(settings, site.config.language).load()


def _stored_manifest(folder: Path, source: str | None) -> tuple[Manifest, bool]:
    """Return the manifest, and whether it is damaged. A given source can replace it."""
    try:
        manifest = read_manifest(folder)
    except DamagedManifestError:
        if not source:
            raise
        return Manifest(source=""), True
    if manifest is None and not source:
        raise SiteError(
            f"{folder.name} was not added from a website or a folder. "
            f"Name its source: cli-site sync {folder.name} --from URL_OR_FOLDER"
        )
    return manifest or Manifest(source=""), False


def _with_options(manifest: Manifest, options: ReadOptions) -> Manifest:
    limits = replace(
        manifest.limits,
        pages=options.max_pages or manifest.limits.pages,
        seconds=options.max_seconds or manifest.limits.seconds,
    )
    render = manifest.render if options.render is None else options.render
    return replace(manifest, limits=limits, render=render)


def _with_globs(config: SiteConfig, options: ReadOptions) -> SiteConfig:
    return structs.replace(
        config,
        include=list(dict.fromkeys([*config.include, *options.include])),
        exclude=list(dict.fromkeys([*config.exclude, *options.exclude])),
    )


def _beside_the_rest(options: ReadOptions, origin: SiteSource) -> ReadOptions:
    """Include everything else too, if the given globs only bring back a folder's private files."""
    globs = options.include
    if globs and isinstance(origin, Path) and all(names_private(origin, glob) for glob in globs):
        return replace(options, include=["*", *globs])
    return options


def _without_validators(manifest: Manifest) -> Manifest:
    """Return a manifest whose pages are all downloaded whole next time."""
    pages = {
        key: replace(record, visit=replace(record.visit, reader_version=0))
        for key, record in manifest.pages.items()
    }
    return replace(manifest, pages=pages)


def _known_pages(folder: Path, manifest: Manifest) -> dict[str, Visit]:
    """Return each page's last visit. One without a file or a base is downloaded whole."""
    store = PageStore(folder)
    return {
        key: record.visit if record.base and record.name in store else Visit()
        for key, record in manifest.pages.items()
        if key != FACTS_KEY
    }


def _read(
    workspace: Workspace,
    origin: SiteSource,
    manifest: Manifest,
    config: SiteConfig,
    known: dict[str, Visit],
    progress: OnProgress,
) -> CrawlResult:
    paths = PathFilter(
        config.include, config.exclude, None if isinstance(origin, Path) else Scope.of(origin)
    )
    options = CrawlOptions(manifest.limits, paths, manifest.render)
    return read_source(workspace, origin, known, options, progress)


def _objection(old: Manifest, plan: SyncPlan, result: CrawlResult) -> str | None:
    """Return why the sync looks like an accident at the source, if it does."""
    saved = old.pages.keys() - {FACTS_KEY}
    read = len(result.pages.keys() - {FACTS_KEY})
    if read == 0 and result.private:
        return "The folder marks every page as not for the public."
    if read == 0 or (read == 1 and len(result.duplicates.keys() & saved) > 1):
        return "The site shows one page at every address, as in maintenance."
    if len(plan.lost) > max(MAX_LOST_PAGES, len(saved) * MAX_LOST_SHARE):
        return (
            f"The sync would remove or empty {len(plan.lost):,} of {count(len(saved), 'page')}: "
            f"{some_of(plan.lost)}."
        )
    return None


def _report(name: str, origin: SiteSource, plan: SyncPlan, result: CrawlResult) -> SyncReport:
    skipped = list(result.skipped.values())
    notices = list(dict.fromkeys(filter(None, [result.stopped, *result.notices])))
    shells = sum(each.reason == NEEDS_JAVASCRIPT for each in skipped)
    if shells and not isinstance(origin, Path):
        notices.insert(
            0, f"To read {count(shells, 'page')} in a browser, run: cli-site sync {name} --render"
        )
    return SyncReport(
        **asdict(plan.changes),
        site=name,
        source=shown_source(origin),
        skipped=skipped,
        notices=notices,
    )
