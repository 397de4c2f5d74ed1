"""The verdict's error rates, by seeded simulation. `pytest -s` prints them."""

import os
from math import comb

import numpy as np
import pytest

from cli_chat.evals.runs.comparison import compare
from cli_chat.evals.runs.statistics import Ratios, interval_of, shifts
from tests.support.made_runs import labelled, run_of

TRIALS = int(os.environ.get("SIMULATIONS", "300"))
PASS_RATE = 0.7


def accuracy(passed, conversation=None):
    passed = np.asarray(passed, dtype=float)
    conversation = np.arange(len(passed)) if conversation is None else conversation
    return Ratios(conversation, np.zeros_like(conversation), passed, np.ones(len(passed)))


def simulate(conversations, turns=1, repeats=(1, 1), gain=0.0, clustered=True, trials=TRIALS):
    """Two runs of a noisy bot. Conversations differ in difficulty, and their turns share luck."""
    random = np.random.default_rng(6)
    conversation = np.repeat(np.arange(conversations), turns)

    def run(chance, tries):
        shared = random.random((tries, conversations))[:, conversation]
        luck = np.where(random.random(shared.shape) < 0.8, shared, random.random(shared.shape))
        return accuracy((luck < chance).mean(axis=0), conversation if clustered else None)

    for _ in range(trials):
        chance = random.beta(5 * PASS_RATE, 5 * (1 - PASS_RATE), conversations)[conversation]
        improved = chance + (1 - chance) * gain / (1 - PASS_RATE)
        before, after = run(chance, repeats[0]), run(improved, repeats[1])
        yield before, *shifts([(before, after)], int(before.conversation.max()) + 1)


def rate(name, happened):
    share = np.mean(list(happened))
    print(f"\n{name}: {share:.1%}", end=" ")
    return share


@pytest.mark.parametrize(
    "design",
    [
        {"conversations": 100},
        {"conversations": 40, "turns": 5},
        {"conversations": 50, "repeats": (3, 3)},
        {"conversations": 50, "repeats": (1, 3)},
    ],
    ids=str,
)
def test_one_noisy_bot_is_called_different_about_one_time_in_twenty(design):
    assert 0.025 <= rate(design, (shift.is_real for _, shift in simulate(**design))) <= 0.075


def test_turns_taken_as_independent_would_raise_far_more_false_alarms():
    trials = simulate(40, turns=5, clustered=False, trials=TRIALS // 4)
    assert rate("Not clustered", (shift.is_real for _, shift in trials)) > 0.15


def test_a_real_gain_is_found_and_the_intervals_hold_the_truth():
    trials = list(simulate(200, gain=0.12))
    changes, levels = [s.interval for _, s in trials], [interval_of(run) for run, _ in trials]
    assert rate("Found", (s.is_real and s.difference > 0 for _, s in trials)) > 0.8
    assert 0.93 <= rate("Change covered", (i.low <= 0.12 <= i.high for i in changes)) <= 0.98
    assert 0.93 <= rate("Level covered", (i.low <= PASS_RATE <= i.high for i in levels)) <= 0.98
    assert all(s.interval.low >= 0 if s.is_real else s.interval.low <= 0 for _, s in trials)


def noisy_intents(random):
    names = "ABCDEF"
    for n, expected in enumerate("A" * 24 + "B" * 16 + "C" * 10 + "DDDDDEEEFF"):
        actual = expected if random.random() < PASS_RATE else names[random.integers(6)]
        yield labelled(n, "intent", expected, actual)


def noisy_skills(random):
    for n, (kept, extra) in enumerate(random.random((60, 2))):
        yield labelled(n, "skills", ["a"], ["a"] * int(kept < 0.8) + ["b"] * int(extra < 0.3))


@pytest.mark.parametrize(
    ("kind", "bot"), [("intent-classifier", noisy_intents), ("skill-selector", noisy_skills)]
)
def test_several_metrics_share_the_one_risk(kind, bot):
    random = np.random.default_rng(6)
    runs = ([run_of(bot(random), kind) for _ in "AB"] for _ in range(TRIALS))
    assert 0.025 <= rate(kind, (compare(*two).trend != "cannot tell" for two in runs)) <= 0.075


def shift_of(won, lost, same):
    before, after = [0] * won + [1] * (lost + same), [1] * won + [0] * lost + [1] * same
    return shifts([(accuracy(before), accuracy(after))], len(before))[0]


@pytest.mark.parametrize(("won", "lost", "error"), [(9, 2, 1e-9), (6, 3, 1e-9), (30, 16, 0.006)])
def test_single_items_give_mcnemars_mid_p(won, lost, error):
    flips = won + lost
    tail = sum(comb(flips, k) for k in range(lost)) + comb(flips, lost) / 2
    assert shift_of(won, lost, 50).p_value == pytest.approx(2 * tail / 2**flips, abs=error)


def test_single_items_give_the_textbook_intervals():
    bonett_price, wilson = shift_of(60, 20, 918).interval, interval_of(accuracy([1, 1, 1, 0] * 250))
    assert (bonett_price.low, bonett_price.high) == pytest.approx((0.0224, 0.0576), abs=2e-4)
    assert (wilson.low, wilson.high) == pytest.approx((0.7222, 0.7758), abs=2e-4)


def test_few_items_prove_little():
    assert [shift_of(won, 0, 0).is_real for won in range(1, 8)] == [False] * 5 + [True] * 2
    unchanged = shift_of(0, 0, 10)
    assert (unchanged.difference, unchanged.p_value) == (0, 1)
    assert unchanged.interval.low < -0.2 < 0.2 < unchanged.interval.high
    assert 0.6 < interval_of(accuracy([1] * 10)).low < 0.75
