"""A scripted `Reply` as each protocol sends it. test_doubles.py checks these with the SDKs."""

import json
import re
from dataclasses import dataclass
from itertools import count


@dataclass
class Rendered:
    events: list
    whole: dict
    """For a server that ignores `stream`."""
    first_token: int
    """How many events it takes to get the first token out."""


def render(protocol, reply, model="tiny", number=1):
    calls = [
        (f"call_{number}_{n}", name, given if isinstance(given, str) else json.dumps(given))
        for n, (name, given) in enumerate(reply.tool_calls)
    ]
    renderer = {"chat": _chat, "responses": _responses, "messages": _messages}[protocol]
    return renderer(reply, calls, reply.model or model)


def signature(text):
    """What the server alone could make, and checks when it comes back."""
    return f"signed:{text}"


def _tokens(text):
    return re.findall(r"\s*\S+\n?|\s+", text)


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def _chat(reply, calls, model):
    reasons = {"length": "length", "filter": "content_filter"}
    reason = reasons.get(reply.stop, "tool_calls" if calls else "stop")
    usage = reply.usage and {
        "prompt_tokens": reply.usage[0],
        "completion_tokens": reply.usage[1],
        "total_tokens": sum(reply.usage),
        "prompt_tokens_details": {
            "cached_tokens": reply.cached,
            "cache_write_tokens": reply.cache_written,
        },
    }
    whole_calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for id, name, arguments in calls
    ]
    if calls and model.startswith("gemini"):  # of parallel calls, only the first is signed
        whole_calls[0]["extra_content"] = {"google": {"thought_signature": signature(calls[0][0])}}
    pieces = [
        {**call, "index": n, "function": {"name": call["function"]["name"]}}
        for n, call in enumerate(whole_calls)
    ]
    pieces += [  # The arguments of parallel calls alternate.
        {"index": n, "function": {"arguments": _halves(arguments)[half]}}
        for half in (0, 1)
        for n, (_, _, arguments) in enumerate(calls)
    ]
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": token} for token in _tokens(reply.thought)]
    deltas += [{"content": token} for token in _tokens(reply.text)]
    deltas += [{"tool_calls": [piece]} for piece in pieces]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": reason})
    head = {"id": "chatcmpl-1", "created": 1, "model": model, "object": "chat.completion.chunk"}
    events = [{**head, "choices": [choice]} for choice in choices]
    events += [{**head, "choices": [], "usage": usage}, "[DONE]"]
    message = {"role": "assistant", "content": reply.text, "reasoning_content": reply.thought}
    choice = {"index": 0, "message": message | {"tool_calls": whole_calls}, "finish_reason": reason}
    whole = {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    return Rendered(events, whole, 2)


def _responses(reply, calls, model):
    output, events = [], []

    def add(item, empty, *inner):
        place = {"output_index": len(output)}
        output.append(item)
        events.append({"type": "response.output_item.added", "item": item | empty, **place})
        events.extend({**each, "item_id": item["id"], **place} for each in inner)
        events.append({"type": "response.output_item.done", "item": item, **place})

    if reply.thought:
        part, at = {"type": "summary_text", "text": reply.thought}, {"summary_index": 0}
        item = {"type": "reasoning", "id": "rs_1", "summary": [part]}
        kind = "response.reasoning_summary_"
        add(
            item | {"encrypted_content": signature(reply.thought)},
            {"summary": [], "encrypted_content": "incomplete"},
            {"type": f"{kind}part.added", "part": part | {"text": ""}, **at},
            *({"type": f"{kind}text.delta", "delta": t, **at} for t in _tokens(reply.thought)),
        )
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed"}
        delta = {"type": "response.output_text.delta", "content_index": 0, "logprobs": []}
        add(
            item | {"content": [part], "phase": "commentary" if calls else "final_answer"},
            {"content": [], "status": "in_progress"},
            {
                "type": "response.content_part.added",
                "content_index": 0,
                "part": part | {"text": ""},
            },
            *(delta | {"delta": token} for token in _tokens(reply.text)),
        )
    for id, name, arguments in calls:
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        delta = {"type": "response.function_call_arguments.delta"}
        halves = (delta | {"delta": half} for half in _halves(arguments))
        add(item | {"arguments": arguments}, {"arguments": ""}, *halves)
    usage = reply.usage and {
        "input_tokens": reply.usage[0],
        "output_tokens": reply.usage[1],
        "total_tokens": sum(reply.usage),
        "input_tokens_details": {
            "cached_tokens": reply.cached,
            "cache_write_tokens": reply.cache_written,
        },
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "error": None}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    reason = {"length": "max_output_tokens", "filter": "content_filter"}.get(reply.stop)
    status = "incomplete" if reason else "completed"
    whole = head | {"status": status, "output": output, "usage": usage}
    whole["incomplete_details"] = reason and {"reason": reason}
    started = head | {"status": "in_progress", "output": []}
    events.insert(0, {"type": "response.created", "response": started})
    events.append({"type": f"response.{status}", "response": whole})
    return Rendered([e | {"sequence_number": n} for e, n in zip(events, count())], whole, 4)


def _messages(reply, calls, model):
    """With a thought and several calls, it thinks again before each further call."""
    blocks = []

    def think(thought):
        deltas = [{"type": "thinking_delta", "thinking": token} for token in _tokens(thought)]
        deltas.append({"type": "signature_delta", "signature": signature(thought)})
        block = {"type": "thinking", "thinking": thought, "signature": signature(thought)}
        blocks.append((block, {"thinking": "", "signature": ""}, deltas))

    if reply.thought:
        think(reply.thought)
    if reply.text:
        deltas = [{"type": "text_delta", "text": token} for token in _tokens(reply.text)]
        blocks.append(({"type": "text", "text": reply.text}, {"text": ""}, deltas))
    for n, (id, name, arguments) in enumerate(calls):
        if reply.thought and n:
            think(f" Then {name}.")
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(arguments)]
        block = {"type": "tool_use", "id": id, "name": name, "input": _parsed(arguments)}
        blocks.append((block, {"input": {}}, deltas))
    reasons = {"length": "max_tokens", "filter": "refusal"}
    reason = reasons.get(reply.stop, "tool_use" if calls else "end_turn")
    usage = reply.usage and {
        "input_tokens": reply.usage[0] - reply.cached - reply.cache_written,
        "cache_creation_input_tokens": reply.cache_written,
        "cache_read_input_tokens": reply.cached,
        "output_tokens": reply.usage[1],
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model}
    started = head | {"content": [], "usage": usage and usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": started}]
    for index, (block, empty, deltas) in enumerate(blocks):
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | empty}
        )
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    spent = usage and {"output_tokens": usage["output_tokens"]}
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": spent})
    events.append({"type": "message_stop"})
    content = [block for block, _, _ in blocks]
    return Rendered(events, head | {"content": content, "stop_reason": reason, "usage": usage}, 3)


def _parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return {}
