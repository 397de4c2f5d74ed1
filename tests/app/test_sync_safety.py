"""A sync loses nothing: scope, renamed files, moved addresses, screens and mass removals."""

import shutil

import pytest

from cli_chat.app.site_files import list_pages
from cli_chat.app.sites import ReadOptions, add_site, sync_site
from cli_chat.core.errors import SiteError
from cli_chat.core.workspace import Workspace
from cli_chat.site.config import read_config

TEXTS = {
    "prices": "A step ladder costs $70, and a loft ladder costs $210 with fitting.",
    "returns": "Send any order back within thirty days for a full refund.",
    "delivery": "Parcels leave our yard on weekdays and arrive in two days.",
    "safety": "Keep three points of contact, and never stand on the top rung.",
    "history": "Our founder made her first rungs from ash in a garden shed.",
}


class Shop:
    def __init__(self, workspace, website):
        self.workspace, self.website = workspace, website
        self.pages = workspace.sites / "shop/pages"
        self.link(*TEXTS)
        for name, text in TEXTS.items():
            self.publish(name, text)

    def link(self, *names):
        self.website.page("/", "We make ladders.", *(f"/{name}" for name in names))

    def publish(self, name, text, title=None):
        self.website.page(f"/{name}", text, head=f"<title>{title or name}</title>")

    def sync(self, options=None, **flags):
        return sync_site(self.workspace, "shop", None, options, **flags)

    def edit(self, name):
        with (self.pages / f"{name}.md").open("a") as file:
            file.write("\nAsk for Mina.\n")

    def files(self):
        return {path: path.read_bytes() for path in self.pages.parent.rglob("*") if path.is_file()}

    def names(self):
        return {path.stem for path in self.pages.rglob("*.md")}


@pytest.fixture
def shop(workspace, website):
    shop = Shop(workspace, website)
    add_site(workspace, website.url, "shop")
    return shop


def test_an_exclusion_joins_the_users_own_site_toml_and_holds(shop):
    config = shop.pages.parent / "site.toml"
    config.write_text('# Mine\ntitle = "Rungs" # short\nExclude = "/x"\n\n[features]\n')

    assert shop.sync(ReadOptions(exclude=["/hist*"])).removed == ["history"]
    shop.sync()

    expected = '# Mine\ntitle = "Rungs" # short\nExclude = ["/x", "/hist*"]\n\n[features]\n'
    assert config.read_text() == expected
    assert shop.website.statuses("/history") == [200]
    assert [each.reason for each in list_pages(shop.workspace, "shop").skipped] == [
        "excluded by /hist*"
    ]


def test_included_pages_are_found_through_those_above_them(workspace, website):
    website.page("/", "Home", "/docs/", "/blog/")
    website.page("/docs/", "Docs", "/docs/api/keys", "/docs/api/old")
    website.page("/docs/api/keys", "Keys")
    options = ReadOptions(include=["/docs/api/*"], exclude=["*/old"])

    assert add_site(workspace, website.url, "docs", options).added == ["docs/api/keys"]
    assert read_config(workspace.sites / "docs/site.toml").include == ["/docs/api/*"]
    assert website.statuses("/blog/") == website.statuses("/docs/api/old") == []


def test_a_renamed_file_stays_the_one_page(shop):
    shop.edit("prices")
    (shop.pages / "prices.md").rename(shop.pages / "costs.md")
    (shop.pages / "returns.md").rename(shop.pages / "refunds.md")
    shop.publish("prices", "Everything is half price.")
    shop.publish("returns", "Returns take a week.")

    report = shop.sync()

    assert report.renamed == {"prices": "costs", "returns": "refunds"}
    assert (report.added, report.edited, report.changed) == ([], ["costs"], ["costs", "refunds"])
    assert "half price" in (shop.pages / "costs.md").read_text()
    assert "Ask for Mina." in (shop.pages / "costs.md").read_text()
    assert shop.sync().added == []


def test_a_page_of_the_users_own_is_not_taken_for_a_renamed_one(shop):
    (shop.pages / "notes.md").write_text(f"---\nurl: {shop.website.url}/prices\n---\nMine")
    shop.sync()
    (shop.pages / "prices.md").unlink()
    assert shop.sync().added == ["prices"]


@pytest.mark.parametrize("old_address", [301, 302, 404, 200])
def test_an_edited_page_follows_its_address(shop, old_address):
    shop.edit("prices")
    shop.link("costs")
    shop.publish("costs", TEXTS["prices"] + " New!" * (old_address != 200), title="prices")
    if old_address != 200:
        shop.website.serve("/prices", status=old_address, location="/costs")

    report = shop.sync()

    assert (report.added, report.edited) == ([], ["prices"])
    assert report.moved == {"prices": f"{shop.website.url}/costs"}
    shop.sync()
    assert shop.names() == {"index", *TEXTS}


def test_an_edited_page_that_goes_and_comes_back_is_not_doubled(shop):
    shop.edit("prices")
    route = shop.website.routes.pop("/prices")
    assert shop.sync().edited == ["prices"]
    shop.website.routes["/prices"] = route
    assert shop.sync().added == ["prices"]
    assert [path.name for path in sorted(shop.pages.glob("prices*"))] == [
        "prices.md",
        "prices.md.yours",
    ]


def test_another_page_from_the_same_template_is_no_move(shop):
    shop.edit("prices")
    del shop.website.routes["/prices"]
    shop.link("hire")
    shop.publish("hire", TEXTS["prices"].replace("$70", "$7"))
    assert shop.sync().added == ["hire"]


def test_a_folders_pages_are_followed_too_and_a_clone_can_sync(workspace, run, tmp_path):
    for name in ("prices", "returns"):
        run.write(f"docs/{name}.md", TEXTS[name])
    add_site(workspace, "docs", "shop")
    clone = Workspace(shutil.copytree(workspace.root, tmp_path / "clone"))
    pages = clone.sites / "shop/pages"
    (pages / "prices.md").rename(pages / "costs.md")
    for name in ("costs", "returns"):
        (pages / f"{name}.md").write_text((pages / f"{name}.md").read_text() + "Ask for Mina.")
    (clone.root / "docs/returns.md").rename(clone.root / "docs/refunds.md")

    report = sync_site(clone, "shop")

    assert (report.renamed, report.moved) == ({"prices": "costs"}, {"returns": "refunds.md"})
    assert sorted(path.stem for path in pages.iterdir()) == ["costs", "returns"]


def test_a_challenge_and_a_redirect_to_a_log_in_replace_nothing(shop):
    shop.publish("prices", "Verify you are human to continue.", title="Just a moment...")
    shop.website.serve("/returns", status=301, location="/login?next=/returns")
    shop.website.serve("/safety", status=301, location="/members")
    form = '<h1>Log in</h1><form><input name="user"><input type="password"></form>'
    shop.website.serve("/members", f"<title>Log in</title>{form}")

    report = shop.sync()

    assert (report.added, report.changed, report.removed) == ([], [], [])
    assert report.unreached == ["prices", "returns", "safety"]


@pytest.mark.parametrize("by_redirect", [False, True])
def test_one_new_text_at_several_addresses_replaces_nothing(shop, by_redirect):
    for name in ("prices", "returns", "oops"):
        shop.publish(name, "Gremlins ate this one. Have a biscuit.", title="Oops")
    for name in ("prices", "returns") * by_redirect:
        shop.website.serve(f"/{name}", status=302, location="/oops")

    report = shop.sync()

    assert (report.added, report.changed, report.removed) == ([], [], [])
    assert report.unreached == ["prices", "returns"]
    shop.sync(force=True)
    assert any(b"Gremlins" in content for content in shop.files().values())


def test_losing_over_a_third_of_the_pages_needs_force(shop):
    del shop.website.routes["/prices"]
    shop.publish("returns", "Soon")
    shop.publish("delivery", "")
    shop.publish("safety", TEXTS["safety"] + " Wear boots.")
    before, options = shop.files(), ReadOptions(exclude=["/x"])

    with pytest.raises(SiteError, match=r"remove or empty 3 of 6 pages.*--force"):
        shop.sync(options)
    preview = shop.sync(options, dry_run=True)
    assert shop.files() == before
    assert (preview.removed, preview.changed) == (["prices"], ["returns", "safety"])
    assert "--force" in preview.notices[0]

    assert shop.sync(force=True).removed == ["prices", "delivery"]


def test_pages_that_all_moved_are_not_lost(shop):
    shop.website.routes.clear()
    shop.link(*(f"en/{name}" for name in TEXTS))
    for name, text in TEXTS.items():
        shop.publish(f"en/{name}", text)
    assert shop.sync().added == [f"en/{name}" for name in TEXTS]


def test_the_facts_outlast_a_304_and_a_failing_page_and_keep_edits(shop):
    def footer(number):
        link = f'<a href="mailto:{number}@rungs.example">{number}@rungs.example</a>'
        shop.website.serve("/history", f"<p>{TEXTS['history']}</p><footer>{link}</footer>")

    footer("sales")
    assert shop.sync().added == ["site-facts"]
    assert "site-facts" in shop.sync().unchanged
    shop.website.serve("/history", status=500)
    assert "site-facts" in shop.sync().unchanged

    shop.edit("site-facts")
    contact = (shop.pages / "site-facts.md").rename(shop.pages / "contact.md")
    (shop.pages / "history.md").unlink()  # it has the same address
    footer("help")
    report = shop.sync()
    assert (report.edited, report.added) == (["contact"], ["history"])
    merged = contact.read_text()
    assert ("help@" in merged, "sales@" in merged, "Ask for Mina." in merged) == (True, False, True)
