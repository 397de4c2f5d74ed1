"""Whose contact details a message holds, and what becomes of them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat import Chatbot


@pytest.fixture(scope="module")
def bot(warm_caches):
    with Chatbot("demo", workspace=warm_caches.parent) as chatbot:
        yield chatbot


def after(bot, *messages):
    chat = bot.chat()
    return [chat.prompt(message) for message in messages][-1]


def left(bot, *messages):
    handoff = after(bot, *messages).state.handoff
    return handoff and (handoff.email, handoff.phone, handoff.name)


@given(
    st.lists(st.text("aé1", min_size=1, max_size=8), min_size=1, max_size=3).map(".".join),
    st.sampled_from(["{}", "It's {}.", "<{}>", "mailto:{}", "« {} », merci !", "Can you use {}?"]),
)
def test_an_address_is_found_whole_whatever_surrounds_it(bot, name, wording):
    address = f"{name}+x@mail.a-b.example"

    assert left(bot, "human please", wording.format(address))[0] == address


@pytest.mark.parametrize(
    "message",
    [
        "write to b@example.org and not a@example.org",
        "not a@example.org but b@example.org",
        "b@example.org instead of a@example.org",
        "my old one was a@example.org, now it's b@example.org",
        "b@example.org (a@example.org no longer works)",
        "a@example.org, sorry, I mean b@example.org",
        "b@example.org. Is a@example.org your sales desk?",
        "utilisez b@example.org, et pas a@example.org",
        "bitte b@example.org statt a@example.org",
        "usa b@example.org en vez de a@example.org",
    ],
)
def test_of_two_addresses_the_one_that_is_meant(bot, message):
    assert left(bot, "human please", message)[0] == "b@example.org"


@pytest.mark.parametrize(
    ("message", "details"),
    [
        (
            "Five cafés need this by May.\nIvo van der Berg | ivo@example.org | 020 7946 0123",
            ("ivo@example.org", "020 7946 0123", "Ivo van der Berg"),
        ),
        (
            "hi, my name is kim lee and my email is k@example.org",
            ("k@example.org", None, "Kim Lee"),
        ),
        ("I'm Noor, ring me on +31 20 555 0100", (None, "+31 20 555 0100", "Noor")),
        ("Ich bin Kunde, meine Adresse ist u@example.org", ("u@example.org", None, None)),
        ("Je m'appelle Zoé Roy, écrivez-moi à z@example.org", ("z@example.org", None, "Zoé Roy")),
        ("Oops, dan@example.org", ("dan@example.org", None, None)),
    ],
)
def test_details_that_nobody_asked_for_make_a_lead(bot, message, details):
    assert left(bot, message) == details


@pytest.mark.parametrize(
    "message",
    [
        "My cook luis@example.org gets no notifications, why?",
        "Pourquoi ma collègue eva@example.org n'a-t-elle pas accès ?",
        "sales@rotaberry.example",
        "Call me on +1 514 555 0142",
        "My order number is 4471029384",
        "Is 514 555 0199 the right number to call you?",
    ],
)
def test_another_persons_or_the_sites_own_make_none(bot, message):
    for opening in ([], ["Can I talk to someone?"]):
        assert left(bot, *opening, message) in (None, (None, None, None))


def test_in_doubt_the_visitor_is_asked(bot):
    message = "How long is the free trial? jo@example.org"
    turn = after(bot, message)

    assert turn.state.handoff is None
    assert turn.response.index("14 days") < turn.response.index("reach you at jo@example.org?")
    assert left(bot, message, "no") is None
    accepted = after(bot, message, "yes, that's mine").state.handoff
    assert (accepted.email, accepted.request.splitlines()[0]) == ("jo@example.org", message)


@pytest.mark.parametrize(
    ("message", "is_answered"),
    [
        ("b@example.org. Is there a free trial?", True),
        ("How long is the trial? Mine is b@example.org", True),
        ("b@example.org how long is the trial", True),
        ("b@example.org, is that ok?", False),
        ("Can you use b@example.org?", False),
    ],
)
def test_a_question_beside_the_address_is_answered(bot, message, is_answered):
    turn = after(bot, "human please", message)

    assert (turn.state.handoff.email, "14 days" in turn.response) == ("b@example.org", is_answered)


def test_details_add_up_over_turns_in_one_lead(bot):
    chat = bot.chat()
    for message in ("Hi", "My name is Ann Berg", "We have 300 staff", "Can I talk to a person?"):
        chat.prompt(message)
    first = chat.prompt("ann@example.org").state.handoff
    chat.prompt("Is there a free trial?")

    last = chat.prompt("You can also call me on +44 20 7946 0958").state.handoff

    assert first.request == "My name is Ann Berg\nWe have 300 staff\nCan I talk to a person?"
    assert (last.name, last.email, last.phone) == ("Ann Berg", first.email, "+44 20 7946 0958")
    assert last.number == first.number


@pytest.mark.parametrize(
    "message",
    [
        "Bonjour, je m'appelle Zoé Roy, il nous faut un devis pour 15 postes, z@example.org",
        "Queremos presupuesto para dos hoteles, z@example.org, gracias",
        "The shop floor floods whenever it rains and we need help - Ivo Brandt z@example.org",
    ],
)
def test_an_address_that_ends_a_message_signs_it(bot, message):
    assert left(bot, message)[0] == "z@example.org"


def test_a_doubtful_address_beside_a_request_is_asked_about(bot):
    message = "Get me a human. My boss is the account owner, boss@example.org"

    assert after(bot, message).response.endswith("reach you at boss@example.org?")
    assert left(bot, message, "no") is None
    assert left(bot, message, "yes")[0] == "boss@example.org"


@pytest.mark.parametrize(
    ("messages", "name"),
    [
        (["human please", "Tom Becker", "t@example.org"], "Tom Becker"),
        (["human please", "t@example.org", "tom becker"], "Tom Becker"),
        (["human please", "Lena Fox, Acme Ltd", "human please", "t@example.org"], "Lena Fox"),
        (["Can I adopt a parrot?", "Maria", "t@example.org"], "Maria"),
        (["Quiero hablar con una persona", "Soy Carmen Ruiz", "t@example.org"], "Carmen Ruiz"),
        (["Hi, I'm Sam", "Is there a free trial?", "Write to me at t@example.org"], "Sam"),
        (["Bitte um ein Angebot. Beste Grüße, Petra Keller, t@example.org"], "Petra Keller"),
        (["human please", "Timesheets", "t@example.org"], None),
        (["human please", "Business Plan", "t@example.org"], None),
    ],
)
def test_a_name_counts_wherever_it_is_given_and_a_keyword_is_none(bot, messages, name):
    assert left(bot, *messages) == ("t@example.org", None, name)


def test_a_booking_takes_a_name_and_says_why_it_asks(bot):
    assert after(bot, "Book a demo", "Maria").response.startswith("Thank you, Maria. To finish")
    assert "get back to you" in after(bot, "Book a demo", "why do you need my email?").response
    assert after(bot, "Book a demo", "Maria", "sure", "m@example.org").state.booking.name == "Maria"


@pytest.mark.parametrize("message", ["no thanks", "sure", "non merci", "ja gerne", "Hi, I'm Sam."])
def test_a_message_with_nothing_to_look_up_gets_no_page(bot, message):
    turn = after(bot, "How much is the Team plan?", message)

    assert (turn.route, turn.state.handoff) == ("ANSWER", None)
    assert turn.response.endswith("?")
    assert not any(source.cited for source in turn.sources)


def test_what_follows_an_offer_does_not_change_an_earlier_lead(bot):
    messages = ["Ann Lee, ann@example.org", "Can I adopt a parrot?"]
    before = after(bot, *messages).state.handoff

    for message in ("parrot adoption fees", "Siddharth"):
        handoff = after(bot, *messages, message).state.handoff
        assert (handoff.name, handoff.request) == ("Ann Lee", before.request)
