"""cli-eval's exit codes, outputs and options, mostly with a bot that is quick."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from cli_chat.evals.datasets.reading import read_items
from cli_chat.evals.runs.planning import plan_run
from cli_chat.evals.runs.results import Setup
from tests.bot.outside.support import acp_bot

EXAMPLES = Path(__file__).parents[3] / "examples" / "demo"
INTENTS = ("--type", "intent-classifier")


def outcomes(run):
    return [(item["id"], item["repeat"], item["status"]) for item in run["items"]]


def test_a_low_score_is_told_from_a_broken_run(run, call, dataset, parrot, workspace):
    good = {"id": "good", "query": "We are open", "response": "We are open."}
    bad = {"id": "bad", "query": "<b>Shut\x1b[2J\uffff", "response": "We are open."}
    command = (*dataset(good, bad), *parrot)

    low = run(*command, code=2)
    assert low.json["metrics"] == {"pass_rate": 0.5}
    assert (low.json["version"], low.json["passed"]) == (1, False)
    assert low.json["items"][0]["turn"]["environment"] == "test"
    assert "[-We are open-]. {+<b>Shut\\x1b[" in low.err
    assert "good" not in low.err
    assert "more" not in call(*command, "--repeat", 2, code=2).err, "a repeat is no other item"
    assert "PASS: We are open" in call(*command, "--threshold", 0.5, "--verbose").err

    dataset(good, bad, {**good, "id": "x", "query": "boom"}, {**good, "id": "y", "site": "gone"})
    broken = call(*command, "--threshold", 0, "--junit", "out/junit.xml", code=1)
    assert [status for *_, status in outcomes(broken.json)] == ["pass", "fail", "error", "error"]
    assert broken.json["metrics"]["pass_rate"] == 0.25
    assert "2 items could not be scored, such as x" in broken.error
    assert "There is no site 'gone'" in broken.err
    suite = ElementTree.parse("out/junit.xml").find("testsuite")
    assert [suite.get(key) for key in ("tests", "failures", "errors")] == ["4", "1", "2"]
    failure = suite.find("testcase/failure")
    assert failure.text.startswith(failure.get("message")), "GitLab shows only the text"
    assert "Actual: <b>Shut" in failure.text
    assert "Boom" in suite.find("testcase/error").get("message")

    run.write("mended", "")
    retried = call("cli-eval", "--resume", code=1)
    assert "2 of 4 are done" in retried.err
    assert [status for *_, status in outcomes(retried.json)] == ["pass", "fail", "fail", "error"]
    assert retried.json["items"][:2] == broken.json["items"][:2]
    dataset(good)
    assert "has changed since the run" in call("cli-eval", "--resume", code=1).error


def test_a_terminal_gets_a_table(run, terminal, parrot):
    run.write("cases.csv", "\ufeffText;Label\r\nBUY;buy\r\nBUY now;Sell\r\nSELL;Sell\r\n")

    screen = terminal("cli-eval", *INTENTS, "--dataset", "cases.csv", *parrot)
    screen.finish(2)

    assert "━ 3/3" in screen.raw
    assert "Evaluating" not in screen.text
    assert "BUY now\n  why    The intent is BUY, not Sell." in screen.text
    assert "expected \\ actual  BUY  SELL\nBUY                1    .\nSELL   " in screen.text
    assert "macro_f1  0.667  needs 0.8" in screen.text
    assert screen.cell("FAILED").fg == "red"


def test_shards_merge_into_the_same_result(run, call, dataset, parrot):
    items = [{"query": f"X a b{n}", "skills": ["a", f"b{n}", "c"][: n % 4]} for n in range(9)]
    choice = ("--type", "skill-selector", "--sample-size", 2, "--seed", 3, "--repeat", 2)
    command = (*dataset(*items), *parrot, *choice, "--micro-f1-threshold", 1)

    whole = call(*command, code=2).json
    shards = [call(*command, "--shard", f"{n}/3", code=None) for n in (1, 2, 3)]
    run.write("first.json", shards[0].out)
    names = [shards[2].json["run_id"], "first.json", shards[1].json["run_id"][:8]]
    merged = call("cli-eval", "merge", *names, code=2).json

    assert [len(each.json["items"]) for each in shards] == [2, 2, 0]
    assert outcomes(merged) == outcomes(whole)
    assert all(merged[key] == whole[key] for key in ("metrics", "thresholds", "setup", "planned"))
    call("cli-eval", "merge", *names, "--threshold", 0, "--micro-f1-threshold", 0)


def test_context_reaches_the_bot_and_its_secrets_no_file(run, call, dataset, parrot, workspace):
    call("cli-chat", "--set-context", "shop=Lyon,plan=free")
    command = dataset({"query": "Hi s3cret-value", "contains": ["Lyon paid"]})

    result = run(*command, *parrot, "--context", "plan=paid,api_key=s3cret-value", "--debug")

    [saved] = workspace.data.glob("runs/*")
    assert "s3cret" not in result.out + result.err + saved.read_text()
    assert result.json["items"][0]["turn"]["context_keys"] == ["api_key", "plan", "shop"]


def test_an_agent_hears_the_earlier_messages_and_has_no_intents(run, call, dataset):
    history = [{"role": "user", "content": "One"}, {"role": "assistant", "content": "Yes"}]
    follow_up = {"query": "Two", "history": history, "contains": "Heard: One | Two"}
    command = dataset(follow_up, {"query": "Book it", "contains": "The booking completed"})
    command += ("-s", "demo", "--bot", acp_bot("sdk_agent.py"))

    allowed = run(*command, "--permissions", "allow", "--threshold", 1)

    assert "earlier messages are sent to it again" in allowed.err
    dataset(follow_up | {"intent": "A"})
    assert "reports no intent or skills. Use --type e2e" in call(*command, *INTENTS, code=1).error


def test_a_langfuse_dataset_is_read_whole_and_traced_unless_declined(run, call, parrot, langfuse):
    for n in range(55):
        langfuse.add_item("team/cases", {"input": {"query": f"A {n}"}, "expected_output": "A"})
    command = ("cli-eval", *INTENTS, "--dataset", "team/cases", *parrot)
    assert "set LANGFUSE_PUBLIC_KEY" in call(*command, code=1).error
    run.env |= langfuse.env

    assert len(call(*command, "--trace", "no").json["items"]) == 55
    assert langfuse.spans == []

    run.write("cases.csv", "query,intent\nA,A\nA,B")
    traced = call("cli-eval", *INTENTS, "--dataset", "cases.csv", *parrot, "--trace", "yes", code=2)
    assert f"Experiment: {langfuse.url}" in traced.err
    assert [root["experiment.item.id"] for root in langfuse.roots] == [
        item["id"] for item in traced.json["items"]
    ]
    of_run = {each["name"]: each["value"] for each in langfuse.scores if each.get("datasetRunId")}
    assert of_run == pytest.approx(traced.json["metrics"])
    assert [each["value"] for each in langfuse.scores if each["name"] == "passed"] == [1, 0]

    langfuse.spans.clear()
    call(
        "cli-eval",
        *INTENTS,
        "--dataset",
        "cases.csv",
        *parrot,
        "--trace",
        "yes",
        "--repeat",
        2,
        code=2,
    )
    rows = {(root["experiment.id"], root["experiment.item.id"]) for root in langfuse.roots}
    assert len(rows) == 4, "Langfuse shows one row for each item and experiment"
    assert {item for _, item in rows} == {item["id"] for item in traced.json["items"]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-s", "demo", "--item", "nothing"], "Change --item"),
        (["-s", "demo", "--item", "Bye", "--item", "Hi"], "--item is given twice"),
        ([], "The items name no site"),
        (["-s", "demo", "--bot", "python:absent:bot"], "absent"),
        (["-s", "demo", "--judge", "gpt-4o"], "Did you mean openai:gpt-4o?"),
        ([*INTENTS, "--agentic-system", "legacy"], "does not classify"),
        (["--threshold", "70"], "from 0 to 1"),
        (["--junit", "cases.jsonl"], "named like a run or a dataset"),
        (["--shard", "3/2"], "such as 2/4"),
        (["merge", "a"], "Put the options after merge"),
    ],
)
def test_a_run_that_cannot_begin(call, dataset, workspace, options, cause):
    result = call(*dataset({"query": "Hi", "contains": "x", "intent": "A"}), *options, code=1)

    assert cause in result.error
    assert result.out == ""
    assert not list(workspace.data.glob("runs/*"))


def test_the_examples_run_on_demo_and_leave_no_conversation(call, demo):
    command = ("cli-eval", "--dataset", EXAMPLES / "e2e.jsonl", "--item", "booking")
    booked = call(*command, "--grounded", "--agentic-system", "legacy").json

    assert [item["turn"]["system"] for item in booked["items"]] == ["legacy"] * 4
    assert [path.name for path in demo.root.iterdir()] == [".cli-chat"]
    assert call("cli-session", "list", "--json").out.count("cli_demo") == 0
    for name, type in {"intents": "intent-classifier", "skills": "skill-selector"}.items():
        assert plan_run(read_items(EXAMPLES / f"{name}.jsonl"), Setup(type=type)).notices == []
