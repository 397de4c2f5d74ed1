"""cli-eval. What only a run needs is imported late, so that --help is quick."""

import re
from collections.abc import Callable
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import click

from cli_chat.cli import completion, options, reports
from cli_chat.cli.command import Command, Group
from cli_chat.cli.eval.copy import copy
from cli_chat.cli.output import show, show_json, warn
from cli_chat.core import limits
from cli_chat.core.errors import UsageError
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.evals.runs.run import Run

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _shard(_context: click.Context, _option: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter("write I/N, with I from 1 to N, such as 2/4.")
    return int(match[1]), int(match[2])


def _mark(_context: click.Context, _option: click.Parameter, mark: float | None) -> float | None:
    if mark is not None and not 0 <= mark <= 1:
        raise click.BadParameter("write a number from 0 to 1, such as 0.8.")
    return mark


def _run(_context: click.Context, _option: click.Parameter, name: str | None) -> object:
    if name is None:
        return None
    from cli_chat.evals.runs.run import load_run

    return load_run(Workspace.find(), name)


def _pass_mark(name: str, help: str) -> Callable[[_Function], _Function]:
    return click.option(name, type=float, callback=_mark, metavar="0..1", help=help)


def _choice(*words: str) -> click.Choice[str]:
    return click.Choice(words, case_sensitive=False)


def _presentation(function: _Function) -> _Function:
    """Add the options that say how a finished run is shown. `Outputs` holds their values."""
    shared = [
        click.option("-v", "--verbose", is_flag=True, help="Show every item, and in full."),
        options.as_json,
        reports.junit,
        click.option(
            "--baseline",
            callback=_run,
            metavar="RUN",
            help="Compare with this run, by its id or file, and exit 2 if an item got worse.",
        ),
        reports.html,
        reports.markdown,
    ]
    for option in reversed(shared):
        function = option(function)
    return function


def _only_one(_context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> object:
    """Refuse a second value, which click would take in place of the first."""
    if len(set(given)) > 1:
        raise UsageError(f"{option.opts[0]} is given twice. Give it once, or run once for each.")
    return given[0] if given else None


_lock = click.option(
    "--lock",
    multiple=True,
    callback=_only_one,
    type=click.Path(dir_okay=False),
    metavar="FILE",
    help="Exit 2 if an item fails that this file does not list as failing, or is gone.",
)
_update_lock = click.option(
    "--update-lock",
    is_flag=True,
    help="Write the results to the --lock file. Refused if a test that passed now fails.",
)
_accept_regressions = click.option(
    "--accept-regressions",
    is_flag=True,
    help="Let --update-lock turn tests that passed into known failures.",
)
_threshold = _pass_mark(
    "--threshold", "The pass mark: by default every e2e item, 0.80 macro F1, 0.90 recall of skills."
)
_micro_f1_threshold = _pass_mark(
    "--micro-f1-threshold", "The pass mark for the skills' micro F1. The default is 0.75."
)


@click.group(
    "cli-eval",
    cls=Group,
    sections={
        "Everyday options": "--dataset --site --type --model --judge --grounded --item "
        "--verbose --json",
        "The verdict and reports": "--lock --update-lock --accept-regressions --threshold "
        "--micro-f1-threshold --baseline --junit --markdown --html",
        "The bot": "--bot --visitor --feature --agentic-system --context --permissions "
        "--local-prompt",
        "Large runs": "--concurrency --repeat --sample-size --seed --shard --resume",
        "Recording and tracing": "--cassette --record --trace",
    },
    invoke_without_command=True,
    no_args_is_help=True,
    subcommand_metavar="| COMMAND [ARGS]...",
)
@click.option(
    "--type",
    type=_choice(*options.DATASET_TYPES),
    help="Run only the items of this type. The default is all, end to end.",
)
@click.option(
    "--dataset",
    metavar="NAME_OR_FILE",
    multiple=True,
    help="A .jsonl file, a table, a .txt list of questions, or in Langfuse. Repeatable.",
)
@click.option(
    "-s",
    "--site",
    metavar="NAME",
    shell_complete=completion.sites,
    help="The site of the items that name none.",
)
@options.model
@click.option(
    "--judge",
    metavar="MODEL",
    help="Grades replies that are not the expected ones: by default the run's model, or none.",
)
@click.option(
    "--grounded",
    is_flag=True,
    help="Every figure, link and contact of a reply must be on the site.",
)
@click.option("--visitor", metavar="MODEL", help="Plays simulated visitors; by default, --judge.")
@options.features
@click.option("--agentic-system", type=_choice("legacy", "new"), help="Which system answers.")
@options.bot
@options.context
@options.permissions
@options.environment
@click.option(
    "--trace",
    type=_choice("yes", "no"),
    help="Send the run to Langfuse. The default is yes for a Langfuse dataset.",
)
@click.option("--local-prompt", is_flag=True, help="Use the prompt files, not Langfuse's prompts.")
@click.option(
    "--item",
    metavar="TEXT",
    multiple=True,
    callback=_only_one,
    help="Only items whose id begins so, or whose query holds it.",
)
@click.option("--sample-size", type=click.IntRange(1), metavar="N", help="Only N items, at random.")
@click.option(
    "--seed", type=click.IntRange(0, 999_999_999), metavar="N", help="Draw another sample."
)
@click.option("--repeat", type=click.IntRange(1), metavar="N", help="Try each item N times.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Only the Ith of N parts. See merge.")
@click.option(
    "--concurrency",
    type=click.IntRange(1, limits.CONCURRENT_ITEMS),
    default=3,
    metavar="N",
    help="How many items run at once. The default is 3.",
)
@click.option(
    "--resume",
    metavar="[RUN]",
    is_flag=False,
    flag_value="",
    help="Finish an interrupted run, and try its errors again. The default is the latest.",
)
@_lock
@_update_lock
@_accept_regressions
@_threshold
@_micro_f1_threshold
@options.cassette
@options.record
@_presentation
@options.debug
@options.version
@click.pass_context
def command(invocation: click.Context, /, **given: Any) -> int | None:
    """Run a dataset through the bot and score it. The environment is test, unless --env says.

    Exits 0 if the run passes, 2 if the bot falls short, and 1 if the run itself is broken.

    \b
    cli-eval --dataset tests.jsonl --site demo --lock tests.lock
    cli-eval --type intent-classifier --dataset intents.csv --site demo
    """
    if subcommand := invocation.invoked_subcommand:
        sources = map(invocation.get_parameter_source, given)
        if click.core.ParameterSource.COMMANDLINE in sources:
            raise click.UsageError(f"Put the options after {subcommand}.")
        return None

    from cli_chat.cli.eval.run import run_command

    return run_command(given)


command.add_command(copy)


@command.command(cls=Command)
@click.argument("runs", metavar="RUN...", nargs=-1, required=True)
@_lock
@_update_lock
@_accept_regressions
@_threshold
@_micro_f1_threshold
@_presentation
def merge(runs: tuple[str, ...], update_lock: bool, accept_regressions: bool, **given: Any) -> int:
    """Join the shards of a run into one.

    Each RUN is an id, or a file that --json printed. The verdict is on the whole.
    """
    from cli_chat.app.evaluate import merge_runs
    from cli_chat.cli.eval.run import Outputs, RunProgress, show_run

    verdict = {name: given.pop(name) for name in ("threshold", "micro_f1_threshold", "lock")}
    on_event = RunProgress().handle
    run = merge_runs(
        Workspace.find(),
        runs,
        verdict,
        update_lock=update_lock,
        accept_regressions=accept_regressions,
        on_event=on_event,
    )
    return show_run(run, Outputs(**given))


@command.command(cls=Command)
@click.argument("run", callback=_run, required=False)
@click.option(
    "--item", metavar="TEXT", help="Accept the items whose id begins so, or whose query holds it."
)
@click.option("--all", "everything", is_flag=True, help="Accept every changed reply.")
@options.as_json
def accept(run: "Run | None", item: str | None, everything: bool, as_json: bool) -> None:
    """Make a run's changed replies the expected ones. The default is the latest run.

    With no option, it shows each and asks: accept, reject or skip. It also offers the replies that
    the judge found incorrect, which --all leaves out.
    """
    from cli_chat.cli.eval.accept import accept_command

    accept_command(run, item, everything=everything, as_json=as_json)


@command.command("runs", cls=Command)
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0, 1_000_000),
    default=20,
    metavar="N",
    help="How many to list. The default is 20; 0 is all.",
)
@options.as_json
def list_saved_runs(limit: int, as_json: bool) -> None:
    """List the saved runs, the latest first, with what each ran on."""
    from cli_chat.app.evaluate import list_runs
    from cli_chat.cli.eval.run import show_runs

    show_runs(islice(list_runs(Workspace.find(), warn), limit or None), as_json=as_json)


@command.command(cls=Command)
@click.argument("run", callback=_run)
@click.option("--to", "dataset", metavar="FILE.jsonl", required=True, help="The dataset to add to.")
@options.keep_personal
@options.as_json
def keep(run: "Run", dataset: str, keep_personal: bool, as_json: bool) -> None:
    """Save the simulated visits of RUN as fixed scenarios."""
    from cli_chat.app.promote import keep_visits
    from cli_chat.core.settings import Settings

    settings = Settings.load(run.setup.environment)
    items = keep_visits(settings, run, dataset, keep_personal=keep_personal)
    if as_json:
        show_json({"items": items})
    else:
        show("\n".join(map(str, items)))


@command.command(cls=Command)
@click.argument("run_a", callback=_run)
@click.argument("run_b", callback=_run)
@click.option("-v", "--verbose", is_flag=True, help="Show every item that flipped, and in full.")
@options.as_json
@reports.html
@reports.markdown
def compare(**given: Any) -> int:
    """Say whether RUN_B is better or worse than RUN_A. Each is a run's id or its file.

    Exits 2 if an item that passed now fails, or if a metric fell by more than chance explains.
    """
    from cli_chat.cli.eval.run import compare_command

    return compare_command(**given)
