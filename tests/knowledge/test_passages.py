import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.knowledge.markdown import sentences
from cli_chat.knowledge.passages import PASSAGE_CHARACTERS, Passage, split_page
from cli_chat.site.pages import Page

FILLER = "A sentence that only takes up room. " * 23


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


def test_every_part_of_a_long_table_has_its_header():
    header = "| Item | Price |\n| --- | --- |"
    rows = [f"| Loaf number {number} | ${number} |" for number in range(100)]
    passages = split("\n".join([header, *rows]))
    assert len(passages) > 1
    assert all(passage.text.startswith(header) for passage in passages)
    assert [row for passage in passages for row in passage.text.split("\n")[2:]] == rows


def test_a_short_list_stays_whole_and_with_its_introduction():
    listed = "We deliver to:\n\n" + "\n".join(f"- Town number {number}" for number in range(9))
    assert [passage.text for passage in split(f"{FILLER}\n\n{listed}")] == [FILLER.strip(), listed]


@pytest.mark.parametrize("body", ["word " * 5_000, "x" * 50_000, "Then:\n\n" * 2_000, FILLER * 9])
def test_passages_are_bounded_and_lose_nothing(body):
    texts = [passage.text for passage in split(body)]
    assert max(map(len, texts)) < 3 * PASSAGE_CHARACTERS
    assert "".join("".join(texts).split()) == "".join(body.split())


@given(st.lists(st.sampled_from(["# ", "- ", "|", "---", "```", "\n", "\n\n", "a. B", ":", "["])))
def test_any_markdown_gives_passages_with_text(pieces):
    assert all(passage.text.strip() for passage in split("".join(pieces)))


def test_sentences_do_not_end_at_abbreviations_or_decimals():
    parts = ["Ask Dr. Rye, e.g. by phone.", "It is €9.99!", "Voilà."]
    assert list(sentences(" ".join(parts))) == parts
