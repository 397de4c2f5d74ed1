"""Approved answers, through the commands and the bot."""

import shlex

import pytest

QUESTION, ANSWER = "Can I pay by invoice?", "Only companies can, within 14 days [2]."
PAGE = "# Paying\n\nYou can pay by card. Invoices are not accepted.\n\n## Hours\n\nOpen on Friday."


@pytest.fixture
def shop(run, library):
    run("cli-site", "answer", "shop", "--question", QUESTION, "--answer", ANSWER)
    return library.write(paying=PAGE)


@pytest.mark.parametrize(
    ("message", "opening"),
    [
        (QUESTION.upper(), ""),
        ("hi, could I pay by invoices please", ""),
        ("can i pay by invioce", f"**{QUESTION}**\n\n"),
        ("is payment on invoice possible", f"**{QUESTION}**\n\n"),
    ],
)
def test_it_wins_over_the_pages_and_a_rewording_is_shown_the_question(shop, message, opening):
    turn = shop.answer(message)

    assert turn.response == f"{opening}Only companies can, within 14 days (2). [1]"
    assert [(s.page, s.approved, s.cited, turn.answered) for s in turn.sources] == [
        ("answers/can-i-pay-by-invoice", True, True, True)
    ]


def test_with_a_model_only_the_same_question_gets_it_word_for_word(shop, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.env["OPENAI_BASE_URL"])

    assert shop.answer(QUESTION, model="openai:x").response.startswith("Only companies")
    assert llm.requests == []

    turn = shop.answer("is payment on invoice possible", model="openai:x")
    assert turn.sources[0].approved
    assert "Only companies" in turn.model_calls[0].messages[0].content


def test_it_is_a_source_on_a_large_site_however_far_the_message_seems(shop):
    (shop.folder / "site.toml").write_text("top_k = 1")

    sources = shop.search("Which day are you open?").sources

    assert [each.page for each in sources] == ["paying", "answers/can-i-pay-by-invoice"]


def test_a_page_in_a_folder_named_answers_is_no_approved_answer(run, shop):
    run.write("sites/shop/pages/answers/can-i-pay-by-invoice.md", "Invoices go out by post.")

    sources = shop.search("invoice").sources

    assert sorted(s.approved for s in sources if s.page.startswith("answers/")) == [False, True]


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (QUESTION, "Can I pay by card?"),
        ("Are you open on Monday?", "are you open on friday"),
        ("How much is the Gold box?", "how much is the silver box"),
        ("Is there a table for 8?", "is there a table for 2"),
        ("Do you sell rye?", "do you sell"),
        ("Can I bring a dog?", "can i bring a cat"),
        ("Can I change my order?", "why was my order changed"),
        ("Why was I charged?", "why was i not charged"),
        ("Do you deliver to York?", "do you deliver to New York"),
        ("Do you sell gluten-free bread?", "do you sell bread"),
        ("Do you deliver to Ireland?", "do you deliver to iceland"),
        ("Can I pay before the class?", "can i pay after the class"),
        ("When do you bake?", "where do you bake"),
        ("Can I call you?", "can you call me"),
    ],
)
def test_a_question_that_is_merely_close_is_not_answered_with_it(run, library, question, message):
    run.write("sites/shop/answers/a.md", f"---\nquestion: {question}\n---\nApproved.")

    turn = library.answer(message)

    assert not (turn.answered and "Approved" in turn.response)
    assert not turn.response.startswith("Approved")


def test_an_edited_file_adds_wordings_and_exceptions(run, library):
    for number in range(5):
        run.write(
            f"sites/shop/answers/{number}.md", f"---\nquestion: Is oven {number} hot?\n---\nYes."
        )
    head = "\ufeff---\r\nQuestion: Do you deliver abroad?\r\nalso: Export?\r\n"
    head += "not_for: [Do you deliver overseas?]"
    run.write("sites/shop/answers/mine.md", f"{head}\r\n---\r\nTo Ireland.\r\n")

    replies = [
        library.answer(each).response
        for each in ("export", "delivery abroad?", "do you deliver overseas")
    ]

    assert ["Ireland" in reply for reply in replies] == [True, True, False]


def test_it_wins_over_a_handoff(run, library):
    run(
        "cli-site", "answer", "shop", "--question", "Can I talk to a human?", "--answer", "Ring Bo."
    )

    assert library.answer("can i talk to a human").response == "Ring Bo. [1]"


def test_they_are_listed_replaced_and_removed(run, shop):
    run("cli-site", "answer", "shop", "--question", "can i pay by invoice", "--answer", "No.")

    [listed] = run("cli-site", "answer", "shop", "--json").json
    assert (listed["question"], listed["answer"]) == (QUESTION, "No.")

    run("cli-site", "answer", "shop", "--question", QUESTION, "--remove")
    assert run("cli-site", "answer", "shop", "--json").json == []


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["shop", "--question", "Why?"], "either --answer or --remove"),
        (["shop", "--question", "?", "--answer", "Yes"], "need some words"),
        (["shop", "--question", "Can I pay by invoce", "--remove"], "can-i-pay-by-invoice"),
        (["demo", "--question", "Why?", "--answer", "So."], "comes with cli-chat"),
    ],
)
def test_a_bad_command_says_what_to_do(run, shop, arguments, words):
    assert words in run("cli-site", "answer", *arguments, code=1).error


def test_a_broken_file_costs_only_itself(run, shop):
    run.write("sites/shop/answers/broken.md", "No question here.")

    turn = shop.answer(QUESTION)

    assert turn.response.startswith("Only companies")
    assert "broken.md" in turn.notices[0]
    assert "broken.md" in run("cli-site", "check", "shop", code=1).out


def test_gaps_prints_a_command_that_fills_the_gap(run, shop):
    question = "Do you sell O'Hara's $5 parrots?"
    run("cli-chat", question, "-s", "shop")

    command = shlex.split(run("cli-site", "gaps", "shop").out.splitlines()[-1])
    run(*command[:-1], "Never.")

    assert shop.answer(question).response == "Never. [1]"


def test_a_page_that_has_the_messages_own_words_wins(run, library):
    run.write("sites/shop/answers/a.md", "---\nquestion: Do you deliver abroad?\n---\nApproved.")
    library.write(delivery="## Delivery\n\nOur van serves the town centre every day.")

    assert "van" in library.answer("do you deliver to the town centre").response
    assert "Approved" in library.answer("do you deliver overseas").response
