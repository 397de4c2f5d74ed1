"""What the user is told before a conversation's first answer."""

from collections.abc import Callable

from cli_chat.bot.base import BUILTIN
from cli_chat.chat.chat import Chat
from cli_chat.cli.output import warn
from cli_chat.cli.wanted import check_state_file
from cli_chat.core.errors import describe
from cli_chat.core.turn import OFFLINE


def introduce(chat: Chat, tell: Callable[[str], None]) -> None:
    """Open the log. Its path comes first, so that it can be followed while the turn runs."""
    service = chat.chatbot.service
    if journal := service.journal:
        workspace = service.settings.workspace
        tell(f"Log: {workspace.display(workspace.log_file(chat.id))}")
        try:
            check_state_file(workspace)
            journal.open_log(chat.id)
        except OSError as error:
            warn(f"The log cannot be written. {describe(error)}")
    tell(f"Session: {chat.id} ({chat.history.name})")


def answerer_line(chat: Chat, reported_model: str | None = None, option: str = "--model") -> str:
    """Who will answer. `option` is how the user can choose a model from here."""
    request = chat.next_request()
    if request.bot_name != BUILTIN:
        name = chat.chatbot.service.redactor(request.context)(request.bot_name)
        return f"Bot: {name}\nModel: {reported_model}" if reported_model else f"Bot: {name}"
    if request.model == OFFLINE:
        hint = f"Choose one with {option} openai:NAME or CLI_CHAT_MODEL."
        return f"Model: offline, which quotes the site. {hint}"
    return f"Model: {request.model}"
