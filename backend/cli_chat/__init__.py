"""A terminal workbench for a website's chatbot. docs/python.md describes this API."""

TYPE_CHECKING = False  # every command starts here, and `typing` is slow to import
if TYPE_CHECKING:
    from cli_chat.app.evaluate import evaluate as evaluate
    from cli_chat.app.sites import add_site as add_site
    from cli_chat.app.sites import sync_site as sync_site
    from cli_chat.bot.tools.base import ToolContext as ToolContext
    from cli_chat.bot.tools.base import tool as tool
    from cli_chat.chat.chat import Chat as Chat
    from cli_chat.chat.chat import Chatbot as Chatbot
    from cli_chat.chat.chat import TurnFailedError as TurnFailedError
    from cli_chat.chat.logs import log_to as log_to
    from cli_chat.cli.console import Console as Console
    from cli_chat.cli.console.registry import console_command as console_command
    from cli_chat.cli.console.theme import Theme as Theme
    from cli_chat.cli.rendering import Renderer as Renderer
    from cli_chat.core import events as events
    from cli_chat.core.errors import CliChatError as CliChatError
    from cli_chat.core.messages import Message as Message
    from cli_chat.core.prompter import Field as Field
    from cli_chat.core.prompter import PromptCancelledError as PromptCancelledError
    from cli_chat.core.prompter import Prompter as Prompter
    from cli_chat.core.turn import Source as Source
    from cli_chat.core.turn import Turn as Turn
    from cli_chat.core.workspace import Workspace as Workspace
    from cli_chat.evals.runs.run import Run as Run
    from cli_chat.server import create_app as create_app

__version__ = "0.1.0"

# Each name is imported on first use, since every command starts by importing this module.
_HOMES = {
    "Chat": "chat.chat",
    "Chatbot": "chat.chat",
    "CliChatError": "core.errors",
    "Console": "cli.console",
    "Field": "core.prompter",
    "Message": "core.messages",
    "PromptCancelledError": "core.prompter",
    "Prompter": "core.prompter",
    "Renderer": "cli.rendering",
    "Run": "evals.runs.run",
    "Source": "core.turn",
    "Theme": "cli.console.theme",
    "ToolContext": "bot.tools.base",
    "Turn": "core.turn",
    "TurnFailedError": "chat.chat",
    "Workspace": "core.workspace",
    "add_site": "app.sites",
    "console_command": "cli.console.registry",
    "create_app": "server",
    "evaluate": "app.evaluate",
    "log_to": "chat.logs",
    "sync_site": "app.sites",
    "tool": "bot.tools.base",
}

if not TYPE_CHECKING:
    __all__ = [*_HOMES, "events"]

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name == "events":
            return import_module("cli_chat.core.events")
        if name in _HOMES:
            return getattr(import_module(f"cli_chat.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
