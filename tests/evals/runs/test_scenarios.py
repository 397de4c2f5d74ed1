"""Tests of whole conversations, and plain logs as their source."""

import json

import pytest

from cli_chat import CliChatError, evaluate
from cli_chat.evals.datasets.reading import read_items

COUNTER = """
seen = {}
def answer(message, session_id):
    seen[session_id] = seen.get(session_id, 0) + 1
    return f"That was message {seen[session_id]}."
"""


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


def test_the_turns_really_run_in_one_conversation_and_each_is_checked(run):
    run.write("counter.py", COUNTER)
    second = {"query": "b", "contains": ["message 2"]}
    scenarios = [{"turns": [{"query": "a", "contains": f"message {n}"}, second]} for n in (1, 7)]
    run.write("t.jsonl", lines(*scenarios))

    good, bad = evaluate("t.jsonl", site="demo", bot="python:counter:answer").items

    assert (good.status, bad.status) == ("pass", "fail")
    assert bad.reasons == ["Turn 1: The answer lacks 'message 7'."]


def test_a_booking_is_promoted_whole_with_a_stand_in_and_passes(run, bot):
    chat = bot.chat(persist=True)
    list(chat.stream("", cta=1))
    chat.prompt("pat.doe@mailbox.test")

    for _ in range(2):
        run("cli-session", "promote", chat.id, "--whole", "--to", "t.jsonl")

    assert "pat.doe" not in (run.folder / "t.jsonl").read_text()
    [result] = evaluate("t.jsonl").items
    assert (result.status, result.turn.state.booking.step) == ("pass", "complete")


def test_a_simulated_visit_is_judged_replayed_and_kept(run, llm):
    def play(body):
        given = json.loads(body["messages"][-1]["content"])
        if "persona" not in given:
            return json.dumps({"correct": given["goal"] == "Count", "reason": "So I find."})
        is_done = given["goal"] == "Count" and len(given["conversation"]) == 2
        return json.dumps({"done": True} if is_done else {"message": given["persona"]})

    llm.respond = play
    run.write("counter.py", COUNTER)
    visits = [{"persona": "A baker", "goal": goal, "max_turns": 3} for goal in ("Count", "Fly")]
    run.write("t.jsonl", lines(*visits))
    command = "cli-eval --dataset t.jsonl -s demo --bot python:counter:answer --judge openai:any"
    command = [*command.split(), "--cassette", "tape.json", "--json"]

    run(*command, "--record", env=llm.env, code=2)
    calls = len(llm.requests)
    replayed = run(*command, code=2).json
    run("cli-eval", "keep", replayed["run_id"], "--to", "kept.jsonl")

    assert len(llm.requests) == calls
    assert replayed["items"][1]["reasons"] == ["The goal was not met in 3 turns. So I find."]
    met, missed = read_items(run.folder / "kept.jsonl")
    assert [turn.response for turn in met.turns] == ["That was message 1.", "That was message 2."]
    assert (missed.goal, [turn.response for turn in missed.turns]) == ("Fly", [None] * 3)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"turns": []}, "1 to 100 turns"),
        ({"turns": [{"query": "a", "contain": "b"}]}, "turn 1: unknown key 'contain'"),
        ({"turns": [{"contains": "b"}]}, "sends nothing"),
        ({"turns": ["a"], "contains": "b"}, "Put it in a turn"),
        ({"goal": "Find the price"}, "Add --judge"),
    ],
)
def test_a_faulty_conversation_is_refused(run, row, cause):
    run.write("t.jsonl", lines(row))

    with pytest.raises(CliChatError, match=cause):
        evaluate("t.jsonl", site="demo")


def test_plain_logs_are_imported_once(run):
    messages = [
        {"role": "system", "content": "Be kind."},
        {"role": "assistant", "content": "Hello!"},
        {"role": "user", "content": [{"type": "text", "text": "Price?"}]},
        {"role": "assistant", "content": "$49."},
        {"role": "user", "content": "Yearly?"},
    ]
    run.write("a.jsonl", lines({"id": "one", "messages": messages}))
    run.write("b.json", json.dumps(messages, indent=2))
    command = ["cli-session", "import", "a.jsonl", "b.json", "--site", "demo", "--json"]

    imported, again = run(*command).json["imported"], run(*command).json["unchanged"]

    assert len(imported) == 2
    assert again == imported
    turns = map(json.loads, run("cli-session", "export", "one").out.splitlines())
    assert [(each["query"], each["response"], each["site_name"]) for each in turns] == [
        ("Price?", "$49.", "demo"),
        ("Yearly?", "", "demo"),
    ]
