import pytest

from cli_chat.core.turn import Source, Turn
from cli_chat.evals.grading.checks import Checks, check_turn
from cli_chat.evals.grading.grader import grade_skills


def turn(response="", **fields):
    return Turn(session_id="s", site_name="demo", number=1, query="?", response=response, **fields)


def test_checks():
    def misses(turn, **checks):
        checks["pages"] = [checks["pages"]] if "pages" in checks else []
        return [miss.reason for miss in check_turn(turn, Checks(**checks), accept_retrieved=True)]

    sources = [Source("index"), Source("pricing", "https://a.example/pricing", cited=True)]
    cited = turn("It isn't  FREE [2]", answered=True, sources=sources)
    assert misses(cited, contains=["isn’t free"], not_contains=["$"], answerable=True) == []
    assert misses(cited, pages=["help", "https://a.example/pricing/"]) == []
    assert misses(cited, contains=["$49"], not_contains=["free"], pages=["index"]) == [
        "The answer lacks '$49'.",
        "The answer holds 'free', and should not.",
        "The answer should rest on index, but it rests on pricing.",
    ]
    assert misses(cited, answerable=False)
    assert misses(turn(answered=True, sources=sources[:1]), pages=["index"]) == []
    declined = turn(sources=sources[:1], unanswered_reason="nothing matched")
    assert misses(declined, answerable=False) == []
    assert "nothing matched" in misses(declined, answerable=True)[0]
    assert "reports no source" in misses(declined, pages=["index"])[0]


def test_skills_are_a_set_in_any_letter_case():
    assert grade_skills(["B", "a"], turn(skills=["a", "b"])).reasons == []
    assert grade_skills([], turn()).score == 1
    grade = grade_skills(["a", "b"], turn(skills=["a", "c"]))
    assert grade.score == 0.5
    assert grade.reasons == ["The skill b is missing.", "The skill c is not expected."]


@pytest.mark.parametrize(("bot", "accepted"), [("builtin", "ab"), ("python:mine:answer", "abcd")])
def test_a_page_that_was_merely_among_the_whole_site_is_no_source(bot, accepted):
    sources = list(map(Source, "abcd"))
    turn = Turn(session_id="s", site_name="s", number=1, query="?", bot=bot, sources=sources)
    turn.answered = True

    def passes(page):
        return not any(check_turn(turn, Checks(pages=[[page]]), accept_retrieved=True))

    assert "".join(filter(passes, "abcd")) == accepted
