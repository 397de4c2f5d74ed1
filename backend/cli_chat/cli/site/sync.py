"""cli-site add and sync: reading a website or a folder."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from cli_chat.cli import completion, options
from cli_chat.cli.output import StatusLine, say, show, show_json, show_table, warn
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.core import limits
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.settings import Settings
from cli_chat.core.text import count, shorten, some_of
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.app.coverage import Drift
    from cli_chat.app.sites import ReadOptions, SyncReport

MAX_NOTICES_SHOWN = 10

_READ_OPTIONS = [
    click.option(
        "--max-pages",
        type=click.IntRange(1, 50_000),
        metavar="N",
        help=f"Stop a crawl after this many pages (at first, {limits.CRAWL_PAGES}).",
    ),
    click.option(
        "--max-seconds",
        type=click.IntRange(1, 86_400),
        metavar="N",
        help=f"Stop a crawl after this many seconds (at first, {limits.CRAWL_SECONDS}).",
    ),
    click.option(
        "--include",
        metavar="GLOB",
        multiple=True,
        help="Read only the paths that match, such as '/docs/*', or bring back a folder's private "
        "file by its name. Repeatable; kept in site.toml.",
    ),
    click.option(
        "--exclude",
        metavar="GLOB",
        multiple=True,
        help="Leave out the paths that match, such as '/blog/*'. Repeatable; kept in site.toml.",
    ),
    click.option(
        "--render/--no-render",
        default=None,
        help="Run each page's JavaScript in Chromium. Later syncs remember it.",
    ),
]
_no_index = click.option(
    "--no-index", is_flag=True, help="Leave the indexing to the site's first question."
)


def _read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add one option for each field of `ReadOptions`."""
    for option in reversed(_READ_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.argument("source", metavar="URL_OR_FOLDER")
@click.option("--name", metavar="NAME", help="The site's name. Default: the host's or folder's.")
@_read_options
@_no_index
@options.environment
@options.as_json
def add(
    source: str,
    name: str | None,
    no_index: bool,
    environment: str | None,
    as_json: bool,
    **read_options: Any,
) -> None:
    """Add a site from a website, or from a folder of Markdown, HTML, PDF, Word, Excel and text."""
    from cli_chat.app.sites import ReadOptions

    settings = Settings.load(environment)
    report = _add(settings.workspace, source, name, ReadOptions(**read_options))
    if as_json:
        show_json(report)
    else:
        show(_added(report))
        for number, cta in enumerate(report.cta, start=1):
            show(f"Call to action {number}: {cta.label} ({cta.url})")
    if not no_index:
        _index(settings, report.site)
    if not as_json:
        say(f'Try it: cli-chat "What do you offer?" --site {report.site}', dim=True)


def add_with_progress(workspace: Workspace, source: str, name: str | None = None) -> str:
    """Add a site for another command, and return its name. Prints only to standard error."""
    report = _add(workspace, source, name)
    say(_added(report))
    return report.site


@click.command()
@click.argument("name", shell_complete=completion.sites)
@click.option("--from", "source", metavar="URL_OR_FOLDER", help="Read from here from now on.")
@_read_options
@click.option("--dry-run", is_flag=True, help="Show what would change, and change nothing.")
@click.option(
    "--force",
    is_flag=True,
    help="Believe the source now, even if pages are closed or empty, or many are removed.",
)
@_no_index
@click.option(
    "--dataset",
    "datasets",
    metavar="NAME_OR_FILE",
    multiple=True,
    help="Check this dataset for drift, and not the workspace's .jsonl files. Repeatable.",
)
@options.environment
@options.as_json
def sync(
    name: str,
    source: str | None,
    dry_run: bool,
    force: bool,
    no_index: bool,
    datasets: tuple[str, ...],
    environment: str | None,
    as_json: bool,
    **read_options: Any,
) -> None:
    """Fetch what has changed, and name the tests that rest on it. Your own edits are merged."""
    from cli_chat.app.coverage import watching_drift
    from cli_chat.app.sites import ReadOptions, sync_site

    settings = Settings.load(environment)
    with watching_drift(settings, name, datasets) as find_drift:
        with StatusLine() as status:
            report = sync_site(
                settings.workspace,
                name,
                source,
                ReadOptions(**read_options),
                _progress_on(status),
                dry_run=dry_run,
                force=force,
            )
        _show_notices(report)
        if not as_json:
            _show_changes(report)
        drift = (
            None
            if dry_run
            else StatusRenderer().follow(find_drift({*report.changed, *report.removed}))
        )
    if as_json:
        show_json({**asdict(report), "drift": drift or []})
    elif drift is not None:
        _show_drift(drift)
    if not (no_index or dry_run):  # last: looking for drift indexes the old pages
        _index(settings, report.site)


def _add(
    workspace: Workspace, source: str, name: str | None, read_options: "ReadOptions | None" = None
) -> "SyncReport":
    from cli_chat.app.sites import add_site

    with StatusLine() as status:
        report = add_site(workspace, source, name, read_options, _progress_on(status))
    _show_notices(report)
    return report


def _progress_on(status: StatusLine) -> Callable[[int, int], None]:
    return lambda done, total: status.update("Reading pages", done, total)


def _index(settings: Settings, name: str) -> None:
    """Index the site. A failure is only a warning, since the pages are saved by now."""
    from cli_chat.app.sites import index_site

    try:
        StatusRenderer().follow(index_site(settings, name))
    except CliChatError as error:
        warn(f"The pages are saved, but not indexed. {describe(error)}")


def _added(report: "SyncReport") -> str:
    return f"Added {report.site}: {count(len(report.added), 'page')} from {report.source}"


def _show_changes(report: "SyncReport") -> None:
    changes = {"added": report.added, "changed": report.changed, "removed": report.removed}
    notes = dict.fromkeys(report.edited, " (merged with your edit)")
    notes |= dict.fromkeys(report.conflicts, " (conflicts with your edit)")
    rows = [(kind, page + notes.get(page, "")) for kind, pages in changes.items() for page in pages]
    rows += [("moved", f"{page} (its source is now {to})") for page, to in report.moved.items()]
    rows += [("renamed", f"{old} (you named it {new})") for old, new in report.renamed.items()]
    show_table(rows)
    if report.dry_run:
        show(f"Would sync {report.site}: {report.totals}. Nothing was written.")
    else:
        show(f"Synced {report.site}: {report.totals}.")


def _show_notices(report: "SyncReport") -> None:
    if report.dry_run and report.conflicts:
        warn(f"Your edits would conflict with the source: {some_of(report.conflicts)}")
    if report.unsettled:
        warn(
            "Your edits conflict with the source, and are not served. They are kept in "
            f"{some_of(report.unsettled)}. To settle them, run: cli-site check {report.site}"
        )
    by_reason = defaultdict(list)
    for skipped in report.skipped:
        by_reason[skipped.reason].append(skipped.source)
    for reason, sources in by_reason.items():
        say(f"Skipped {len(sources):,} ({reason}): {some_of(sources)}", dim=True)
    if report.unreached:
        warn(f"Not read this time, and kept as they were: {some_of(report.unreached)}")
    for notice in report.notices[:MAX_NOTICES_SHOWN]:
        warn(notice)
    if more := len(report.notices[MAX_NOTICES_SHOWN:]):
        warn(f"And {more:,} more, which --json lists.")


def _show_drift(drift: "list[Drift]") -> None:
    if not drift:
        show("No dataset item rests on a passage that changed.")
        return
    show(f"\nResting on passages that changed: {count(len(drift), 'dataset item')}")
    rows = [("DATASET", "ITEM", "QUERY", "PASSAGE")]
    for each in drift:
        passage = ": ".join(filter(None, [each.page, each.heading.rpartition(" > ")[2]]))
        rows.append((each.dataset, each.id, shorten(each.query, 50), shorten(passage, 50)))
    show_table(rows)
