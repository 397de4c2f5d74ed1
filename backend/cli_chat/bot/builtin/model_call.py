"""Call a model, and record the call on the Turn."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing

from cli_chat.bot.builtin.prompting import estimate_tokens
from cli_chat.core import limits
from cli_chat.core.events import ContextUsed, Event, ModelAsked, ModelReplied, Text, Thought
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, ToolSpec, Usage
from cli_chat.core.prompts import Prompt
from cli_chat.models.base import Model


def call_model(
    model: Model,
    prompt: Prompt,
    messages: Sequence[Message],
    tools: Sequence[ToolSpec] = (),
    *,
    is_served: bool = False,
    streams: bool = False,
) -> Generator[Event, None, ModelReplied]:
    """Make one call and return the reply. With `streams`, also yield its text as it comes."""
    tool_names = [tool.name for tool in tools]
    yield ModelAsked(model.name, list(messages), prompt.name, prompt.version, tool_names)
    started = time.perf_counter()
    pieces, calls, usage, first_token_after_ms = [], [], None, None
    details = ReplyDetails()
    max_silence = limits.SERVED_MODEL_SILENCE_SECONDS if is_served else None
    with closing(model.stream(messages, tools, max_silence=max_silence)) as stream:
        for delta in stream:
            if first_token_after_ms is None and isinstance(delta, Text | Thought | ToolCall):
                first_token_after_ms = (time.perf_counter() - started) * 1000
            match delta:
                case Text(piece):
                    pieces.append(piece)
                    if streams:
                        yield delta
                case ToolCall():
                    calls.append(delta)
                case Usage():
                    usage = delta
                case ReplyDetails():
                    details = delta
                case _:
                    yield delta
    reply = ModelReplied("".join(pieces), calls, usage, first_token_after_ms, details)
    yield reply
    texts = [*(message.content for message in messages), reply.text]
    used = usage.input + usage.output if usage else estimate_tokens(texts)
    yield ContextUsed(used, model.context_window)
    return reply
