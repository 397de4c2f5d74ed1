"""The three outcomes of a reply, and cli-eval accept."""

import json
from pathlib import Path

import pytest

BOT = """
import json, pathlib
def answer(message):
    return json.loads(pathlib.Path("replies.json").read_text())[message]
"""
RIGHT = '{"reason": "The same.", "correct": true}'
WRONG = '{"reason": "Another price.", "correct": false}'


@pytest.fixture
def evaluate(call, run, workspace, request):
    """Runs a dataset on a bot that gives the named replies."""
    module = f"bot_{abs(hash(request.node.name))}"  # the process keeps what it imports
    run.write(f"{module}.py", BOT)
    run.write("sites/s/site.toml", f'bot = "python:{module}:answer"')

    def evaluate(*options, dataset="t.jsonl", code=0, **replies):
        if replies:
            run.write("replies.json", json.dumps(replies))
        return call("cli-eval", "--dataset", dataset, "-s", "s", *options, code=code)

    return evaluate


def expecting(run, **responses):
    rows = ({"id": query, "query": query, "response": text} for query, text in responses.items())
    return run.write("t.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def test_a_changed_reply_is_accepted_rejected_or_skipped(run, call, evaluate):
    expecting(run, a="It is $5.", b="It is $5.", c="It is $5.", d="It is $5.")
    changed = evaluate(
        a="It costs $5.", b="It is $50.", c="Five dollars.", d="**It is $5** [1]!", code=2
    )

    assert [item["changed"] for item in changed.json["items"]] == [True, True, True, False]
    assert "CHANGED: b\n  why    The reply changed: $5 is now $50." in changed.err
    assert "It is [-$5-]. {+$50+}." in changed.err
    assert f"cli-eval accept {changed.json['run_id'][:8]}" in changed.err
    assert "--all or --item" in call("cli-eval", "accept", code=1).error

    assert (
        call("cli-eval", "accept", stdin="a\nwhat\nr\ns\n").out
        == "1 accepted, 1 rejected, 1 skipped.\n"
    )
    assert call("cli-eval", "accept", "--all", "--json").json["accepted"] == ["c"]
    assert "no changed reply left" in call("cli-eval", "accept", "--all").err
    assert [item["status"] for item in evaluate(code=2).json["items"]] == [
        "pass",
        "fail",
        "pass",
        "pass",
    ]


def test_accepting_changes_only_the_expected_reply_whatever_the_shape(run, call, evaluate):
    rows = [
        {"status": "ARCHIVED", "input": "a", "expectedOutput": "a"},
        {"input": "a", "expectedOutput": "a", "metadata": {"owner": "a"}},
        {"user_input": "b", "response": "Old", "reference": "Old"},
        {"turns": [{"query": "same", "response": "Old"}, {"query": "c", "response": "Old"}]},
    ]
    untouched = '{ "query":"same",   "answer": "Old" }\r\n'
    run.write(
        "t.jsonl", "\ufeff" + "".join(json.dumps(row) + "\r\n\r\n" for row in rows) + untouched
    )
    run.write("u.jsonl", json.dumps(rows[1]))
    evaluate("--dataset", "u.jsonl", a="New", b="New", c="New", same="Old", code=2)

    call("cli-eval", "accept", "--all")

    evaluate("--dataset", "u.jsonl")
    text = Path("t.jsonl").read_bytes().decode("utf-8-sig")
    rows[1]["expectedOutput"] = rows[2]["reference"] = rows[3]["turns"][1]["response"] = "New"
    assert [json.loads(line) for line in text.splitlines() if line][:4] == rows
    assert text.endswith(untouched)


def test_an_expectation_that_was_edited_since_or_is_in_a_table_stays(run, call, evaluate):
    expecting(run, a="Old")
    evaluate(a="New", code=2)
    edited = expecting(run, a="Mine").read_text()
    call("cli-eval", "accept", "--all")
    assert Path("t.jsonl").read_text() == edited

    evaluate(dataset=run.write("t.csv", "query,response\na,Old\n"), code=2)
    assert "Only a .jsonl file" in call("cli-eval", "accept", "--all", code=1).error


def test_a_langfuse_dataset_is_updated(run, call, evaluate, langfuse):
    run.env |= langfuse.env
    langfuse.add_item("cases", {"input": {"question": "a"}, "expected_output": {"answer": "Old"}})
    evaluate("--trace", "no", dataset="cases", a="New", code=2)

    call("cli-eval", "accept", "--item", "a")

    [item] = evaluate("--trace", "no", dataset="cases").json["items"]
    assert item["expected_output"] == {"response": "New"}


def test_the_runs_model_judges_what_is_not_the_same_and_is_paid_once(run, call, evaluate, llm):
    run.env |= llm.env | {"CLI_CHAT_MODEL": "openai:gpt-4o"}
    llm.respond = lambda body: WRONG if "$50" in str(body) else RIGHT
    expecting(run, a="It is $5.", b="It is $5.", c="It is $5.")

    judged = evaluate("--repeat", 2, a="It is $5.", b="Five dollars.", c="It is $50.", code=2)

    assert judged.err.startswith("openai:gpt-4o will judge each reply that is not the expected one")
    assert [item["status"] for item in judged.json["items"][::2]] == ["pass", "pass", "fail"]
    assert (judged.json["judging"]["calls"], judged.json["judging"]["reused"]) == (2, 2)
    assert f"Cost of judging: ${judged.json['judging']['cost']:.4f} (2 calls" in judged.err
    assert evaluate(code=2).json["judging"]["calls"] == 0
    assert call("cli-eval", "accept", "--all", "--json").json["skipped"] == ["c"]
    assert evaluate("--judge", "none", code=2).json["items"][1]["changed"]
    assert len(llm.requests) == 2

    evaluate("--judge", "openai:other", code=2)
    run.write("sites/s/prompts/judge.md", "Be strict.")
    evaluate(code=2)
    assert len(llm.requests) == 6
    evaluate("--cassette", "tape.json", "--record", code=2)
    assert evaluate("--cassette", "tape.json", code=2).json["judging"]["reused"] == 2
    assert len(llm.requests) == 8, "a cached verdict would be missing from the cassette"


@pytest.mark.parametrize("type", [(), ("--type", "e2e"), ("--type", "intent-classifier")])
def test_whatever_an_item_expects_is_checked_in_any_type_of_run(call, dataset, parrot, type):
    right = {"query": "BUY sofa", "intent": "BUY", "skills": ["sofa"], "contains": "sofa"}
    call(*dataset(right), *parrot, *type)

    for wrong in ({"intent": "SELL"}, {"skills": []}, {"contains": "bed"}, {"response": "No"}):
        call(*dataset(right | wrong), *parrot, *type, code=2)
