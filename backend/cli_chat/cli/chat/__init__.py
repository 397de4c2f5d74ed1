"""cli-chat. What only a turn needs is imported late, so that --help and --info are quick."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from cli_chat.cli import completion, options
from cli_chat.cli.command import Command

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _flag(*names: str, help: str) -> Callable[[_Function], _Function]:
    return click.option(*names, is_flag=True, help=help)


def _expectation(name: str, metavar: str, help: str) -> Callable[[_Function], _Function]:
    return click.option(name, metavar=metavar, multiple=True, help=f"Exit 1 unless {help}.")


_SECTIONS = {
    "Everyday options": "--site --continue --interactive --model --why --json",
    "Conversations": "--session --click-cta --info",
    "Looking inside a turn": "--full --rank --show-prompts --show-responses --debug",
    "Checking the answer": "--expect --expect-not --expect-intent --expect-skill --expect-source "
    "--expect-answered --expect-grounded",
    "Tracing and saving": "--trace --add-to-dataset --dataset-type --keep-personal "
    "--yes --cassette --record",
    "Choosing the bot": "--bot --feature --env",
    "Tools": "--open --permissions --context --set-context --show-context",
    "The console": "--theme --no-thoughts",
}


@click.command("cli-chat", cls=Command, sections=_SECTIONS)
@click.argument("message", required=False)
@click.option(
    "-s",
    "--site",
    metavar="NAME",
    shell_complete=completion.sites,
    help="Start a conversation with this site's bot.",
)
@_flag("-c", "--continue", "resume", help="Go on with the last conversation.")
@click.option(
    "--session",
    metavar="ID",
    shell_complete=completion.session_ids,
    help="Use this conversation. A new one needs --site.",
)
@_flag("-i", "--interactive", help="Open the console.")
@_flag("--info", help="Describe the last conversation.")
@click.option("--click-cta", "cta", type=int, metavar="N", help="Press the site's Nth button.")
@options.environment
@options.model
@options.features
@options.bot
@options.as_json
@_flag("--trace", help="Send each turn to Langfuse.")
@click.option(
    "--add-to-dataset",
    "dataset",
    metavar="[NAME]",
    is_flag=False,
    flag_value="main-dataset",
    help="Keep the turn as a test: in a .jsonl file, or with --trace in a Langfuse dataset "
    "(main-dataset, if no NAME is given).",
)
@options.dataset_type
@options.keep_personal
@options.yes_to_saving
@_expectation("--expect", "TEXT", "the answer holds this text")
@_expectation("--expect-not", "TEXT", "the answer lacks this text")
@_expectation("--expect-intent", "NAME", "this is the intent")
@_expectation("--expect-skill", "NAME", "this skill is selected")
@_expectation("--expect-source", "PAGE", "this page or URL is cited")
@_flag("--expect-answered", help="Exit 1 unless the bot answers.")
@_flag("--expect-grounded", help="Exit 1 if a figure, link or contact is not on the site.")
@_flag("-o", "--open", "open_tools", help="Give the model every tool of the site.")
@options.permissions
@options.context
@click.option("--set-context", metavar="K=V,...", help="Keep context here; `clear` empties it.")
@_flag("--show-context", help="Show the context that tools get.")
@_flag("--why", help="Explain the turn; with no message, the conversation's last.")
@_flag("--full", help="With --why, add every passage and the exact prompt.")
@options.cassette
@options.record
@_flag("--rank", help="Score every intent and skill. Answers and stores nothing.")
@_flag("-p", "--show-prompts", help="Show what is sent to the model.")
@_flag("-r", "--show-responses", help="Show what the model sends back.")
@click.option("--theme", metavar="NAME", help="The console's colours and labels.")
@_flag("--no-thoughts", help="Hide the model's reasoning in the console.")
@_flag("--doctor", help="Check the workspace, site, store, model, embeddings and Langfuse.")
@_flag("--stop-worker", help="Stop the worker that CLI_CHAT_WARM=1 starts.")
@options.debug
@options.version
def command(
    info: bool,
    doctor: bool,
    stop_worker: bool,
    set_context: str | None,
    show_context: bool,
    **given: Any,
) -> int | None:
    """Send MESSAGE to a website's chatbot. With - it is read from standard input.

    \b
    cli-chat "What do you sell?" --site demo
    cli-chat "And what does it cost?" --continue
    """
    if info:
        from cli_chat.cli.chat.info import show_info

        show_info(given["session"], as_json=given["as_json"])
        return None

    if doctor:
        from cli_chat.cli.chat.info import run_doctor

        return run_doctor(given["site"], given["environment"], given["model"], given["as_json"])

    if stop_worker:
        from cli_chat.cli.output import say
        from cli_chat.warm.client import stop_workers

        say("Stopped the warm worker." if stop_workers() else "No warm worker was running.")
        return None

    sends = given["message"] is not None or given["cta"] is not None or given["interactive"]
    if set_context is not None or show_context:
        from cli_chat.cli.chat.info import manage_context

        as_json = given["as_json"]
        manage_context(
            set_context, given["context"], shown=show_context, as_json=as_json, aside=sends
        )
        if not sends:
            return None

    if given["why"] and not (sends or given["site"]):
        from cli_chat.cli.chat.send import explain_last_turn

        explain_last_turn(given["session"], given["environment"], given["full"], given["as_json"])
        return None

    from cli_chat.cli.chat.send import Arguments, send

    return send(Arguments(**given))
