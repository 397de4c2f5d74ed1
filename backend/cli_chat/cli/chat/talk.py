"""A run of cli-chat that sends something."""

from cli_chat.bot.base import OFFLINE
from cli_chat.chat.chat import Chat
from cli_chat.cli.chat.choices import Choices
from cli_chat.cli.chat.opening import open_chat
from cli_chat.cli.output import say, warn
from cli_chat.cli.rendering import JsonRenderer, PlainRenderer, Renderer, play
from cli_chat.cli.running import FAILED
from cli_chat.cli.service import open_service
from cli_chat.cli.wanted import find_wanted
from cli_chat.core.errors import describe
from cli_chat.core.workspace import Workspace


def talk(choices: Choices) -> int | None:
    message = choices.read_message()
    workspace = Workspace.find()
    wanted = find_wanted(workspace, choices.session) if choices.continues else None
    with open_service(workspace, choices.environment, wanted, debug=choices.debug) as service:
        chat = open_chat(service, choices, wanted)
        renderer: Renderer = JsonRenderer() if choices.as_json else PlainRenderer()
        introduce(chat)
        if choices.interactive:
            from cli_chat.cli.console import run_console

            return run_console(chat, renderer=renderer)
        turn = play(chat, renderer, message, cta=choices.cta)
        return None if turn.status == "ok" else FAILED


def introduce(chat: Chat) -> None:
    """The log's path comes first, so that it can be followed while the turn runs."""
    service = chat.chatbot.service
    workspace = service.settings.workspace
    say(f"Log: {workspace.display(workspace.log_file(chat.id))}", dim=True)
    say(f"Session: {chat.id} ({chat.history.name})", dim=True)
    if (model := chat.model) == OFFLINE:
        model += ", which quotes the site. Choose one with --model openai:NAME or CLI_CHAT_MODEL."
    say(f"Model: {model}", dim=True)
    if journal := service.journal:
        journal.bookmarks.last()  # one from a later release is refused before it is replaced
        for notice in journal.bookmarks.notices:
            warn(notice)
        try:
            journal.open_log(chat.id)
        except OSError as error:
            warn(f"The log cannot be written. {describe(error)}")
