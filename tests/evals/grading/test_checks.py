import pytest

from cli_chat.core.turn import Source, Turn
from cli_chat.evals.grading.checks import Checks, check_turn, holds


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        *((text, "$49", False) for text in ("$490", "$49.99", "$49,000", "$49k", "$49 000")),
        *((text, "$49", True) for text in ("$49.", "$49, or", "$49.00", "$49/month", "$49\n100")),
        *((text, "490", False) for text in ("1,490", "1 490 €", "1\u202f490", "0.490", "4900")),
        *((text, "$49", False) for text in ("$49M", "$49 million", "$49bn")),
        ("Only $.49", "49", False),
        ("Open until 10:30", "until 10", False),
        ("Open 9:00-10:30", "open 9", True),
        ("Open 9:00-10:30", "10:30", True),
        ("It is **$49** a month", "$49 a month", True),
        ("$599.99", "99.99", False),
        ("114 days", "14 days", False),
        ("It is free [2]", "2", False),
        ("It is free [2]", "free [2]", True),
        ("$1,490 a year", "$1490 A  YEAR", True),
        ("Call 555 123 4567", "123 4567", True),
        ("ISO27001 and 10GB", "10g", True),
        ("Refundable", "refund", True),
    ],
)
def test_a_figure_matches_only_whole(text, phrase, found):
    assert holds(text, phrase) == found


@pytest.mark.parametrize(("bot", "accepted"), [("builtin", "ab"), ("python:mine:answer", "abcd")])
def test_a_page_that_was_merely_among_the_whole_site_is_no_source(bot, accepted):
    sources = list(map(Source, "abcd"))
    turn = Turn(session_id="s", site_name="s", number=1, query="?", bot=bot, sources=sources)
    turn.answered = True

    def passes(page):
        return not any(check_turn(turn, Checks(pages=[[page]]), accept_retrieved=True))

    assert "".join(filter(passes, "abcd")) == accepted
