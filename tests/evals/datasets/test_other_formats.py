"""Datasets as other tools write them."""

import json

import openpyxl
import pytest

from cli_chat import CliChatError, evaluate
from cli_chat.evals.datasets.reading import read_items

QUERY = "Où est l’entrée ?"
RAGAS = {"user_input": QUERY, "response": "Recorded", "reference": "Left", "retrieved_contexts": []}
DEEPEVAL = {"input": QUERY, "actual_output": "Recorded", "expected_output": "Left", "context": None}
ARCHIVED = {"status": "ARCHIVED", "input": "Gone", "expectedOutput": "Gone"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", f"query;response;answerable\r\n{QUERY};Left;VRAI\r\n".encode("cp1252")),
        ("a.csv", f"sep=;\r\nquery;response\r\n{QUERY};Left\r\n".encode("utf-8-sig")),
        ("a.txt", f"query\tresponse\r\n{QUERY}\tLeft\r\n".encode("utf-16")),
        ("a.csv", f"question,answer,contexts,ground_truth\n{QUERY},Recorded,['x'],Left\n"),
        ("a.csv", f"user_input,response,reference\n{QUERY},Recorded,Left\n"),
        ("a.csv", f"query,response,expected\n{QUERY},Recorded,Left\n"),
        ("a.csv", f"query,response,reference answer\n{QUERY},Recorded,Left\n"),
        ("a.csv", f"input,expected_output,status\nGone,Gone,ARCHIVED\n{QUERY},Left,ACTIVE\n"),
        ("a.csv", f"query,response,__metadata:label,__metadata:expected\n{QUERY},Left,a,b\n"),
        ("a.jsonl", json.dumps(RAGAS)),
        ("a.jsonl", json.dumps(RAGAS | {"user_input": [{"type": "human", "content": QUERY}]})),
        ("a.jsonl", json.dumps({"question": QUERY, "ground_truths": ["Left"]})),
        ("a.jsonl", f"{json.dumps(ARCHIVED)}\n{json.dumps({'query': QUERY, 'answer': 'Left'})}"),
        ("a.json", json.dumps([DEEPEVAL], indent=2)),
    ],
)
def test_each_gives_the_same_item(run, name, content):
    [item] = read_items(run.write(name, content))

    assert (item.query, item.response) == (QUERY, "Left")


def test_a_workbook_is_read_as_it_is_shown(run):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Tests")
    for row in [["Our tests"], [], ["Question", "Contains"], ["a", 1490], ["b", 0.2], ["c", 49]]:
        sheet.append(row)
    sheet["B4"].number_format, sheet["B5"].number_format = '"$"#,##0', "0%"
    book.save(path := run.folder / "a.xlsx")

    assert [item.contains for item in read_items(path)] == [["$1,490"], ["20%"], ["49"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "query,gold\nPrice?,$49\n", "'gold' was not read"),
        ("a.csv", "query,contains,gold\nPrice?,$49,\nYearly?,,$490\n", "line 3 expects nothing"),
        ("a.csv", "query,avoid\nPrice?,$49\n", "'avoid' was not read"),
        ("a.csv", "query,,\nPrice?,$49,\n", "no heading"),
        ("a.csv", "query,contains,contains 2\nPrice?,Team,$49\n", "'contains_2' was not read"),
        ("a.jsonl", '{"input": {"query": "a"}, "metadata": {"response": "b"}}', "'response'"),
        ("a.jsonl", '{"input": {"query": "a"}, "pages": "b", "must_contain": "c"}', "must_contain"),
        ("a.jsonl", '{"query": "Price?", "goal": "Learn the price"}', "'goal' was not read"),
        (
            "a.jsonl",
            json.dumps(RAGAS | {"reference": None, "retrieved_contexts": ["a"]}),
            "nothing",
        ),
        ("a.jsonl", '{"query": "Price?", "target": "$49"}', "'target' was not read"),
        ("a.jsonl", '{"input": "Price?", "expectedOutput": {"gold": "$49"}}', "'gold'"),
        ("a.jsonl", '{"input": "a", "expected_output": "b", "expected_tools": ["c"]}', "tools"),
        ("a.csv", "query,__expected\nPrice?,llm-rubric:is kind\n", "no assertion llm-rubric"),
        ("a.csv", "query,__expected\nPrice?,similar(0.8):cheap\n", "no assertion similar"),
        ("a.csv", "query,__expected,__providerOutput\nPrice?,a,b\n", "__providerOutput stands"),
        ("a.csv", "query,__expected\nPrice?,is-json\n", "no assertion is-json"),
        ("a.csv", "query,__expected\nPrice?,regex:(\n", "is faulty"),
        ("a.csv", "query,__expected\nPrice?,not-contains:{{name}}\n", "a variable"),
        ("a.txt", "query\nPrice?\n".encode("utf-16-le"), "not text"),
    ],
)
def test_what_would_go_unchecked_stops_the_run(run, name, content, cause):
    with pytest.raises(CliChatError, match=cause):
        read_items(run.write(name, content))


def test_a_formula_with_no_result_stops_the_run(run):
    book = openpyxl.Workbook()
    for row in [["query", "contains"], ["Price?", '="$"&49']]:
        book.active.append(row)
    book.save(path := run.folder / "a.xlsx")

    with pytest.raises(CliChatError, match="formula in B2 has no result"):
        read_items(path)


def test_an_unread_expectation_beside_a_check_is_named(run):
    run.write("mine.py", "def answer(message):\n    return 'Team is $490'")
    run.write("t.csv", "query,contains,Gold answer,owner\nPrice?,Team,$49,Pat\n")
    events = []

    evaluate("t.csv", site="demo", bot="python:mine:answer", on_event=events.append)

    assert "Nothing checks gold_answer." in str(events[0])


def test_promptfoos_metadata_columns_are_only_notes(run):
    table = "ask,__expected,__metadata:label,__metadata:contains\nPrice?,contains:$49,billing,x\n"

    [item] = read_items(run.write("a.csv", table))

    assert (item.response, item.contains, item.assertions) == (None, [], ["contains:$49"])
    assert item.notes["__metadata:label"] == "billing"


def test_promptfoo_assertions_keep_their_meaning(run):
    verdicts = {
        "Team is $490": "pass",
        "Team": "fail",
        "contains:Team": "pass",
        "contains:team": "fail",
        "contains:$49": "fail",
        "icontains: TEAM": "pass",
        "not-icontains:team": "fail",
        '"contains-any:Solo,Team"': "pass",
        '"contains-all:Solo,Team"': "fail",
        "starts-with:Team": "pass",
        "starts-with:Team is $49": "fail",
        r"regex:\d{3}$": "pass",
        "is-refusal": "fail",
    }
    run.write("mine.py", "def answer(message):\n    return 'Team is $490'")
    rows = [f"{n},not-contains:unicorn,{text}" for n, text in enumerate(verdicts)]
    run.write("t.csv", "\n".join(["ask,__expected1,__expected2", *rows]))

    results = evaluate("t.csv", site="demo", bot="python:mine:answer").items

    assert dict(zip(verdicts, (each.status for each in results), strict=True)) == verdicts
