"""Options that several commands share."""

import click

from cli_chat import __version__

version = click.version_option(__version__, "--version", message="%(prog)s %(version)s")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
environment = click.option(
    "--env",
    "environment",
    metavar="NAME",
    help="development, staging, production or test. Chooses the file .env.NAME.",
)
model = click.option(
    "--model",
    metavar="NAME",
    help="offline, openai:NAME, azure:DEPLOYMENT or anthropic:NAME. Overrides CLI_CHAT_MODEL.",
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
    help="Override a feature of site.toml. Repeatable.",
)
