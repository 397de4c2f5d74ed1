"""Commands that show or change how the console and the bot are set."""

from dataclasses import asdict

from cli_chat.bot.base import BUILTIN, UNREPORTED_MODEL
from cli_chat.cli.chat.context import describe_context
from cli_chat.cli.console.command import console_command
from cli_chat.cli.console.sitting import Sitting
from cli_chat.cli.output import aligned
from cli_chat.core.context import CLEAR, parse_context, update_context
from cli_chat.core.errors import UsageError
from cli_chat.core.features import FEATURE_NAMES, Features, parse_feature
from cli_chat.core.turn import OFFLINE

_KEYS = """
Tab completes, Up and Ctrl-R recall, and Alt-Enter starts a new line.
Ctrl-C cancels an answer or clears the line. // starts a message with a slash."""


def _models(sitting: Sitting, _typed: str) -> list[str]:
    default = sitting.chat.chatbot.service.default_model
    return list(dict.fromkeys([default, OFFLINE, "openai:", "anthropic:", "azure:"]))


@console_command(complete=_models)
def model(sitting: Sitting, name: str = "") -> str:
    """Change the model, or show it."""
    chat = sitting.chat
    if name:
        if chat.next_request().bot_name != BUILTIN:
            raise UsageError("This bot chooses its own model. Change it there.")
        chat.model = name
    return f"Model: {_model_in_use(sitting)}"


def _model_in_use(sitting: Sitting) -> str:
    request = sitting.chat.next_request()
    if request.bot_name == BUILTIN:
        return request.model
    turn = sitting.chat.last_turn
    return turn.model if turn else sitting.started.model or UNREPORTED_MODEL


def _settings(_sitting: Sitting, _typed: str) -> list[str]:
    return [f"{name}={value}" for name in FEATURE_NAMES for value in ("true", "false")]


@console_command(usage="[KEY=VALUE]", complete=_settings)
def feature(sitting: Sitting, settings: str = "") -> str:
    """Change a feature, or show them all."""
    if settings:
        sitting.chat.set_features(**parse_feature(settings))
    return "\n".join(_features(sitting))


def _features(sitting: Sitting) -> list[str]:
    chat = sitting.chat
    features = Features(**{**chat.chatbot.site.config.features, **chat.features})
    return [f"{name}={str(on).lower()}" for name, on in asdict(features).items()]


@console_command("set-context", "sc", usage="K=V,...", complete=lambda _sitting, _typed: [CLEAR])
def set_context(sitting: Sitting, pairs: str) -> str:
    """Keep context for tools; /sc clear empties it."""
    chatbot = sitting.chat.chatbot
    given = {} if pairs.lower() == CLEAR else parse_context(pairs)
    if not chatbot.service.journal:  # a program's chat does not read the workspace's context
        chatbot.context = chatbot.context | given if given else {}
        return f"The context has: {', '.join(chatbot.context) or 'nothing'}."
    stored = update_context(chatbot.service.settings.workspace, pairs)
    if winning := [key for key in chatbot.context if key in given or not given]:
        sitting.display.note(f"In this run, --context still sets {', '.join(winning)}.", "notice")
    return f"The stored context has: {', '.join(stored) or 'nothing'}."


@console_command
def show_context(sitting: Sitting) -> str:
    """Show the context that tools get."""
    return describe_context(sitting.chat.context)


@console_command
def info(sitting: Sitting) -> str:
    """Describe this conversation."""
    chat, service = sitting.chat, sitting.chat.chatbot.service
    site, workspace = chat.chatbot.site, service.settings.workspace
    summary = chat.history.summary(chat.id)
    facts = {
        "Session": chat.id,
        "Site": f"{site.name} ({workspace.display(site.folder)})",
        "Created": summary and summary.created_at,
        "Turns": summary.turn_count if summary else "0",
        "Last message": summary and summary.last_message_at,
        "Bot": chat.next_request().bot_name,
        "Model": _model_in_use(sitting),
        "Features": ", ".join(_features(sitting)),
        "Environment": service.settings.environment,
        "Store": chat.history.name,
        "Log": service.journal and workspace.display(workspace.log_file(chat.id)),
    }
    return "\n".join(aligned([(f"{name}:", fact) for name, fact in facts.items() if fact]))


@console_command
def notices(sitting: Sitting) -> str:
    """Show every notice since the console started."""
    return "\n".join(f"- {notice}" for notice in sitting.notices) or "There are no notices."


@console_command("help")
def show_help(sitting: Sitting) -> str:
    """List the commands."""
    rows = [(command.synopsis, command.help) for command in sitting.commands]
    return "\n".join([*aligned(rows), _KEYS])


@console_command("exit", "quit")
def leave(sitting: Sitting) -> None:
    """Leave. So do Ctrl-D, exit, quit and q."""
    sitting.is_over = True
