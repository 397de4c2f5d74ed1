import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.crawl.merge import merge

BASE = """## Boarding

We have twelve runs. A night costs $45.

| Small | $10 |
| Large | $14 |

一泊は900円です。予約できます。
"""
PRICE = ("$45", "$55")


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        (("## Boarding", "## Overnight stays"), PRICE),
        (("twelve runs", "twelve heated runs"), PRICE),
        (("We have twelve runs. ", ""), PRICE),
        (("\n\n| Small", " Food is included.\n\n| Small"), PRICE),
        (("\n\n| Small", "\n\nFood is included.\n\n| Small"), PRICE),
        (("| Small", "| Small dogs"), ("$14", "$16")),
        (("予約できます", "電話で予約できます"), ("900", "950")),
        (("## Boarding", "## Stays"), ("| Large | $14 |\n", "")),
        (PRICE, PRICE),
    ],
)
def test_changes_to_different_sentences_are_both_kept(edit, change):
    both = BASE.replace(*edit).replace(*change)
    assert merge(BASE, BASE.replace(*edit), BASE.replace(*change)) == both


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        (("$45", "$50"), PRICE),
        (("A night", "A week"), PRICE),
        ((" A night costs $45.", ""), PRICE),
        (("## Boarding", "## Boarding from $45"), PRICE),
        (("twelve", "ten"), ("We have twelve runs. ", "")),
        (("$14 |\n", "$14 |\n| Cats | $6 |\n"), ("$14 |\n", "$14 |\n| Cats | $8 |\n")),
        (("runs. ", "runs. They are heated. "), ("We have twelve runs. A night", "No runs. A day")),
    ],
)
def test_a_collision_is_not_merged(edit, change):
    assert merge(BASE, BASE.replace(*edit), BASE.replace(*change)) is None


texts = st.lists(st.sampled_from(["a", "b.", " ", "\n", "\n\n", "c。"])).map("".join)


@given(texts, texts)
def test_a_change_on_one_side_or_on_both_is_taken_whole(base, new):
    assert merge(base, new, base) == merge(base, base, new) == merge(base, new, new) == new
