"""`llm`: a scripted model server on loopback that speaks OpenAI's and Anthropic's protocols.

It answers HTTP 400 to what the real services refuse: see model_rules.py.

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
from tests.support.model_replies import render
from tests.support.model_rules import BadRequestError, check_request, request_types

KEY = "sk-fake-key-of-the-scripted-model"
DEFAULT_TEXT = "A scripted reply [1]."


@dataclass
class Reply:
    text: str = ""
    tool_calls: Sequence = ()
    """Pairs of a name and its arguments: a dict, or JSON text that is sent as it is."""
    thought: str = ""
    usage: tuple[int, int] | None = (10, 5)
    cached: int = 0
    cache_written: int = 0
    """Both are part of the input tokens."""
    model: str = ""
    """The name that the reply gives, if it is not the one asked for."""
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
        self._sent = []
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
        error = Raw({"error": {"message": message}}, status, headers or {"retry-after-ms": "1"})
        self._queue.extend([error] * times)

    def raw(self, body, **options):
        """Queue a `Raw`."""
        self._queue.append(Raw(body, **options))

    def prompt(self, number=-1):
        """All the text of a request, whatever its protocol."""
        request = self.requests[number]
        texts = []
        system = {"content": request.get("system", "")}
        for message in [system, *(request.get("messages") or request["input"])]:
            content = message.get("content") or message.get("output")
            blocks = content if isinstance(content, list) else [{"text": content}]
            texts += [block.get("text") or block.get("content") for block in blocks]
        return "\n".join(filter(None, texts))

    def answer(self, handler, body):
        protocol = protocol_of(handler.path)
        with self._lock:
            self.requests.append(body)
            self.paths.append(handler.path)
            self.headers.append(handler.headers)
            self.ports.append(handler.client_address[1])
            number = len(self.requests)
            try:
                check_request(protocol, body, self._sent)
            except BadRequestError as error:
                return Raw({"error": {"type": "invalid_request_error", "message": str(error)}}, 400)
            reply = self._queue.popleft() if self._queue else None
        if reply is None and protocol == "embeddings":
            vectors = enumerate(map(embedding, body["input"]))
            rows = [{"object": "embedding", "index": n, "embedding": each} for n, each in vectors]
            usage = {"prompt_tokens": 1, "total_tokens": 1}
            return Raw({"object": "list", "model": body["model"], "data": rows, "usage": usage})
        reply = reply or self.respond(body)
        if isinstance(reply, Raw):
            return reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        rendered = render(protocol or "chat", reply, body.get("model", "tiny"), number)
        self._sent.append(rendered.whole)
        if not reply.streamed:
            return Raw(rendered.whole, 200, {"Content-Type": "application/json"}, reply.delay)
        end = rendered.first_token if reply.hang or reply.break_off else None
        chunks = stream_of(protocol or "chat", rendered.events[:end])
        return Raw(chunks, 200, {"Content-Type": "text/event-stream"}, reply.delay, reply.hang)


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


def stream_of(protocol, events):
    """The chunks of a stream. Only Chat Completions does not name its events."""
    return [("" if protocol == "chat" else f"event: {e['type']}\n") + sse(e) for e in events]


def protocol_of(path):
    """None for a path that is no provider's."""
    names = {"completions": "chat"} | {
        each: each for each in ("responses", "messages", "embeddings")
    }
    return names.get(path.partition("?")[0].rpartition("/")[2])


@pytest.fixture
def llm():
    request_types()  # loads the SDKs now, not while a client waits
    with serving(Handler) as server:
        server.model = ScriptedModel()
        server.model.url = server.url
        yield server.model
