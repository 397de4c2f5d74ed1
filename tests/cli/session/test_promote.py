"""What is saved is what was expected, and nothing private."""

import json
import subprocess
from pathlib import Path

import pytest

PRICE = "How much is the Team plan?"
TO = "--to", "t.jsonl"


def rows():
    return [json.loads(line) for line in Path("t.jsonl").read_text().splitlines()]


@pytest.fixture
def talk(call, demo):
    def talk(first, *more):
        call("cli-chat", first, "-s", "demo")
        for message in more:
            call("cli-chat", message, "-c")

    return talk


@pytest.mark.parametrize(
    ("expectation", "expected", "checks"),
    [
        (("--expect", "$59"), {}, {"contains": ["$59"]}),
        (("--expect-not", "$49"), {}, {"not_contains": ["$49"]}),
        (("--expect-source", "pricing", "--expect-source", "faq"), {}, {"pages": ["faq"]}),
        (("--expect-intent", "SUPPORT"), {"intent": "SUPPORT"}, {}),
    ],
)
def test_a_missed_expectation_is_saved_without_the_answer(
    call, demo, expectation, expected, checks
):
    call("cli-chat", PRICE, "-s", "demo", *expectation, "--add-to-dataset", "t.jsonl", code=1)

    [row] = rows()
    assert row["expected_output"] == expected
    assert checks.items() <= row["metadata"].items()
    type = "intent-classifier" if expected else "e2e"
    call("cli-eval", "--dataset", "t.jsonl", "--type", type, code=2)


@pytest.mark.parametrize(
    "correction",
    [("--contains", "$59"), ("--not-contains", "$49"), ("--cite", "security"), ("--decline",)],
)
def test_a_correction_takes_the_wrong_answer_out_of_its_item(call, talk, correction):
    talk(PRICE)
    call("cli-session", "promote", *TO, "--contains", "Team")
    assert "$49" in rows()[0]["expected_output"]["response"]

    call("cli-session", "promote", *TO, *correction)

    assert [row["expected_output"] for row in rows()] == [{}]
    call("cli-eval", "--dataset", "t.jsonl", code=2)


def test_a_refusal_that_is_expected_may_be_worded_in_any_way(call, talk):
    talk("Do you sell bicycles?")

    call("cli-session", "promote", *TO, "--decline")

    assert [(r["expected_output"], r["metadata"]["answerable"]) for r in rows()] == [({}, False)]


def test_many_turns_at_once(call, talk):
    talk("Is my data encrypted?")
    talk(PRICE, "Is there a free trial?", "Do you sell bicycles?")

    some = call("cli-session", "promote", *TO, "--turn", "1,3", "--json").json
    assert [each["turn"] for each in some["turns"]] == [1, 3]
    assert "no turn 4" in call("cli-session", "promote", *TO, "--turn", "2-4", code=1).error
    assert len(rows()) == 2
    call("cli-session", "promote", *TO, "--site", "demo", "--all-turns")

    assert sorted(len(row["metadata"]["history"]) for row in rows()) == [0, 0, 2, 4]


def test_a_review_keeps_corrects_and_skips(call, talk):
    talk(PRICE, "Is there a free trial?", "Is my data encrypted?", "Hello", "Thanks")
    keys = ["k", "?", "c", "", "30 days | no card", "", "pricing", "s", "d", "q"]

    asked = call("cli-session", "promote", *TO, "--review", stdin="\n".join([*keys, ""]))

    kept, corrected, declined = rows()
    assert "Is my data encrypted?" in asked.err
    assert "$49" in kept["expected_output"]["response"]
    assert corrected["expected_output"] == {}
    assert corrected["metadata"]["contains"] == ["30 days", "no card"]
    assert (declined["input"]["query"], declined["metadata"]["answerable"]) == ("Hello", False)


def test_nothing_private_reaches_git(call, talk):
    Path(".gitignore").write_text("*.tmp")
    talk("Book a demo. My mobile is 06 12 34 56 78", "Pat.Doe+x@mailbox.test", PRICE)

    call("cli-session", "promote", *TO, "--all-turns")
    call("cli-eval", "--dataset", "t.jsonl", "--threshold", 1)

    assert not any(part in Path("t.jsonl").read_text() for part in ("Doe", "mailbox", "34 56"))
    subprocess.run(["git", "init", "--quiet"], check=True)
    seen = subprocess.check_output(["git", "status", "--porcelain"], text=True)
    assert seen.splitlines() == ["?? .gitignore", "?? t.jsonl"]
    assert Path(".gitignore").read_text().splitlines()[0] == "*.tmp"
    call("cli-session", "promote", "--to", "raw.jsonl", "--keep-personal")
    assert "Pat.Doe+x@mailbox.test" in Path("raw.jsonl").read_text()


@pytest.fixture
def served(call, run, demo):
    """A conversation that a visitor had, as a release without `served` exported it."""
    query = "I am Pat Doe, pat@mailbox.test. How much is Team?"
    turn = {"session_id": "web_1", "site_name": "demo", "number": 1, "query": query}
    turn |= {"version": 1, "created_at": "2026-01-05T10:00:00+00:00", "response": "It is $49."}
    call("cli-session", "import", run.write("export.jsonl", json.dumps(turn)))


@pytest.mark.parametrize(
    "command",
    [
        ("cli-session", "promote", "web_1", *TO),
        ("cli-session", "promote", "web_1", "--whole", *TO),
        ("cli-session", "promote", "--site", "demo", *TO),
        ("cli-chat", "Thanks", "--session", "web_1", "--add-to-dataset", "t.jsonl"),
    ],
)
def test_a_served_turn_is_shown_as_it_will_be_written(call, served, command):
    refused = call(*command, code=1)

    assert "--yes" in refused.error
    assert "I am Pat Doe, visitor1@example.com." in refused.err
    assert not Path("t.jsonl").exists()
    shown = call(*command, "--yes").err
    [row] = rows()
    assert json.loads(shown[shown.index("\n{") : shown.index("\n}") + 2]).items() <= row.items()


def test_a_terminal_is_asked_even_about_a_fork_of_a_served_conversation(call, terminal, served):
    call("cli-session", "fork", "web_1")

    for answer, is_saved in (("n", False), ("y", True)):
        screen = terminal("cli-session", "promote", *TO)
        screen.wait_for("Save it?")
        screen.press(f"{answer}\r")
        screen.finish(0)
        assert Path("t.jsonl").exists() == is_saved
