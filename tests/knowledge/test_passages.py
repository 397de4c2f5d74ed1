import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.knowledge.passages import PASSAGE_CHARACTERS, Passage, split_page
from cli_chat.site.pages import Page

FILLER = "A sentence that only takes up room. " * 7


def split(body):
    return split_page(Page("page", "Page", body))


def test_a_passage_knows_the_headings_above_it():
    assert split("# Shop\n\nHi.\n\n## Bread\n\n### Rye\n\nDark.\n\nCake\n---\n\nSweet.") == [
        Passage("Shop", "Hi."),
        Passage("Shop > Bread > Rye", "Dark."),
        Passage("Shop > Cake", "Sweet."),
    ]


def test_a_heading_over_nothing_is_text():
    assert split("## Team\n\n### $49\n\n## Solo\n\nFree.")[0] == Passage("Team", "$49")


def test_a_comment_in_code_is_no_heading():
    code = "```sh\n# install\nmake\n```"
    assert split(f"# Set-up\n\n{code}") == [Passage("Set-up", code)]


def test_a_row_of_a_table_names_its_columns():
    table = "| Loaf | Price |\n| --- | --- |\n| Rye | $4 |\n| Spelt | $5 | new |"
    assert split(table) == [Passage("", "- Loaf: Rye — Price: $4\n- Loaf: Spelt — Price: $5; new")]


def test_a_wide_row_is_a_passage_of_its_own():
    header = "| Plan | Monthly price | Yearly price | Seats |\n| --- | --- | --- | --- |"
    rows = [f"| Plan {n} | ${n} a month | ${n}0 a year | up to {n} |" for n in range(1, 4)]
    passages = split("\n".join([header, *rows]))
    assert [each.text.count("a month") for each in passages] == [1, 1, 1]


def test_a_bold_line_is_a_heading_unless_it_is_a_price():
    assert split("# Help\n\n**Can I pay later?**\n\nYes.\n\n**$9 a month**\n\nNo fee.") == [
        Passage("Help > Can I pay later?", "Yes.\n\n**$9 a month**\n\nNo fee.")
    ]


def test_the_passages_of_a_section_join_to_its_text():
    text = f"{FILLER * 2}Done.\n\n" + "\n".join(f"- Town number {number}" for number in range(40))
    passages = split(text)
    assert len(passages) > 3
    assert "".join(each.gap + each.text for each in passages) == text


def test_a_short_list_stays_whole_and_with_its_introduction():
    listed = "We deliver to:\n\n" + "\n".join(f"- Town number {number}" for number in range(9))
    assert [passage.text for passage in split(f"{FILLER}\n\n{listed}")] == [FILLER.strip(), listed]


@pytest.mark.parametrize("body", ["word " * 5_000, "x" * 50_000, "Then:\n\n" * 2_000, FILLER * 9])
def test_passages_are_bounded_and_lose_nothing(body):
    texts = [passage.text for passage in split(body)]
    assert max(map(len, texts)) <= 4 * PASSAGE_CHARACTERS
    assert "".join("".join(texts).split()) == "".join(body.split())


@given(st.lists(st.sampled_from(["# ", "- ", "|", "---", "```", "\n", "\n\n", "a. B", ":", "["])))
def test_any_markdown_gives_passages_with_text(pieces):
    assert all(passage.text.strip() for passage in split("".join(pieces)))


def test_an_image_goes_and_the_link_around_it_stays():
    body = "![A loaf](a.png) See [![](b.png)prices](https://shop.example).[![x](c.png)](/d)"
    assert split(body) == [Passage("", " See [prices](https://shop.example).")]


def test_indented_text_and_a_heading_that_looks_like_a_quotation_are_kept():
    assert split("## > 50 loaves\n\n    Ask us.") == [Passage("> 50 loaves", "    Ask us.")]


def test_a_label_stays_with_its_text_and_a_long_link_is_never_cut():
    passages = split(f"{FILLER}\n\nWarning\n\n[{FILLER * 2}](https://shop.example)")
    assert any("Warning\n\nA sentence" in each.text for each in passages)
    assert not any("[" in each.text or "]" in each.text for each in passages)
