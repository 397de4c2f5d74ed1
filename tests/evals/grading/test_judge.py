import json
from pathlib import Path

import pytest

from cli_chat.evals.grading.judge import Judgement, read_judgement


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


def test_the_benchmark_gives_a_judges_two_error_rates(run, llm):
    pairs = [
        ("Paris", True),
        ("The capital", True),
        ("A city", True),
        ("Lyon city", False),
        ("Nice", False),
    ]
    rows = (
        {"query": "?", "expected": "Paris", "actual": text, "right": is_right}
        for text, is_right in pairs
    )
    run.write("pairs/a.jsonl", "\n".join(map(json.dumps, rows)))
    llm.respond = lambda body: json.dumps({"correct": "city" in str(body["messages"][-1])})
    env = llm.env | {"PYTHONPATH": str(Path(__file__).parents[3])}

    done = run("python", "-m", "benchmarks.quality.judge", "pairs", "--judge", "openai:j", env=env)

    assert done.out.splitlines()[:2] == [
        "Right replies: 1 failed (33.3%), 2 passed (66.7%)",
        "Wrong replies: 1 failed (50.0%), 1 passed (50.0%)",
    ]
    assert len(llm.requests) == 4
