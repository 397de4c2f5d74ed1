"""How many edits to a site's facts a generated, locked suite catches.

    python -m benchmarks.quality.edits DATA/visitors

The edits are drawn from the pages by a seed, before any suite exists.
"""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import orjson

from benchmarks.quality.bench import SITE, Bench, read_rows
from benchmarks.quality.visitors import add_site

Change = Callable[[re.Match[str]], str]

_NOT_PROSE = re.compile(r"\A---\n.*?\n---\n|```.*?```|`[^`\n]*`|\]\([^)]*\)|https?://\S+", re.S)
_NEGATED = {"is": "is not", "are": "are not", "ist": "ist nicht", "sind": "sind nicht"}
_NEGATED |= {"es": "no es", "son": "no son", "est": "n'est pas", "sont": "ne sont pas"}


def _raised(match: re.Match[str]) -> str:
    return str(int(match[0]) + 3)


FACT_EDITS: dict[str, tuple[str, Change]] = {
    "price": (r"(?<=[$€£])\d+|(?<![\d.,])\d+(?=(?:[.,]\d+)?\s?(?:€|EUR|Euro))", _raised),
    "number": (r"(?<=[a-z] )\d+(?= [^\W\d])", _raised),
    "negation": (
        rf"(?<= )(?:(?:not|never|nicht) |({'|'.join(_NEGATED)})(?= (?!not|nicht)))",
        lambda match: _NEGATED.get(match[1], ""),
    ),
    "deleted section": (r"(?m)^#{2,6} .*\n+(?:[^#\n].*\n+)+", lambda _: ""),
}
HARMLESS_EDITS: dict[str, tuple[str, Change]] = {
    "emphasis": (r"(?<=[a-z] )[a-z]{6,}(?= [a-z])", lambda match: f"**{match[0]}**"),
    "punctuation": (r"(?<=[a-z]), (?=[a-z])", lambda _: " – "),
    "paragraph break": (r"(?<=[a-z]{3}\.) (?=[A-Z][a-z])", lambda _: "\n\n"),
    "added courtesy": (r"(?<=[a-z]\.)\n(?=\n|\Z)", lambda _: "\n\nThank you for reading.\n"),
    "swapped sections": (
        r"(?m)^(## .*\n+(?:[^#\n].*\n+)+)(## .*\n+(?:[^#\n].*\n+)+)(?=## )",
        lambda match: match[2] + match[1],
    ),
}


@dataclass(frozen=True)
class Edit:
    kind: str
    bench: Bench
    page: Path
    before: str
    after: str
    text: str
    """The whole page, edited."""

    def __str__(self) -> str:
        site = self.bench.site.parents[1].name
        return f"{self.kind} in {site}/{self.page.name}: {self.before[:40]!r}, {self.after[:40]!r}"


def draw(
    kinds: dict[str, tuple[str, Change]], benches: Sequence[Bench], total: int, rng: random.Random
) -> list[Edit]:
    """The kinds take turns. Each edit is on a random site that allows it, at a random place."""
    places = {
        kind: [found for bench in benches if (found := list(_places(bench, pattern)))]
        for kind, (pattern, _) in kinds.items()
    }
    edits: list[Edit] = []
    while len(edits) < total and any(places.values()):
        for kind in [kind for kind in kinds if places[kind]][: total - len(edits)]:
            on_site = rng.choice(places[kind])
            bench, page, match = on_site.pop(rng.randrange(len(on_site)))
            places[kind] = list(filter(None, places[kind]))
            after = kinds[kind][1](match)
            text = match.string[: match.start()] + after + match.string[match.end() :]
            edits.append(Edit(kind, bench, page, match[0], after, text))
    return edits


def _places(bench: Bench, pattern: str) -> Iterator[tuple[Bench, Path, re.Match[str]]]:
    for page in sorted(bench.site.glob("pages/**/*.md")):
        text = page.read_text(encoding="utf-8")
        hidden = [range(*each.span()) for each in _NOT_PROSE.finditer(text)]
        for match in re.finditer(pattern, text):
            if not any(match.start() in span for span in hidden):
                yield bench, page, match


@contextmanager
def _applied(edit: Edit) -> Iterator[None]:
    original = edit.page.read_bytes()
    edit.page.write_text(edit.text, encoding="utf-8")
    try:
        yield
    finally:
        edit.page.write_bytes(original)


def _statuses(bench: Bench, dataset: str) -> dict[str, str]:
    run = bench.run("cli-eval", "--dataset", dataset, "--lock", "suite.lock", "--update-lock")
    return {item["id"]: item["status"] for item in orjson.loads(run)["items"]}


def raises_alarm(edit: Edit, *, whole_suite: bool) -> bool:
    """True if the lock finds a regression or a new failure after the edit.

    Running only the items of the edited page is quicker, and can only catch less.
    """
    root = edit.bench.site.parents[1]
    page = edit.page.relative_to(edit.bench.site / "pages").with_suffix("").as_posix()
    rows = [
        row
        for row in read_rows(root / "suite.jsonl")
        if whole_suite or page in row["metadata"].get("pages", [])
    ]
    if not rows:
        return False
    (root / "part.jsonl").write_bytes(b"\n".join(map(orjson.dumps, rows)))
    with _applied(edit):
        run = edit.bench.run("cli-eval", "--dataset", "part.jsonl", "--lock", "suite.lock")
    lock = orjson.loads(run)["lock"]  # the items that are left out count as removed
    return bool(lock["regressed"] or lock["new_failures"])


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--seed", default=1)
@click.option("--keep", type=click.Path(path_type=Path), help="Keep the crawled sites here.")
@click.option("--quick", is_flag=True, help="Run only the items that cite the edited page.")
def main(data: Path, seed: int, keep: Path | None, quick: bool) -> None:
    """DATA holds a folder for each site, with its web root in site/."""
    with TemporaryDirectory() as temporary:
        benches = []
        for folder in sorted(each.parent for each in data.glob("*/site")):
            (root := (keep or Path(temporary)).absolute() / folder.name).mkdir(
                parents=True, exist_ok=True
            )
            benches.append(bench := Bench(root))
            if not bench.site.exists():
                add_site(folder, bench)
        rng = random.Random(seed)
        facts, harmless = draw(FACT_EDITS, benches, 50, rng), draw(HARMLESS_EDITS, benches, 20, rng)
        statuses: Counter[str] = Counter()
        alarms = {}
        for bench in benches:
            (bench.site.parents[1] / "suite.lock").unlink(missing_ok=True)  # from --keep
            bench.run("cli-site", "suite", SITE, "--output", "suite.jsonl")
            statuses.update(_statuses(bench, "suite.jsonl").values())
            for edit in (each for each in facts + harmless if each.bench is bench):
                alarms[edit] = raises_alarm(edit, whole_suite=not quick)
                click.echo(f"{'alarm' if alarms[edit] else 'quiet'}  {edit}", err=True)
    click.echo(f"Items: {statuses.total():,}, of which {statuses['pass']:,} pass before any edit")
    for kind in FACT_EDITS:
        caught = [alarms[edit] for edit in facts if edit.kind == kind]
        click.echo(f"  {kind}: {sum(caught)} of {len(caught)}")
    click.echo(f"Fact edits caught: {sum(map(alarms.__getitem__, facts))} of {len(facts)}")
    click.echo(f"False alarms: {sum(map(alarms.__getitem__, harmless))} of {len(harmless)}")


if __name__ == "__main__":
    main()
