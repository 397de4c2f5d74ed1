"""What a visitor gets when a model's draft is stopped, cut off or never comes."""

import re
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from cli_chat import Chatbot
from cli_chat.core.turn import Unsupported

QUESTION = "How much is a sourdough loaf?"


@pytest.fixture
def bakery(run, llm, monkeypatch):
    config = 'support_url = "https://loaf.example/help"\ntimezone = "Pacific/Auckland"\n'
    run.write("sites/loaf/site.toml", config)
    run.write(
        "sites/loaf/pages/bread.md",
        "---\nurl: https://loaf.example/bread\ndate: 2026-02-01\n---\n"
        "# Bread\n\nA sourdough loaf costs $6.",
    )
    run.env |= llm.env | {"CLI_CHAT_MODEL": "openai:x", "CLI_CHAT_RERANKER": "none"}
    for name, value in run.env.items():
        monkeypatch.setenv(name, value)
    with Chatbot("loaf") as bot:
        yield bot


def test_a_sound_reply_costs_one_call_and_its_prompt_has_dates_and_addresses(bakery, llm):
    llm.reply("It is $6 [1].")

    turn = bakery.prompt(QUESTION)

    assert (turn.response, turn.answered, turn.unsupported) == ("It is $6 [1].", True, [])
    assert len(llm.requests) == 1
    assert f"Today is {datetime.now(ZoneInfo('Pacific/Auckland')):%A, %-d %B %Y}" in llm.prompt()
    assert 'url="https://loaf.example/bread"' in llm.prompt()
    assert "book a demo" not in llm.prompt()


def test_the_model_is_told_what_was_unsupported_and_goes_on(bakery, llm):
    llm.reply("We bake it daily. It is $8 [1]. Enjoy!")
    llm.reply("We bake it daily. It is $6 [1].")

    turn = bakery.prompt(QUESTION)

    assert (turn.response, turn.answered) == ("We bake it daily. It is $6 [1].", True)
    assert turn.unsupported == [Unsupported("amount", "$8")]
    assert "cited for them: $8" in llm.prompt()


def test_a_second_draft_does_not_run_into_the_first_ones_table(bakery, llm):
    llm.reply("| Loaf | Price |\n|-|-|\n| Sourdough | $6 [1] |\n| Rye | $8 [1] |")
    llm.reply("I have no price for rye.")

    assert bakery.prompt(QUESTION).response.endswith("$6 [1] |\n\nI have no price for rye.")


def test_a_second_draft_that_adds_nothing_leaves_no_hole(bakery, llm):
    llm.reply("Our prices:\n- Sourdough: $8 [1]")
    llm.reply("Our prices:")

    turn = bakery.prompt(QUESTION)

    assert "$6" in turn.response
    assert not turn.answered


def test_after_two_bad_drafts_the_site_speaks_and_the_owner_sees_why(bakery, llm, run):
    llm.respond = lambda _: "Hello! It is $8 [1], and if you are choking call 112."

    turn = run("cli-chat", QUESTION, "-s", "loaf", "--json").json

    assert len(llm.requests) == 2
    assert not turn["answered"]
    assert turn["response"].startswith("Hello!\n\nI couldn't finish that answer.\n\n")
    assert all(part in turn["response"] for part in ("$6", "loaf.example/help", "call 112"))
    assert "$8" not in turn["response"]
    assert "$8 (amount)" in run("cli-session", "why").out
    assert "$8 (amount)" in next(run.folder.glob("logs/**/*.log")).read_text()


def test_a_bad_link_needs_no_second_call(bakery, llm):
    llm.reply("It is $6 [1]. [Order here](https://loaf.example/order).")

    turn = bakery.prompt(QUESTION)

    assert (turn.response, turn.answered) == ("It is $6 [1]. Order here.", True)
    assert turn.unsupported == [Unsupported("link", "https://loaf.example/order")]
    assert len(llm.requests) == 1


def test_a_reply_that_was_cut_off_is_not_shown_as_whole(bakery, llm):
    llm.reply("We bake it daily. It is not", stop="length")

    turn = bakery.prompt(QUESTION)

    assert turn.response.startswith("We bake it daily.\n\nI couldn't finish that answer.")
    assert "cut off" in turn.model_error


@pytest.mark.parametrize("fault", ["refused", "silent"])
def test_a_visitor_gets_the_offline_reply_when_the_model_fails(bakery, llm, monkeypatch, fault):
    monkeypatch.setattr("cli_chat.core.limits.SERVED_MODEL_SILENCE_SECONDS", 0.5)
    llm.fail(401) if fault == "refused" else llm.reply("It is", hang=True)
    chat = bakery.chat()
    chat.is_served = True

    turn = chat.prompt(QUESTION)

    assert (turn.status, bool(turn.model_error)) == ("ok", True)
    assert "$6" in turn.response
    assert "It is" not in turn.response


def test_a_command_fails_with_the_model(bakery, llm, run):
    llm.fail(401)

    assert "401" in run("cli-chat", QUESTION, "-s", "loaf", code=1).error


@pytest.mark.parametrize(("config", "has_passages"), [("", True), ('redirect = "support"', False)])
def test_only_the_site_keeps_the_passages_from_a_model(bakery, llm, run, config, has_passages):
    run.write("sites/loaf/site.toml", config)
    llm.reply("Sorry about that.")

    turn = bakery.prompt("You charged my card twice and I am furious")

    assert (turn.intent, turn.route, turn.answered) == ("SUPPORT", "REDIRECT", False)
    assert ("A sourdough loaf" in llm.prompt()) is has_passages


def test_a_stopped_draft_gives_way_to_the_passage_that_it_cited(bakery, llm, run):
    run.write("sites/loaf/pages/rye.md", "# Rye bread\n\nA rye loaf costs $5.")

    def cite_the_sourdough(_):
        number = re.search(r'number="(\d+)"[^<]*sourdough loaf costs', llm.prompt())[1]
        return f"A loaf is $5 [{number}]."

    llm.respond = cite_the_sourdough
    response = bakery.prompt("How much is a loaf?").response

    assert ("$6" in response, "$5" in response) == (True, False)
