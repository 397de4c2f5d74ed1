"""The offline answerer as a visitor of the demo meets it."""

import pytest

from cli_chat import Chatbot


@pytest.fixture(scope="module")
def converse(warm_caches):
    with Chatbot("demo", workspace=warm_caches.parent) as bot:

        def last_turn(conversation):
            chat = bot.chat()
            return [chat.prompt(message) for message in conversation.split(" > ")][-1]

        yield last_turn


@pytest.mark.parametrize(
    ("conversation", "said", "page"),
    [
        ("How much is the Team plan?", "Team — Monthly price: $49 a month", "pricing"),
        ("How much is Team?", "$49 a month", "pricing"),
        ("How much is the Team plan? > And per year?", "Team — Yearly price: $490", "pricing"),
        ("How much is the Team plan? > And per year? > And Business?", "$1,490", "pricing"),
        ("How much is the Team plan? > Where are you based?", "Montréal", "contact"),
        ("How much is the Team plan? > What does it include?", "Team adds automatic", "pricing"),
        ("Is there a free trial? > How long is it?", "14 days", "pricing"),
        ("How many employees can I have on Starter?", "Starter — Employees: up to 15", "pricing"),
        ("What do you offer?", "shift scheduling software", "index"),
        ("What is your phone number?", "555 0142", "contact"),
        ("Does it work on Android?", "iPhone (iOS) and Android", "features"),
        ("Can staff trade shifts?", "swap shifts", "features"),
        ("Combien coûte le forfait Team ? > Et par an ?", "490 $ par an", "fr/tarifs"),
        ("y a-t-il des reductions pour les ecoles", "30 %", "fr/tarifs"),
    ],
)
def test_a_question_gets_a_short_cited_answer(converse, conversation, said, page):
    turn = converse(conversation)
    assert turn.answered
    assert said in turn.response
    assert len(turn.response) < 300
    assert [source.page for source in turn.sources if source.cited] == [page]


@pytest.mark.parametrize(
    "conversation",
    [
        "Do you sell bicycles?",
        "Vendez-vous des vélos ?",
        "How much is the Team plan? > And do you sell bicycles?",
        "How much is the Enterprise plan?",
        "Do you integrate with Salesforce?",
        "How much is a pizza?",
        "???",
    ],
)
def test_what_the_site_does_not_say_is_not_answered(converse, conversation):
    turn = converse(conversation)
    assert not turn.answered
    assert turn.unanswered_reason
    assert not any(source.cited for source in turn.sources)


def test_tell_me_more_says_something_new(converse):
    first = converse("Do you integrate with Slack?").response
    more = converse("Do you integrate with Slack? > Tell me more").response
    assert "Slack" in more
    assert first.removesuffix(" [1]") not in more
