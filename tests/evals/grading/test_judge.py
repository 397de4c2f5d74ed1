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
