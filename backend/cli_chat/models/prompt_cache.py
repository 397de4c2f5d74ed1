"""Marking the fixed start of a prompt, so that the provider caches it."""

import re
from collections.abc import Sequence
from typing import Any

from cli_chat.core.messages import Message

ANTHROPIC_MARK = {"cache_control": {"type": "ephemeral"}}
OPENAI_MARK = {"prompt_cache_breakpoint": {"mode": "explicit"}}


def marked_content(message: Message, kind: str, mark: dict[str, Any]) -> str | list[dict[str, Any]]:
    """Return the text in blocks of that kind, the fixed one marked. Without a hint, as it is."""
    length = message.cache.fixed_length if message.cache else 0
    fixed, rest = message.content[:length], message.content[length:]
    if not fixed.strip():
        return message.content
    if not rest.strip():  # a blank block is refused
        return [{"type": kind, "text": message.content, **mark}]
    return [{"type": kind, "text": fixed, **mark}, {"type": kind, "text": rest}]


def unmarked_content(content: Any) -> Any:
    """Undo `marked_content`."""
    return "".join(block["text"] for block in content) if isinstance(content, list) else content


def takes_openai_marks(model: str) -> bool:
    """True from GPT-5.6 on. Earlier models find the common start of prompts themselves."""
    version = re.search(r"gpt-(\d)(?:\.(\d+))?(?!\d)", model.lower())
    return version is not None and (int(version[1]), int(version[2] or 0)) >= (5, 6)


def openai_options(messages: Sequence[Message]) -> dict[str, Any]:
    """Turn off the automatic breakpoint at the last message, unless the next turn can use it.

    Writing to the cache costs more than plain input, and a prompt with the passages for one
    question is never sent again.
    """
    if any(each.cache and each.cache.whole_site for each in messages):
        return {}
    return {"prompt_cache_options": {"mode": "explicit"}}


def without_openai_marks(request: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the request with no cache fields. Its messages are under `key`."""
    messages = [
        each | {"content": unmarked_content(each["content"])} if "role" in each else each
        for each in request[key]
    ]
    kept = {name: value for name, value in request.items() if name != "prompt_cache_options"}
    return kept | {key: messages}


def refuses_marks(error: str) -> bool:
    """True if a server's error is about the cache fields, or the blocks that carry them."""
    return bool(re.search(r"prompt_cache|cache_control|\b(content|system)\b.{0,200}string", error))
