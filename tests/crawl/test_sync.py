"""A sync keeps the user's edits, and never leaves a stale fact."""

import shutil
from datetime import timedelta

import pytest

from cli_chat.app.sites import add_site, sync_site
from cli_chat.core.errors import SiteError
from cli_chat.core.workspace import Workspace

OTHERS = ["/a", "/b", "/c"]
LOG_IN = "<title>Log in</title><h1>Log in</h1><form><input type=password></form>"


def rates(website, price, path="/rates"):
    website.serve(path, f"<h1>Rates</h1><h2>Boarding</h2><p>We have runs. A night costs {price}.")


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def page(workspace, website):
    website.page("/", "We board dogs.", "/rates", *OTHERS)
    for path in OTHERS:
        website.page(path, f"All about {path}")
    rates(website, "$45")
    add_site(workspace, website.url, "s")
    return workspace.sites / "s/pages/rates.md"


def test_an_edit_is_merged_at_each_sync_also_in_a_clone(workspace, website, page, tmp_path_factory):
    edit(page, "## Boarding", "## Overnight stays")
    assert sync_site(workspace, "s").edited == []
    clone = Workspace(tmp_path_factory.mktemp("clone"))
    shutil.copytree(workspace.sites, clone.sites)
    page = clone.sites / "s/pages/rates.md"
    page.write_bytes(b"\xef\xbb\xbf" + page.read_bytes().replace(b"\n", b"\r\n"))
    for price in ("$55", "$65"):
        rates(website, price)
        report = sync_site(clone, "s")
        assert (report.changed, report.edited, report.conflicts) == (["rates"], ["rates"], [])
        assert f"## Overnight stays\n\nWe have runs. A night costs {price}." in page.read_text()


def test_an_edit_follows_a_page_that_moves_and_changes(workspace, website, page):
    edit(page, "## Boarding", "## Overnight stays")
    website.serve("/rates", status=301, location="/prices")
    rates(website, "$55", "/prices")
    assert sync_site(workspace, "s").moved == {"rates": f"{website.url}/prices"}
    assert all(each in page.read_text() for each in ("Overnight", "$55", "/prices"))


def test_a_conflict_serves_the_source_and_fails_the_check_until_settled(call, website, page):
    edit(page, "$45", "$50")
    rates(website, "$55")
    website.serve("/a", status=500)
    assert "would conflict" in call("cli-site", "sync", "s", "--dry-run").err
    assert "$50" in page.read_text()
    said = call("cli-site", "sync", "s", "--no-index").err
    assert said.index("pages/rates.md.yours") < said.index("Skipped")
    assert "$55" in page.read_text()

    edit(page, "$55", "$60")
    rates(website, "$65")
    report = call("cli-site", "sync", "s", "--no-index", "--json").json
    kept = [page.with_name(f"rates.md.yours{end}") for end in ("", "-2")]
    assert report["unsettled"] == [f"sites/s/pages/{path.name}" for path in kept]
    for path, price in zip(kept, ("$50", "$60"), strict=True):
        assert price in path.read_text()
        assert f"{path.name}: your edit" in call("cli-site", "check", "s", code=1).out
        path.unlink()
    call("cli-site", "check", "s")


def test_an_edited_page_that_is_gone_is_kept_but_not_served(workspace, website, page):
    edit(page, "## Boarding", "## Overnight stays")
    del website.routes["/rates"]
    assert sync_site(workspace, "s").conflicts == ["rates"]
    assert not page.exists()
    page.with_name("rates.md.yours").rename(page)
    assert sync_site(workspace, "s").removed == []
    assert "Overnight" in page.read_text()


def test_a_site_that_lost_its_record_keeps_no_stale_copy(workspace, website, page):
    (workspace.sites / "s/source.json").write_text("{")
    rates(website, "$55")
    report = sync_site(workspace, "s", website.url)
    assert (report.added, report.conflicts) == ([], ["rates"])
    assert "$55" in page.read_text()


CLOSED = [
    {"status": 401},
    {"status": 403},
    {"status": 302, "location": "/"},
    {"status": 307, "location": "/login?next=/rates"},
    {"status": 301, "location": "/members"},
    {"status": 302, "location": "https://id.example/"},
    {"body": LOG_IN},
]
PASSING = [
    {"status": 500},
    {"status": 403, "cf_mitigated": "challenge"},
    {"status": 302, "location": "/broken"},
    {"body": "<title>Down for maintenance</title><h1>Down for maintenance</h1>"},
]


@pytest.mark.parametrize("reply", CLOSED + PASSING)
def test_an_unlinked_page_goes_if_it_is_closed_but_not_if_it_fails(workspace, website, page, reply):
    website.page("/", "A new home page, with other words.", *OTHERS)
    website.serve("/members", LOG_IN)
    website.serve("/broken", status=500)
    website.serve("/rates", **reply)
    assert sync_site(workspace, "s").changed == ["index"]
    assert page.exists() == (reply in PASSING)


@pytest.mark.parametrize(
    "reply", [{"status": 403}, {"body": "<title>Rates</title>"}, {"body": "<p>This has ended."}]
)
def test_a_linked_page_in_doubt_is_kept_for_a_day(workspace, website, page, monkeypatch, reply):
    def is_served(*, is_well=False):
        for path in ("/a", "/rates"):
            website.serve(path, **reply)
        if is_well:
            website.page("/a", "All about /a")
            rates(website, "$45")
        sync_site(workspace, "s")
        return page.exists() and "$45" in page.read_text()

    assert [is_served(), is_served(), is_served(is_well=True)] == [True, True, True]
    monkeypatch.setattr("cli_chat.crawl.sync.DOUBT_LASTS", timedelta(0))
    assert [is_served(), is_served(), is_served(is_well=True)] == [True, False, True]


def test_closing_much_of_a_site_needs_force(workspace, website, page):
    website.page("/", "We board dogs.", "/rates")
    for path in OTHERS:
        website.serve(path, status=403)
    with pytest.raises(SiteError, match="3 of 5 pages"):
        sync_site(workspace, "s")
    assert sync_site(workspace, "s", force=True).removed == ["a", "b", "c"]
