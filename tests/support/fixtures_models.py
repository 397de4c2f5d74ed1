"""`llm`: a scripted model server on loopback that speaks OpenAI's and Anthropic's protocols.

llm.reply("It is $49 [1].", thought="The pricing page says so.", usage=(120, 8))
llm.reply(tool_calls=[("order_status", {"number": 7})])
run("cli-chat", "Hi", "-s", "demo", "--model", "openai:any", env=llm.env)
assert "Hi" in llm.prompt()
"""

import json
import re
import threading
import time
import zlib
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.http import serving

KEY = "sk-fake-key-of-the-scripted-model"
DEFAULT_TEXT = "A scripted reply [1]."


@dataclass
class Reply:
    text: str = ""
    tool_calls: Sequence = ()
    """Pairs of a name and its arguments: a dict, or JSON text that is sent as it is."""
    thought: str = ""
    usage: tuple[int, int] | None = (10, 5)
    stop: str | None = None
    """`length` or `filter`, for a reply that was cut."""
    delay: float = 0
    hang: bool = False
    """Send the first token, then nothing until the client hangs up."""
    break_off: bool = False
    """Send the first token, then end the stream."""
    streamed: bool = True


@dataclass
class Raw:
    """An HTTP response as it is. The body is text, bytes, a dict, or an iterable of chunks."""

    body: str | bytes | dict | Iterable = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    hang: bool = False


class ScriptedModel:
    key = KEY

    def __init__(self):
        self.url = None
        self.requests = []
        """The decoded bodies; `paths`, `headers` and `ports` run alongside."""
        self.paths, self.headers, self.ports = [], [], []
        self.respond = lambda body: DEFAULT_TEXT
        """Asked when the queue is empty. Returns text, a `Reply` or a `Raw`."""
        self.hanging = threading.Event()
        self.hung_up = threading.Event()
        self._queue = deque()
        self._lock = threading.Lock()

    @property
    def env(self):
        """The variables that point every provider here."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": KEY,
            "AZURE_OPENAI_ENDPOINT": self.url,
            "AZURE_OPENAI_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": KEY,
        }

    def reply(self, text=None, **options):
        """Queue a `Reply`."""
        if text is None:
            text = "" if options.get("tool_calls") else DEFAULT_TEXT
        self._queue.append(Reply(text, **options))

    def fail(self, status, message="Scripted failure", headers=None, times=1):
        """Queue an HTTP error. A 429 or 5xx is retried, so three are needed to fail a turn."""
        error = Raw({"error": {"message": message}}, status, headers or {"Retry-After": "0"})
        self._queue.extend([error] * times)

    def raw(self, body, **options):
        """Queue a `Raw`."""
        self._queue.append(Raw(body, **options))

    def prompt(self, number=-1):
        """All the text of a request, whatever its protocol."""
        request = self.requests[number]
        texts = [request.get("system", "")]
        for message in request["messages"]:
            content = message["content"]
            blocks = content if isinstance(content, list) else [{"text": content}]
            texts += [block.get("text") or block.get("content") for block in blocks]
        return "\n".join(filter(None, texts))

    def answer(self, handler, body):
        with self._lock:
            self.requests.append(body)
            self.paths.append(handler.path)
            self.headers.append(handler.headers)
            self.ports.append(handler.client_address[1])
            number = len(self.requests)
            reply = self._queue.popleft() if self._queue else None
        if reply is None and handler.path.endswith("/embeddings"):
            vectors = enumerate(map(embedding, body["input"]))
            return Raw({"data": [{"index": n, "embedding": vector} for n, vector in vectors]})
        reply = reply or self.respond(body)
        if isinstance(reply, Raw):
            return reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        return render(reply, number, anthropic=handler.path.endswith("/messages"))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        model = self.server.model
        raw = model.answer(self, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        time.sleep(raw.delay)
        self.send_response(raw.status)
        for name, value in {"Transfer-Encoding": "chunked", **raw.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        body = json.dumps(raw.body) if isinstance(raw.body, dict) else raw.body
        for chunk in filter(None, [body] if isinstance(body, str | bytes) else body):
            data = chunk.encode() if isinstance(chunk, str) else chunk
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        if raw.hang:
            model.hanging.set()
            with suppress(ConnectionError):
                self.rfile.read()
            model.hung_up.set()
        else:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def embedding(text):
    """A bag of words, so that texts which share words are near each other."""
    vector = [0.01] * 64
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(word.encode()) % 64] += 1
    return vector


def sse(*events):
    """Server-sent events with these data."""
    return "".join(
        f"data: {each if isinstance(each, str) else json.dumps(each, ensure_ascii=False)}\n\n"
        for each in events
    )


def render(reply, number, *, anthropic):
    calls = [
        (f"call_{number}_{n}", name, given if isinstance(given, str) else json.dumps(given))
        for n, (name, given) in enumerate(reply.tool_calls)
    ]
    if not reply.streamed:
        whole = anthropic_message if anthropic else openai_completion
        return Raw(whole(reply, calls), 200, {"Content-Type": "application/json"}, reply.delay)
    events = list((anthropic_events if anthropic else openai_events)(reply, calls))
    if reply.hang or reply.break_off:
        events = events[: 3 if anthropic else 2]
    chunks = [(f"event: {each['type']}\n" if anthropic else "") + sse(each) for each in events]
    return Raw(chunks, 200, {"Content-Type": "text/event-stream"}, reply.delay, reply.hang)


def tokens(text):
    return re.findall(r"\s*\S+|\s+", text)


def halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


def openai_ending(reply):
    reasons = {"length": "length", "filter": "content_filter"}
    reason = reasons.get(reply.stop, "tool_calls" if reply.tool_calls else "stop")
    names = ("prompt_tokens", "completion_tokens")
    return reason, reply.usage and dict(zip(names, reply.usage, strict=True))


def openai_events(reply, calls):
    deltas = [{"role": "assistant", "content": ""}]
    deltas += [{"reasoning_content": token} for token in tokens(reply.thought)]
    deltas += [{"content": token} for token in tokens(reply.text)]
    pieces = [
        {"index": n, "id": call_id, "type": "function", "function": {"name": name}}
        for n, (call_id, name, _) in enumerate(calls)
    ]
    pieces += [  # The arguments of parallel calls alternate.
        {"index": n, "function": {"arguments": halves(arguments)[half]}}
        for half in (0, 1)
        for n, (_, _, arguments) in enumerate(calls)
    ]
    for delta in deltas + [{"tool_calls": [piece]} for piece in pieces]:
        yield {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    reason, usage = openai_ending(reply)
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield {"choices": [], "usage": usage}
    yield "[DONE]"


def openai_completion(reply, calls):
    message = {"role": "assistant", "content": reply.text, "reasoning_content": reply.thought}
    message["tool_calls"] = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for call_id, name, arguments in calls
    ]
    reason, usage = openai_ending(reply)
    return {"choices": [{"index": 0, "message": message, "finish_reason": reason}], "usage": usage}


def anthropic_ending(reply):
    reasons = {"length": "max_tokens", "filter": "refusal"}
    reason = reasons.get(reply.stop, "tool_use" if reply.tool_calls else "end_turn")
    names = ("input_tokens", "output_tokens")
    return reason, reply.usage and dict(zip(names, reply.usage, strict=True))


def anthropic_events(reply, calls):
    blocks = [
        ({"type": kind, kind: ""}, [{"type": f"{kind}_delta", kind: each} for each in tokens(text)])
        for kind, text in [("thinking", reply.thought), ("text", reply.text)]
        if text
    ]
    blocks += [
        (
            {"type": "tool_use", "id": call_id, "name": name, "input": {}},
            [{"type": "input_json_delta", "partial_json": half} for half in halves(arguments)],
        )
        for call_id, name, arguments in calls
    ]
    reason, usage = anthropic_ending(reply)
    message = {"type": "message", "content": [], "usage": usage and {**usage, "output_tokens": 1}}
    yield {"type": "message_start", "message": message}
    for index, (block, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    usage = usage and {"output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def anthropic_message(reply, calls):
    content = [
        {"type": "thinking", "thinking": reply.thought},
        {"type": "text", "text": reply.text},
    ]
    content += [
        {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        for call_id, name, arguments in calls
    ]
    reason, usage = anthropic_ending(reply)
    return {"type": "message", "content": content, "stop_reason": reason, "usage": usage}


@pytest.fixture
def llm():
    with serving(Handler) as server:
        server.model = ScriptedModel()
        server.model.url = server.url
        yield server.model
