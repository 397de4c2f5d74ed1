from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.core.turn import Source, Turn
from cli_chat.evals.runs.differences import first_difference, word_diff

BEFORE = Turn(
    session_id="a",
    site_name="demo",
    number=1,
    query="How much?",
    response="$49",
    intent="LEARN",
    route="ANSWER",
    skills=["pricing", "comparison"],
    sources=[Source("pricing", text="$49", score=0.5)],
)
CHANGES = {
    "retrieval": {"sources": [Source("pricing", text="$59")]},
    "intent": {"intent": "SUPPORT"},
    "skills": {"skills": []},
    "route": {"route": "REDIRECT"},
    "answer": {"response": "$59"},
}


@pytest.mark.parametrize("stage", CHANGES)
def test_the_earliest_stage_is_named(stage):
    from_there_on = list(CHANGES.values())[list(CHANGES).index(stage) :]
    after = replace(BEFORE, **{k: v for change in from_there_on for k, v in change.items()})

    assert first_difference(BEFORE, after).stage == stage


def test_scores_times_and_the_order_of_skills_are_no_difference():
    after = replace(
        BEFORE,
        sources=[Source("pricing", text="$49", score=0.6)],
        skills=["comparison", "pricing"],
        timings_ms={"total": 9},
    )

    assert first_difference(BEFORE, after) is None


def test_a_copy_of_a_packaged_file_is_an_edit_only_if_it_differs():
    def reading(label, digest):
        return replace(BEFORE, files={"prompt": {label: digest}})

    own, packaged = "skills/pricing/SKILL.md", "(packaged) skills/pricing/SKILL.md"
    before = reading(packaged, "1")

    assert first_difference(before, reading(own, "1")) is None
    assert first_difference(before, reading(own, "2")).files == [own]
    assert first_difference(before, reading(packaged, "2")).files == [packaged]


@given(st.text("ab \n"), st.text("ab \n"))
def test_a_word_diff_holds_both_texts(before, after):
    pieces = word_diff(before, after)

    assert "".join(text for kind, text in pieces if kind != "added") == before
    assert "".join(text for kind, text in pieces if kind != "removed") == after
