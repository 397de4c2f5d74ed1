"""Evaluating a dataset from Python."""

import pytest

import cli_chat
from cli_chat.evals.runs.results import Result


def test_a_dataset_is_evaluated_in_a_test(demo):
    dataset = demo.root / "cases.csv"
    dataset.write_text("id,query,contains\nteam,How much is the Team plan?,$49\n")
    events = []

    run = cli_chat.evaluate(dataset, site="demo", on_event=events.append)

    assert run.passed, run.failures
    assert [event.id for event in events if isinstance(event, Result)] == ["team"]

    dataset.write_text("id,query,contains\nteam,How much is the Team plan?,$59\n")
    run = cli_chat.evaluate(dataset, site="demo")

    assert not run.passed
    assert run.failures == ["team: How much is the Team plan? The answer lacks '$59'."]


def test_an_unknown_type_is_refused(workspace):
    with pytest.raises(cli_chat.CliChatError, match="no type 'intents'"):
        cli_chat.evaluate("cases.csv", type="intents")
