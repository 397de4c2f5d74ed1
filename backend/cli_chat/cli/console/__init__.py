"""The console. rich and prompt_toolkit are imported only when there is a terminal."""

from cli_chat.cli.console.console import Console

__all__ = ["Console"]
