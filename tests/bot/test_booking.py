import pytest

from cli_chat import Chatbot
from cli_chat.bot.builtin.buttons import with_email


@pytest.fixture
def awaiting(bot):
    chat = bot.chat()
    turn = chat.prompt(cta=1)
    assert (turn.query, turn.route, turn.sources) == ("Book a demo", "BOOKING", [])
    return chat


@pytest.mark.parametrize(
    "message",
    [
        "Can I book a demo?",
        "I'd like a quick demo, please",
        "Looks good. We want to schedule a product demo next week",
        "demo please",
        "How do I get a demo?",
        "quick demo plz",
        "any chance of a demo",
        "Ich möchte eine Demo",
        "quiero una demo",
        "Je voudrais réserver une démo",
        "Est-ce possible d'avoir une démonstration ?",
    ],
)
def test_a_plain_request_starts_a_booking(bot, message):
    assert bot.prompt(message).state.booking.step == "awaiting_email"


@pytest.mark.parametrize(
    "message",
    [
        "How long is the demo?",
        "Do I need a demo before buying?",
        "I don't want a demo, just the price",
        "We already had a demo",
        "my demo account is gone",
        "I have a demo on Friday",
        "Can I see a demo video?",
        "Je ne veux pas de démo",
    ],
)
def test_talk_about_a_demo_does_not(bot, message):
    assert bot.prompt(message).state.booking is None


@pytest.mark.parametrize(
    ("message", "address"),
    [
        ("Sure, it's ann@example.org.", "ann@example.org"),
        ("<O'Neil@mail.example.co.uk>", "O'Neil@mail.example.co.uk"),
        ("Can you use rené@example.fr?", "rené@example.fr"),
    ],
)
def test_a_good_address_completes_it(awaiting, message, address):
    assert awaiting.prompt(message).state.booking.email == address


@pytest.mark.parametrize(
    "message",
    [
        "ann@",
        "ann@example",
        "a@b@example.org",
        "ann..b@example.org",
        "ann at example dot com",
        "asdf",
    ],
)
def test_a_bad_address_is_asked_for_again(awaiting, message):
    turn = awaiting.prompt(message)

    assert (turn.route, turn.state.booking.step) == ("BOOKING", "awaiting_email")
    assert "again" in turn.response


@pytest.mark.parametrize(
    "message", ["cancel", "No thanks", "Never mind", "Actually, I've changed my mind", "Non merci"]
)
def test_the_visitor_can_back_out(awaiting, message):
    assert awaiting.prompt(message).state.booking is None


@pytest.mark.parametrize(
    "question", ["Can I cancel my subscription at any time?", "Is sales@example.org read daily?"]
)
def test_a_question_is_neither_an_address_nor_backing_out(awaiting, question):
    turn = awaiting.prompt(question)

    assert turn.route != "BOOKING"
    assert turn.state.booking.step == "awaiting_email"


def test_a_question_in_the_middle_is_answered_and_the_booking_resumes(awaiting):
    turn = awaiting.prompt("How much is the Team plan?")

    assert "$49" in turn.response
    assert turn.response.endswith("email address?")
    assert awaiting.prompt("ann@example.org").state.booking.step == "complete"


def test_an_address_is_not_asked_for_twice(bot):
    chat = bot.chat()
    chat.prompt("Hello, my address is ann@example.org")
    chat.prompt("Does writing to sales@example.org work?")

    first, second = chat.prompt(cta=1).state.booking, chat.prompt(cta=2).state.booking

    assert (
        (first.step, first.email) == (second.step, second.email) == ("complete", "ann@example.org")
    )
    assert second.redirect_url == f"{bot.site.button(2).url}&email=ann%40example.org"


def test_the_address_can_be_corrected(awaiting):
    awaiting.prompt("ann@example.org")

    assert awaiting.prompt("Sorry, use anne@example.org").state.booking.email == "anne@example.org"


def test_the_booking_speaks_the_visitors_language(bot):
    chat = bot.chat()
    chat.prompt("Bonjour, quels sont vos tarifs ?")

    assert "adresse" in chat.prompt(cta=1).response
    assert chat.prompt("ann@example.org").response.startswith("Merci")


def test_yes_accepts_the_models_offer(demo, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", llm.env["OPENAI_BASE_URL"])
    llm.reply("It is $49 [1]. Would you like a demo?")
    with Chatbot("demo", model="openai:x") as bot:
        chat = bot.chat()
        chat.prompt("How much is it?")

        assert chat.prompt("Yes please").route == "BOOKING"


def test_the_address_goes_into_the_query_and_nowhere_else():
    url = with_email("https://a.example/d?email=old&x=a%20b#form", "a&b=c+d@example.org")

    assert url == "https://a.example/d?x=a%20b&email=a%26b%3Dc%2Bd%40example.org#form"


@pytest.mark.parametrize(
    "message",
    ["I don't want to share my address", "prefer not to say", "Je préfère ne pas donner mon mail"],
)
def test_a_visitor_who_keeps_their_address_gets_the_link_and_is_not_asked_again(awaiting, message):
    turn = awaiting.prompt(message)

    assert turn.response.endswith("https://rotaberry.example/demo")
    assert (turn.state.booking.step, turn.state.booking.email) == ("complete", None)
    assert "email" not in awaiting.prompt("Is there a free trial?").response
    assert "app.rotaberry.example/signup" in awaiting.prompt(cta=2).response


def test_an_address_is_taken_and_the_question_beside_it_answered(awaiting):
    turn = awaiting.prompt("ann@example.org. How long is the free trial?")

    assert turn.state.booking.email == "ann@example.org"
    assert turn.response.index("14 days") < turn.response.index("email=ann%40example.org")


def test_a_few_words_that_a_page_answers_are_no_bad_address(awaiting):
    turn = awaiting.prompt("free trial")

    assert "14 days" in turn.response
    assert turn.state.booking.step == "awaiting_email"


@pytest.mark.parametrize(
    "message",
    ["I have no work email, will gmail do?", "I don't want to share shifts, can I turn it off?"],
)
def test_a_question_with_a_negation_is_no_refusal_of_the_address(awaiting, message):
    assert awaiting.prompt(message).state.booking.step == "awaiting_email"


@pytest.mark.parametrize(
    "message",
    [
        "could you send it to ann@example.org?",
        "Is ann@example.org ok?",
        "请发到ann@example.org谢谢",
    ],
)
def test_an_address_inside_a_question_or_a_text_without_spaces(awaiting, message):
    assert awaiting.prompt(message).state.booking.email == "ann@example.org"


def test_a_finished_booking_can_be_corrected_later_and_cancelled(awaiting):
    awaiting.prompt("ann@example.org")
    awaiting.prompt("thanks")

    assert awaiting.prompt("oh, use bo@example.org").state.booking.email == "bo@example.org"
    assert awaiting.prompt("please cancel the demo").state.booking is None


def test_a_question_beside_the_request_is_answered(bot):
    turn = bot.prompt("I want a demo. How long is the free trial?")

    assert "14 days" in turn.response
    assert turn.state.booking.step == "awaiting_email"


@pytest.mark.parametrize(
    "message",
    [
        "Do workers need to give an email address?",
        "Could I cancel the booking afterwards?",
        "I'm not interested in the Starter plan",
    ],
)
def test_words_of_refusal_about_something_else_leave_the_booking_open(awaiting, message):
    turn = awaiting.prompt(message)

    assert (turn.route, turn.state.booking.step) == ("ANSWER", "awaiting_email")


def test_a_phone_number_will_do(awaiting):
    booking = awaiting.prompt("+44 20 7946 0958").state.booking

    assert (booking.step, booking.phone) == ("complete", "+44 20 7946 0958")
    assert booking.redirect_url == "https://rotaberry.example/demo"


def buttons(run, *pairs):
    text = "".join(f'[[cta]]\nlabel = "{label}"\nurl = "{url}"\n' for label, url in pairs)
    run.write("sites/shop/site.toml", text)


@pytest.mark.parametrize(
    ("edited", "url"),
    [
        ([], "https://shop.example/b"),
        (
            [("Visit", "https://shop.example/new"), ("A", "https://a.example")],
            "https://shop.example/new",
        ),
    ],
)
def test_editing_the_buttons_does_not_break_a_booking_under_way(run, demo, edited, url):
    buttons(run, ("A", "https://a.example"), ("Visit", "https://shop.example/b"))
    with Chatbot("shop") as bot:
        chat = bot.chat()
        chat.prompt(cta=2)
        buttons(run, *edited)

        assert chat.prompt("a@b.example").state.booking.redirect_url == f"{url}?email=a%40b.example"


def test_a_button_that_calls_opens_no_form_and_a_relative_one_is_resolved(run, demo):
    buttons(run, ("Call", "tel:+15550100"), ("Write", "mailto:a@shop.example"), ("Book", "/book"))
    run.write("sites/shop/pages/hours.md", "---\nurl: https://shop.example/en/hours\n---\nNine.")
    with Chatbot("shop") as bot:
        chat = bot.chat()
        call, write = chat.prompt(cta=1), chat.prompt(cta=2)
        chat.prompt(cta=3)

        assert (call.state.booking, write.state.booking) == (None, None)
        assert call.response.endswith("[+15550100](tel:+15550100)")
        assert "https://shop.example/book?email=" in chat.prompt("ann@example.org").response
        assert "+15550100, a@shop.example" in bot.prompt("human please").response
    run("cli-site", "check", "shop")
