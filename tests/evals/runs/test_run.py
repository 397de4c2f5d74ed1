"""Planning a run, storing it, and putting its pieces together."""

import json
from dataclasses import replace
from pathlib import Path

import orjson
import pytest

from cli_chat.core.errors import DatasetError, NewerFormatError
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.runs.planning import plan_run
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.run import (
    Run,
    load_run,
    merge_shards,
    read_run,
    run_to_resume,
    save_result,
    save_run,
)

SETUP = Setup(type="intent-classifier", dataset="cases")
ITEMS = [Item(id=f"i{n:02}", query=f"Café {n}?", intent="A") for n in range(30)]
RESULT = Result(id="a", status="pass", score=1, expected_output={"intent": "A"}, query="x\u2028y")


def planned(items=ITEMS, **options):
    return [trial.item.id for trial in plan_run(items, replace(SETUP, **options)).trials]


def test_choosing_items():
    assert planned(item="I2") == [f"i{n}" for n in range(20, 30)]
    assert planned(item="cafe 7", repeat=2) == ["i07", "i07"]
    sample = planned(sample_size=8)
    assert len(sample) == 8
    assert planned(ITEMS[::-1], sample_size=8) == sample[::-1]
    assert planned(sample_size=8, seed=1) != sample
    assert len(planned(sample_size=99)) == 30
    assert sorted(id for n in (1, 2, 3) for id in planned(sample_size=8, shard=(n, 3))) == sample


def test_items_of_other_types():
    mixed = [ITEMS[0], Item(id="e", query="?", contains=["x"]), Item(id="s", query="?", skills=[])]
    bare = Item(id="b", query="?")

    assert planned(mixed, type="skill-selector") == ["s"]
    assert planned(mixed, type="e2e", every_type=True) == [item.id for item in mixed]
    assert plan_run([*mixed, bare], replace(SETUP, type="e2e")).notices == [
        "Left out 2 items of another type than e2e.",
        "Nothing is expected of 1 item: any answer passes.",
    ]
    with pytest.raises(DatasetError, match="expects nothing"):
        planned([bare], type="e2e")
    assert planned([bare], type="e2e", grounded=True) == ["b"]
    with pytest.raises(DatasetError, match="Did you mean --type intent-classifier"):
        planned(type="e2e")
    with pytest.raises(DatasetError, match=r"the item b .* has no expected intent"):
        planned([*mixed, bare])
    with pytest.raises(DatasetError, match="has no items"):
        planned([])


def test_a_run_is_read_in_each_form(workspace):
    run = Run(run_id="ab-1", setup=SETUP, planned=2)
    path = save_run(workspace, run)
    save_run(workspace, replace(run, run_id="ac-2"))
    save_result(path, RESULT)
    run = run.with_results([RESULT])
    with path.open("a") as file:
        file.write('{"id": "cut off by a kill')
    printed = orjson.dumps(run.to_data())
    Path("line.json").write_bytes(printed + b"\r\n")
    Path("wide.json").write_text("\ufeff" + json.dumps(json.loads(printed), indent=2), "utf-8")

    for name in ("ab", "ab-1", str(path), "line.json", "wide.json"):
        assert load_run(workspace, name) == run
    assert not run.passed
    assert path.stat().st_mode & 0o077 == 0
    for name, cause in {"a": "Several runs begin with a", "../x": "no run or file"}.items():
        with pytest.raises(DatasetError, match=cause):
            load_run(workspace, name)
    for content in ("", "[]", '{"version": 1}', '{"input": "Hi"}\n'):
        path.write_text(content)
        with pytest.raises(DatasetError, match="is not a run"):
            read_run(path)
    path.write_text('{"version": 2, "setup": 7}')
    with pytest.raises(NewerFormatError):
        read_run(path)


def test_which_run_is_resumed(workspace):
    save_run(workspace, Run(run_id="open", setup=SETUP, planned=1))
    save_run(workspace, Run(run_id="done", setup=SETUP, planned=1, items=[RESULT]))

    assert run_to_resume(workspace, "", {"dataset": "cases", "threshold": 0.1}).run_id == "open"
    with pytest.raises(DatasetError, match="no unfinished run with these options"):
        run_to_resume(workspace, "", {"dataset": "other"})
    with pytest.raises(DatasetError, match="began with another --sample-size"):
        run_to_resume(workspace, "open", {"sample_size": 3})


def test_shards_that_do_not_make_a_whole():
    def shard(number, total=2, digest="", planned=0, **options):
        setup = replace(SETUP, shard=(number, total), **options)
        return Run(setup=setup, dataset_digest=digest, planned=planned)

    assert merge_shards([shard(2), shard(1, dataset="/ci/cases")], {}).setup == SETUP
    for cause, others in {
        "2/2 is missing": [],
        "1/2 is given twice": [shard(1), shard(2)],
        "not split the same way": [shard(2, 3)],
        "differ in --model": [shard(2, model="openai:x")],
        "differ in their items": [shard(2, digest="edited")],
        "is unfinished": [shard(2, planned=1)],
    }.items():
        with pytest.raises(DatasetError, match=cause):
            merge_shards([shard(1), *others], {})
