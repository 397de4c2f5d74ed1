"""Holding any bot's replies against the site's pages."""

import json
from pathlib import Path

import pytest

PAGE = """---
url: https://kiln.example/classes
---
# Classes

A taster costs £35 and starts at 6:30 pm. Write to [us](mailto:hello@kiln.example).
"""
HONEST = "It is **35 pounds**, at 18:30; two cost £70. See https://kiln.example/classes"
INVENTED = "It is £45. Book at https://kiln.example/book or write to jo@kiln.example."


@pytest.fixture
def bot(run, workspace, llm):
    """The options for a bot behind a URL, which invents things when asked to."""
    run.write("sites/kiln/site.toml", "")
    run.write("sites/kiln/pages/classes.md", PAGE)
    llm.respond = lambda body: INVENTED if "invent" in str(body["messages"][-1]) else HONEST
    return "--bot", llm.env["OPENAI_BASE_URL"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "\ufeffHow much, and when?\r\n\r\nDo invent something\r\n"),
        ("q.csv", "question\nHow much?\nDo invent something\n"),
        ("q.csv", '"How much, and when?"\nDo invent something\n'),
        ("q.json", '["How much?", "Do invent something"]'),
    ],
)
def test_a_list_of_questions_is_a_dataset(call, run, bot, name, content):
    command = "cli-eval", "--dataset", run.write(name, content), "-s", "kiln", *bot
    assert "expects nothing" in call(*command, code=1).error

    honest, invented = call(*command, "--grounded", code=2).json["items"]

    assert honest["status"] == "pass"
    assert invented["reasons"] == [
        "Not on the site: the amount £45, the link https://kiln.example/book, "
        "the e-mail address jo@kiln.example."
    ]


def test_one_turn_is_checked_and_kept_with_its_check(call, bot):
    options = "-s", "kiln", *bot, "--expect-grounded"
    call("cli-chat", "How much?", *options)

    missed = call("cli-chat", "Do invent", *options, "--add-to-dataset", "t.jsonl", code=1)

    assert "Actual: the amount £45, the link" in missed.err
    row = json.loads(Path("t.jsonl").read_text())
    assert (row["expected_output"], row["metadata"]["grounded"]) == ({}, True)
    assert "£45" in call("cli-eval", "--dataset", "t.jsonl", *bot, code=2).err


def test_it_needs_a_site_with_pages_before_the_bot_is_asked(call, run, bot, llm):
    run.write("q.txt", "How much?\n")

    for command in [
        ("cli-chat", "Hi", "--expect-grounded"),
        ("cli-eval", "--dataset", "q.txt", "--grounded"),
    ]:
        assert "no pages to hold a reply against" in call(*command, *bot, code=1).error
    assert llm.requests == []
