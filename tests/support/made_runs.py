"""Runs with the outcomes that a test chooses."""

import msgspec

from cli_chat.core.turn import Turn
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.run import Run


def turn(**fields):
    return Turn(**{"session_id": "s", "site_name": "demo", "number": 1, "query": "Hi", **fields})


def result(id, status, turn=None, **fields):
    """Of an e2e item. `status` may be whether it passed."""
    status = status if isinstance(status, str) else "pass" if status else "fail"
    if turn:
        fields["turn_json"] = msgspec.Raw(turn.to_json())
        fields.setdefault("actual_output", {"response": turn.response})
    fields.setdefault("query", f"Question {id}")
    fields.setdefault("score", float(status == "pass"))
    return Result(id=str(id), status=status, **fields)


def labelled(id, field, expected, actual, **fields):
    """Of a classifier's item. With None for `actual` it is an error."""
    outputs = {
        "expected_output": {field: expected},
        "actual_output": {} if actual is None else {field: actual},
    }
    return result(id, "error" if actual is None else expected == actual, **outputs, **fields)


def run_of(results, type="e2e", **setup):
    results = list(results)
    setup = Setup(type=type, dataset="tests.jsonl", **setup)
    return Run(setup=setup, planned=len(results), items=results)


def outcomes(text, **setup):
    """One item a character: `+` passes, `-` fails and `!` is an error."""
    statuses = {"+": "pass", "-": "fail", "!": "error"}
    return run_of((result(n, statuses[each]) for n, each in enumerate(text)), **setup)
