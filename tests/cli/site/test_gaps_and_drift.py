import json

import pytest

from cli_chat import Chatbot

PRICES = "# Prices\n\n## Bread\n\nA loaf costs $4.\n\n## Cake\n\nA chocolate cake costs $30.\n"


def dataset(*items):
    return "".join(json.dumps(item) + "\n" for item in items)


def item(id, query, **metadata):
    return {"id": id, "input": {"query": query}, "metadata": metadata}


def test_a_sync_names_only_the_items_whose_passage_changed(run, call, demo):
    run.write("bakery/prices.md", PRICES)
    run.write("bakery/hours.md", "# Opening hours\n\nWe open at seven every morning.\n")
    call("cli-site", "add", "bakery")
    tests = dataset(
        item("bread", "How much is a loaf?", site="bakery"),
        item("cake", "How much is a chocolate cake?", pages=["prices"]),
        item("hours", "When do you open?"),
        item("elsewhere", "How much is a chocolate cake?", site="demo"),
    )
    run.write("tests/bakery.jsonl", tests)
    run.write("notes.jsonl", '{"not": "a dataset"}\n')
    assert "No dataset item rests" in call("cli-site", "sync", "bakery").out

    run.write("bakery/prices.md", PRICES.replace("$30", "$35"))
    [drift] = call("cli-site", "sync", "bakery", "--json").json["drift"]
    assert (drift["dataset"], drift["id"], drift["page"]) == (
        "tests/bakery.jsonl",
        "cake",
        "prices",
    )
    assert "$35" in call("cli-chat", "How much is a chocolate cake?", "-s", "bakery").out

    (run.folder / "bakery/hours.md").unlink()
    assert (
        "gone.jsonl" in call("cli-site", "sync", "bakery", "--dataset", "gone.jsonl", code=1).error
    )
    shown = call("cli-site", "sync", "bakery", "--dataset", "tests/bakery.jsonl").out
    assert "1 dataset item" in shown
    assert "When do you open?" in shown


@pytest.mark.parametrize("embeddings", ["", "none"])
def test_unanswered_questions_are_grouped_most_frequent_first(call, demo, embeddings):
    questions = ["Do you have a zeppelin?", "How much is the Team plan?", "Do you sell bicycles?"]
    questions += ["do you sell bicycles", "Do you sell any electric bicycles?"]
    with Chatbot("demo") as bot:
        for message in [*questions, "We are a team of 12 people"]:
            (chat := bot.chat(persist=True)).prompt(message)
            chat.fork()

    found = call("cli-site", "gaps", "demo", "--json", env={"CLI_CHAT_EMBEDDINGS": embeddings}).json

    assert [gap["count"] for gap in found["gaps"]] == [3, 1]
    assert sorted(found["gaps"][0]["wordings"]) == sorted(questions[2:])


def test_a_dataset_may_be_in_langfuse(call, demo, langfuse):
    langfuse.add_item("main", item("a", "How much is the Team plan?"))

    found = call("cli-site", "gaps", "demo", "--dataset", "main", "--json", env=langfuse.env).json

    assert {"security", "pricing"} & set(found["untouched_pages"]) == {"security"}


def test_an_item_rests_on_the_passage_that_holds_its_expected_response(run, call, demo):
    expected = {"response": "Data is encrypted in transit with TLS 1.3 and at rest with AES-256."}
    worded = {**item("a", "Is my data safe from zeppelin pirates?"), "expected_output": expected}
    run.write("tests.jsonl", dataset(worded, item("button", "Gone", cta=9)))

    found = call("cli-site", "gaps", "demo", "--dataset", "tests.jsonl", "--json").json

    assert {"security", "pricing"} & set(found["untouched_pages"]) == {"pricing"}


def test_pages_that_no_test_touches(run, call, demo):
    tests = dataset(item("a", "How much is the Team plan?"), item("b", "Hm?", pages=["Contact.md"]))
    run.write("tests.jsonl", tests)

    shown = call("cli-site", "gaps", "demo", "--dataset", "tests.jsonl").out

    assert "No stored question about demo went unanswered." in shown
    assert {"security", "pricing", "contact"} & set(shown.split()) == {"security"}
