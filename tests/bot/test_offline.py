"""What a visitor is told with no language model."""

import re

import pytest

from cli_chat import Chatbot

CARDS = """# Join us

## Solo

$9/month

- One oven

## Solo+

$15/month

- Two ovens

## Brigade

$90/month

Everything in Solo, plus:

- Ten ovens
- Training
"""
HELP = """---
url: https://shop.example/help (new)
---
# Help

## Do you deliver?

Yes, by van, on weekdays.

## Sourdough

To feed a starter:

1. Discard half.
2. Add flour and water.

## Allergies

Our biscuits contain hazelnuts.

## Spelt

Spelt is an ancient grain [7], sold as `spelt[1]`.
"""


@pytest.fixture
def shop(library):
    return library.write(join=CARDS, help=HELP)


@pytest.fixture(scope="module")
def converse(warm_caches):
    with Chatbot("demo", workspace=warm_caches.parent) as bot:

        def last_turn(conversation):
            chat = bot.chat()
            return [chat.prompt(message) for message in conversation.split(" > ")][-1]

        yield last_turn


@pytest.mark.parametrize(
    ("conversation", "opening"),
    [
        (["How much is Brigade?"], "**Join us – Brigade**: **$90/month**"),
        (["how much is solo+"], "**Join us – Solo+**: **$15/month**"),
        (["how much is solo"], "**Join us – Solo**: **$9/month**"),
        (["What does Brigade include?", "How much is it?"], "**Join us – Brigade**: **$90/month**"),
        (["Do you deliver?"], "**Do you deliver?** Yes, by van, on weekdays. [1]"),
        (["any hazlenuts in the biscits"], "**Allergies**: Our biscuits contain hazelnuts. [1]"),
        (["When do I add flour?"], "**Sourdough**: To feed a starter:\n\n1. Discard half.\n2. Add"),
        (["What is spelt?"], "Spelt is an ancient grain (7), sold as `spelt[1]`. [1]"),
    ],
)
def test_a_sure_reply_names_its_subject_and_has_the_value_in_bold(shop, conversation, opening):
    turn = shop.answer(*conversation)

    assert turn.answered
    assert turn.response.startswith(opening)


def test_the_facts_page_is_quoted_without_its_search_words_and_origins(library):
    facts = "## Address and location (where we are)\n\n4 Mill Lane, Leeds LS1 4AP"
    library.write(help=HELP, **{"site-facts": f"{facts} ([source](https://shop.example/))"})

    response = library.answer("What is your address?").response

    assert "Address and location" in response
    assert "4 Mill Lane" in response
    assert not re.search("where we are|source", response)


def test_a_long_section_is_no_wall_of_text(library):
    filler = " ".join(f"Shelf {number} holds plain loaves." for number in range(60))
    library.write(shop=f"# Shop\n\n{filler} Parking is behind the mill. {filler}")

    response = library.answer("Where is the parking?").response

    assert "Parking is behind the mill." in response
    assert len(response) < 400


def test_min_confidence_moves_the_line_between_sure_and_unsure(shop):
    sure = shop.answer("Do you deliver?")
    (shop.folder / "site.toml").write_text(
        'min_confidence = 1\nsupport_url = "https://shop.example/desk"'
    )

    unsure = shop.answer("Do you deliver?")

    assert (unsure.route, unsure.answered, unsure.confidence) == ("ANSWER", False, sure.confidence)
    opening, results, contact, *_ = unsure.response.split("\n\n")
    assert opening == "I don't know for sure, but this may help:"
    assert results.startswith(
        "- [Do you deliver?](https://shop.example/help%20%28new%29) Yes, by van, on weekdays. [1]"
    )
    assert len(results.split("\n")) <= 3
    assert contact == "You can reach a person here: https://shop.example/desk"
    assert "min_confidence is 1.00" in unsure.unanswered_reason


def test_it_asks_which_of_two_things_is_meant_and_takes_the_choice(library):
    library.write(
        **{
            name.lower(): f"# {name} house\n\n## Rent\n\nThe rent is ${n}00.\n\n## Pets\n\nNo."
            for n, name in ((4, "Birch"), (7, "Willow"))
        }
    )

    asked, chosen = library.answer("what is the rent"), library.answer("what is the rent", "willow")

    assert not asked.answered
    opening, _, *choices = asked.response.split("\n")[:4]
    assert opening == "Which of these do you mean?"
    assert sorted(each[:-4] for each in choices) == [
        "- **Birch house – Rent**: The rent is $400.",
        "- **Willow house – Rent**: The rent is $700.",
    ]
    assert chosen.response == "**Willow house – Rent**: The rent is $700. [1]"


def test_a_pronoun_with_nothing_before_it_is_never_sure(shop):
    (shop.folder / "site.toml").write_text("min_confidence = 0")

    assert not shop.answer("Can I feed it?").answered
    assert shop.answer("What is a starter?", "Can I feed it?").answered


def test_an_old_posts_price_is_dated_and_never_sure(library):
    library.write(news="---\ndate: 2015-06-01\n---\n# Buns are back\n\nA bun costs $1.")

    turn = library.answer("How much is a bun?")

    assert not turn.answered
    assert "**Buns are back (2015-06-01)**: A bun costs **$1**. [1]" in turn.response


def test_a_title_and_a_block_of_code_stay_inside_their_result(shop):
    (shop.folder / "site.toml").write_text("min_confidence = 1")
    shop.write(oven="# Oven \\*X\\* [2]\n\nTo light the oven:\n\n```\noven on\noven heat\n```")

    [first, *_] = shop.answer("light the oven").response.split("\n\n")[1].split("\n")

    assert first == r"- **Oven \*X\* (2)**: To light the oven: `oven on` · `oven heat` [1]"


def test_a_refusal_gives_the_way_to_reach_a_person(shop):
    shop.write(
        **{"site-facts": "[555 0199](tel:5550199)\n\n[a@shop.example](mailto:a@shop.example)"}
    )

    turn = shop.answer("Who composed the Magic Flute?")

    assert not turn.answered
    assert turn.response.endswith("You can reach a person here: 555 0199, a@shop.example")


def test_why_shows_the_confidence(run, chat):
    turn = chat("Is there a free trial?", "-s", "demo")

    assert re.search(rf"Confidence +{turn['confidence']:.2f}", run("cli-session", "why").out)


@pytest.mark.parametrize(
    ("language", "page", "question", "fact", "stray", "refusal"),
    [
        (
            "de",
            "## Zimmer\n\nDie Endreinigung kostet 30 Euro.\n\n## Haus\n\nMit Fahrradkeller.",
            "Gibt es einen Keller für mein Fahrrad?",
            "Fahrradkeller",
            "Wer hat den Mond erfunden?",
            "nicht",
        ),
        (
            "ja",
            "## 営業時間\n\n朝九時から夜七時まで。\n\n## 駐車場\n\n店の裏に駐車場があります。",
            "駐車場はありますか",
            "店の裏",
            "猫の名前を教えて",
            "don't know",
        ),
    ],
)
def test_compounds_and_scripts_without_spaces_with_keywords_alone(
    library, monkeypatch, language, page, question, fact, stray, refusal
):
    monkeypatch.setenv("CLI_CHAT_EMBEDDINGS", "none")
    (library.write(info=page).folder / "site.toml").write_text(f'language = "{language}"')

    assert fact in library.answer(question).sources[0].text
    assert not (declined := library.answer(stray)).answered
    assert refusal in declined.response


@pytest.mark.parametrize(
    ("conversation", "said", "page"),
    [
        ("How much is the Team plan?", "$49 a month", "pricing"),
        ("How much is the Team plan? > And per year?", "$490", "pricing"),
        ("How much is the Team plan? > And per year? > And Business?", "$1,490", "pricing"),
        ("How much is the Team plan? > Where are you based?", "Montréal", "contact"),
        ("How much is the Team plan? > What does it include?", "Team adds automatic", "pricing"),
        ("Is there a free trial? > How long is it?", "14 days", "pricing"),
        ("How many employees can I have on Starter?", "Employees: up to **15**", "pricing"),
        ("What do you offer?", "shift scheduling software", "index"),
        ("What is your phone number?", "555 0142", "contact"),
        ("DOES IT WORK ON ANDROID", "iPhone (iOS) and Android", "features"),
        ("hi! enable 2 factor login", "Two-factor", "security"),
        ("Combien coûte le forfait Team ? > Et par an ?", "490 $ par an", "fr/tarifs"),
        ("y a-t-il des reductions pour les ecoles", "30 %", "fr/tarifs"),
    ],
)
def test_a_question_to_the_demo_gets_a_cited_answer(converse, conversation, said, page):
    turn = converse(conversation)

    assert turn.answered
    assert said in turn.response
    assert (turn.sources[0].page, turn.sources[0].cited) == (page, True)


@pytest.mark.parametrize(
    "conversation",
    [
        "Do you sell bicycles?",
        "Vendez-vous des vélos ?",
        "How much is the Team plan? > And do you sell bicycles?",
        "How much is a pizza?",
        "???",
    ],
)
def test_what_the_demo_does_not_say_is_not_answered(converse, conversation):
    turn = converse(conversation)

    assert not turn.answered
    assert turn.unanswered_reason


@pytest.mark.parametrize(
    "conversation",
    ["Price of Starter? > What about Business?", "Price of Starter? > And Business? > And yearly?"],
)
def test_a_follow_up_that_names_another_plan_drops_the_first(converse, conversation):
    response = converse(conversation).response

    assert "$1,490" in response
    assert "Starter" not in response


def test_a_price_list_is_not_quoted_with_a_plan_missing(converse):
    response = converse("pricing please").response

    assert all(f"${price} a month" in response for price in (19, 49, 149))


def test_tell_me_more_says_something_new(converse):
    first = converse("Do you integrate with Slack?").response
    more = converse("Do you integrate with Slack? > Tell me more").response

    assert not set(first.split("\n\n")) & set(more.split("\n\n"))
    assert "Rotaberry" in more


def test_a_price_that_is_a_heading_keeps_its_plan(library):
    library.write(prices="## Weekly box\n\n### $12 a week\n\nFive loaves, brought to your door.")

    assert library.answer("how much is the weekly box").response.startswith("**Weekly box – $12 a")


def test_a_bare_title_a_button_and_a_copy_are_not_quoted(library):
    text = "Gift cards are sold at the counter, and are valid for a year in all our shops."
    library.write(
        gifts=f"---\ntitle: Gift cards\n---\nGift cards\n\n## Where to buy\n\n{text}",
        home=f"## Gift cards for sale\n\n[Order now](https://shop.example)\n\n## News\n\n*{text}*",
    )

    response = library.answer("do you have gift vouchers").response

    assert response.count(text) == 1
    assert "Order now" not in response


def test_a_letter_or_a_sign_tells_two_names_apart(library):
    names = ["Plan A", "Plan B", "C", "C#", "Care", "Care+"]
    library.write(a="".join(f"## {name}\n\nIt costs ${n}0.\n\n" for n, name in enumerate(names, 1)))

    asked = [
        "How much is Plan A?",
        "price of plan b",
        "How much is C?",
        "how much is c#",
        "care plus price",
    ]
    labels = [library.answer(each).response.split("**")[1] for each in asked]

    assert labels == ["Plan A", "Plan B", "C", "C#", "Care+"]


def test_one_word_finds_a_phone_number_that_is_not_called_so(library):
    library.write(salon="A haircut costs $25. Call 202-555-0177.")

    assert "202-555-0177" in library.answer("phone").response


@pytest.mark.parametrize("question", ["address?", "where are you", "whats your postcode"])
def test_the_postal_address_is_told_from_the_email_address(library, question):
    library.write(contact="## Email address\n\na@b.example\n\n## Shop\n\n7 Mill Lane, Tarn TN1 2AB")

    assert "7 Mill Lane" in library.answer(question).response.split("[1]")[0]


@pytest.mark.parametrize(("written", "typed"), [("Wi-Fi", "wifi"), ("WiFi", "wi-fi")])
def test_a_word_is_found_with_or_without_its_hyphen(library, monkeypatch, written, typed):
    monkeypatch.setenv("CLI_CHAT_EMBEDDINGS", "none")
    library.write(cafe=f"## Café\n\nThe {written} is free.\n\n## Bread\n\nBaked daily.")

    assert written in library.answer(f"do you have {typed}").response


def test_two_plans_that_fit_a_question_equally_are_both_quoted(library):
    library.write(
        prices="## Memberships\n\n### Monthly\n\n$48 a month\n\n### Annual\n\n$480 a year"
    )

    both, one = (library.answer(f"{each} membership price").response for each in ("", "annual"))

    assert "$48 " in both
    assert "$480" in both
    assert "$48 " not in one


@pytest.mark.parametrize(
    ("question", "fact"),
    [("are you open on friday?", "7am"), ("your contact details", "ann@mill.example")],
)
def test_a_fact_of_the_site_is_found_without_its_words(library, question, fact):
    library.write(
        a="## Opening hours\n\nMo–Fr 7am–2pm\n\n## Contact\n\nann@mill.example",
        b="## Open kitchen\n\nOn Friday you get in touch with your inner baker.",
    )

    assert fact in library.answer(question).response.split("[1]")[0]
