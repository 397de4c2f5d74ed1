"""Set each ranking weight to zero in turn, and measure where the first right passage ranks.

python -m benchmarks.quality.ablation DATA [--keep FOLDER]
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from unittest.mock import patch

import click

from benchmarks.quality import answers, visitors
from benchmarks.quality.bench import Bench, Row, read_rows
from cli_chat.core.turn import Source
from cli_chat.knowledge import ranking, search
from cli_chat.knowledge.confidence import Method
from cli_chat.site.site import Site

WEIGHTS = [
    (module, name)
    for module in (ranking, search)
    for name in vars(module)
    if name.endswith(("_WEIGHT", "_BONUS", "_PENALTY", "_SHARE"))
]


def reciprocal_ranks(site: Site, conversations: list[list[Row]], method: Method) -> list[float]:
    ranks = []
    for turn, _, found in visitors.searches(site, conversations, method):
        if turn.get("fact") or turn.get("answerable"):
            hits = enumerate(found.retrieval.hits, start=1)
            ranks.append(next((1 / n for n, hit in hits if _is_right(hit.passage.source, turn)), 0))
    return ranks


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@visitors.keep_option
def main(data: Path, keep: Path | None) -> None:
    """Print the mean reciprocal rank, in percent, on DATA/visitors and on DATA/qa."""
    with tempfile.TemporaryDirectory() as temporary:
        root = (keep or Path(temporary)).resolve()
        sets = [
            (f"visitors, {method}", site, talks, method)
            for _, site, talks in visitors.crawled_sites(data, root)
            for method in ("reranker", "embeddings")
        ]
        for file in sorted(data.glob("qa/*/questions.jsonl")):
            if not (bench := Bench(root / file.parent.name)).site.exists():
                answers.add_site(file.parent, bench)
            talks = [[row] for row in read_rows(file)]
            sets.append(("qa, embeddings", Site.load(bench.site), talks, "embeddings"))
        print(f"{'all weights':24}{_measure(sets)}", flush=True)
        for module, name in WEIGHTS:
            with patch.object(module, name, 0):
                print(f"{name:24}{_measure(sets)}", flush=True)


def _measure(sets: list[tuple[str, Site, list[list[Row]], Method]]) -> str:
    ranks = defaultdict(list)
    for column, *arguments in sets:
        ranks[column] += reciprocal_ranks(*arguments)
    return "   ".join(f"{column} {100 * fmean(each):.1f}" for column, each in ranks.items())


def _is_right(source: Source, turn: Row) -> bool:
    if "pages" in turn:
        return source.page in turn["pages"]
    text = f"{source.heading.rpartition(' > ')[2]}: {source.text}"
    return visitors.holds(text, turn["fact"], len(text))


if __name__ == "__main__":
    main()
