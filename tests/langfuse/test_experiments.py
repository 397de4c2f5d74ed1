from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from cli_chat.core.errors import DatasetError, LangfuseError
from cli_chat.core.turn import Turn
from cli_chat.evals.datasets.item import parse_item
from cli_chat.langfuse.observations import TurnInContext
from cli_chat.langfuse.scores import Score

BEGAN = datetime(2026, 12, 25, tzinfo=UTC)


def turn(number):
    return TurnInContext(Turn(session_id="s", site_name="demo", number=number, query=f"Q{number}"))


def test_every_page_of_a_dataset_is_read_despite_a_rate_limit(langfuse, client):
    name = "team/cases, 100% é"
    for number in range(120):
        status = "ARCHIVED" if number == 7 else "ACTIVE"
        langfuse.add_item(name, {"input": {"query": f"Q{number}"}}, status)
    langfuse.fail(429, times=2)

    items = [parse_item(data, name) for data in client.datasets.read(name)]

    assert [item.query for item in items] == [f"Q{n}" for n in range(120) if n != 7]
    assert langfuse.count("GET dataset-items") == 2 + 3


def test_a_dataset_that_cannot_be_read_says_why(langfuse, client, monkeypatch):
    with pytest.raises(DatasetError, match="has no dataset 'cases'"):
        client.datasets.read("cases")

    for query in "ab":
        langfuse.add_item("cases", {"input": query})
    monkeypatch.setattr("cli_chat.core.limits.DATASET_ITEMS", 1)
    with pytest.raises(DatasetError, match="more than 1 items"):
        client.datasets.read("cases")

    for body in ("not JSON", {"data": 1}):
        langfuse.fail(200, times=1, body=body)
        with pytest.raises(LangfuseError, match="not its API's"):
            client.datasets.read("cases")


def test_a_run_becomes_an_experiment_with_its_scores(langfuse, client):
    langfuse.add_item("cases", {"input": "Q"})
    client.datasets.read("cases")
    experiment = client.experiment("run-1", "cases", {"model": "offline"})

    def add(number):
        item = {"id": f"item-{number}", "expected_output": {"response": "A"}, "metadata": {"k": 1}}
        experiment.add(item, turn(number), [Score("score", number / 1000, "Why.")])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(add, range(230)))
    assert len(langfuse.roots) == 200, "full batches leave as the run goes"
    assert experiment.finish({"accuracy": 0.5}, BEGAN) == []

    roots = {root["experiment.item.id"]: root for root in langfuse.roots}
    root = roots["item-9"]
    assert len(roots) == 230
    assert root["experiment.id"] == experiment.id == client.experiment("run-1", "cases").id
    assert root["experiment.name"] == "run-1"
    assert root["experiment.dataset.id"] == langfuse.datasets["cases"]["id"]
    assert root["experiment.metadata"] == {"model": "offline"}
    assert root["experiment.item.root_observation_id"] == root.id
    assert root["experiment.item.expected_output"] == {"response": "A"}
    assert (root["experiment.item.metadata"], root["environment"]) == ({"k": 1}, "sdk-experiment")
    [score] = [each for each in langfuse.scores if each.get("traceId") == root.trace_id]
    assert (score["value"], score["observationId"], score["comment"]) == (0.009, root.id, "Why.")
    [overall] = [each for each in langfuse.scores if each.get("datasetRunId") == experiment.id]
    assert (overall["name"], overall["value"]) == ("accuracy", 0.5)
    assert datetime.fromisoformat(overall["timestamp"]) == BEGAN
    assert experiment.url.endswith(f"/experiments/results?baseline={experiment.id}")


def test_failures_come_back_as_warnings_and_a_dead_server_is_left_alone(langfuse, client):
    langfuse.rejects_scores = True
    experiment = client.experiment("run-1", "cases.jsonl")
    experiment.add({"id": "a"}, turn(1), [Score("score", 1)])
    assert experiment.finish({}, BEGAN) == [
        "The experiment lacks some scores. Langfuse rejected a score: No."
    ]

    langfuse.fail(401)
    experiment = client.experiment("run-2", "cases.jsonl")
    for number in range(450):
        experiment.add({"id": "a"}, turn(number), [])
    [warning] = experiment.finish({"accuracy": 1}, BEGAN)
    assert "lacks 450 items" in warning
    assert "HTTP 401" in warning
    assert (experiment.url, langfuse.count("POST otel")) == (None, 1 + 2)


def test_a_server_that_refuses_scores_still_gets_every_trace(langfuse, client):
    langfuse.version = "4.16.0"
    experiment = client.experiment("run-1", "cases.jsonl")
    for number in range(260):
        experiment.add({"id": str(number)}, turn(number), [Score("score", 1)])

    [warning] = experiment.finish({"accuracy": 1}, BEGAN)

    assert (len(langfuse.roots), langfuse.count("POST scores")) == (260, 2)
    assert "lacks some scores" in warning
    assert "is version 4.16.0" in warning
