"""cli-site suite."""

import json

import pytest

from cli_chat import evaluate

PAGE = """# Shop

## Sofa

The sofa costs $600 and seats three.

## Can I return a cushion?

Cushions are not refundable.
"""
CONTACT = "# Contact\n\nWrite to hello@shop.example or ring 020 7946 0000.\n"


@pytest.fixture
def suite(run, monkeypatch):
    monkeypatch.setenv("CLI_CHAT_EMBEDDINGS", "none")
    run.write("sites/s/site.toml", "")
    run.write("sites/s/pages/shop.md", PAGE)
    run.write("sites/s/pages/contact.md", CONTACT)
    return lambda *args, **options: run("cli-site", "suite", "s", "-o", "t.jsonl", *args, **options)


def rows(run):
    lines = (run.folder / "t.jsonl").read_text().splitlines()
    return {row["input"]["query"]: row for row in map(json.loads, lines)}


def failures():
    return {each.query for each in evaluate("t.jsonl").items if each.status != "pass"}


def test_a_suite_asks_for_each_kind_of_fact_and_fails_when_one_changes(run, suite):
    suite()

    made = {query: row["metadata"] for query, row in rows(run).items()}
    assert made["How much is Sofa?"]["contains"] == ["$600"]
    assert made["What is your email address?"]["contains"] == ["hello@shop.example"]
    assert made["What is your phone number?"]["contains"] == ["020 7946 0000"]
    assert made["Can I return a cushion?"]["pages"] == ["shop"]
    assert made["What is the capital of Mongolia?"]["answerable"] is False
    assert all(each["generated"] for each in made.values())
    assert all(each.get("pages") or each["kind"] == "decline" for each in made.values())
    assert not any("600" in query for query in made)
    before = failures()
    run.write("sites/s/pages/shop.md", PAGE.replace("$600", "$650"))
    assert "How much is Sofa?" in failures() - before


def test_a_models_bot_is_asked_for_values_and_needs_no_judge(run, call, suite, llm):
    run.write("sites/s/site.toml", 'model = "openai:bot"')
    run.write("sites/s/answers/open.md", "---\nquestion: When are you open?\n---\nFrom 8am, daily.")
    run.env |= llm.env
    suite("--model", "offline")

    made = rows(run)
    assert made["When are you open?"]["metadata"]["contains"] == ["8am"]
    assert not any(row["expected_output"] for row in made.values())
    llm.respond = lambda _: "It seats three, for 600 dollars."
    done = call("cli-eval", "--dataset", "t.jsonl", "--item", "sofa")
    assert [item["metadata"]["contains"] for item in done.json["items"]] == [["$600"]] * 2
    assert (done.json["setup"]["judge"], len(llm.requests)) == (None, 2)
    assert "facts are unchanged" in " ".join(done.err.split())


def test_a_changed_page_is_news_even_under_a_known_failure(run, call, suite):
    suite()
    row = rows(run)["Can I return a cushion?"]
    row["metadata"]["contains"] = ["never said"]
    run.write("t.jsonl", json.dumps(row))
    command = "cli-eval", "--dataset", "t.jsonl", "--lock", "t.lock"
    call(*command, "--update-lock")

    run.write("sites/s/pages/shop.md", PAGE.replace("are not", "are **not**") + "\nThank you.\n")
    call(*command)
    run.write("sites/s/pages/shop.md", PAGE.replace("are not", "are"))
    said = call(*command, code=2).err

    assert "Cushions are [-not-] refundable." in said
    assert "cli-site suite s --output t.jsonl" in said


def test_a_question_quotes_a_whole_phrase_and_gives_no_fact_away(run, suite):
    page = "# Care\n\n## Stool\n\n### $80\n\nIt is made of oiled walnut, and does not fold."
    run.write("sites/s/pages/care.md", page)

    suite()

    made = {query: row for query, row in rows(run).items() if "Stool" in query}
    assert made.pop("How much is Stool?")["metadata"]["contains"] == ["$80"]
    assert list(made) == ["What can you tell me about “made of oiled walnut” in “Stool”?"]


def test_running_again_keeps_ids_and_what_people_wrote(run, suite):
    suite()
    first = rows(run)
    first["Can I return a cushion?"]["metadata"]["contains"] = ["refundable"]
    own = '{"input":   {"query": "Mine"}}'
    run.write("t.jsonl", "\n".join([own, *map(json.dumps, first.values())]))
    run.write("sites/s/pages/shop.md", PAGE.replace("$600", "$650").replace("not ", ""))
    (run.folder / "sites/s/pages/contact.md").unlink()

    summary = suite("--json").json

    second = rows(run)
    assert [summary[key] for key in ("added", "updated", "removed", "yours")] == [0, 2, 3, 2]
    assert (run.folder / "t.jsonl").read_text().startswith(own + "\n")
    assert second["Can I return a cushion?"] == first["Can I return a cushion?"]
    assert second["How much is Sofa?"]["id"] == first["How much is Sofa?"]["id"]
    assert second["How much is Sofa?"]["metadata"]["contains"] == ["$650"]


def test_a_model_rewords_each_question_once(run, suite, llm):
    def reword(body):
        drafts = json.loads(body["messages"][-1]["content"])
        return json.dumps({key: f"hey, {each['draft']}" for key, each in drafts.items()})

    llm.respond = reword

    suite("--model", "openai:any", env=llm.env)
    first = rows(run)
    suite("--model", "openai:any", env=llm.env)

    assert first["hey, How much is Sofa?"]["metadata"]["contains"] == ["$600"]
    assert (rows(run), len(llm.requests)) == (first, 1)


def test_a_file_that_cannot_be_read_is_left_alone(run, suite):
    path = run.write("t.jsonl", "my notes\n")

    assert "t.jsonl, line 1" in suite(code=1).error
    assert path.read_text() == "my notes\n"
