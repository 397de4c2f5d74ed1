"""cli-eval copy."""

from collections import Counter

import click

from cli_chat.cli import options
from cli_chat.cli.command import Command
from cli_chat.cli.output import StatusLine, show, show_json
from cli_chat.core.errors import DatasetError
from cli_chat.core.settings import Settings
from cli_chat.core.text import count, some_of


@click.command(cls=Command)
@click.argument("source")
@click.argument("target")
@click.option("--overwrite", is_flag=True, help="Replace the items that differ in TARGET.")
@click.option(
    "--type",
    type=click.Choice(options.DATASET_TYPES, case_sensitive=False),
    default="e2e",
    help="What a bare expected output is for. The default is e2e.",
)
@options.environment
@options.as_json
def copy(
    source: str, target: str, overwrite: bool, type: str, environment: str | None, as_json: bool
) -> None:
    """Copy a dataset from a file to Langfuse, or back. Nothing is deleted.

    SOURCE is any dataset. TARGET is a .jsonl file or a dataset in Langfuse.
    """
    from cli_chat.app.copy_dataset import copy_dataset
    from cli_chat.evals.datasets.item import EXPECTED_FIELD

    with StatusLine() as status:
        items = copy_dataset(
            Settings.load(environment or "test"),
            source,
            target,
            expected=next(field for name, field in EXPECTED_FIELD.items() if name == type),
            overwrite=overwrite,
            on_progress=status.update,
        )
    if as_json:
        show_json({"source": source, "target": target, "items": items})
    else:
        outcomes = Counter(item.outcome for item in items)
        tally = ", ".join(f"{number:,} {outcome}" for outcome, number in outcomes.items())
        show(f"{source} → {target}: {tally or 'no items'}.")
    if kept := [item.id for item in items if item.outcome == "differs"]:
        raise DatasetError(
            f"{target} has its own version of {count(len(kept), 'item')} ({some_of(kept)}). "
            "Add --overwrite to replace them."
        )
