"""The console's built-in commands, in the order of /help."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from cli_chat.app.selection import expand_prefix, only_match
from cli_chat.bot.base import UNREPORTED_MODEL, BotSession
from cli_chat.cli.chat.info import describe_context
from cli_chat.cli.console.registry import console_command
from cli_chat.cli.console.state import ConsoleState
from cli_chat.cli.explain import rank, ranking_lines, why_lines
from cli_chat.cli.output import aligned
from cli_chat.core.clock import to_the_minute
from cli_chat.core.context import CLEAR, parse_context, update_context
from cli_chat.core.errors import BotError, CliChatError, UsageError, describe
from cli_chat.core.features import FEATURE_NAMES, Features, parse_feature
from cli_chat.core.text import count, shorten
from cli_chat.core.turn import OFFLINE, Turn

_LISTED = 15
_COMPLETED = 50
MIN_LAST_COLUMN = 12
_KEYS = """
Tab completes, Up and Ctrl-R recall, and Alt-Enter starts a new line.
Ctrl-C cancels an answer or clears the line. // starts a message with a slash."""


@console_command
def new(state: ConsoleState) -> None:
    """Start afresh on the same site."""
    state.enter(state.chat.new())


@console_command
def sessions(state: ConsoleState) -> str:
    """List the latest conversations; * marks this one."""
    chat = state.chat
    latest = chat.history.summaries(limit=_LISTED + 1)
    listed, current = latest[:_LISTED], chat.history.summary(chat.id)
    if current and current not in listed:
        listed.append(current)
    rows = [] if current else [("*", chat.id, "", "0 turns", "")]
    rows += [
        (
            "*" if each.session_id == chat.id else "",
            each.session_id,
            to_the_minute(each.last_message_at),
            count(each.turn_count, "turn"),
            each.first_query,
        )
        for each in listed
    ]
    more = ["cli-session list has the older ones."] if len(latest) > _LISTED else []
    return "\n".join([*_fitted(rows), *more, *_bot_sessions(state)])


def _bot_sessions(state: ConsoleState) -> Iterator[str]:
    try:
        kept = state.chat.bot.sessions()
    except CliChatError as error:
        yield f"\n{describe(error)}"
        return
    if kept:
        current = state.chat.next_request().bot_session or state.started.bot_session
        yield "\nKept by the bot:"
        yield from _fitted([_row(each, each.id == current) for each in kept])


def _row(kept: BotSession, is_current: bool) -> tuple[str, ...]:
    return (
        "*" if is_current else "",
        kept.id,
        to_the_minute(kept.updated_at),
        kept.title,
    )


def _fitted(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return an aligned table, with its last column shortened to fit the terminal."""
    taken = max(map(len, aligned([(*row[:-1], "…") for row in rows])))
    room = max(shutil.get_terminal_size().columns - taken, MIN_LAST_COLUMN)
    return aligned([(*row[:-1], shorten(row[-1], room)) for row in rows])


def _ids(state: ConsoleState, typed: str) -> dict[str, str]:
    """Return the ids to complete: the latest first, each with its first message."""
    history = state.chat.history
    latest = {each.session_id: each.first_query for each in history.summaries(limit=_COMPLETED)}
    older = history.session_ids(typed, limit=_COMPLETED)
    return latest | {id: "" for id in older if id not in latest}


@console_command(complete=_ids)
def resume(state: ConsoleState, id: str) -> None:
    """Switch conversations; the start of an id will do."""
    chat = state.chat
    if chat.history.summary(ours := expand_prefix(chat.history, id)):
        state.enter(chat.resume(ours))
        recall(state)
        return
    try:
        theirs = only_match(id, sorted(each.id for each in chat.bot.sessions() or []))
    except BotError:  # a bot that cannot list its conversations may still take one up
        theirs = id
    if theirs is None:
        raise UsageError(f"No conversation starts with {shorten(id, 60)}. See /sessions.")
    state.enter(chat.new(bot_session=theirs))


def recall(state: ConsoleState) -> None:
    """Remind the user where the conversation had got to."""
    if last := state.latest():
        display = state.display
        display.gap()
        display.note(f"{count(last.number, 'turn')} so far. The last:")
        display.brief(f"Asked: {last.query}")
        display.brief(f"Answer: {last.response}" if last.status == "ok" else f"Turn {last.status}.")


@console_command
def fork(state: ConsoleState, n: str = "") -> None:
    """Go on in a copy, whole or of the first N turns."""
    original = state.chat
    state.require_latest()
    state.enter(original.fork(at=whole_number(n, "/fork") if n else None))
    state.display.note(f"This is a copy. For the original: /resume {original.id}")


def whole_number(text: str, command: str) -> int:
    if not (text.isdecimal() and len(text) < 10):
        raise UsageError(f"{command} takes a number, not {shorten(text, 40)!r}. Try {command} 1.")
    return int(text)


@console_command
def retry(state: ConsoleState) -> None:
    """Answer the last message again, after your edits."""
    chat, last = state.chat, state.require_latest()
    if last.bot_session and last.status != "ok":
        state.play(chat.stream(last.query, cta=last.cta))
        return
    before = chat.last_turn
    try:
        state.play(chat.retry())
    finally:
        if chat.last_turn and chat.last_turn is not before and chat.last_turn.status != "ok":
            state.display.note(f"Turn {last.number} stays as it was.")


@console_command
def undo(state: ConsoleState) -> None:
    """Drop the last turn."""
    dropped = state.chat.undo(on_wait=state.display.note)
    state.display.brief(f"Dropped turn {dropped.number}: {dropped.query}")


def _buttons(state: ConsoleState, _typed: str) -> dict[str, str]:
    buttons = enumerate(state.chat.chatbot.site.config.cta, start=1)
    return {str(number): button.label for number, button in buttons}


@console_command(complete=_buttons)
def cta(state: ConsoleState, n: str = "") -> str | None:
    """Press the site's Nth button, or list them."""
    if n:
        state.play(state.chat.stream(cta=whole_number(n, "/cta")))
        return None
    rows = list(_buttons(state, "").items())
    return "\n".join(aligned(rows)) or "The site has no buttons. Add a [[cta]] to site.toml."


@console_command
def sources(state: ConsoleState) -> str:
    """Show the passages that the last turn found."""
    return "\n\n".join(_passages(state.require_latest())) or "The last turn found no passages."


def _passages(turn: Turn) -> Iterator[str]:
    for number, source in enumerate(turn.sources, start=1):
        name = source.heading or source.title or source.page
        place = source.url or source.file
        text = source.text.strip() if source.cited else shorten(source.text, 75)
        lines = [f"[{number}] {name}{' (cited)' if source.cited else ''}", place, *text.split("\n")]
        yield "\n    ".join(lines)


@console_command(usage="[--full]", complete=lambda _state, _typed: ["--full"])
def why(state: ConsoleState, option: str = "") -> str:
    """Explain the last turn; --full adds the exact prompt."""
    if option.lower() not in ("", "--full", "full"):
        raise UsageError(f"/why has no option {shorten(option, 40)}. Write /why or /why --full.")
    return "\n".join(why_lines(state.require_latest(), full=bool(option)))


@console_command
def choose_goal(state: ConsoleState, text: str) -> str:
    """Score every intent and skill; answer nothing."""
    return "\n".join(ranking_lines(rank(state.chat, text)))


def _datasets(_state: ConsoleState, typed: str) -> list[str]:
    folder, slash, _ = typed.rpartition("/")
    paths = Path(folder + slash).expanduser().iterdir()
    names = [f"{each.name}/" if each.is_dir() else each.name for each in paths]
    matching = (name for name in names if name.endswith(("/", ".jsonl")) and name[0] != ".")
    return sorted(folder + slash + name for name in matching)


@console_command(complete=_datasets)
def save(state: ConsoleState, dataset: str) -> None:
    """Keep the last turn as a test, as in cases.jsonl."""
    if option := next((word for word in dataset.split() if word.startswith("--")), None):
        raise UsageError(
            f"/save takes only a dataset's name, not {shorten(option, 40)}. To add checks, use: "
            f"cli-session promote {state.chat.id} --to {dataset}"
        )
    from cli_chat.cli.saving import TurnSaver

    chat, turn, dataset = state.chat, state.require_latest(), dataset.strip("\"'")
    if state.keeper:
        state.keeper.save(chat, turn, dataset)
        return
    settings = chat.chatbot.service.settings
    with closing(TurnSaver(settings, trace=False, dataset=None, dataset_type="e2e")) as keeper:
        keeper.save(chat, turn, dataset)


@console_command
def answer(state: ConsoleState, text: str) -> None:
    """Approve this as the answer to the last message."""
    from cli_chat.cli.answering import answer_turn

    answer_turn(state.chat, state.require_latest(), state.redact(text), state.show)


def _models(state: ConsoleState, _typed: str) -> list[str]:
    default = state.chat.chatbot.service.model_for(state.chat.chatbot.site)
    return list(dict.fromkeys([default, OFFLINE, "openai:", "anthropic:", "azure:"]))


@console_command(complete=_models)
def model(state: ConsoleState, name: str = "") -> str:
    """Change the model, or show it."""
    chat = state.chat
    if name:
        if not chat.bot.capabilities.uses_settings:
            raise UsageError("This bot chooses its own model. Change it there.")
        chat.model = name
    return f"Model: {_model_in_use(state)}"


def _model_in_use(state: ConsoleState) -> str:
    if state.chat.bot.capabilities.uses_settings:
        return state.chat.model
    turn = state.chat.last_turn
    return turn.model if turn else state.started.model or UNREPORTED_MODEL


def _settings(_state: ConsoleState, _typed: str) -> list[str]:
    return [f"{name}={value}" for name in FEATURE_NAMES for value in ("true", "false")]


@console_command(usage="[KEY=VALUE]", complete=_settings)
def feature(state: ConsoleState, settings: str = "") -> str:
    """Change a feature, or show them all."""
    if settings:
        state.chat.set_features(**parse_feature(settings))
    return "\n".join(_features(state))


def _features(state: ConsoleState) -> list[str]:
    chat = state.chat
    features = Features(**{**chat.chatbot.site.config.features, **chat.features})
    return [f"{name}={str(on).lower()}" for name, on in asdict(features).items()]


@console_command("set-context", "sc", usage="K=V,...", complete=lambda _state, _typed: [CLEAR])
def set_context(state: ConsoleState, pairs: str) -> str:
    """Keep context for tools; /sc clear empties it."""
    chatbot = state.chat.chatbot
    given = {} if pairs.lower() == CLEAR else parse_context(pairs)
    if not chatbot.service.files:  # a program's chat does not read the workspace's context
        chatbot.context = chatbot.context | given if given else {}
        return f"The context has: {', '.join(chatbot.context) or 'nothing'}."
    stored = update_context(chatbot.service.settings.workspace, pairs)
    if winning := [key for key in chatbot.context if key in given or not given]:
        state.display.note(f"In this run, --context still sets {', '.join(winning)}.", "notice")
    return f"The stored context has: {', '.join(stored) or 'nothing'}."


@console_command
def show_context(state: ConsoleState) -> str:
    """Show the context that tools get."""
    return describe_context(state.chat.context)


@console_command
def info(state: ConsoleState) -> str:
    """Describe this conversation."""
    chat, service = state.chat, state.chat.chatbot.service
    site, workspace = chat.chatbot.site, service.settings.workspace
    summary = chat.history.summary(chat.id)
    facts = {
        "Session": chat.id,
        "Site": f"{site.name} ({workspace.display(site.folder)})",
        "Created": summary and summary.created_at,
        "Turns": summary.turn_count if summary else "0",
        "Last message": summary and summary.last_message_at,
        "Bot": chat.next_request().bot_name,
        "Model": _model_in_use(state),
        "Features": ", ".join(_features(state)),
        "Environment": service.settings.environment,
        "Store": chat.history.name,
        "Log": service.files and workspace.display(workspace.log_file(chat.id)),
    }
    return "\n".join(aligned([(f"{name}:", fact) for name, fact in facts.items() if fact]))


@console_command
def notices(state: ConsoleState) -> str:
    """Show every notice since the console started."""
    return "\n".join(f"- {notice}" for notice in state.notices) or "There are no notices."


@console_command("help")
def show_help(state: ConsoleState) -> str:
    """List the commands."""
    rows = [(command.synopsis, command.help) for command in state.commands]
    return "\n".join([*aligned(rows), _KEYS])


@console_command("exit", "quit")
def leave(state: ConsoleState) -> None:
    """Leave. So do Ctrl-D, exit, quit and q."""
    state.is_over = True
