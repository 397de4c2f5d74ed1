from hypothesis import given
from hypothesis import strategies as st

from cli_chat.bot.builtin.verify import ReplyFilter
from cli_chat.core.text import cited_numbers

PIECES = st.lists(st.sampled_from(["[", "]", "1", "9", ", ", " ", "a", "`", "unknown", "\n"]))


def filtered(pieces):
    reply = ReplyFilter([1, 2])
    return "".join(map(reply.feed, pieces)) + reply.flush()


@given(PIECES)
def test_it_does_not_matter_where_the_stream_is_cut(pieces):
    assert filtered(pieces).rstrip() == filtered(["".join(pieces)]).rstrip()


@given(st.lists(st.sampled_from(["[1]", "[2, 3]", "[0]", "[12]", " word", "`"])))
def test_no_citation_of_a_missing_passage_is_left(pieces):
    assert cited_numbers(filtered("".join(pieces))) <= {1, 2}


def test_code_and_years_are_not_citations():
    assert filtered(["Use `rows[9]` [2024] [9]."]) == "Use `rows[9]` [2024]."


def test_a_citation_gets_the_number_of_its_source():
    reply = ReplyFilter([3, 1, 2])
    assert reply.feed("Rye [1], spelt [2, 3].") + reply.flush() == "Rye [3], spelt [1, 2]."
