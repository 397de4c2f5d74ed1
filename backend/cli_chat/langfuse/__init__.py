"""Langfuse: traces, datasets, experiments and prompts. Importing this loads no heavy library."""

from cli_chat.langfuse.account import has_keys
from cli_chat.langfuse.client import Langfuse, connect

__all__ = ["Langfuse", "connect", "has_keys"]
