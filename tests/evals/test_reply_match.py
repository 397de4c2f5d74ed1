"""Scoring a reply with no judge. `pytest -s` prints the error rates."""

from pathlib import Path

import pytest

from cli_chat.core.turn import Turn
from cli_chat.evals.grading.scoring import grade_wording


def reasons(query, expected, actual):
    turn = Turn(session_id="s", site_name="s", number=1, query=query, response=actual)
    return grade_wording(expected, turn, "en").reasons


@pytest.mark.parametrize("name", ["reply_pairs.txt", "reply_pairs_held_out.txt"])
def test_error_rates(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    cases = [line.split(" | ") for line in lines if not line.startswith("#")]
    failed = [(right, why) for q, e, right, _ in cases if (why := reasons(q, e, right))]
    passed = [wrong for q, e, _, wrong in cases if not reasons(q, e, wrong)]

    print(f"\nOf {len(cases)}, {len(failed)} right ones fail and {len(passed)} wrong ones pass")
    print(*failed, *passed, sep="\n")
    assert len(failed) <= 0.15 * len(cases)
    assert len(passed) <= 0.05 * len(cases)


@pytest.mark.parametrize(
    ("expected", "actual", "agrees"),
    [
        ("Yes.", "You can refund gift cards.", True),
        ("Yes.", "Gift cards are non-refundable.", False),
        ("Yes.", "We sell sofas.", False),
        ("Gift cards are refundable.", "**Are gift cards refundable?**: No. [1]", False),
        ("Gift cards are refundable.", "Gift cards are refundable. Sale items are not.", True),
        ("A gift card costs $60.", "A gift card costs $65. Wrapping costs $60.", False),
        ("Schools get a refund.", "Charities, non-profits and schools get a refund.", True),
        ("Our Paris shop refunds them.", "Our Lyon shop refunds them. Visit Paris.", False),
        ("They are refunded in May.", "They are refunded in June.", False),
        ("Cards that are lost are not kept.", "Cards that are not lost are not kept.", False),
        ("The free card needs no PIN.", "The free card needs no PIN – ever.", True),
        ("It is free and needs no card.", "It is free and needs a card.", False),
        ("A card costs $60.", "A card costs $45 (was $60).", False),
        ("Cards over $60 are refunded.", "Cards below $60 are refunded.", False),
        ("We refund from 9am to 5pm.", "We refund from 9:00 to 17:00.", True),
        ("We keep no cards, and we sell no data.", "We keep no cards, and we sell data.", False),
    ],
)
def test_a_reply_is_read_clause_by_clause(expected, actual, agrees):
    assert (reasons("Are gift cards refundable?", expected, actual) == []) == agrees
