import json
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from standardwebhooks import Webhook

from cli_chat.app.leads import courier
from tests.support.http import serving

SECRET = "whsec_c2l4dGVlbiBieXRlcyBvZiBrZXk="


@pytest.fixture(autouse=True)
def quick_courier(monkeypatch):
    monkeypatch.setattr(courier, "_POLL_SECONDS", 0.05)
    monkeypatch.setattr(courier, "_MAX_PAUSE_SECONDS", 0.05)


class Hook:
    """A webhook's receiver. It answers with `replies`, and then with `status`."""

    def __init__(self):
        self.requests, self.statuses, self.replies, self.status = [], [], [], 204

    def verified(self, secret=SECRET):
        return [Webhook(secret).verify(body, dict(headers)) for headers, body in self.requests]

    @property
    def bodies(self):
        return [json.loads(body) for _, body in self.requests]


@pytest.fixture
def hook():
    hook, lock = Hook(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, headers = hook.replies.pop(0) if hook.replies else (hook.status, {})
            with lock:
                hook.requests.append((self.headers, body))
                hook.statuses.append(status)
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

        def log_message(self, *_):
            pass

    with serving(Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/hook"
        hook.env = {"CLI_CHAT_WEBHOOK_URL": url, "CLI_CHAT_WEBHOOK_SECRET": SECRET}
        yield hook
