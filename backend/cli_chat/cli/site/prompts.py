"""cli-site prompts copy, push and pull."""

import click

from cli_chat.app.prompts import PromptTransfer, copy_prompt, pull_prompts, push_prompts
from cli_chat.cli import completion, options
from cli_chat.cli.output import say, show, show_json, show_table
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace

_site = click.argument("name", shell_complete=completion.sites)
_label = click.option(
    "--label", metavar="LABEL", help="The label in Langfuse. The default is the environment's name."
)


@click.group()
def prompts() -> None:
    """Edit a site's prompts, and move them to and from Langfuse."""


@prompts.command()
@_site
@click.argument("prompt")
@options.as_json
def copy(name: str, prompt: str, as_json: bool) -> None:
    """Copy a packaged PROMPT, such as judge, into the site for editing."""
    workspace = Workspace.find()
    path = copy_prompt(workspace, name, prompt)
    if as_json:
        show_json({"file": str(path)})
    else:
        show(
            f"Made {workspace.display(path)}. It replaces the packaged prompt until you delete it."
        )


@prompts.command()
@_site
@_label
@options.environment
@options.as_json
def push(name: str, label: str | None, environment: str | None, as_json: bool) -> None:
    """Put the label on each prompt's text in Langfuse, as a new version if none has it."""
    _show(push_prompts(Settings.load(environment), name, label, say), as_json)


@prompts.command()
@_site
@_label
@options.environment
@options.as_json
def pull(name: str, label: str | None, environment: str | None, as_json: bool) -> None:
    """Write Langfuse's prompts into the site's prompts folder, where they differ."""
    _show(pull_prompts(Settings.load(environment), name, label, say), as_json)


def _show(transfer: PromptTransfer, as_json: bool) -> None:
    if as_json:
        show_json(transfer)
        return
    say(f"Label: {', else '.join(transfer.labels)}", dim=True)
    rows = [(each.name, each.version or "", each.outcome) for each in transfer.prompts]
    show_table([("PROMPT", "VERSION", "OUTCOME"), *rows])
