"""cli-site, with the commands on site folders: init, list, pages, check and remove."""

import click

from cli_chat.app.site_files import describe_site, find_own_site, list_pages, remove_site
from cli_chat.cli import completion, options
from cli_chat.cli.command import FAILED, Group
from cli_chat.cli.output import can_ask, show, show_json, show_table, warn
from cli_chat.cli.site import answers, inbox, prompts, report, review, serve, suite, sync
from cli_chat.core.clock import to_the_minute
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count
from cli_chat.core.workspace import Workspace
from cli_chat.site.catalog import find_site, init_site, site_folders


@click.command()
@click.argument("name")
@click.option(
    "--from",
    "original",
    metavar="SITE",
    shell_complete=completion.sites,
    help="Copy this site, such as demo.",
)
@options.as_json
def init(name: str, original: str | None, as_json: bool) -> None:
    """Make a commented starter site, or a copy of another."""

    workspace = Workspace.find()
    folder = init_site(workspace, name, original)
    if as_json:
        show_json(describe_site(workspace, folder, warn))
    else:
        show(f"Made {workspace.display(folder)}. Edit its site.toml and its pages.")


@click.group("cli-site", cls=Group)
@options.version
def command() -> None:
    """Add, make, update and check the sites that cli-chat talks about."""


@click.command("list")
@options.as_json
def list_sites(as_json: bool) -> None:
    """List the sites."""

    workspace = Workspace.find()
    sites = [
        describe_site(workspace, folder, warn)
        for _, folder in sorted(site_folders(workspace).items())
    ]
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


@click.command()
@click.argument("name", shell_complete=completion.sites)
@options.as_json
def pages(name: str, as_json: bool) -> None:
    """List a site's pages, when each was read, and what was skipped and why."""

    listing = list_pages(Workspace.find(), name)
    if as_json:
        show_json(listing)
        return
    rows = [
        (page.name, page.status, to_the_minute(page.read_at or ""), page.source or "")
        for page in listing.pages
    ]
    show_table([("PAGE", "STATUS", "READ (UTC)", "SOURCE"), *rows])
    if listing.skipped:
        show()
        show_table([("SKIPPED", "REASON"), *((s.source, s.reason) for s in listing.skipped)])


@click.command()
@click.argument("name", shell_complete=completion.sites)
@options.as_json
def check(name: str, as_json: bool) -> int | None:
    """Report faults in a site's files, and pages that disagree. Exits with 1 on an error."""
    from cli_chat.app.disagreements import find_disagreements
    from cli_chat.site.check import check_site

    folder = find_site(Workspace.find(), name)
    problems = check_site(folder) + find_disagreements(folder)
    errors = sum(problem.severity == "error" for problem in problems)
    if as_json:
        show_json({"site": folder.name, "ok": not errors, "problems": problems})
    else:
        for problem in problems:
            show(f"{problem.severity}: {problem.message}")
        warnings = count(len(problems) - errors, "warning")
        show(f"{folder.name}: {count(errors, 'error')}, {warnings}.")
    return FAILED if errors else None


@click.command()
@click.argument("name", shell_complete=completion.sites)
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@options.as_json
def remove(name: str, yes: bool, as_json: bool) -> None:
    """Delete a site's folder and its index. Its conversations are kept."""

    workspace = Workspace.find()
    folder = find_own_site(workspace, name, "remove")
    place = workspace.display(folder)
    if not yes:
        if not can_ask():
            raise UsageError(f"Deleting {place} cannot be undone. Add --yes to confirm it.")
        if not click.confirm(f"Delete {place}, with any pages that you wrote or edited?", err=True):
            raise UsageError("Nothing was deleted.")
    remove_site(workspace, folder.name)
    if as_json:
        show_json({"site": folder.name, "folder": str(folder), "removed": True})
    else:
        show(f"Removed {place} and its index. Its conversations are kept.")


command.add_command(sync.add)
command.add_command(sync.sync)
command.add_command(init)
command.add_command(serve.serve)
command.add_command(list_sites)
command.add_command(pages)
command.add_command(check)
command.add_command(remove)
command.add_command(answers.answer)
command.add_command(review.review)
command.add_command(review.gaps)
command.add_command(report.report)
command.add_command(inbox.inbox)
command.add_command(suite.suite)
command.add_command(prompts.prompts)
