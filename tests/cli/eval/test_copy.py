import json

from cli_chat.evals.datasets.reading import read_items

BOOKING = {"booking": {"step": "awaiting_email"}}
ROWS = [
    {"id": "a", "question": "How much?", "answer": "$49", "contains": "$49", "owner": "Ada"},
    {"input": {"query": "ann@example.org"}, "metadata": {"state": BOOKING, "answerable": True}},
    {"id": "s", "turns": [{"cta": 1}, {"query": "No", "contains": ["fine"]}], "goal": "Not booked"},
    {"persona": "A baker", "goal": "Learn the price"},
]


def write(run, rows):
    return run.write("tests.jsonl", "".join(json.dumps(row) + "\n" for row in rows))


def copy(call, *arguments):
    return [
        item["outcome"] for item in call("cli-eval", "copy", *arguments, "--json").json["items"]
    ]


def test_a_dataset_goes_there_and_back_and_a_second_copy_changes_nothing(run, call, langfuse):
    run.env |= langfuse.env
    original = write(run, ROWS)
    content = original.read_bytes()

    assert copy(call, "tests.jsonl", "cases") == copy(call, "tests.jsonl", "more") == ["added"] * 4
    assert copy(call, "cases", "back.jsonl") == ["added"] * 4
    assert read_items(run.folder / "back.jsonl") == read_items(original)

    langfuse.requests.clear()
    for pair in [("tests.jsonl", "cases"), ("back.jsonl", "cases"), ("cases", "tests.jsonl")]:
        assert copy(call, *pair) == ["unchanged"] * 4
    assert (langfuse.count("POST"), original.read_bytes()) == (0, content)


def test_work_done_in_langfuse_is_kept_unless_overwritten(run, call, langfuse):
    run.env |= langfuse.env
    path = write(run, ROWS[:1])
    call("cli-eval", "copy", "tests.jsonl", "cases")
    [edited] = langfuse.items_in("cases")
    edited["expectedOutput"] = {"answer": "$59"}
    typed = langfuse.add_item("cases", {"input": {"question": "Hi"}, "expected_output": "Hello"})

    assert "own version of 1 item (a)" in call("cli-eval", "copy", "cases", path, code=1).error
    assert [item.response for item in read_items(path)] == ["$49", "Hello"]
    assert copy(call, "cases", path, "--overwrite") == ["replaced", "unchanged"]
    assert [item.response for item in read_items(path)] == ["$59", "Hello"]

    typed["status"] = "ARCHIVED"
    assert copy(call, path, "cases") == ["unchanged", "archived"]
    write(run, [{"id": "a", "question": "How much?"}])
    assert copy(call, path, "cases", "--overwrite") == ["replaced"]
    assert (edited["expectedOutput"], len(langfuse.items)) == ({}, 2)
