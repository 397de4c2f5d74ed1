"""The gate: --lock, several datasets, and what a run ran on."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cli_chat.core.errors import ModelError
from cli_chat.knowledge.embeddings import Embedder

BOT = """
import itertools, json, pathlib
asked = itertools.count()
def answer(message):
    replies = json.loads(pathlib.Path("replies.json").read_text())[message]
    if replies is None:
        raise RuntimeError("down")
    return replies[next(asked) % len(replies)]
"""
LOCK = Path("t.lock")


@pytest.fixture
def evaluate(call, run, workspace, request):
    """Runs t.csv, in which each item wants "good", on a bot that gives the named replies."""
    module = f"bot_{abs(hash(request.node.name))}"  # the process keeps what it imports
    run.write(f"{module}.py", BOT)
    run.write("sites/s/site.toml", f'bot = "python:{module}:answer"')
    run.write("sites/s/pages/a.md", "# A\n\nText.")

    def evaluate(*options, code=0, **replies):
        run.write("t.csv", "id,query,contains\n" + "".join(f"{q},{q},good\n" for q in replies))
        listed = {query: reply and reply.split() for query, reply in replies.items()}
        run.write("replies.json", json.dumps(listed))
        given = "--dataset", "t.csv", "-s", "s", "--lock", LOCK, *options
        return call("cli-eval", *given, code=code)

    return evaluate


def statuses(type="e2e"):
    return {id: each["status"] for id, each in json.loads(LOCK.read_text())["items"][type].items()}


def test_one_regression_fails_whatever_the_average(evaluate):
    evaluate("--update-lock", b="bad", a="good", c="bad")
    written = LOCK.read_text()
    assert list(statuses().items()) == [("a", "pass"), ("b", "fail"), ("c", "fail")]

    assert "2 known failures" in evaluate(a="good", b="bad", c="bad").err
    evaluate("--threshold", 0.5, a="good", b="bad", c="bad", code=2)
    reports = "--junit", "j.xml", "--markdown", "m.md"
    result = evaluate(*reports, a="bad", b="good", c="bad", new="bad", code=2)

    lock = result.json["lock"]
    assert (lock["regressed"], lock["new_failures"], lock["fixed"]) == (["a"], ["new"], ["b"])
    assert not result.json["passed"]
    assert "--update-lock" not in result.err, "that would switch the regressed test off"
    cases = ElementTree.parse("j.xml").iterfind(".//testcase/*")
    assert [(each.tag, each.get("type")) for each in cases] == [
        ("failure", "regression"),
        ("skipped", "known failure"),
        ("failure", "new failure"),
    ]
    summary = Path("m.md").read_text()
    assert summary.startswith("### 2 of 4 tests failed\n\n**Fail (regression):** `a`")
    assert "**Fail (new failure):** `new`" in summary
    refused = evaluate("--update-lock", a="bad", b="good", c="bad", code=2).err
    assert "--lock t.lock --update-lock --accept-regressions" in refused
    assert "cli-site suite" in refused
    assert LOCK.read_text() == written


def test_a_removed_item_fails_and_an_edited_failure_is_new(evaluate, call, run):
    evaluate("--update-lock", a="good", gone="good", b="bad")

    assert "REMOVED: gone" in evaluate("--junit", "j.xml", a="good", b="bad", code=2).err
    assert ElementTree.parse("j.xml").find("testsuite").get("failures") == "1"
    evaluate("--shard", "1/2", a="good", b="bad", code=2)
    evaluate("--update-lock", a="good", b="bad")
    evaluate(a="good", b="bad")
    run.write("t.csv", "id,query,contains\nb,b,other\n")
    edited = call("cli-eval", "--dataset", "t.csv", "-s", "s", "--lock", LOCK, code=2)
    assert edited.json["lock"]["new_failures"] == ["b"]


def test_an_item_passes_only_if_every_repeat_does(evaluate):
    evaluate("--update-lock", a="good")

    assert "Flaky: a" in evaluate("--repeat", 2, a="good bad", code=2).err
    evaluate("--repeat", 2, "--update-lock", "--accept-regressions", a="good bad")
    assert statuses() == {"a": "flaky"}
    assert "Flaky: a" in evaluate("--repeat", 2, a="good bad").err


def test_a_partial_run_touches_only_its_own_items(evaluate, call, run):
    evaluate("--update-lock", a="good", b="good")

    assert evaluate("--item", "a", a="good", b="bad").json["lock"]["removed"] == {}
    run.write("1.json", evaluate("--shard", "1/2", a="good", b="bad").out)
    run.write("2.json", evaluate("--shard", "2/2", a="good", b="bad", code=2).out)
    assert call("cli-eval", "merge", "1.json", "2.json", code=2).json["lock"]["regressed"] == ["b"]
    call("cli-eval", "merge", "1.json", "2.json", "--lock", "other.lock", "--update-lock")
    call("cli-eval", "merge", "1.json", "2.json", "--lock", "other.lock")

    evaluate("--item", "a", "--update-lock", "--accept-regressions", a="bad", b="bad")
    assert statuses() == {"a": "fail", "b": "pass"}


def test_a_lock_is_never_missing_or_overwritten_silently(evaluate, call):
    assert "--update-lock" in evaluate(a="good", code=1).error
    evaluate("--update-lock", a="good", b=None, code=1)
    assert not LOCK.exists()
    assert "--lock" in call("cli-eval", "--dataset", "t.csv", "--update-lock", code=1).error

    for text, problem in [("query\nhi\n", "not a lock"), ('{"version": 2}', "version 2")]:
        LOCK.write_text(text)
        assert problem in evaluate("--update-lock", a="good", code=1).error
        assert LOCK.read_text() == text


def test_a_resumed_run_keeps_its_lock_and_its_site(evaluate, call, run):
    names = {f"q{number}": "good" for number in range(9)}
    evaluate("--update-lock", **names, a="good")
    evaluate(**names, a=None, code=1)
    run.write("replies.json", '{"a": ["bad"]}')

    run.write("sites/s/pages/a.md", "# A\n\nEdited.")
    assert "site s was edited" in call("cli-eval", "--resume", code=1).error
    run.write("sites/s/pages/a.md", "# A\n\nText.")
    resumed = call("cli-eval", "--resume", code=2).json

    assert resumed["lock"]["regressed"] == ["a"]
    latest, first = call("cli-eval", "runs", "--json").json
    assert (latest["run_id"], latest["passed"], first["passed"]) == (resumed["run_id"], False, True)
    assert first["sites"]["s"]["fingerprint"] in call("cli-eval", "runs").out


def test_shards_of_two_versions_of_a_site_are_not_merged(evaluate, call, run):
    run.write("1.json", evaluate("--shard", "1/2", "--update-lock", a="good", b="good").out)
    run.write("sites/s/pages/b.md", "# B\n\nNew.")
    run.write("2.json", evaluate("--shard", "2/2", a="good", b="good").out)

    assert "site s was edited" in call("cli-eval", "merge", "1.json", "2.json", code=1).error


def test_every_dataset_runs_and_shared_ids_stay_apart(evaluate, run):
    run.write("u.csv", "id,query,contains\na,a,other\nc,b,good\n")

    evaluate("--dataset", "u.csv", "--dataset", "./u.csv", "--update-lock", a="good", b="good")

    assert statuses() == {"a@t.csv": "pass", "a@u.csv": "fail", "b": "pass", "c": "pass"}


def test_keywords_are_never_mixed_with_embeddings_silently(call, run, demo):
    run.write("t.csv", "query,contains\nHow much is Team?,$49\nHow much is Business?,$149\n")
    options = "cli-eval", "--dataset", "t.csv", "-s", "demo", "--lock", LOCK, "--update-lock"

    first = call(*options, "--shard", "1/2").json
    second = call(*options, "--shard", "2/2", env={"CLI_CHAT_EMBEDDINGS": "./no-such-model"})

    assert "MiniLM" in first["sites"]["demo"]["embeddings"]
    assert second.json["sites"]["demo"]["embeddings"] == "none"
    assert "was made with the embedding model" in second.err
    merged = call("cli-eval", "merge", first["run_id"], second.json["run_id"], code=1)
    assert "embedding model of demo" in merged.error


def test_an_item_that_falls_back_to_keywords_is_an_error(call, run, demo, monkeypatch):
    embed = Embedder.embed

    def failing_for_one(self, texts):
        if "How much is Business?" in texts:
            raise ModelError("The server is down.")
        return embed(self, texts)

    monkeypatch.setattr(Embedder, "embed", failing_for_one)
    run.write("t.csv", "query,contains\nHow much is Team?,$49\nHow much is Business?,$149\n")

    options = "--dataset", "t.csv", "-s", "demo", "--agentic-system", "legacy"
    result = call("cli-eval", *options, code=1)

    assert [item["status"] for item in result.json["items"]] == ["pass", "error"]
    assert "this item had none" in result.error
