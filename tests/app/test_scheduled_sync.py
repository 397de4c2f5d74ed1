"""When each page was read, and syncs on a schedule."""

import threading
from datetime import timedelta

import httpx
import psutil
import pytest

from cli_chat.app.scheduled_sync import syncing
from cli_chat.app.site_files import list_pages
from cli_chat.app.sites import add_site, sync_site
from cli_chat.core.errors import UsageError
from tests.support.commands import finish
from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until


def test_a_page_keeps_its_time_until_its_source_confirms_it_again(workspace, website):
    def times():
        return {page.name: page.read_at for page in list_pages(workspace, "shop").pages}

    website.page("/", "Home", "/jam")
    website.page("/jam", "Jam is $6.")
    add_site(workspace, website.url, "shop")
    (workspace.sites / "shop/pages/own.md").write_text("Mine")
    added = times()
    assert added["own"] is None

    website.serve("/jam", status=500)
    for _ in range(2):
        sync_site(workspace, "shop")
        assert times()["jam"] == added["jam"] < times()["index"]

    website.page("/jam", "Jam is $6.")
    sync_site(workspace, "shop")
    assert website.statuses("/jam")[-1] == 304
    assert times()["jam"] == times()["index"]


def test_only_a_site_that_is_due_is_synced_and_the_guard_holds(workspace, make_website):
    fresh, stale, log = make_website(), make_website(), []
    for name, website in {"fresh": fresh, "stale": stale}.items():
        website.page("/", "Home", *(f"/{letter}" for letter in "abc"))
        for letter in "abc":
            website.page(f"/{letter}", f"Page {letter}")
        add_site(workspace, website.url, name)
        website.routes = {"/": website.routes["/"]}
    manifest = workspace.sites / "stale/source.json"
    manifest.write_text(manifest.read_text().replace('"synced_at": "20', '"synced_at": "19'))

    with syncing(workspace, ["demo", "fresh", "stale"], timedelta(hours=1), None, log.append):
        wait_until(lambda: len(log) > 1)

    assert log[0] == "Not synced, for lack of a source: demo"
    assert log[1].startswith("stale was not synced. The sync would remove or empty 3 of 4 pages")
    assert len(list_pages(workspace, "stale").pages) == 4
    assert fresh.statuses("/") == [200]


def test_a_schedule_needs_a_source(workspace):
    with (
        pytest.raises(UsageError, match="no source to sync demo from"),
        syncing(workspace, ["demo"], timedelta(hours=1), None, print),
    ):
        pass


@pytest.mark.cold
def test_workers_answer_from_what_one_sync_fetched_and_it_ends_with_them(run, workspace, website):
    website.page("/", "A jar of plum jam costs $6.")
    add_site(workspace, website.url, "shop")
    website.page("/", "A jar of plum jam costs $7.")
    options = ["--port", 0, "--workers", 2, "--sync-every", "1s"]
    env = {"CLI_CHAT_EMBEDDINGS": "none", "CLI_CHAT_RERANKER": "none"}
    process = run.start("cli-site", "serve", "shop", "demo", *options, env=env)
    try:
        url = process.stdout.readline().decode().strip()
        wait_until(lambda: 304 in website.statuses("/"), 60)
        with httpx.Client(base_url=f"{url}/shop", timeout=60) as client:
            assert "$7" in str(Visitor(client).say("How much is a jar of plum jam?"))

        hanging = threading.Event()
        website.routes["/"] = lambda _request: (hanging.set(), website.closing.wait())
        assert hanging.wait(60)
        children = psutil.Process(process.pid).children()
        assert sum("cli_chat.app.sync_worker" in each.cmdline() for each in children) == 1
    finally:
        process.terminate()
        result = finish(process, code=None)  # returns only once no child holds the pipes

    assert "Synced shop: 0 added, 1 changed, 0 removed, 0 unchanged." in result.err
    assert "being synced already" not in result.err
