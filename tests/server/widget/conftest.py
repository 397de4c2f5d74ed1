"""The widget in a browser, on a page of another origin, against a real `cli-site serve`."""

import os
import re
import threading
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, firefox
from tests.support.commands import Shell
from tests.support.fixtures_models import Handler, ScriptedModel, sse
from tests.support.http import serving
from tests.support.widget import DESKTOP, FILES, SITE, HostPage, Visitor

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    """The company's site, the chat server and its model. All the tests share them."""
    shell = Shell(tmp_path_factory.mktemp("widget"))
    for name, text in FILES.items():
        shell.write(f"sites/crumb/{name}", text)
    with serving(HostPage) as host, serving(Handler) as provider:
        model = provider.model = ScriptedModel()
        model.url = provider.url
        shell.env = {**model.env, "CLI_CHAT_EMBEDDINGS": "none"}
        options = ("--port", 0, "--model", "openai:any", "--messages-per-minute", 1000)
        serve = ("cli-site", "serve", "crumb", *options, "--allow-origin", host.url)
        with shell.start(*serve, stderr=None) as process:
            try:
                url = host.chat_url = process.stdout.readline().decode().strip()
                yield SimpleNamespace(url=url, host_url=host.url, model=model, shell=shell)
            finally:
                process.kill()


@pytest.fixture(scope="module")
def tab():
    """Most tests share it, as a new one costs more than a test does."""
    with (firefox if os.environ.get("FIREFOX") else chromium)() as browser:
        yield browser.new_context(reduced_motion="reduce").new_page()


@pytest.fixture
def model(servers):
    servers.model.requests.clear()
    return servers.model


@pytest.fixture
def configure(servers):
    """Adds a line to site.toml, for one test."""
    yield lambda line: servers.shell.write("sites/crumb/site.toml", line + SITE)
    servers.shell.write("sites/crumb/site.toml", SITE)


@pytest.fixture
def slow_reply(model):
    """Queues a reply of several pieces. Each release of the result lets the next one come."""
    gate = threading.Semaphore(0)

    def stream(first, *others):
        yield sse({"choices": [{"delta": {"content": first}}]})
        for piece in others:
            gate.acquire(timeout=120)
            yield sse({"choices": [{"delta": {"content": piece}}]})
        yield sse({"choices": [{"delta": {}, "finish_reason": "stop"}]})
        yield sse("[DONE]")

    def queue(*pieces):
        model.raw(stream(*pieces), headers={"Content-Type": "text/event-stream"})
        return gate

    yield queue
    gate.release(100)


@pytest.fixture
def visit(tab, servers):
    """A new visitor, who must meet no error, break no policy and reach no third party."""
    origins, complaints = set(), []

    def complain(text):
        # Some tests make a request fail, which each browser reports in its own words.
        if not re.search("Failed to load resource|CORS request did not succeed", text):
            complaints.append(text)

    listeners = {
        "request": lambda request: origins.add("/".join(request.url.split("/")[:3])),
        "console": lambda message: complain(message.text),
        "weberror": lambda error: complain(str(error.error)),
    }

    def visit(url=servers.host_url, *, page=tab, opened=True, size=DESKTOP, scheme="light"):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        page.goto(url)
        visitor = Visitor(page)
        if opened:
            visitor.launcher.click()
        return visitor

    for event, listener in listeners.items():
        tab.context.on(event, listener)
    yield visit
    for event, listener in listeners.items():
        tab.context.remove_listener(event, listener)
    for other in tab.context.pages[1:]:
        other.close()
    tab.goto(f"{servers.host_url}/page.css")  # the same storage, with no widget to write to it
    tab.evaluate("localStorage.clear(), sessionStorage.clear()")
    assert complaints == []
    assert origins <= {servers.url, servers.host_url}
