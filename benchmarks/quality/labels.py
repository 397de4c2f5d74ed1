"""Intents and skills, learned from a set's training rows and scored on its test rows."""

import json
import random
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path

from benchmarks.quality.bench import Bench, Figure, Outcome, Row, read_rows, share

_OUT_OF_SCOPE = "OTHER"
_SEEDS = (101, 102, 103)


def measure(folder: Path, bench: Bench) -> Iterator[Figure]:
    """Measure skills if a row of the set can have several labels, and otherwise intents."""
    train, test = read_rows(folder / "train.jsonl"), read_rows(folder / "test.jsonl")
    bench.write("site.toml", "builtin_skills = false\n")
    if any(len(row["labels"]) > 1 for row in train):
        bench.write("skills.jsonl", _examples(train))
        _describe_skills(folder / "labels.json", bench)
        yield _skills(test, bench)
    else:
        yield from _intents(_classify(train, test, bench))
        yield from _held_out_thirds(train, test, bench)


def _classify(train: list[Row], test: list[Row], bench: Bench) -> list[Outcome]:
    bench.write("intents.jsonl", _examples(train))
    items = (_item(row, intent=_intent_of(row)) for row in test)
    return bench.evaluate("intent-classifier", test, items)


def _intents(outcomes: list[Outcome]) -> Iterator[Figure]:
    right = [(bool(row["labels"]), turn["intent"] == _intent_of(row)) for row, turn in outcomes]
    yield from share(
        "top-ranked intent is right, in scope",
        (_top_ranked(turn) == _intent_of(row) for row, turn in outcomes if row["labels"]),
    )
    yield from share("intent is right", (hit for _, hit in right))
    yield from share("intent is right, in scope", (hit for in_scope, hit in right if in_scope))
    yield from share("out-of-scope recall", (hit for in_scope, hit in right if not in_scope))


def _held_out_thirds(train: list[Row], test: list[Row], bench: Bench) -> Iterator[Figure]:
    """Measure a bot that lacks a third of the intents, without and with out-of-scope examples."""
    in_scope = [row for row in train if row["labels"]]
    intents = sorted({_intent_of(row) for row in in_scope})
    variants = {"a third out": in_scope}
    if len(in_scope) < len(train):
        variants["a third out, negatives kept"] = train
    for (name, rows), seed in product(variants.items(), _SEEDS):
        third = random.Random(seed).sample(intents, len(intents) // 3)
        kept = [row for row in rows if _intent_of(row) not in third]
        relabelled = [row | {"labels": []} if _intent_of(row) in third else row for row in test]
        outcomes = _classify(kept, relabelled, bench)
        hits = (turn["intent"] == _intent_of(row) for row, turn in outcomes)
        yield from share(f"{name}: default", hits, f"seed {seed}")
        yield Figure(f"{name}: best", _best_accuracy(outcomes), len(test), f"seed {seed}")


def _best_accuracy(outcomes: list[Outcome]) -> float:
    """Return the accuracy at the best threshold. A row that scores under it is out of scope."""
    gains: Counter[float] = Counter()
    for row, turn in outcomes:
        gain = (not row["labels"]) - (_top_ranked(turn) == _intent_of(row))
        gains[turn["ranking"]["intents"][0]["score"]] += gain
    at_zero = sum(_top_ranked(turn) == _intent_of(row) for row, turn in outcomes)
    right = accumulate((gains[score] for score in sorted(gains)), initial=at_zero)
    return 100 * max(right) / len(outcomes)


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


def _examples(rows: list[Row]) -> str:
    return "".join(
        json.dumps({"text": row["text"], "labels": row["labels"]}) + "\n" for row in rows
    )


def _item(row: Row, **expected: object) -> Row:
    return {"input": {"query": row["text"]}, "expected_output": expected}


def _intent_of(row: Row) -> str:
    return row["labels"][0] if row["labels"] else _OUT_OF_SCOPE


def _top_ranked(turn: Row) -> str:
    return turn["ranking"]["intents"][0]["name"]
