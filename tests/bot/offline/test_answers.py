"""What is quoted from each shape of page."""

from dataclasses import replace

import pytest

from cli_chat.bot import offline
from cli_chat.core.citations import cited_numbers
from cli_chat.core.errors import ModelError

CARDS = """# Join us

## Our goal

We hope to raise $5,000 a month to cover our costs.

## Solo

$9/month

- One oven
- Recipes

## Brigade

$90/month

Everything in Solo, plus:

- Ten ovens
- Training
"""
HELP = """# Help

## Do you deliver?

Yes, by van, on weekdays.

## Sourdough

To feed a starter:

1. Discard half.
2. Add flour and water.
3. Wait a night.

## Rye

Our rye comes from one farm. It is milled on stone.

## Wholesale

[Wholesale order form](https://shop.example/form)

## Spelt

Spelt is an **ancient grain [7]. Bakers love** its taste.
"""


@pytest.fixture
def shop(library):
    return library.write(join=CARDS, help=HELP)


def quoted(answer):
    """The text, with every citation as [n]."""
    text = answer.text
    for number in cited_numbers(text):
        text = text.replace(f"[{number}]", "[n]")
    return text


@pytest.mark.parametrize(
    ("conversation", "text"),
    [
        (["How much is the Brigade plan?"], "**Brigade**: $90/month [n]"),
        (["How much is Brigade?", "And Solo?"], "**Solo**: $9/month [n]"),
        (["How much does it cost?"], "**Solo**: $9/month [n]\n\n**Brigade**: $90/month [n]"),
        (
            ["What is spelt?", "How much is it?"],
            "**Solo**: $9/month [n]\n\n**Brigade**: $90/month [n]",
        ),
        (["What does Brigade include?", "How much is it?"], "**Brigade**: $90/month [n]"),
        (["Do you deliver?"], "Yes, by van, on weekdays. [n]"),
        (["Is it milled on stone?"], "Our rye comes from one farm. It is milled on stone. [n]"),
        (
            ["When do I add flour and water?"],
            "**Sourdough**: To feed a starter:\n\n"
            "1. Discard half.\n2. Add flour and water.\n3. Wait a night. [n]",
        ),
        (
            ["Where is the wholesale form?"],
            "**Wholesale**: [Wholesale order form](https://shop.example/form) [n]",
        ),
        (["What is spelt?"], "Spelt is an ancient grain (7). Bakers love its taste. [n]"),
    ],
)
@pytest.mark.parametrize("embeddings", [True, False])
def test_an_answer_makes_sense_alone(shop, conversation, text, embeddings):
    if not embeddings:
        shop.embedder = None
    assert quoted(shop.answer(*conversation)) == text


def test_a_long_section_is_no_wall_of_text(library):
    filler = " ".join(f"Shelf {number} holds plain loaves." for number in range(60))
    library.write(shop=f"# Shop\n\n{filler} Parking is behind the mill. {filler}")
    text = library.answer("Where is the parking?").text
    assert text.startswith("Parking is behind the mill.")
    assert len(text) < 300


def test_how_many_is_answered_by_a_number(library):
    library.write(ovens="# Ovens\n\nOur ovens burn wood.", about="# About\n\nWe run 12 ovens.")
    assert "12 ovens" in library.answer("How many ovens do you have?").text


def test_a_refusal_says_how_near_the_site_came(shop):
    answer = shop.answer("Do you repair bicycles?")
    assert (answer.text, answer.confident) == ("", False)
    assert "has 0% of what was asked" in answer.reason


def test_one_word_met_in_passing_overrules_no_intent(shop):
    assert shop.answer("Is the rye milled on stone?").confident
    passing = shop.answer("Stone?")
    assert passing.text
    assert not passing.confident


def test_words_serve_if_the_quotes_cannot_be_embedded(shop):
    def fail(texts):
        raise ModelError("The server is down.")

    retrieval = shop.search("Do you deliver?")
    retrieval = replace(retrieval, meaning=replace(retrieval.meaning, of=fail))
    assert "by van" in offline.answer(retrieval, []).text
