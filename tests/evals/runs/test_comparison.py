from dataclasses import replace

import pytest

from cli_chat.core.errors import DatasetError
from cli_chat.core.turn import Source
from cli_chat.evals.report.comparison import comparison_report
from cli_chat.evals.runs.comparison import Cost, compare
from tests.support.made_runs import labelled, outcomes, result, run_of, turn


def test_the_verdict_is_about_the_second_run_and_mirrors():
    low, high = outcomes("-" * 20 + "+" * 4 + "+-"), outcomes("+" * 20 + "-" * 4 + "+-")
    up, down = compare(low, high), compare(high, low)
    assert (up.trend, down.trend) == ("better", "worse")
    [gain], [loss] = ([each.shift for each in both.metrics] for both in (up, down))
    assert gain.difference == pytest.approx(16 / 26) == -loss.difference
    assert (gain.p_value, gain.interval.low) == pytest.approx((loss.p_value, -loss.interval.high))
    assert compare(low, replace(high, items=high.items[::-1])).metrics[0].shift == gain


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        ("-", "+", "changed in 1 conversation, and a verdict takes at least 6"),
        ("++--", "++--", "No score changed. Pass rate may truly differ by anything from -0."),
    ],
)
def test_it_says_why_it_cannot_tell(before, after, words):
    report = comparison_report(compare(outcomes(before), outcomes(after)))
    assert report.verdict == "Cannot tell with this many items"
    assert words in report.explanation


@pytest.mark.parametrize(
    "same_luck", [lambda n: {"id": n, "conversation": f"c{n % 2}"}, lambda n: {"id": n % 2}]
)
def test_more_turns_or_repeats_are_not_more_conversations(same_luck):
    before, after = (
        run_of(result(status=passed, repeat=n, **same_luck(n)) for n in range(40))
        for passed in (True, False)
    )
    comparison = compare(before, after)
    assert (comparison.trend, comparison.conversations) == ("cannot tell", 2)


@pytest.mark.parametrize(
    ("before", "after", "broke"),
    [
        ("+", "-", True),
        ("+++", "---", True),
        ("+++", "+--", False),
        ("+" * 10, "+" + "-" * 9, True),
    ],
)
def test_one_broken_item_is_worse_and_repeats_allow_for_chance(before, after, broke):
    def run(tries, others):
        repeats = (result("a", each == "+", repeat=n) for n, each in enumerate(tries))
        return run_of([*repeats, *(result(n, others) for n in range(20))])

    comparison = compare(run(before, False), run(after, True))

    assert (comparison.trend, comparison.verdict) == ("better", "worse" if broke else "better")


def test_errors_stay_in_the_denominator():
    comparison = compare(outcomes("+" * 10), outcomes("!" * 8 + "++"))
    assert (comparison.verdict, comparison.metrics[0].after.value) == ("worse", 0.2)
    assert comparison.notes == ["B has 8 errors. An error counts as a failure."]


def test_what_was_left_out_or_edited_is_said():
    before = replace(outcomes("+++---"), planned=9)
    after = run_of([result(0, True, query="Another"), result(1, True), result("new", False)])
    comparison = compare(before, after)
    assert comparison.to_data()["unpaired"] == {"before": list("2345"), "after": ["new"]}
    assert (comparison.metrics[0].before.value, comparison.metrics[0].after.value) == (1, 1)
    assert comparison.notes == [
        "Left out: 4 items that only A has (2, 3, 4, …).",
        "A is unfinished: it has 6 of 9 results.",
        "Left out: 1 item that only B has (new).",
        "The query or the expected output was edited in 1 item (0).",
    ]


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (outcomes("+", type="skill-selector"), "of one type"),
        (run_of([result("other", True)]), "no item id in common"),
        (run_of([]), "no item id in common"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(other, words):
    with pytest.raises(DatasetError, match=words):
        compare(outcomes("+"), other)


def answer(n, score, checks_met):
    expected = {"response": "x"}
    return result(n, score > 0.5, score=score, expected_output=expected, checks_met=checks_met)


@pytest.mark.parametrize(
    "run",
    [
        run_of([answer(1, 0.9, True), answer(2, 0.3, None), answer(3, 0.4, False)]),
        outcomes("++-!", judge="openai:x"),
        run_of(
            [
                labelled(n, "intent", *two)
                for n, two in enumerate(["AA", "AB", "BB", "CD", ("a", None)])
            ],
            "intent-classifier",
        ),
        run_of(
            [
                labelled(1, "skills", ["a", "b"], ["a", "c", "d"]),
                labelled(2, "skills", ["a"], None),
            ],
            "skill-selector",
        ),
        run_of([labelled(1, "skills", [], [])], "skill-selector"),
    ],
)
def test_its_metrics_are_the_runs_own(run):
    compared = {each.name: each.after.value for each in compare(run, run).metrics}
    assert compared == pytest.approx(run.metrics)


def test_when_metrics_disagree_those_with_a_pass_mark_decide():
    def selector(found, extra):
        chosen = (["a"] * (n < found) + ["b"] * (n < extra) for n in range(100))
        results = (labelled(n, "skills", ["a"], each) for n, each in enumerate(chosen))
        return run_of(results, "skill-selector")

    bolder, reckless = (
        compare(selector(40, 0), selector(100, 20)),
        compare(selector(90, 0), selector(100, 100)),
    )
    assert (bolder.trend, [each.name for each in bolder.fell]) == ("better", ["precision"])
    assert (reckless.trend, [each.name for each in reckless.rose]) == ("worse", ["recall"])


def test_a_flip_names_the_first_stage_that_differs_and_costs_are_per_try():
    usual = turn(intent="LEARN", sources=[Source("pricing", text="$49")])
    edited = replace(usual, sources=[Source("pricing", text="$59")])
    before = [result(id, True, usual, duration_ms=10, tokens=100) for id in "abcd"]
    slow = {"duration_ms": 30}
    after = [
        result("a", True, usual, **slow),
        result("a", False, replace(usual, intent="OTHER"), repeat=2, **slow),
        result("b", False, edited, **slow),
        result("c", False, usual, **slow),
        result("d", "error", reasons=["Timed out."], duration_ms=9000),
    ]
    comparison = compare(run_of(before), run_of(after))
    assert [(pair.id, pair.gain, pair.cause) for pair in comparison.flipped] == [
        ("b", -1, "retrieval: other passages, from pricing"),
        ("c", -1, "no stage differs, so the scoring did"),
        ("d", -1, "error: Timed out."),
        ("a", -0.5, "intent: was LEARN, now OTHER"),
    ]
    assert comparison.metrics[0].after.value == 0.125
    assert (comparison.time_ms, comparison.tokens) == (Cost(10, 30), Cost(100, None))
