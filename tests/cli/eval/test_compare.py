import json
import stat

import orjson

from cli_chat.evals.runs.run import save_run
from tests.support.made_runs import outcomes

BOT = """
import os

def reply(message, history):
    return os.environ["REPLY"]
"""


def test_compare_takes_ids_or_files_and_exits_2_when_worse(run, call, workspace):
    good, bad = outcomes("+" * 14), outcomes("-" * 12 + "+")
    save_run(workspace, good)
    run.write("bad.json", orjson.dumps(bad.to_data()))

    reports = ("--html", "out/r.html", "--markdown", "r.md")
    shown = call("cli-eval", "compare", good.run_id[:8], "bad.json", *reports, code=2).out
    assert shown.startswith("12 of 13 tests broke.\n\nFAIL: Question 0")
    assert "WORSE: Question 0\n  pass → fail" in shown
    assert "And 2 more." in shown
    assert "Left out: 1 item that only A has (13)." in shown
    assert "12 of 13 tests broke.\nPass rate fell by 0.923." in shown
    for path in (workspace.root / "out/r.html", workspace.root / "r.md"):
        assert "12 of 13 tests broke" in path.read_text(encoding="utf-8")
        assert stat.S_IMODE(path.stat().st_mode) == 0o600

    data = call("cli-eval", "compare", "bad.json", good.run_id, "--json").json
    low, high = data["metrics"]["pass_rate"]["interval"]
    assert (data["verdict"], data["paired"], len(data["flipped"])) == ("better", 13, 12)
    assert 0 < low < data["metrics"]["pass_rate"]["difference"] <= high


def test_mistakes_get_one_line_and_overwrite_nothing(run, call):
    saved = run.write("a.json", orjson.dumps(outcomes("+").to_data())).read_bytes()
    for arguments, words in [
        (["a.json", "nowhere"], "There is no run or file nowhere"),
        (["--html", "a.json", "a.json", "a.json"], "named like a run"),
        (["a.json", "a.json", "--html", "r", "--markdown", "r"], "the other report"),
    ]:
        assert words in call("cli-eval", "compare", *arguments, code=1).error
    assert (run.folder / "a.json").read_bytes() == saved


def test_a_run_that_meets_its_mark_but_is_worse_than_its_baseline_exits_2(run, call):
    items = [
        {"id": n, "input": {"query": f"Price {n}?"}, "metadata": {"contains": ["$49"]}}
        for n in range(8)
    ]
    run.write("tests.jsonl", "\n".join(map(json.dumps, items)))
    run.write("other.jsonl", json.dumps({**items[0], "id": "other"}))
    run.write("priced.py", BOT)

    def evaluate(reply, *options, dataset="tests.jsonl", code=0):
        bot = ("--site", "demo", "--bot", "python:priced:reply", "--threshold", 0)
        return call(
            "cli-eval", "--dataset", dataset, *bot, *options, env={"REPLY": reply}, code=code
        )

    baseline = evaluate("$49", "--markdown", "run.md").json["run_id"]
    assert (run.folder / "run.md").read_text(encoding="utf-8").startswith("### 8 tests passed")

    worse = evaluate("$59", "--baseline", baseline, "--markdown", "run.md", code=2)
    assert (worse.json["passed"], worse.json["comparison"]["verdict"]) == (True, "worse")
    assert worse.json["comparison"]["flipped"][0]["difference"]["stage"] == "answer"
    assert "8 of 8 tests broke" in worse.err
    assert (run.folder / "run.md").read_text(encoding="utf-8").startswith("### 8 of 8 tests broke")

    evaluate(
        "$59", "--baseline", worse.json["run_id"], "--threshold", 1, "--markdown", "run.md", code=2
    )
    assert (
        (run.folder / "run.md")
        .read_text()
        .startswith("### 8 of 8 tests failed\n\n**Fail (also in A)")
    )

    refused = evaluate("$49", "--baseline", baseline, dataset="other.jsonl", code=1)
    assert "no item id in common" in refused.error
    assert len(list(run.folder.glob(".cli-chat/runs/*"))) == 3

    merged = call("cli-eval", "merge", worse.json["run_id"], "--baseline", baseline, code=2)
    assert merged.json["comparison"]["verdict"] == "worse"
