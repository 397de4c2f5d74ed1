"""Intents and skills, learned from a set's training rows and scored on its test rows."""

import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.quality.bench import Bench, Figure, Row, read_rows, share

_OUT_OF_SCOPE = "OTHER"


def measure(folder: Path, bench: Bench) -> Iterator[Figure]:
    """A set in which a row can have several labels is one of skills."""
    train, test = read_rows(folder / "train.jsonl"), read_rows(folder / "test.jsonl")
    examples = "".join(
        json.dumps({"text": row["text"], "labels": row["labels"]}) + "\n" for row in train
    )
    bench.write("site.toml", "builtin_skills = false\n")
    if any(len(row["labels"]) > 1 for row in train):
        bench.write("skills.jsonl", examples)
        _describe_skills(folder / "labels.json", bench)
        yield _skills(test, bench)
    else:
        bench.write("intents.jsonl", examples)
        yield from _intents(test, bench)


def _intents(rows: list[Row], bench: Bench) -> Iterator[Figure]:
    items = (_item(row, intent=_intent_of(row)) for row in rows)
    outcomes = bench.evaluate("intent-classifier", rows, items)
    right = [(bool(row["labels"]), turn["intent"] == _intent_of(row)) for row, turn in outcomes]
    yield from share(
        "top-ranked intent is right, in scope",
        (_top_ranked(turn) == _intent_of(row) for row, turn in outcomes if row["labels"]),
    )
    yield from share("intent is right", (hit for _, hit in right))
    yield from share("intent is right, in scope", (hit for in_scope, hit in right if in_scope))
    yield from share("out-of-scope recall", (hit for in_scope, hit in right if not in_scope))


def _skills(rows: list[Row], bench: Bench) -> Figure:
    items = (_item(row, skills=row["labels"]) for row in rows)
    outcomes = bench.evaluate("skill-selector", rows, items)
    pairs = [(set(row["labels"]), set(turn["skills"])) for row, turn in outcomes]
    right = sum(len(expected & chosen) for expected, chosen in pairs)
    total = sum(len(expected) + len(chosen) for expected, chosen in pairs)
    return Figure("micro F1 of skills", 100 * 2 * right / total, len(rows))


def _describe_skills(descriptions: Path, bench: Bench) -> None:
    if descriptions.exists():
        for name, description in json.loads(descriptions.read_bytes()).items():
            front_matter = f"---\ndescription: {json.dumps(description)}\n---\n"
            bench.write(f"skills/{name}/SKILL.md", front_matter)


def _item(row: Row, **expected: object) -> Row:
    return {"input": {"query": row["text"]}, "expected_output": expected}


def _intent_of(row: Row) -> str:
    return row["labels"][0] if row["labels"] else _OUT_OF_SCOPE


def _top_ranked(turn: Row) -> str:
    return turn["ranking"]["intents"][0]["name"]
