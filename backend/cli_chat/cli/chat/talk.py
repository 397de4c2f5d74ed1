"""A run of cli-chat that sends something."""

from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from cli_chat.bot.base import BUILTIN, OFFLINE
from cli_chat.chat.chat import Chat
from cli_chat.cli.chat.choices import Choices
from cli_chat.cli.chat.expectations import misses
from cli_chat.cli.chat.opening import open_chat
from cli_chat.cli.inspecting import TrafficRenderer, WhyRenderer, rank, ranking_lines
from cli_chat.cli.output import say, show, show_json, warn
from cli_chat.cli.rendering import JsonRenderer, PlainRenderer, Renderer, play
from cli_chat.cli.running import FAILED, report
from cli_chat.cli.service import open_cassette, open_service
from cli_chat.cli.wanted import check_state_file, find_wanted
from cli_chat.cli.why import show_why
from cli_chat.core.errors import UsageError, describe
from cli_chat.core.workspace import Workspace

if TYPE_CHECKING:
    from cli_chat.cli.keeping import Keeper


def talk(choices: Choices) -> int | None:
    message = choices.read_message()
    workspace = Workspace.find()
    wanted = find_wanted(workspace, choices.session) if choices.continues else None
    with ExitStack() as stack:
        cassette = stack.enter_context(open_cassette(choices.cassette, choices.record))
        service = stack.enter_context(
            open_service(
                workspace, choices.environment, wanted, debug=choices.debug, cassette=cassette
            )
        )
        chat = open_chat(service, choices, wanted)
        if cassette and chat.model == OFFLINE:
            _use_recorded_model(chat, list(cassette.tape.models))
        if choices.rank:
            _show_ranking(chat, message, as_json=choices.as_json)
            return None
        keeper = _open_keeper(chat, choices)
        if keeper:
            stack.enter_context(closing(keeper))
        _open_log(chat)
        run = _run_console if choices.interactive else _run_once
        return run(chat, message, choices, keeper)


def explain_last_turn(
    session_id: str | None, environment: str | None, full: bool, as_json: bool
) -> None:
    workspace = Workspace.find()
    wanted = find_wanted(workspace, session_id)
    with open_service(workspace, environment, wanted) as service:
        wanted.require(service.history)
        [turn] = service.history.turns(wanted.session_id, last=1)
    show_why(turn, full=full, as_json=as_json)


def _use_recorded_model(chat: Chat, recorded: list[str]) -> None:
    if len(recorded) != 1:
        raise UsageError("--cassette holds a model's replies, and offline has none. Add --model.")
    [chat.model] = recorded


def _run_once(chat: Chat, message: str, choices: Choices, keeper: "Keeper | None") -> int | None:
    _introduce(chat)
    renderer = JsonRenderer() if choices.as_json else PlainRenderer()
    turn = play(chat, [renderer, *_watchers(choices)], message, cta=choices.cta)
    missed = [report(miss) for miss in misses(choices, turn)] if turn.status == "ok" else []
    if keeper:
        keeper.after_turn(chat, turn)
    return FAILED if missed or turn.status != "ok" else None


def _run_console(chat: Chat, message: str, choices: Choices, keeper: "Keeper | None") -> int:
    from cli_chat.cli.console import Console

    console = Console(
        chat,
        theme=choices.theme,
        thoughts=not choices.no_thoughts,
        renderer=JsonRenderer() if choices.as_json else None,
        watchers=_watchers(choices),
        keeper=keeper,
    )
    return console.run(message, cta=choices.cta)


def _show_ranking(chat: Chat, message: str, *, as_json: bool) -> None:
    turn = rank(chat, message)
    if as_json:
        show_json({"intent": turn.intent, "skills": turn.skills, "ranking": turn.ranking})
    else:
        show("\n".join(ranking_lines(turn)))


def _watchers(choices: Choices) -> list[Renderer]:
    traffic = TrafficRenderer(prompts=choices.show_prompts, responses=choices.show_responses)
    explainer = WhyRenderer(full=choices.full, aside=choices.as_json)
    return [traffic, explainer] if choices.why else [traffic]


def _open_keeper(chat: Chat, choices: Choices) -> "Keeper | None":
    if not (choices.trace or choices.dataset):
        return None
    from cli_chat.cli.keeping import Keeper

    return Keeper(
        chat.chatbot.service.settings,
        trace=choices.trace,
        dataset=choices.dataset,
        dataset_type=choices.dataset_type,
    )


def _open_log(chat: Chat) -> None:
    """The log's path comes first, so that it can be followed while the turn runs."""
    service = chat.chatbot.service
    workspace, journal = service.settings.workspace, service.journal
    assert journal, "open_service gives every command a journal"
    say(f"Log: {workspace.display(workspace.log_file(chat.id))}", dim=True)
    try:
        check_state_file(workspace)
        journal.open_log(chat.id)
    except OSError as error:
        warn(f"The log cannot be written. {describe(error)}")


def _introduce(chat: Chat) -> None:
    request = chat.next_request()
    say(f"Session: {chat.id} ({chat.history.name})", dim=True)
    if request.bot_name != BUILTIN:
        redact = chat.chatbot.service.redactor(request.context)
        say(f"Bot: {redact(request.bot_name)}", dim=True)
    elif request.model == OFFLINE:
        hint = "Choose one with --model openai:NAME or CLI_CHAT_MODEL."
        say(f"Model: offline, which quotes the site. {hint}", dim=True)
    else:
        say(f"Model: {request.model}", dim=True)
