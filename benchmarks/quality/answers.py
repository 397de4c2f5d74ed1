"""Measure whether the right page is found, and whether the bot declines when there is none."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, mode

from benchmarks.quality.baseline import Baseline
from benchmarks.quality.bench import Bench, Figure, Outcome, Row, read_rows, share
from cli_chat.site.locales import Locales

DEPTHS = {"a gold page is first": 1, "a gold page is in the first five": 5}


def add_site(folder: Path, bench: Bench) -> str:
    """Make a site of a set's pages, and return its language."""
    pages = shutil.copytree(folder / "pages", bench.site / "pages", copy_function=shutil.copyfile)
    language = (
        mode(Locales().detect(page.read_text("utf-8")) for page in pages.rglob("*.md")) or "en"
    )
    bench.write("site.toml", f'language = "{language}"\n')
    return language


def measure(folder: Path, bench: Bench) -> Iterator[Figure]:
    language, pages = add_site(folder, bench), bench.site / "pages"
    rows = read_rows(folder / "questions.jsonl")
    outcomes = bench.evaluate("e2e", rows, map(_item, rows))
    yield from figures(outcomes, "all")
    for name, code in {"baseline": "en", "baseline+": language}.items():
        if name == "baseline" or code != "en":
            yield from _baseline(Baseline(pages, language, bench.embedder(code)), rows, name)


def figures(outcomes: list[Outcome], part: str) -> Iterator[Figure]:
    answerable = [(row, turn) for row, turn in outcomes if row["answerable"]]
    for measure, depth in DEPTHS.items():
        yield from share(measure, (_finds(row, turn, depth) for row, turn in answerable), part)

    answered = share("answered, if answerable", (turn["answered"] for _, turn in answerable), part)
    silences = (not turn["answered"] for row, turn in outcomes if not row["answerable"])
    declined = share("not answered, if unanswerable", silences, part)
    yield from answered + declined
    if answered and declined:
        balanced = fmean(figure.percent for figure in answered + declined)
        yield Figure("balanced accuracy of answered", balanced, len(outcomes), part)


def _item(row: Row) -> Row:
    known = {key: row[key] for key in ("history", "pages", "answerable")}
    return {"input": {"query": row["query"]}, "metadata": known}


def _baseline(baseline: Baseline, rows: list[Row], part: str) -> Iterator[Figure]:
    ranked = []
    for row in (each for each in rows if each["answerable"]):
        asked = [each["content"] for each in row["history"] if each["role"] == "user"]
        ranked.append((set(row["pages"]), baseline.pages(row["query"], "".join(asked[-1:]))))
    for measure, depth in DEPTHS.items():
        yield from share(
            measure, (not gold.isdisjoint(pages[:depth]) for gold, pages in ranked), part
        )


def _finds(row: Row, turn: Row, depth: int) -> bool:
    pages = list(dict.fromkeys(source["page"] for source in turn["sources"]))
    return not set(row["pages"]).isdisjoint(pages[:depth])
