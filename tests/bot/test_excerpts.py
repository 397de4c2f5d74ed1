"""Which part of a passage is quoted, and what is put in bold. Keywords alone choose here."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.bot.builtin.excerpts import Excerpter
from cli_chat.bot.builtin.language import Language
from cli_chat.site.config import SiteConfig
from cli_chat.site.site import Site

ENGLISH = Language(Site(Path("no-site"), SiteConfig()), "en")
ROWS = "- Loaf: Rye — Half: $2; Whole: $4\n- Loaf: Spelt — Half: $3; Whole: $5"
CODE = "To install it:\n\n```sh\nmake. Then\nmake install\n```"


def excerpt(question, markdown, answer_type=None, limit=0):
    return Excerpter(question, answer_type, ENGLISH, None).excerpt(markdown, "", limit)


@pytest.mark.parametrize(
    ("question", "answer_type", "markdown", "expected"),
    [
        ("parking", None, "We bake. Parking is free. Do come.", "Parking is free."),
        ("bun", "price", "Buns are good. A bun is 12 kr a day.", "A bun is **12 kr a day**."),
        ("cake", "price", "A cake is $30–45.", "A cake is **$30–45**."),
        ("cake", "price", "A cake is **only $30**.", "A cake is **only $30**."),
        ("open", "hours", "Open 9:00 - 17:00.", "Open **9:00 - 17:00**."),
        (
            "mail",
            "email",
            "[a@b.example](mailto:a@b.example)",
            "**[a@b.example](mailto:a@b.example)**",
        ),
        ("menu", None, "See [Our menu. It is long](https://b.example/a.b) today.", None),
        ("install", None, CODE, None),
        ("dogs", None, "We bake. Are dogs welcome? Yes.", "Are dogs welcome? Yes."),
        (
            "flour",
            None,
            "Every loaf in the shop is made by hand, before dawn, from the flour of\nOld Mill.",
            None,
        ),
    ],
)
def test_the_piece_that_answers_is_quoted_whole(question, answer_type, markdown, expected):
    assert excerpt(question, markdown, answer_type) == (expected or markdown)


def test_another_products_row_stays_out_though_there_is_room():
    assert excerpt("whole spelt", ROWS, "price", 500) == "- Loaf: Spelt — Half: $3; Whole: **$5**"
    assert excerpt("a loaf", ROWS, "price", 500).count("Loaf") == 2


def test_a_list_that_is_cut_short_says_so():
    towns = "\n".join(f"- Town {number}" for number in range(9))

    assert excerpt("where", towns, limit=80) == "- Town 0\n- Town 1\n- Town 2 …"


@given(
    st.lists(
        st.sampled_from(["- ", "**", "`", "```", "\n", "A b. ", "$4", " — ", ":", "[", "](u)"])
    )
)
def test_an_excerpt_is_a_part_of_its_passage(pieces):
    markdown = "x" + "".join(pieces)

    quoted = excerpt("b", markdown, "price", 10)

    assert quoted.removesuffix(" …").replace("*", "") in markdown.replace("*", "")
