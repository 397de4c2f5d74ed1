import pytest

from cli_chat.core.turn import Source, Turn
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.grading.scoring import (
    Judgement,
    grade_skills,
    grade_wording,
    missed_checks,
    read_judgement,
)


def turn(response="", **fields):
    return Turn(session_id="s", site_name="demo", number=1, query="?", response=response, **fields)


@pytest.mark.parametrize(
    ("expected", "actual", "score"),
    [
        ("Team costs $49 a month. [1]", "The price of Team is $49.00 monthly, before tax. [3]", 1),
        ("It is $1,490 a year.", "It is 1 490 $ a year.", 1),
        ("1. Open Settings\n2. Choose Billing", "Open Settings, and choose Billing.", 1),
        ("Team costs $49 a month.", "Team costs $149 a month.", 0),
        ("Team costs $49 a month.", "Team costs $49.50 a month.", 0),
        ("Book at https://a.example/demo.", "Book at https://a.example/demos", 0),
        ("Write to ada@a.example.", "Write to bob@a.example, Ada.", 0),
        ("Paris or Lyon", "Paris", 0),
        ("Red, green, blue or black", "Red", 0.25),
        ("It is.", "It is.", 1),
        ("👍", "👎", 0),
    ],
)
def test_wording(expected, actual, score):
    grade = grade_wording(expected, turn(actual), "en")

    assert (grade.score, bool(grade.reasons)) == (score, score < 1)


def test_checks():
    def misses(turn, **checks):
        return list(missed_checks(Item(query="?", **checks), turn))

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


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ('Sure!\n```json\n{"reason": "Same.", "correct": true}\n```', Judgement(True, "Same.")),
        ("{'correct': False}", Judgement(False)),
        ('{"correct": "true", "reason": "It names the pri', Judgement(True)),
        ("**Correct**: false", Judgement(False)),
        ('{"reason": "{correct: true}", "correct": false}', Judgement(False, "{correct: true}")),
        ('{"reason": "It only says \\"correct\\": true", "corr', None),
        ('{"reason": "Same.", "correct": tr', None),
        ('{"reason": "...", "correct": true or false}', None),
        ('{"correct": true} {"correct": false}', None),
        ("Incorrect: true", None),
        ("", None),
    ],
)
def test_a_verdict_is_read_leniently_but_never_guessed(reply, verdict):
    assert read_judgement(reply) == verdict
