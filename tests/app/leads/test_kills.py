"""Two workers on Redis, with kills, a model that fails and a receiver that is often down."""

import random
import threading
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count

import httpx
import psutil
import pytest

from tests.support.fixtures_models import Raw
from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cold


def leave_a_lead(client, address):
    """Return whether the visitor saw their address confirmed. A failed message is sent again."""
    visitor = Visitor(client)
    visitor.say("Can I talk to a human?")
    for _ in range(3):
        with suppress(httpx.HTTPError):
            text = f"{address}. How long is the free trial?"
            with visitor.stream(text, **{"Idempotency-Key": address}) as stream:
                if any(f"noted {address}" in line for line in stream.iter_lines()):
                    return True
    return False


@pytest.mark.parametrize("kills", [2, pytest.param(50, marks=pytest.mark.stress)])
def test_every_confirmed_lead_arrives_under_one_id(run, llm, hook, start_redis, kills):
    redis, moments, numbers = start_redis(), random.Random(3), count()
    confirmed, stopping = [], threading.Event()
    llm.respond = lambda _: Raw({"error": {"message": "Down"}}, 500, {"retry-after-ms": "50"})
    env = llm.env | hook.env | {"REDIS_URL": redis.url, "CLI_CHAT_EMBEDDINGS": "none"}
    options = ["--port", 0, "--workers", 2, "--model", "openai:x", "--messages-per-minute", 10**6]
    with (run.folder / "server.log").open("wb") as log:
        server = run.start("cli-site", "serve", "demo", *options, env=env, stderr=log)
    url = server.stdout.readline().decode().strip()

    def visit():
        with httpx.Client(base_url=url, timeout=60) as client:
            while not stopping.wait(0.1):
                address = f"visitor{next(numbers)}@example.org"
                with suppress(httpx.HTTPError):
                    confirmed.extend([address] * leave_a_lead(client, address))

    def workers():
        with suppress(psutil.Error):
            children = psutil.Process(server.pid).children()
            return [each for each in children if "--multiprocessing-fork" in each.cmdline()]
        return []

    def wait_for_a_lead():
        before = len(confirmed)
        wait_until(lambda: len(confirmed) > before and len(workers()) == 2, 180)

    def arrived():
        ids = defaultdict(set)
        for body, status in zip(hook.bodies, hook.statuses, strict=False):
            if status == 204:
                ids[body["email"]].add(body["id"])
        return ids

    visitors = [threading.Thread(target=visit) for _ in range(2)]
    try:
        for thread in visitors:
            thread.start()
        for kill in range(kills):
            hook.status = 503 if kill % 4 < 2 else 204
            wait_for_a_lead()
            time.sleep(moments.uniform(0, 0.3))
            if kill % 2:
                redis.restart()  # it has saved nothing
            else:
                moments.choice(workers()).kill()
        wait_for_a_lead()
        stopping.set()
        hook.status = 204
        for thread in visitors:
            thread.join()
        wait_until(lambda: arrived().keys() >= set(confirmed), 600)
    finally:
        stopping.set()
        server.terminate()
        server.wait(180)
        server.stdout.close()

    assert "Traceback" not in (run.folder / "server.log").read_text()
    listed = run("cli-session", "leads", "--json", env=env).json
    assert {len(ids) for ids in arrived().values()} == {1}
    assert len({each["email"] for each in listed}) == len(listed) >= len(confirmed)
    print({"kills": kills, "confirmed": len(confirmed), "requests": len(hook.requests)})
