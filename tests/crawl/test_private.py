"""What a folder marks as not for the public stays out of its site."""

import subprocess

import pytest

from cli_chat.app.sites import ReadOptions, add_site, sync_site
from cli_chat.core.errors import SiteError
from cli_chat.site.catalog import init_site

PUBLIC = {
    "index.md": "Home",
    "docs/keep.txt": "Brought back by a negation",
    "drafting.md": "---\ndraft: false\n---\nTables",
    "staff/jobs.html": "---\ntitle: Jobs\n---\n<p>We hire</p>",
}
PRIVATE = {
    "codes.txt": "Secret",
    "docs/todo.txt": "Secret",
    "docs/internal/keep.txt": "Secret",
    "staff/pay.html": "<p>Secret</p>",
    "offer.md": "Secret",
    "blog/Drafts/a.md": "Secret",
    "_drafts/b.md": "Secret",
    "c.md": "\ufeff---\r\nDraft: True\r\n---\r\nSecret",
    "d.html": "---\npublished: false\n---\n<p>Secret</p>",
    "e.txt": "---\nvisibility: private\n---\nSecret",
    "g.md": '{\r\n  "draft": true\r\n}\r\nSecret',
    "f.mdx": "+++\ndraft = true\n+++\nSecret",
}
RULES = {
    ".gitignore": "\ufeff*.txt\r\n!\r\n\\\r\n!e.txt",
    "docs/.gitignore": "!keep.txt\ninternal/\n",
    "robots.txt": "User-agent: *\nDisallow: /staff/\nAllow: /staff/jobs\nDisallow: /offer/",
}
NAMES = ["docs/keep", "drafting", "index", "staff/jobs"]


@pytest.fixture
def folder(run, workspace):
    for name, text in (PUBLIC | PRIVATE | RULES).items():
        run.write(f"src/{name}", text)
    (workspace.root / "src/link.md").symlink_to("codes.txt")
    return workspace.root / "src"


def added(workspace, folder, *include):
    return sorted(add_site(workspace, str(folder), "s", ReadOptions(include=include)).added)


@pytest.mark.parametrize("include", [[], ["*"], ["*.md", "*.txt", "*.html", "/docs/*"]])
def test_only_what_is_public_is_read(workspace, folder, include):
    assert added(workspace, folder, *include) == NAMES
    saved = "".join(path.read_text() for path in workspace.sites.rglob("*.*"))
    assert "Secret" not in saved
    assert "title: Jobs\n---\n<p>" not in saved


@pytest.mark.parametrize("file", PRIVATE)
def test_include_brings_back_a_file_that_it_names(workspace, folder, file):
    assert added(workspace, folder, file) == sorted([*NAMES, file.rpartition(".")[0]])


def test_a_sync_brings_back_a_folder_and_keeps_the_rest(workspace, folder):
    added(workspace, folder)
    report = sync_site(workspace, "s", options=ReadOptions(include=["blog/Drafts/*"]))
    assert (report.added, report.removed) == (["blog/Drafts/a"], [])
    assert len(sync_site(workspace, "s").unchanged) == len(NAMES) + 1


def test_pages_that_become_private_go_however_many_but_not_all(run, workspace, folder):
    added(workspace, folder)
    run.write("src/robots.txt", "User-agent: *\nDisallow: /")
    with pytest.raises(SiteError, match="marks every page"):
        sync_site(workspace, "s")
    run.write("src/robots.txt", "User-agent: *\nDisallow: /\nAllow: /index\nAllow: /$")
    assert sorted(sync_site(workspace, "s").removed) == ["docs/keep", "drafting", "staff/jobs"]


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        ("out/", ["a", "b"]),
        ("/site", ["a", "b"]),
        ("site/out/*", ["a", "b"]),
        ("*.html", ["a", "b"]),
        ("site/out/b.*", ["a"]),
    ],
)
def test_a_parents_rules_count_unless_they_ignore_the_whole_folder(run, workspace, rule, names):
    run.write(".git/HEAD", "")
    run.write(".gitignore", rule)
    for name in "ab":
        run.write(f"site/out/{name}.html", f"<p>Page {name}</p>")
    assert added(workspace, workspace.root / "site/out") == names


@pytest.mark.parametrize("before", [None, "/logs/\n/.chat_session.json*\n", "/.env\n!.env.example"])
def test_git_sees_no_key(run, workspace, before):
    if before:
        run.write(".gitignore", before)
    for name in (".env", ".env.production", ".env.example", "a/b/.env", "a/b/.env.example"):
        run.write(name, "KEY=1")
    init_site(workspace, "one")
    written = (workspace.root / ".gitignore").read_text()
    init_site(workspace, "two")
    assert (workspace.root / ".gitignore").read_text() == written
    subprocess.run(["git", "init", "--quiet"], check=True, cwd=workspace.root)
    seen = subprocess.check_output(["git", "status", "-suall"], text=True, cwd=workspace.root)
    keys = [line[3:] for line in seen.splitlines() if ".env" in line]
    assert keys == [".env.example", "a/b/.env.example"]
