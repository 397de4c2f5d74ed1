"""cli-site prompts: moving a site's prompts to and from Langfuse."""

from typing import TYPE_CHECKING

import click

from cli_chat.cli import completion, options
from cli_chat.cli.output import say, show_json, show_table
from cli_chat.core.errors import LangfuseError, SiteError
from cli_chat.core.files import digest, write_atomically
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.core.settings import Settings
    from cli_chat.site.site import Site

_label = click.option(
    "--label", metavar="LABEL", help="The label in Langfuse. The default is the environment's name."
)

_Row = dict[str, object]


@click.group()
def prompts() -> None:
    """Move a site's prompts to and from Langfuse."""


@prompts.command()
@click.argument("name", shell_complete=completion.sites)
@_label
@options.environment
@options.as_json
def push(name: str, label: str | None, environment: str | None, as_json: bool) -> None:
    """Give Langfuse a new version of each prompt that differs from the one with the label."""
    from cli_chat.langfuse import connect
    from cli_chat.langfuse.prompts import remote_name

    settings, site = _open(name, environment)
    local = [site.prompt(each) for each in sorted(site.prompt_files())]
    rows: list[_Row] = []
    with connect(settings, say) as langfuse:
        label = langfuse.prompts.labels(label)[0]
        for prompt in local:
            remote = remote_name(site.name, prompt.name)
            version, is_new = langfuse.prompts.publish(remote, prompt.text, label)
            rows.append(_row(remote, version, "pushed" if is_new else "unchanged"))
    _report(site, [label], rows, as_json)


@prompts.command()
@click.argument("name", shell_complete=completion.sites)
@_label
@options.environment
@options.as_json
def pull(name: str, label: str | None, environment: str | None, as_json: bool) -> None:
    """Write Langfuse's prompts into the site's prompts folder, where they differ."""
    from cli_chat.langfuse import connect
    from cli_chat.langfuse.prompts import remote_name

    settings, site = _open(name, environment)
    if site.folder.parent != settings.workspace.sites:
        raise SiteError(
            f"{site.name} is packaged, so it cannot be changed. "
            f"Copy it first: cli-site init {site.name} --from {site.name}"
        )
    with connect(settings, say) as langfuse:
        labels = langfuse.prompts.labels(label)
        found = {
            each: langfuse.prompts.fetch(remote_name(site.name, each), labels)
            for each in sorted(site.prompt_files())
        }
    if not any(found.values()):
        raise LangfuseError(
            f"Langfuse has no prompt of {site.name} with the label {' or '.join(labels)}. "
            f"Give another --label, or run: cli-site prompts push {site.name}"
        )
    rows = []
    for each, prompt in found.items():
        if prompt is None:
            rows.append(_row(remote_name(site.name, each), None, "missing"))
            continue
        differs = prompt.text.replace("\r\n", "\n") != site.prompt(each).text
        if differs:
            _write(settings.workspace, site, each, prompt.text)
        rows.append(_row(prompt.name, int(prompt.version), "pulled" if differs else "unchanged"))
    _report(site, labels, rows, as_json)


def _open(name: str, environment: str | None) -> "tuple[Settings, Site]":
    from cli_chat.core.settings import Settings
    from cli_chat.site.catalog import find_site
    from cli_chat.site.site import Site

    settings = Settings.load(environment)
    return settings, Site.load(find_site(settings.workspace, name))


def _write(workspace: Workspace, site: "Site", name: str, text: str) -> None:
    """The file may hold edits that are nowhere else, so a copy of it is kept."""
    path = site.prompt_files()[name]
    if path.is_relative_to(site.folder):
        content = path.read_bytes()
        kept = workspace.folder("replaced-prompts") / f"{site.name}-{name}-{digest(content)}.md"
        write_atomically(kept, content)
        say(f"The earlier {workspace.display(path)} is kept as {workspace.display(kept)}.")
    else:
        path = site.folder / "prompts" / path.name
    write_atomically(path, text.encode())


def _row(name: str, version: int | None, outcome: str) -> _Row:
    return {"name": name, "version": version, "outcome": outcome}


def _report(site: "Site", labels: list[str], rows: list[_Row], as_json: bool) -> None:
    if as_json:
        show_json({"site": site.name, "labels": labels, "prompts": rows})
        return
    say(f"Label: {', else '.join(labels)}", dim=True)
    cells = [(row["name"], row["version"] or "", row["outcome"]) for row in rows]
    show_table([("PROMPT", "VERSION", "OUTCOME"), *cells])
