"""Sites that earlier releases stored, with their users' edits, still sync."""

import shutil
from pathlib import Path

from cli_chat.app.sites import sync_site

STORED = Path(__file__).with_name("version_1") / "crawled"
ORIGIN = "http://bakery.example"


def test_its_pages_are_read_anew_once_and_the_edit_is_kept(workspace, proxy):
    pages = shutil.copytree(STORED / "site", workspace.sites / "bakery") / "pages"
    for file in (STORED / "web").iterdir():
        proxy.serve(f"{ORIGIN}/{file.name}".removesuffix("index.html"), file.read_bytes())

    report = sync_site(workspace, "bakery")

    assert (report.added, report.removed, report.unreached) == (["site-facts"], [], [])
    assert "orders@bakery.example" in (pages / "site-facts.md").read_text()
    assert "Sold out" not in (pages / "bread.md").read_text()
    assert (pages / "cake.md").read_bytes() == (STORED / "site/pages/cake.md").read_bytes()

    assert len(sync_site(workspace, "bakery").unchanged) == 4
    assert proxy.statuses(f"{ORIGIN}/bread.html") == [200, 304]


def test_a_folder_site_without_bases_drops_what_is_private_and_thaws_its_edits(workspace):
    """At f5875aa the user edited three pages; then one changed at the source, and one went."""
    shutil.copytree(STORED.parents[1] / "f5875aa/folder-site", workspace.root, dirs_exist_ok=True)
    source, pages = workspace.root / "src", workspace.sites / "kennels/pages"
    (source / "gitignore").rename(source / ".gitignore")

    report = sync_site(workspace, "kennels")

    assert sorted(report.removed) == ["drafts/move", "drafts/sale", "secret", "walks"]
    assert sorted(report.conflicts) == ["rates", "walks"]
    assert "$55" in (pages / "rates.md").read_text()
    assert "Overnight stays" in (pages / "rates.md.yours").read_text()
    assert "Dog walks" in (pages / "walks.md.yours").read_text()
    assert "4417" not in (pages.parent / "source.json").read_text()

    (source / "grooming.md").write_text("# Grooming\n\n## Baths\n\nA bath costs $25.\n")
    assert sync_site(workspace, "kennels").conflicts == []
    assert "## Washing\n\nA bath costs $25." in (pages / "grooming.md").read_text()
