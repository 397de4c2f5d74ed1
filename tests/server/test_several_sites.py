"""Two clients' sites in one process."""

import json
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler

import httpx
import pytest

from tests.support.fixtures_visitors import Visitor
from tests.support.http import serving
from tests.support.waiting import wait_until

PRICES = {"bakery": "$6", "mill": "$2"}


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.append((self.path, json.loads(body)["email"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with serving(Receiver) as server:
        server.received = []
        yield server


@pytest.fixture
def clients(receiver, served, run, llm, store_env):
    """A client for the server's root, then one for each site."""
    for name, price in PRICES.items():
        button = f'[[cta]]\nlabel = "Book a visit"\nurl = "https://{name}.example/visit"'
        run.write(f"sites/{name}/site.toml", f'model = "openai:{name}"\n{button}')
        run.write(f"sites/{name}/pages/rye.md", f"# Rye\n\nRye costs {price}.")
        run.write(
            f"sites/{name}/.env",
            f"CLI_CHAT_SERVER_KEY=key-of-{name}\nCLI_CHAT_WEBHOOK_URL={receiver.url}/{name}\n"
            f"CLI_CHAT_WEBHOOK_SECRET=whsec_{name[0] * 32}",
        )
    env = llm.env | store_env | {"CLI_CHAT_EMBEDDINGS": "none", "CLI_CHAT_SERVER_KEY": "agency-key"}
    root = served(env, "bakery", others=["mill"], messages_per_minute=4, daily_model_calls=1)
    with ExitStack() as stack:
        sites = (httpx.Client(base_url=root.base_url.join(f"/{x}"), timeout=60) for x in PRICES)
        yield root, *map(stack.enter_context, sites)


def test_a_token_a_key_the_limits_and_the_leads_are_one_sites(clients, llm, receiver):
    root, bakery, mill = clients
    ann, bob = Visitor(bakery), Visitor(mill)
    llm.respond = lambda _body: "It is on the list [1]."

    for visitor, address in ((ann, "ann@example.org"), (bob, "bob@example.org")):
        assert "on the list" in visitor.say("What does rye cost?")["response"]
        over_budget = visitor.say("What does rye cost?")["response"]
        visitor.post(button=1).raise_for_status()
        visitor.say(address)
        assert visitor.post(text="Thanks").status_code == 429

    assert "$2" in over_budget
    assert [each["model"] for each in llm.requests] == ["bakery", "mill"]
    assert "$2" not in llm.prompt(0)
    assert mill.get(ann.path).status_code == 404
    keys = ("key-of-mill", "key-of-bakery", "agency-key")
    replies = [mill.get("/v1/models", headers={"Authorization": f"Bearer {x}"}) for x in keys]
    assert [each.status_code for each in replies] == [200, 401, 401]
    wait_until(lambda: len(receiver.received) == 2)
    assert sorted(receiver.received) == [
        ("/bakery", "ann@example.org"),
        ("/mill", "bob@example.org"),
    ]

    preview = root.get("/mill", follow_redirects=True)
    assert f"{root.base_url.join('/mill/widget.js')}" in preview.text
    assert mill.get("/widget.js").status_code == 200
    assert mill.get("/.env").status_code == 404
    assert (root.get("/").status_code, "mill" in root.get("/").text) == (404, False)
