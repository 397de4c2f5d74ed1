import pytest

from cli_chat import Chatbot


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ("I want to speak to a real person", "reach a person"),
        ("I do not want a bot I want a human", "reach a person"),
        ("why can't I speak to a person", "reach a person"),
        ("It broke. " * 80 + "Get me a human", "reach a person"),
        ("agent please", "reach a person"),
        ("This is useless. Get me a human!", "reach a person"),
        ("could I chat with someone about my bill", "reach a person"),
        ("Je veux parler à un conseiller", "joindre quelqu'un"),
        ("Kann ich mit einem Mitarbeiter sprechen?", "erreichen Sie"),
        ("quiero hablar con una persona", "hablar con una persona"),
    ],
)
def test_a_request_for_a_person_gets_the_contact_in_its_language(bot, message, words):
    turn = bot.prompt(message)

    assert (turn.route, turn.state.handoff.step) == ("HANDOFF", "awaiting_email")
    assert words in turn.response
    assert "https://rotaberry.example/help" in turn.response


@pytest.mark.parametrize(
    "message",
    [
        "How much is it per person?",
        "I don't need to talk to a person, just the price",
        "Is there a human resources module?",
        "can staff talk to a manager in the app",
        "Can managers chat with staff in the app?",
    ],
)
def test_talk_about_people_is_no_request(bot, message):
    assert bot.prompt(message).route != "HANDOFF"


def test_the_address_is_taken_later_and_not_asked_for_meanwhile(bot):
    chat = bot.chat()
    chat.prompt("Can I talk to someone?")

    assert "email" not in chat.prompt("Is there a free trial?").response
    turn = chat.prompt("ann@example.org")

    assert (turn.route, turn.state.handoff.email) == ("HANDOFF", "ann@example.org")
    assert chat.prompt(cta=1).state.booking.email == "ann@example.org"


def test_a_request_for_a_person_ends_a_booking_that_waits(bot):
    chat = bot.chat()
    chat.prompt(cta=1)
    chat.prompt("just let me talk to a human")

    state = chat.prompt("ann@example.org").state

    assert (state.booking, state.handoff.email) == (None, "ann@example.org")


def test_a_contact_page_serves_where_there_is_no_support_url(library):
    library.write(contact="---\nurl: https://shop.example/contact\n---\nUse the form.")

    assert "https://shop.example/contact" in library.answer("human please").response


def test_only_the_visitors_own_address_is_noted_and_it_can_be_corrected(bot):
    chat = bot.chat()
    chat.prompt("human please")

    assert "again" in chat.prompt("ann@example").response
    assert chat.prompt("An error came from noreply@example.org").state.handoff.email is None
    chat.prompt("ann@example.org")
    assert chat.prompt("sorry, it's bo@example.org").state.handoff.email == "bo@example.org"


def test_no_thanks_ends_it(bot):
    chat = bot.chat()
    chat.prompt("human please")

    assert chat.prompt("no thanks").state.handoff is None


def test_a_second_request_is_a_second_lead_and_a_repeated_one_is_not(bot):
    chat = bot.chat(persist=True)
    for message in ("human please", "ann@exmaple.org", "human please", "Could I get a quote?"):
        chat.prompt(message)
    chat.prompt("sorry, I meant ann@example.org")
    chat.prompt("Is there a free trial?")
    chat.prompt("never mind")
    chat.prompt("Actually I don't need the quote any more")

    assert [(x.request, x.email, x.status) for x in bot.service.leads.of_conversation(chat.id)] == [
        ("human please", "ann@example.org", "new"),
        ("human please\nCould I get a quote?", "ann@example.org", "withdrawn"),
    ]


@pytest.mark.parametrize("replies", [["ann@example.org"], ["yes please", "ann@example.org"]])
def test_an_unanswered_question_can_be_passed_on(bot, replies):
    chat = bot.chat()
    turn = chat.prompt("Can I adopt a parrot?")
    assert (turn.answered, turn.state.handoff) == (False, None)
    assert turn.response.endswith("I'll pass your question on to the team.")

    for reply in replies:
        handoff = chat.prompt(reply).state.handoff

    assert (handoff.email, handoff.request) == ("ann@example.org", "Can I adopt a parrot?")
    assert chat.prompt("Do you sell ladders?").response.endswith("reach you at ann@example.org?")
    assert chat.prompt("yes").state.handoff.request == "Do you sell ladders?"


def test_an_approved_answer_can_end_in_the_offer(run, library):
    question = "Do you cater for weddings?"
    run("cli-site", "answer", "shop", "--question", question, "--answer", "At times.", "--handoff")

    turn = library.answer(question)

    assert turn.answered
    assert turn.response.startswith("At times. [1]\n\nIf you leave your email")


def test_a_sites_own_examples_and_patterns_count(run, library):
    messages = ["Fetch the baker", "ring the bell"]
    assert [library.answer(each).route for each in messages].count("HANDOFF") == 0
    run.write("sites/shop/requests.jsonl", '{"text": "fetch the baker!", "labels": ["person"]}')
    run.write("sites/shop/locales/en.toml", '[patterns]\nperson_request = ["ring the bell"]')

    assert [library.answer(each).route for each in messages] == ["HANDOFF"] * 2


@pytest.mark.parametrize(
    ("reply", "route", "opening"),
    [
        ("[handoff]", "HANDOFF", "If you leave"),
        ("Gladly. [booking]", "BOOKING", "Gladly.\n\nHappy"),
    ],
)
def test_the_model_opens_a_form_in_the_same_call(demo, llm, monkeypatch, reply, route, opening):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.env["OPENAI_BASE_URL"])
    llm.reply(reply)
    with Chatbot("demo", model="openai:x") as bot:
        chat = bot.chat()
        turn = chat.prompt("Vorrei sentire Marco")

        assert (turn.route, turn.answered, len(llm.requests)) == (route, True, 1)
        assert turn.response.startswith(opening)
        assert "[handoff]" in llm.prompt()
        assert getattr(chat.prompt("ann@example.org").state, route.lower()).step == "complete"


def test_a_remark_after_the_confirmation_joins_the_lead(bot):
    chat = bot.chat(persist=True)
    for message in ("Can I get a quote?", "ann@example.org", "It is for our warehouse in Leeds"):
        turn = chat.prompt(message)

    [lead] = bot.service.leads.of_conversation(chat.id)
    assert "added that" in turn.response
    assert lead.request == "Can I get a quote?\nIt is for our warehouse in Leeds"
