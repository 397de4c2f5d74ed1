"""Turns into items, in files and in Langfuse."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from cli_chat.app.save_turn import TurnExporter
from cli_chat.cli.saving import SaveProgress
from cli_chat.core.errors import DatasetError, UsageError
from cli_chat.core.turn import Turn
from cli_chat.evals.datasets.from_turn import Corrections
from cli_chat.evals.datasets.reading import read_items

FILE = Path("cases.jsonl")
TURN = Turn(
    session_id="s1",
    site_name="demo",
    number=1,
    created_at="2026-12-25T17:00:00+00:00",
    query="How much?",
    response="$49",
    intent="LEARN",
    skills=["pricing"],
)


@pytest.fixture
def keep(langfuse, make_settings):
    def keep(dataset, turn=TURN, type="e2e", earlier=(), **corrections):
        return exporter.save(turn, earlier, str(dataset), type, Corrections(**corrections)).outcome

    with closing(TurnExporter(make_settings(**langfuse.env), SaveProgress().handle)) as exporter:
        yield keep


def rows():
    return [json.loads(line) for line in FILE.read_bytes().splitlines()]


def test_each_type_expects_exactly_its_own_part(keep, langfuse):
    failed = replace(TURN, query="Lost", status="failed")
    turn = replace(TURN, number=3, features={"model_classifier": True})

    for type in ("e2e", "intent-classifier", "skill-selector"):
        assert keep(FILE, turn, type, earlier=[replace(TURN, query="Hi"), failed]) == "added"

    expected = [{"response": "$49"}, {"intent": "LEARN"}, {"skills": ["pricing"]}]
    assert [row["expected_output"] for row in rows()] == expected
    assert rows()[0]["input"] == {"query": "How much?"}
    assert rows()[0]["metadata"] == {
        "site": "demo",
        "history": [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "$49"}],
        "features": {"model_classifier": True},
        "state": {},
        "cta": None,
        "session_id": "s1",
    }
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o600
    assert langfuse.requests == []


@pytest.mark.parametrize("dataset", [FILE, "team/cases é"])
def test_a_case_is_kept_once_and_a_correction_is_replaced_only_on_request(keep, langfuse, dataset):
    def stored():
        if dataset == FILE:
            [item] = rows()
            return item["expected_output"]["response"], item["metadata"].get("contains")
        [item] = langfuse.items_in(dataset)
        return item["expectedOutput"]["response"], item["metadata"].get("contains")

    assert keep(dataset) == "added"
    assert keep(dataset, response="$490", contains=["a"]) == "corrected"
    assert keep(dataset, replace(TURN, session_id="other", response="$1")) == "present"
    assert keep(dataset, response="$490", contains=["a"]) == "present"
    with pytest.raises(DatasetError, match="Add --overwrite"):
        keep(dataset, response="$5")
    assert stored() == ("$490", ["a"])

    assert keep(dataset, response="$5", contains=["b"], overwrite=True) == "corrected"
    assert stored() == ("$5", ["a", "b"])


def test_a_file_stays_as_its_owner_saved_it(keep):
    typed = '{"id": "mine", "input": "How much?", "metadata": {"site": "demo", "by": "Zoë"}}'
    other = '{"input":  {"query": "a\u2028b"}}'
    FILE.write_bytes(before := f"\ufeff{other}\r\n\r\n{typed}".encode())
    FILE.chmod(0o644)

    assert keep(FILE) == "present"
    assert keep(FILE, type="intent-classifier") == "added"
    assert FILE.read_bytes().startswith(before + b"\r\n{")
    assert keep(FILE, response="$490") == "corrected"

    assert FILE.read_bytes().startswith(f"\ufeff{other}\r\n\r\n".encode())
    assert FILE.read_bytes().count(b"\r\n") == 4
    mine = read_items(FILE)[1]
    assert (mine.id, mine.response, mine.notes) == ("mine", "$490", {"by": "Zoë"})
    assert stat.S_IMODE(FILE.stat().st_mode) == 0o644


def test_concurrent_adds_and_corrections_lose_nothing(keep):
    def add(number):
        turn = replace(TURN, query=f"Q{number % 20}")
        keep(FILE, turn)
        keep(FILE, turn, contains=[f"c{number}"])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, range(40)))

    found = {item.query: set(item.contains) for item in read_items(FILE)}
    assert found == {f"Q{n}": {f"c{n}", f"c{n + 20}"} for n in range(20)}
    assert len(rows()) == 20


def test_what_cannot_be_kept_says_why_and_changes_nothing(keep):
    FILE.write_text("{broken\n")
    with pytest.raises(DatasetError, match="line 1 is not valid JSON"):
        keep(FILE)
    assert FILE.read_text() == "{broken\n"

    with pytest.raises(DatasetError, match=r"failed.*promote --response"):
        keep("new.jsonl", replace(TURN, status="failed"))
    with pytest.raises(DatasetError, match=r"part of a booking.*promote --intent"):
        keep("new.jsonl", replace(TURN, intent=None, route="BOOKING"), "intent-classifier")
    for name in ("cases.csv", "..", "a//b", "<b>", " "):
        with pytest.raises(UsageError, match=r"ends in \.jsonl"):
            keep(name)
    assert not Path("new.jsonl").exists()


def test_schemas_and_archived_items_in_langfuse_are_left_alone(keep, langfuse):
    langfuse.add_item("cases", {"input": "Hi"})
    langfuse.datasets["cases"]["inputSchema"] = {"type": "object"}
    assert keep("cases") == "added"

    langfuse.fail(404, on="GET v2/datasets")  # as behind a proxy that refuses the name
    assert keep("cases", type="skill-selector") == "added"
    assert langfuse.datasets["cases"]["inputSchema"] == {"type": "object"}

    langfuse.items_in("cases")[1]["status"] = "ARCHIVED"
    assert keep("cases", response="$490") == "archived"
    assert keep("others") == "added"
    assert len(langfuse.roots) == 1, "the trace is sent once for all its items"


def test_an_item_is_added_though_its_trace_is_late_or_lost(keep, langfuse, capsys):
    langfuse.late_reads = 100
    assert keep("late") == "added"
    said = capsys.readouterr().err
    assert "retry 6 of 6" in said
    assert "Notice: The trace cannot be read yet" in said

    langfuse.fail(500, on="POST otel")
    assert keep("lost", replace(TURN, session_id="s2")) == "added"
    assert "cli-session push s2" in capsys.readouterr().err


def test_a_write_that_succeeds_is_not_failed_by_a_terse_reply(keep, langfuse):
    langfuse.fail(200, on="GET v2/datasets", body={"name": "cases"})
    langfuse.fail(201, on="POST dataset-items", body={"id": "a"})

    assert keep("cases") == "added"
    assert langfuse.count("POST dataset-items") == 1


def test_an_item_holds_no_key_and_has_a_limit(keep, langfuse):
    keep(FILE, response=f"Use {langfuse.secret_key}.")
    assert rows()[0]["expected_output"] == {"response": "Use ***."}

    with pytest.raises(DatasetError, match="Langfuse takes 4,000,000"):
        keep("cases", response="x" * 4_000_000)
    with pytest.raises(DatasetError, match="longer than 10,000,000 bytes"):
        keep("big.jsonl", response="x" * 10_000_000)
