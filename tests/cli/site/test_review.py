"""The review queue, and writing an answer from it."""

import json
import re
from functools import partial

import pytest

from cli_chat.core import limits
from cli_chat.core.turn import Unsupported
from tests.support.fixtures_review import HOURS, PRICES
from tests.support.weeks import answered, said

PARKING = ["Is there parking?", "is there parking", "Do you have any parking for customers?"]


@pytest.fixture
def review(call, cafe):
    return partial(call, "cli-site", "review", "cafe")


@pytest.fixture
def queue(review):
    return lambda *args: {each["question"]: each for each in review("--json", *args).json}


def test_one_list_has_all_that_needs_a_person_most_frequent_first(cafe, store_env, run, review):
    run.env |= store_env
    for question in [*PARKING, PARKING[0]]:
        cafe.visit(question)
    cafe.visit(answered("How much is a cake?"), rating="down", times=3)
    cafe.visit(answered("Any discount?", unsupported=[Unsupported("amount", "$7")]), times=2)
    cafe.visit(said("Who founded it?", status="failed", error="The model is down."))
    cafe.visit(answered("When do you close?"), rating="up")
    cafe.visit(said("We are a family of four", intent="CONTEXT"))
    cafe.visit("Do you sell zeppelins?", id="my_test")
    cafe.visit("Do you sell kites?", site="demo")

    items = review("--json").json

    assert [(each["question"], each["count"], each["reasons"]) for each in items] == [
        ("Is there parking?", 4, {"unanswered": 4}),
        ("How much is a cake?", 3, {"down": 3}),
        ("Any discount?", 2, {"stopped": 2}),
        ("Who founded it?", 1, {"failed": 1}),
    ]
    assert sorted(items[0]["wordings"]) == sorted(PARKING)
    assert "The check stopped $7" in review(items[2]["id"]).out
    assert "zeppelins" in review("--include-tests").out
    assert [each["count"] for each in review("--json", "--reason", "down").json] == [3]


def test_a_long_queue_is_cut_and_says_how_far_it_read(cafe, review, call, monkeypatch):
    monkeypatch.setattr(limits, "REVIEWED_CONVERSATIONS", 24)
    for number in range(30):
        cafe.visit(f"{chr(97 + number % 26) * (4 + number // 26)}?", days_ago=number)
    words_only = {"env": {"CLI_CHAT_EMBEDDINGS": "none"}}

    shown = review(**words_only)

    assert len(shown.out.splitlines()) == 21
    assert "And 4 more" in shown.err
    assert "--since reads further" in shown.err
    assert len(review("--since", "60d", "--json", **words_only).json) == 30
    assert len(call("cli-site", "gaps", "cafe", **words_only).out.splitlines()) == 43
    monkeypatch.setattr(limits, "REVIEWED_CONVERSATIONS", 2)
    assert len(review("--json", **words_only).json) == 7


def test_an_answer_is_tried_shown_and_kept_with_its_test(cafe, review, queue, call):
    for question in PARKING:
        cafe.visit(question)
    other = "Is there parking nearby"
    cafe.visit(answered(other, response="We close at 4 pm. [1]"))
    cafe.visit(answered("How much is a cake?"))
    [item], before = queue().values(), cafe.files()
    answer = (item["id"], "--answer", "There is free parking nearby, behind the shop.")

    refused = review(*answer, code=1)

    assert refused.out.count("There is free parking") == 3
    assert f"{other} (asked 1 time)\n     Was: We close at 4 pm." in refused.out
    assert "cake" not in refused.out
    assert "--yes" in refused.error
    assert cafe.files() == before

    kept = review(*answer, "--not-for", other, "--json").json

    assert (kept["kept"], kept["changed"]) == (True, [])
    assert kept["answer"]["also"] == [PARKING[2]]
    assert queue() == {}
    assert "behind the shop" in call("cli-chat", PARKING[2], "-s", "cafe").out
    call("cli-eval", "--dataset", kept["dataset"])
    [file] = cafe.folder.glob("answers/*")
    file.write_text(file.read_text().replace("free", "no"))
    call("cli-eval", "--dataset", kept["dataset"], code=2)
    call("cli-site", "answer", "cafe", "--question", file.stem, "--remove")
    assert (cafe.folder / "tests.jsonl").read_text() == ""
    assert len(queue()) == 1


def test_with_a_model_only_a_reply_that_cites_the_answer_has_changed(cafe, review, queue, run, llm):
    run.env |= llm.env | {"CLI_CHAT_MODEL": "openai:x"}
    cafe.visit(PARKING[0])
    cafe.visit(answered("Where can I leave my car?"))
    answer = (queue()[PARKING[0]]["id"], "--answer", "Park behind the shop.", "--json")
    llm.reply("The site does not say where, in quite new words.")

    assert review(*answer).json["changed"] == []

    [number] = re.findall(r'<passage number="(\d+)"[^>]*>[^<]*behind the shop', llm.prompt())
    (cafe.folder / "answers/is-there-parking.md").unlink()
    llm.reply(f"Behind the shop. [{number}]")
    [changed] = review(*answer, "--yes").json["changed"]
    assert (changed["question"], changed["was_answered"]) == ("Where can I leave my car?", True)
    assert len(llm.requests) == 2


def test_a_thumb_down_on_an_approved_answer_edits_it_and_its_test(cafe, review, queue):
    cafe.visit(PARKING[0])
    review(queue()[PARKING[0]]["id"], "--answer", "No.")
    cafe.visit(answered(PARKING[0], "answers/is-there-parking", response="No. [1]"), rating="down")

    review(queue()[PARKING[0]]["id"], "--answer", "Yes, since May.")

    assert queue() == {}
    assert len(list(cafe.folder.glob("answers/*"))) == 1
    [test] = (cafe.folder / "tests.jsonl").read_text().splitlines()
    assert "since May" in json.loads(test)["expected_output"]["response"]


def test_an_answer_to_one_wording_of_a_group_leaves_the_groups_answer(cafe, run, call):
    run.write("sites/cafe/answers/a.md", "---\nquestion: Parking?\nalso: Bike racks?\n---\nYes.")

    call("cli-site", "answer", "cafe", "--question", "Bike racks?", "--answer", "None.")

    replies = [call("cli-chat", each, "-s", "cafe").out for each in ("Parking?", "Bike racks?")]
    assert [reply.split()[0] for reply in replies] == ["Yes.", "None."]


def test_no_contact_of_a_visitor_reaches_the_sites_files(cafe, review, queue, call):
    cafe.visit("My name is Zoltan Quill, is there parking? zq@corp.example or +44 20 7946 0999")
    cafe.visit("Do you sell kites? Write to kite.fan@corp.example")
    parking, kites = sorted(queue().values(), key=lambda each: "kites" in each["question"])

    refused = review(parking["id"], "--answer", "We will ring 020 7946 0999.", code=1)
    review(parking["id"], "--answer", "Ask us on +44 20 7946 0123.", "--yes")
    review(kites["id"], "--dismiss")
    call("cli-site", "answer", "cafe", "--question", "Is zq@corp.example in?", "--answer", "No.")

    assert parking["question"] == "Is there parking?"
    assert "that a visitor wrote" in refused.error
    assert queue() == {}
    files = cafe.files().lower()
    assert [each for each in ("zoltan", "corp.ex", "0999", "kite", "web_") if each in files] == []
    assert "0123" in (cafe.folder / "tests.jsonl").read_text()


def test_a_dismissal_holds_for_its_question_and_reason_until_it_is_restored(cafe, review, queue):
    cafe.visit("Do you sell bicycles?")
    [item] = queue().values()
    review(item["id"], "--dismiss")
    cafe.visit("DO YOU SELL BICYCLES")
    cafe.visit("Do you sell any bicycles?")
    assert queue() == {}

    cafe.visit(answered("Do you sell bicycles?"), rating="down")
    assert [each["reasons"] for each in queue().values()] == [{"down": 1}]


def test_a_stored_dismissal_keeps_its_meaning(cafe, run, queue):
    """Its digest comes from a message's words, so a change in reading them must not reach it."""
    row = {"version": 1, "at": "2026-12-31", "reasons": ["unanswered"]}
    row["wordings"] = ["2e2f31515236a5dc"]
    run.write("sites/cafe/dismissed.jsonl", f"\ufeff{json.dumps(row)}\r\n")
    cafe.visit("Est-ce qu'il y a 2 crêpes ? ann@corp.example")

    assert (len(queue()), len(queue("--dismissed"))) == (0, 1)


def test_a_dismissed_item_is_listed_and_restored(cafe, review, queue):
    cafe.visit("Do you sell bicycles?")
    [item] = queue().values()
    review(item["id"], "--dismiss")
    cafe.visit("Do you repair bicycle tyres?")

    assert list(queue()) == ["Do you repair bicycle tyres?"]
    assert list(queue("--dismissed")) == ["Do you sell bicycles?"]
    review(item["id"], "--restore")
    assert sum(each["count"] for each in queue().values()) == 2


def test_a_question_leaves_once_the_bot_answers_it(cafe, review, queue, call):
    for question in ("Do you bake gluten-free bread?", "Do you sell kites?", "Who founded it?"):
        cafe.visit(question)
    cafe.visit(said("How much is a loaf of rye?", status="failed", error="Down."))
    cafe.visit(answered("When do you close?"), rating="down", days_ago=1)
    cafe.visit(answered("When do you close?"))

    cafe.page("diets", "# Gluten-free bread\n\nWe bake gluten-free bread every day.\n")
    call("cli-site", "answer", "cafe", "--question", "do you sell kites", "--answer", "No.")
    cafe.visit(answered("who founded it"))
    assert set(queue()) == {"How much is a loaf of rye?", "When do you close?"}

    assert "Answered: " in review(queue()["How much is a loaf of rye?"]["id"], "--ask").out
    (cafe.folder / "pages/diets.md").unlink()
    assert set(queue()) == {"Do you bake gluten-free bread?", "When do you close?"}


def test_a_thumb_up_outweighs_a_thumb_down_only_after_its_page_changed(cafe, queue):
    turn = answered("When do you close?", "hours")
    cafe.visit(turn, rating="down")
    cafe.visit(turn, rating="up")
    assert len(queue()) == 1

    cafe.page("hours", HOURS.replace("4 pm", "5 pm"))
    assert len(queue()) == 1
    cafe.visit(turn, rating="up")
    assert queue() == {}


def test_a_model_is_asked_again_only_about_a_changed_page_and_only_once(cafe, queue, run, llm):
    run.env |= llm.env | {"CLI_CHAT_MODEL": "openai:x"}
    cafe.visit("Do you bake gluten-free bread?")
    assert (len(queue()), llm.requests) == (1, [])

    cafe.page("diets", "# Gluten-free bread\n\nAsk us about gluten-free bread.\n")
    llm.reply("[unknown] The site does not say.")

    assert (len(queue()), len(queue()), len(llm.requests)) == (1, 1, 1)


ANSWERS = {
    "How much is rye?": "A loaf is 4.50 dollars.",
    "When do you shut on Saturday?": "At 16:00.",
    "What is your number?": "It is +44 20 7946 0123.",
    "How much is a chocolate cake?": "It costs $30.",
    "How early must I order a cake?": "Two days ahead.",
    "Is there a delivery fee?": "Yes, $30.",
    "Is there a discount on rye bread?": "Students save $1.",
    "Is the rye bread good?": "The best.",
}


def test_only_answers_whose_figures_changed_are_stale(run, call, demo):
    site = partial(call, "cli-site", env={"CLI_CHAT_EMBEDDINGS": "none"})
    run.write("docs/prices.md", PRICES)
    run.write("docs/hours.md", HOURS)
    site("add", "docs", "--name", "s", "--no-index")
    for number, (question, answer) in enumerate(ANSWERS.items()):
        run.write(f"sites/s/answers/{number}.md", f"---\nquestion: {question}\n---\n{answer}")

    def stale():
        return {each["question"]: each for each in site("review", "s", "--json").json}

    # The old price of the cake is now that of something else, and the hours have moved.
    moved = PRICES.replace("$30", "$35").replace("Order it 2 days ahead.", "Cakes need 2 days.")
    run.write("docs/prices.md", moved.replace("$4.50", "$5") + "\n## Tart\n\nA tart costs $30.\n")
    run.write("docs/visit.md", HOURS.replace("On Saturday we close", "Saturdays, the doors close"))
    (run.folder / "docs/hours.md").unlink()
    warnings = site("sync", "s", "--no-index", "--force").err

    assert set(stale()) == {"How much is rye?", "How much is a chocolate cake?"}
    assert warnings.count("is out of date") == 2
    assert "It says $30, and the page prices now says 'A chocolate cake costs $35.'" in warnings
    assert "out of date" not in site("sync", "s", "--no-index").err

    site("review", "s", stale()["How much is rye?"]["id"], "--dismiss")
    site("review", "s", *[*(each["id"] for each in stale().values()), "--answer", "It costs $35."])
    assert stale() == {}
    run.write("sites/s/pages/prices.md", "# Prices\n\nAsk at the counter.\n")
    assert set(stale()) == {"How much is a chocolate cake?", "How early must I order a cake?"}


def test_the_console_answers_its_last_turn(cafe, run):
    lines = "Is there parking?\n/answer Behind the shop.\n/retry\n"

    result = run("cli-chat", "-i", "-s", "cafe", stdin=lines)

    assert "and its test in sites/cafe/tests.jsonl" in result.out
    assert result.out.count("Behind the shop. [1]") == 2


def test_at_a_terminal_it_goes_through_the_items(cafe, terminal, queue):
    for question in (*PARKING, "Do you sell kites?"):
        cafe.visit(question)
    screen = terminal("cli-site", "review", "cafe", "-i")

    steps = [("[q]uit:", "a"), ("Answer:", "Yes."), ("get it:", "2"), ("y, n:", "y"), ("uit:", "d")]
    for prompt, typed in steps:
        screen.wait_until(lambda prompt=prompt: screen.cursor_line.endswith(prompt))
        screen.enter(typed)
    screen.finish()

    assert list(queue()) == [PARKING[2]]
    assert f"not_for:\n- {PARKING[2]}" in cafe.files()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["cafe", "--dismiss"], "Give an item's ID"),
        (["cafe", "nothing"], "no item 'nothing'"),
        (["cafe", "-i"], "at a terminal"),
        (["cafe", "ID", "--answer", " "], "need some words"),
        (["cafe", "ID", "--restore"], "is not dismissed"),
        (["demo", "ID", "--answer", "No."], "comes with cli-chat"),
    ],
)
def test_a_bad_command_says_what_to_do(cafe, call, queue, arguments, words):
    cafe.visit("Do you sell kites?")
    cafe.visit("Do you sell kites?", site="demo")
    [item] = queue().values()
    arguments = [item["id"] if each == "ID" else each for each in arguments]

    assert words in call("cli-site", "review", *arguments, code=1).error
