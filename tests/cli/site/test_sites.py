import signal
import threading

import pytest

from cli_chat.cli.site.sync import add_with_progress
from tests.support.commands import finish


def test_add_sync_and_list(run, website):
    website.page("/", '<a class="btn" href="/book">Book a demo</a>', "/a.zip")
    added = run("cli-site", "add", website.url, "--name", "acme", "--no-index")
    assert "Added acme: 1 page" in added.out
    assert f"Book a demo ({website.url}/book)" in added.out
    assert "not a web page (zip)" in added.err
    assert not (run.folder / ".cli-chat/index").exists()
    assert (
        "cli-site sync acme" in run("cli-site", "add", website.url, "--name", "ACME", code=1).error
    )

    website.page("/book", "Pick a day")
    assert run("cli-site", "sync", "acme", "--no-index", "--json").json["added"] == ["book"]
    [acme, demo] = run("cli-site", "list", "--json").json
    assert (acme["pages"], acme["source"], demo["packaged"]) == (2, website.url, True)


def test_pages_dry_run_and_remove(run, call, website, workspace):
    website.page("/", "We make ladders.", "/prices", "/blog/old", "/app")
    website.page("/prices", "A step ladder costs $70.")
    website.serve("/app", "<div id=app></div><script></script>")
    index = workspace.data / "index/acme"
    added = call("cli-site", "add", website.url, "--name", "acme", "--exclude", "/blog/*")
    assert "cli-site sync acme --render" in added.err
    assert any(index.iterdir())

    run.write("sites/acme/pages/mine.md", "Mine")
    run.write("sites/acme/pages/index.md", "Edited")
    listing = call("cli-site", "pages", "acme", "--json").json
    statuses = {page["name"]: page["status"] for page in listing["pages"]}
    assert statuses == {"index": "edited", "mine": "own", "prices": "read"}
    assert "/blog/old  excluded by /blog/*" in call("cli-site", "pages", "acme").out

    website.page("/prices", "A step ladder costs $75.")
    assert "changed  prices" in call("cli-site", "sync", "acme", "--dry-run").out
    assert "$70" in call("cli-chat", "How much is a step ladder?", "-s", "acme").out

    assert "--yes" in call("cli-site", "remove", "acme", code=1).error
    assert call("cli-site", "remove", "acme", "--yes", "--json").json["removed"]
    assert (list(workspace.sites.iterdir()), index.exists()) == ([], False)
    assert "acme" in call("cli-session", "list").out


def test_a_site_that_needs_javascript_is_named_and_leaves_nothing(run, website, workspace):
    website.serve("/", "<noscript>Enable JavaScript</noscript><div id=app></div>")
    assert (
        "empty without JavaScript. Add --render"
        in run("cli-site", "add", website.url, code=1).error
    )
    assert not list(workspace.sites.iterdir())


def test_an_interrupted_add_leaves_nothing(run, website, workspace):
    asked = threading.Event()
    website.page("/", "Home", "/slow")
    website.routes["/slow"] = lambda _: (asked.set(), website.closing.wait())
    process = run.start("cli-site", "add", website.url)
    assert asked.wait(60)
    process.send_signal(signal.SIGINT)
    finish(process, code=130)
    assert not list(workspace.sites.iterdir())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["add", "./missing"], "is not a folder"),
        (["add", "ftp://ann:hunter2@127.0.0.1"], "'127.0.0.1' is neither"),
        (["init", "../outside"], "cannot be a site's name"),
        (["sync", "demo"], "nothing to sync"),
        (["remove", "demo", "--yes"], "nothing to remove"),
        (["add", ".", "--render"], "needs a website"),
    ],
)
def test_a_mistake_gets_one_line(run, arguments, cause):
    assert cause in run("cli-site", *arguments, code=1).error


def test_adding_for_another_command_leaves_standard_output_alone(workspace, website, capsys):
    website.page("/", "Home")
    assert add_with_progress(workspace, website.url) == website.url[7:].replace(":", "-")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("arguments", [["mine"], ["demo", "--from", "demo"]])
def test_a_new_site_passes_the_check(run, arguments):
    made = run("cli-site", "init", *arguments, "--json").json
    assert made["pages"] > 1
    assert not made["packaged"]
    assert run("cli-site", "check", arguments[0], "--json").json["problems"] == []


def test_check_reports_every_problem_at_once(run):
    broken = {
        "site.toml": ('[[cta]]\nlabel = "Go"\nurl = "acme.example/demo"', "https://"),
        "pages/a.md": (b"caf\xe9", "UTF-8"),
        "pages/b.md": ("---\ntitle: a: b\n---\nText", "YAML"),
        "skills/x/SKILL.md": ("---\nenabled: maybe\n---\nText", "enabled"),
        "intents.jsonl": ("{", "line 1"),
        "skills.jsonl": ('{"text": "a", "labels": ["pricng"]}', "Did you mean pricing?"),
        "prompts/anser.md": ("Text", "Did you mean answer?"),
        "prompts/answer.md": ("{{passages}} {{site_titel}}", "Did you mean site_title?"),
    }
    for name, (content, _) in broken.items():
        run.write(f"sites/acme/{name}", content)
    problems = run("cli-site", "check", "acme", "--json", code=1).json["problems"]
    assert [problem["file"] for problem in problems] == list(broken)
    for problem in problems:
        assert broken[problem["file"]][1] in problem["message"]
