"""Options that several commands share."""

from pathlib import Path

import click

from cli_chat import __version__
from cli_chat.cli import completion

DATASET_TYPES = ("e2e", "intent-classifier", "skill-selector")

version = click.version_option(__version__, "--version", message="%(prog)s %(version)s")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
environment = click.option(
    "--env",
    "environment",
    metavar="NAME",
    shell_complete=completion.environments,
    help="development, staging, production or test. Chooses the file .env.NAME.",
)
model = click.option(
    "--model",
    metavar="NAME",
    help="offline, openai:NAME, azure:DEPLOYMENT or anthropic:NAME. Overrides the settings.",
)
debug = click.option("--debug", is_flag=True, help="Show debug logging on standard error.")


def _merge_features(
    _context: click.Context, _option: click.Parameter, settings: tuple[str, ...]
) -> dict[str, bool]:
    if not settings:
        return {}
    from cli_chat.core.features import parse_feature

    return {name: on for setting in settings for name, on in parse_feature(setting).items()}


features = click.option(
    "--feature",
    "features",
    metavar="KEY=VALUE",
    multiple=True,
    callback=_merge_features,
    shell_complete=completion.features,
    help="Override a feature of site.toml. Repeatable.",
)


bot = click.option(
    "--bot",
    metavar="BOT",
    help="builtin, python:package.module:name, acp:COMMAND or a URL. Overrides site.toml.",
)
dataset_type = click.option(
    "--dataset-type",
    type=click.Choice(DATASET_TYPES, case_sensitive=False),
    default="e2e",
    help="What the kept turn tests. The default is e2e.",
)
permissions = click.option(
    "--permissions",
    type=click.Choice(["ask", "allow", "deny"], case_sensitive=False),
    help="Whether tools that are not read-only may run. Overrides site.toml.",
)


def _merge_context(
    _context: click.Context, _option: click.Parameter, settings: tuple[str, ...]
) -> dict[str, str]:
    if not settings:
        return {}
    from cli_chat.core.context import parse_context

    return {key: value for setting in settings for key, value in parse_context(setting).items()}


context = click.option(
    "--context",
    metavar="K=V,...",
    multiple=True,
    callback=_merge_context,
    help="Context for tools, for this run only.",
)

cassette = click.option(
    "--cassette",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Play the model's replies back from this file, with no key and no network.",
)
record = click.option(
    "--record", is_flag=True, help="Call the model for what --cassette lacks, and add it."
)


yes_to_saving = click.option(
    "--yes", is_flag=True, help="Save a served visitor's turn in the dataset without asking."
)
keep_personal = click.option(
    "--keep-personal",
    is_flag=True,
    help="Save visitors' e-mail addresses and phone numbers in the dataset, not stand-ins.",
)
