"""cli-site serve, as a process."""

import signal
import socket
import threading
import time
from contextlib import suppress

import httpx
import psutil
import pytest

from tests.support.commands import finish
from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cold


@pytest.mark.parametrize("workers", [1, 2])
def test_sigterm_lets_a_running_turn_end(run, demo, llm, cli_session, workers):
    release = threading.Event()
    llm.respond = lambda _body: release.wait(60) and "Worth the wait."
    options = ["--port", 0, "--workers", workers, "--model", "openai:x"]
    process = run.start("cli-site", "serve", "demo", *options, env=llm.env)
    try:
        url = process.stdout.readline().decode().strip()
        with httpx.Client(base_url=url, timeout=60) as client:
            visitor = Visitor(client)
            with visitor.stream("How much is the Team plan?"):
                wait_until(lambda: llm.requests)
    finally:
        process.terminate()
        threading.Timer(0.8, release.set).start()
        result = finish(process, code=None)

    [summary] = cli_session("list", "--json").json
    assert "Worth the wait." in cli_session("show", summary["session_id"]).out
    assert url.startswith("http://127.0.0.1:")
    assert visitor.opening["id"] not in result.err


def test_workers_are_replaced_mask_what_a_bot_prints_and_end_with_130(run):
    def workers():
        children = psutil.Process(process.pid).children()
        with suppress(psutil.Error):
            return {each for each in children if "--multiprocessing-fork" in each.cmdline()}
        return set()

    run.write("loud.py", "def answer(message, context):\n    print(context)\n    return 'Hi'")
    options = ["--workers", 2, "--bot", "python:loud:answer", "--context", "api_key=owl-and-lark"]
    process = run.start("cli-site", "serve", "demo", "--port", 0, *options)
    try:
        url = process.stdout.readline().decode().strip()
        with httpx.Client(base_url=url, timeout=60) as client:
            Visitor(client).say("Hello")
        victim, _ = before = workers()
        victim.suspend()
        time.sleep(0.7)  # so that it dies with a health check unanswered
        victim.kill()
        wait_until(lambda: workers() - before)
    finally:
        process.send_signal(signal.SIGINT)
        result = finish(process, code=130)

    assert "{'api_key': " in result.err
    assert "owl-and-lark" not in result.err


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="needs IPv6")
def test_several_sites_on_both_kinds_of_address(run):
    run.write("sites/shop/site.toml", 'title = "Shop"')
    run.write("quiet.py", "def answer(message):\n    return 'Hi'")
    options = ["--port", 0, "--host", "::", "--bot", "python:quiet:answer"]
    env = {
        "CLI_CHAT_WEBHOOK_URL": "http://127.0.0.1:1/",
        "CLI_CHAT_WEBHOOK_SECRET": "whsec_" + "A" * 32,
    }
    process = run.start("cli-site", "serve", "demo", "shop", *options, env=env)
    try:
        url = process.stdout.readline().decode().strip()
        for each in (url, url.replace("[::1]", "127.0.0.1")):
            assert httpx.get(f"{each}/shop/api/site", timeout=60).json()["title"] == "Shop"
    finally:
        process.terminate()
        result = finish(process, code=None)

    assert f"{url}/demo/\n" in result.err
    assert "share one CLI_CHAT_WEBHOOK_URL" in result.err


def test_a_mistake_is_one_line(run):
    def error(*options, **env):
        return run("cli-site", "serve", "demo", "--port", 0, *options, env=env, code=1).error

    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in error("--port", taken.getsockname()[1])
    assert "Write it as https://" in error("--allow-origin", "shop.example")
    assert "Set CLI_CHAT_WEBHOOK_SECRET" in error(CLI_CHAT_WEBHOOK_URL="http://127.0.0.1:1/")
