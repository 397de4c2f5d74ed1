"""cli-site: add, make, update and check sites."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cli_chat.cli import options
from cli_chat.cli.output import StatusLine, say, show, show_json, show_table, warn
from cli_chat.cli.running import FAILED, Group
from cli_chat.core import limits
from cli_chat.core.errors import CliChatError
from cli_chat.core.text import count
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.knowledge.crawl.store import Report

_EXAMPLES_A_REASON = 3

_max_pages = click.option(
    "--max-pages",
    type=click.IntRange(1, 50_000),
    metavar="N",
    help=f"Stop a crawl after this many pages (at first, {limits.CRAWL_PAGES}).",
)
_max_seconds = click.option(
    "--max-seconds",
    type=click.IntRange(1, 86_400),
    metavar="N",
    help=f"Stop a crawl after this many seconds (at first, {limits.CRAWL_SECONDS}).",
)


@click.group("cli-site", cls=Group)
@options.version
def command() -> None:
    """Add, make, update and check the sites that cli-chat talks about."""


@command.command()
@click.argument("source", metavar="URL_OR_FOLDER")
@click.option("--name", metavar="NAME", help="The site's name. Default: the host's or folder's.")
@_max_pages
@_max_seconds
@options.as_json
def add(
    source: str, name: str | None, max_pages: int | None, max_seconds: int | None, as_json: bool
) -> None:
    """Add a site from a website, or from a folder of Markdown, HTML and text."""
    report = _add(Workspace.find(), source, name, max_pages, max_seconds)
    if as_json:
        show_json(report)
        return
    show(_added(report))
    for number, cta in enumerate(report.cta, start=1):
        show(f"Call to action {number}: {cta.label} ({cta.url})")
    say(f'Try it: cli-chat "What do you offer?" --site {report.site}', dim=True)


def add_with_progress(workspace: Workspace, source: str, name: str | None = None) -> str:
    """Add a site for another command, and give its name. Prints only to standard error."""
    report = _add(workspace, source, name)
    say(_added(report))
    return report.site


@command.command()
@click.argument("name")
@click.option("--from", "original", metavar="SITE", help="Copy this site, such as demo.")
@options.as_json
def init(name: str, original: str | None, as_json: bool) -> None:
    """Make a commented starter site, or a copy of another."""
    from cli_chat.site.starter import init_site

    workspace = Workspace.find()
    folder = init_site(workspace, name, original)
    if as_json:
        show_json(_describe(workspace, folder))
    else:
        show(f"Made {workspace.display(folder)}. Edit its site.toml and its pages.")


@command.command()
@click.argument("name")
@click.option("--from", "source", metavar="URL_OR_FOLDER", help="Read from here from now on.")
@_max_pages
@_max_seconds
@options.as_json
def sync(
    name: str, source: str | None, max_pages: int | None, max_seconds: int | None, as_json: bool
) -> None:
    """Fetch what has changed. Pages that you wrote or edited are kept."""
    from cli_chat.knowledge.crawl.sites import sync_site

    with StatusLine() as status:
        report = sync_site(
            Workspace.find(),
            name,
            source,
            max_pages=max_pages,
            max_seconds=max_seconds,
            progress=lambda done, total: status.update("Reading pages", done, total),
        )
    _tell_what_was_left(report)
    if as_json:
        show_json(report)
        return
    changes = {"added": report.added, "changed": report.changed, "removed": report.removed}
    show_table([(change, page) for change, pages in changes.items() for page in pages])
    totals = ", ".join(f"{len(pages):,} {change}" for change, pages in changes.items())
    show(f"Synced {report.site}: {totals}, {len(report.unchanged):,} unchanged.")


@command.command("list")
@options.as_json
def list_sites(as_json: bool) -> None:
    """List the sites."""
    from cli_chat.site.catalog import site_folders

    workspace = Workspace.find()
    sites = [_describe(workspace, folder) for _, folder in sorted(site_folders(workspace).items())]
    if as_json:
        show_json(sites)
        return
    rows = [
        (site["name"], site["pages"], site["title"], site["source"] or "")
        if not site["packaged"]
        else (site["name"], site["pages"], site["title"], "(packaged)")
        for site in sites
    ]
    show_table([("NAME", "PAGES", "TITLE", "SOURCE"), *rows])


@command.command()
@click.argument("name")
@options.as_json
def check(name: str, as_json: bool) -> int | None:
    """Report what is wrong with a site's files. Exits with 1 if there is an error."""
    from cli_chat.site.catalog import find_site
    from cli_chat.site.check import check_site

    folder = find_site(Workspace.find(), name)
    problems = check_site(folder)
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        show_json({"site": folder.name, "ok": not errors, "problems": problems})
    else:
        for problem in problems:
            show(f"{problem.severity}: {problem.message}")
        warnings = count(len(problems) - errors, "warning")
        show(f"{folder.name}: {count(errors, 'error')}, {warnings}.")
    return FAILED if errors else None


def _add(
    workspace: Workspace,
    source: str,
    name: str | None,
    max_pages: int | None = None,
    max_seconds: int | None = None,
) -> "Report":
    from cli_chat.knowledge.crawl.results import Limits
    from cli_chat.knowledge.crawl.sites import add_site

    with StatusLine() as status:
        report = add_site(
            workspace,
            source,
            name,
            limits=Limits(max_pages or limits.CRAWL_PAGES, max_seconds or limits.CRAWL_SECONDS),
            progress=lambda done, total: status.update("Reading pages", done, total),
        )
    _tell_what_was_left(report)
    return report


def _added(report: "Report") -> str:
    return f"Added {report.site}: {count(len(report.added), 'page')} from {report.source}"


def _tell_what_was_left(report: "Report") -> None:
    by_reason = defaultdict(list)
    for skipped in report.skipped:
        by_reason[skipped.reason].append(skipped.source)
    for reason, sources in by_reason.items():
        say(f"Skipped {len(sources):,} ({reason}): {_some(sources)}", dim=True)
    if report.edited:
        warn(f"Changed at the source, but kept as you edited them: {_some(report.edited)}")
    if report.unreached:
        warn(f"Not read this time, and kept as they were: {_some(report.unreached)}")
    for notice in report.notices:
        warn(notice)


def _some(names: list[str]) -> str:
    more = len(names) - _EXAMPLES_A_REASON
    return ", ".join(names[:_EXAMPLES_A_REASON]) + (f" and {more:,} more" if more > 0 else "")


def _describe(workspace: Workspace, folder: Path) -> dict[str, object]:
    from cli_chat.knowledge.crawl.manifest import read_manifest
    from cli_chat.site.pages import page_files
    from cli_chat.site.site import Site

    title, source = folder.name, None
    try:
        title = Site.load(folder).title
        source = manifest.source if (manifest := read_manifest(folder)) else None
    except (CliChatError, OSError):
        warn(f"{folder.name} has a problem. Run: cli-site check {folder.name}")
    return {
        "name": folder.name,
        "title": title,
        "pages": sum(1 for _ in page_files(folder / "pages")),
        "source": source,
        "folder": str(folder),
        "packaged": folder.parent != workspace.sites,
    }
