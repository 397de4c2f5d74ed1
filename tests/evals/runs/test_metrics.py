import random

import pytest
from sklearn import metrics as sk
from sklearn.preprocessing import MultiLabelBinarizer

from cli_chat.evals.runs.metrics import NO_PREDICTION, confusion, measure
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.run import Run


def result(field, expected, actual):
    status = "error" if actual is None else "pass" if expected == actual else "fail"
    output = {} if actual is None else {field: actual}
    return Result(
        id="a",
        status=status,
        score=status == "pass",
        expected_output={field: expected},
        actual_output=output,
    )


@pytest.mark.parametrize("seed", range(10))
def test_intent_metrics_agree_with_scikit_learn(seed):
    draw = random.Random(seed)
    truth = draw.choices("ABCD", [9, 4, 2, 1], k=30)
    guesses = [draw.choice([each, each, *"ABE", None]) for each in truth]
    results = [result("intent", *pair) for pair in zip(truth, guesses, strict=True)]

    named = [each or NO_PREDICTION for each in guesses]
    intents = sorted({*truth, *guesses} - {None})
    assert measure(Setup(type="intent-classifier"), results) == pytest.approx(
        {
            "macro_f1": sk.f1_score(truth, named, labels=intents, average="macro"),
            "accuracy": sk.accuracy_score(truth, named),
        }
    )
    labels, counts = [*intents, NO_PREDICTION], confusion(results)
    grid = [[counts[row, column] for column in labels] for row in labels]
    assert grid == sk.confusion_matrix(truth, named, labels=labels).tolist()


@pytest.mark.parametrize("seed", range(10))
def test_skill_metrics_agree_with_scikit_learn(seed):
    draw = random.Random(seed)
    truth, guesses = ([draw.sample("abcd", draw.randrange(3)) for _ in range(30)] for _ in "ab")
    guesses[seed] = None
    results = [result("skills", *pair) for pair in zip(truth, guesses, strict=True)]

    binary = MultiLabelBinarizer().fit(["abcd"]).transform
    precision, recall, f1, _ = sk.precision_recall_fscore_support(
        binary(truth), binary([each or [] for each in guesses]), average="micro"
    )
    assert measure(Setup(type="skill-selector"), results) == pytest.approx(
        {"micro_f1": f1, "recall": recall, "precision": precision}
    )


def test_each_pass_mark_decides():
    def shortfalls(*pairs, **marks):
        items = [result("skills", list(expected), list(actual)) for expected, actual in pairs]
        return Run(setup=Setup(type="skill-selector", **marks), items=items).shortfalls

    assert shortfalls(*[("a", "a")] * 9, ("a", "")) == []
    assert shortfalls(*[("a", "a")] * 8, ("a", "")) == ["recall"]
    assert shortfalls(("a", "ab")) == ["micro_f1"]
    assert shortfalls(("a", "ab"), micro_f1_threshold=0.6) == []
    assert shortfalls(("a", ""), threshold=0, micro_f1_threshold=0) == []
    assert shortfalls(("", "")) == []
    assert shortfalls(("", "a")) == ["micro_f1"]
