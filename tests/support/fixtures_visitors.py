"""`served`: the exported app under uvicorn on loopback, and a visitor's client for it."""

import json
import socket
import threading
from contextlib import ExitStack

import httpx
import pytest

from cli_chat import Chatbot, create_app

STREAM = {"Accept": "text/event-stream"}


class Visitor:
    """One conversation."""

    def __init__(self, client):
        self.client = client
        self.opening = client.post("/api/conversations").raise_for_status().json()
        self.path = f"/api/conversations/{self.opening['id']}"

    def post(self, headers=None, **body):
        return self.client.post(f"{self.path}/messages", json=body, headers=headers)

    def say(self, text):
        return self.post(text=text).raise_for_status().json()

    def stream(self, text, **headers):
        """For a `with` block. Leaving it drops the connection."""
        path, headers = f"{self.path}/messages", STREAM | headers
        return self.client.stream("POST", path, json={"text": text}, headers=headers)

    def events(self, text):
        blocks = self.post(STREAM, text=text).text.strip().split("\n\n")
        pairs = (block.removeprefix("event: ").split("\ndata: ") for block in blocks)
        return [(name, json.loads(data)) for name, data in pairs]

    def turns(self):
        return self.client.get(self.path).raise_for_status().json()["turns"]

    def rate(self, number, value):
        return self.client.put(f"{self.path}/turns/{number}/rating", json={"value": value})


@pytest.fixture
def served(demo, monkeypatch):
    """Call it with the environment and `create_app`'s options. Gives a client."""
    import uvicorn

    monkeypatch.setattr("cli_chat.app.visitors.log._quiet_until", {})

    def start(env=None, site="demo", model=None, bot=None, others=(), **options):
        for name, value in {"CLI_CHAT_RERANKER": "none", **(env or {})}.items():
            monkeypatch.setenv(name, value)
        chatbots = (Chatbot(each, model=model, bot=bot) for each in (site, *others))
        app = create_app(*chatbots, **options)
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, proxy_headers=False))
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        client = stack.enter_context(httpx.Client(base_url=url, timeout=60, verify=False))
        client.get("/healthz").raise_for_status()
        return client

    with ExitStack() as stack:
        yield start
