import shutil

import pytest

from cli_chat.app.sites import add_site, sync_site
from cli_chat.core.errors import FileError, NewerFormatError, SiteError
from cli_chat.site.config import read_config
from cli_chat.site.pages import read_page


@pytest.fixture
def pages(workspace, website):
    website.page("/", "Home", "/a", "/b", "/c")
    for name in "abc":
        website.page(f"/{name}", f"Text {name}")
    add_site(workspace, website.url, "acme")
    return workspace.sites / "acme" / "pages"


def snapshot(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*.md")}


def test_an_unchanged_site_is_neither_downloaded_nor_written(workspace, website, pages):
    before = snapshot(pages)
    assert sync_site(workspace, "acme").unchanged == ["index", "a", "b", "c"]
    assert website.statuses("/c") == [200, 304]
    assert snapshot(pages) == before


def test_a_sync_reports_each_kind_of_change(workspace, website, pages):
    website.page("/a", "New text", "/d")
    website.page("/d", "Text d")
    website.serve("/b", status=410)
    website.serve("/c", status=500)
    report = sync_site(workspace, "acme")
    assert (report.added, report.changed, report.removed) == (["d"], ["a"], ["b"])
    assert report.unreached == ["c"]
    assert sorted(path.stem for path in pages.iterdir()) == ["a", "c", "d", "index"]
    assert "New text" in (pages / "a.md").read_text()


def test_the_users_words_are_never_lost(workspace, website, pages):
    for name in ("a", "b", "D"):
        (pages / f"{name}.md").write_text("Mine")
    website.page("/a", "New text", "/d")
    website.page("/d", "Text d")
    del website.routes["/b"]
    report = sync_site(workspace, "acme")
    assert (sorted(report.edited), report.added) == (["a", "b"], ["d-2"])
    assert len(sync_site(workspace, "acme").unsettled) == 2
    assert {(pages / name).read_text() for name in ("a.md.yours", "b.md.yours", "D.md")} == {"Mine"}
    assert "New text" in (pages / "a.md").read_text()


def test_a_page_without_links_to_it_is_still_followed(workspace, website, pages):
    website.page("/", "Home")
    website.page("/a", "New text")
    assert sync_site(workspace, "acme").changed == ["a"]


@pytest.mark.parametrize("status", [200, 404, 500])
def test_a_failed_sync_keeps_the_pages(workspace, website, pages, status):
    before = snapshot(pages)
    website.routes.clear()
    website.fallback = lambda request: request.reply(status, "<p>Back soon")
    with pytest.raises(SiteError, match="as they were"):
        sync_site(workspace, "acme")
    assert snapshot(pages) == before


def test_a_newer_manifest_is_refused_and_a_damaged_one_set_aside(workspace, website, pages):
    manifest = pages.parent / "source.json"
    manifest.write_text('{"version": 2}')
    with pytest.raises(NewerFormatError):
        sync_site(workspace, "acme", website.url)
    manifest.write_text('{"source": "x", "pages": {"/": {"name": "../../x", "digest": ""}}}')
    with pytest.raises(FileError, match="--from"):
        sync_site(workspace, "acme")
    assert len(sync_site(workspace, "acme", website.url).unchanged) == 4
    assert len(list(pages.parent.glob("source.json.damaged-*"))) == 1


def test_credentials_are_used_but_not_stored(workspace, website):
    def guarded(request):
        request.reply(200 if request.headers["Authorization"] else 401, '<a href="/demo">Demo</a>')

    website.routes["/"] = guarded
    report = add_site(workspace, website.url.replace("//", "//ann:hunter2@"))
    stored = "".join(path.read_text() for path in workspace.sites.rglob("*") if path.is_file())
    assert report.added == ["index"]
    assert "hunter2" not in stored + repr(report)


def test_names_differ_by_more_than_case_and_the_config_is_quoted(workspace, website):
    head = """<meta property="og:site_name" content='A "b" \\ c'>"""
    website.page("/", "Home", "/Plan", "/plan", head=head)
    website.page("/Plan", "Upper")
    website.page("/plan", "Lower")
    assert add_site(workspace, website.url, "acme").added == ["index", "plan", "plan-2"]
    assert read_config(workspace.sites / "acme/site.toml").title == 'A "b" \\ c'


def test_a_folder_is_added_and_synced(workspace, tmp_path):
    folder = tmp_path / "Mes Données"
    (folder / "sub").mkdir(parents=True)
    (folder / "a.MD").write_bytes(b"\xef\xbb\xbf---\r\nurl: https://a.example/\r\n---\r\n# A\r\n")
    (folder / "a.txt").write_text("Nous sommes ouverts tous les jours pour vous et les enfants.")
    (folder / "sub/index.html").write_text("<nav>x</nav><h1>Sub</h1>")
    (folder / "latin.txt").write_bytes(b"caf\xe9")
    (tmp_path / "outside.md").write_text("Outside")
    (folder / "link.md").symlink_to(tmp_path / "outside.md")

    report = add_site(workspace, str(folder))
    site = workspace.sites / "mes-donnees"
    assert report.added == ["a", "a-2", "sub"]
    assert [each.source for each in report.skipped] == ["latin.txt", "link.md"]
    assert read_page("a", site / "pages/a.md").url == "https://a.example/"
    assert read_config(site / "site.toml").language == "fr"

    shutil.rmtree(folder / "sub")
    (folder / "a.txt").write_text("Fermé")
    report = sync_site(workspace, "mes-donnees")
    assert (report.changed, report.removed, report.unchanged) == (["a-2"], ["sub"], ["a"])
