"""cli-site suite: tests from a site's pages."""

import shlex
from pathlib import Path

import click

from cli_chat.cli import completion, options
from cli_chat.cli.output import say, show, show_json, warn
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.cli.session import selection
from cli_chat.core import limits
from cli_chat.core.text import count


@click.command()
@click.argument("name", shell_complete=completion.sites)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    required=True,
    metavar="FILE.jsonl",
    help="The dataset to make or renew. Lines that you wrote or edited stay.",
)
@click.option("-m", "--model", metavar="MODEL", help="Reword the questions with this model.")
@click.option(
    "--max-items",
    type=click.IntRange(1, limits.DATASET_ITEMS),
    default=limits.SUITE_ITEMS,
    metavar="N",
    help=f"Generate only the N most valuable items. The default is {limits.SUITE_ITEMS}.",
)
@options.environment
@options.as_json
def suite(
    name: str,
    output: Path,
    model: str | None,
    max_items: int,
    environment: str | None,
    as_json: bool,
) -> None:
    """Write a test suite from the pages and the approved answers, which notices a changed fact."""
    from cli_chat.app.suite import write_suite

    with selection.open_store(environment) as service:
        writing = write_suite(service, name, output, model=model, max_items=max_items)
        summary = StatusRenderer().follow(writing)
    if summary.left_out:
        warn(
            f"Left out {count(summary.left_out, 'item')}. Raise --max-items to test every passage."
        )
    if as_json:
        show_json(summary)
        return
    show(
        f"{output} has {count(summary.items, 'item')}: {summary.added:,} added, "
        f"{summary.updated:,} updated, {summary.removed:,} removed, {summary.yours:,} yours."
    )
    say("These tests prove that the site's facts are unchanged, not that the bot answers well.")
    dataset, lock = (shlex.quote(str(each)) for each in (output, output.with_suffix(".lock")))
    say(f"Next: cli-eval --dataset {dataset} --lock {lock} --update-lock", dim=True)
