"""Wherever a sync is stopped, the next one ends as if it had not been."""

import json
import shutil
import subprocess
import sys
import threading

import pytest

from cli_chat.app.site_files import list_pages
from cli_chat.app.sites import add_site, sync_site
from cli_chat.core.workspace import Workspace
from cli_chat.site.catalog import init_site
from tests.support import stopped_syncs


def publish(root, price, *names):
    shutil.rmtree(root / "src", ignore_errors=True)
    (root / "src").mkdir()
    for name in ("plain", "merged", "conflict", *names):
        (root / f"src/{name}.md").write_text(f"## All about {name}\n\nA {name} costs {price}.\n")


def files(root):
    site = root / "sites/s"
    paths = (path for path in site.rglob("*") if path.is_file())
    texts = {str(path.relative_to(site)): path.read_text() for path in paths}
    return texts | {"source.json": json.loads(texts["source.json"]) | {"synced_at": None}}


@pytest.mark.parametrize("fault", ["SIGKILL", "SIGTERM", "ENOSPC"])
def test_the_next_sync_completes_it(workspace, tmp_path_factory, fault):
    root, copies = workspace.root, tmp_path_factory.mktemp("copies")
    publish(root, "$45", "gone", "edited-and-gone")
    add_site(workspace, str(root / "src"), "s")
    edits = {"merged": ("All", "More"), "edited-and-gone": ("All", "More"), "conflict": ("5", "9")}
    for name, edit in edits.items():
        page = root / f"sites/s/pages/{name}.md"
        page.write_text(page.read_text().replace(*edit))
    publish(root, "$55", "new", "brief")

    command = [sys.executable, "-P", stopped_syncs.__file__, root, copies, fault]
    errors = subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert "Traceback" not in errors
    assert ("complete it with: cli-site sync s" in errors) == (fault == "ENOSPC")

    *stopped, whole = sorted(copies.iterdir(), key=lambda path: int(path.name))
    assert len(stopped) == 11  # source.json twice, seven pages and two kept versions
    for copy in (whole, *stopped):
        statuses = {page.name: page.status for page in list_pages(Workspace(copy), "s").pages}
        assert statuses["plain"] == statuses.get("new", "read") == "read"
        # The source changes again, so that no page is right merely for equalling it.
        publish(copy, "$65", "new")
        sync_site(Workspace(copy), "s", force=copy.name == "0")  # once begun, it needs no force
        assert files(copy) == files(whole), f"stopped at write {copy.name}"
    assert "More about merged\n\nA merged costs $65." in files(whole)["pages/merged.md"]
    assert "$49" in files(whole)["pages/conflict.md.yours"]


@pytest.mark.cold
def test_the_folder_of_a_killed_add_is_deleted_but_not_that_of_a_running_one(
    run, workspace, website
):
    asked = threading.Event()
    website.routes["/"] = lambda _request: (asked.set(), website.closing.wait())
    with run.start("cli-site", "add", website.url, "--name", "slow") as process:
        try:
            assert asked.wait(60)
            init_site(workspace, "first")
            assert len(list(workspace.sites.glob(".new-*/slow"))) == 1
        finally:
            process.kill()
    init_site(workspace, "second")
    assert sorted(path.name for path in workspace.sites.iterdir()) == ["first", "second"]
