"""How often a judge fails a right reply, and passes a wrong one.

    python -m benchmarks.quality.judge DATA/verdicts --judge openai:gpt-5-mini

Each .jsonl file has pairs that people judged: `query`, `expected`, `actual` and `right`. They are
graded as cli-eval grades a reply, with the keys and the cache of the current workspace.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from random import Random

import click

from benchmarks.quality.bench import Row, read_rows
from cli_chat.bot.prompt_source import PromptSource
from cli_chat.chat.service import Service
from cli_chat.core.errors import CliChatError, ModelAccessError, ModelError
from cli_chat.core.settings import Settings
from cli_chat.core.threads import result_of
from cli_chat.core.turn import Turn
from cli_chat.evals.asking import ModelUse
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.grading.grader import Grader
from cli_chat.evals.grading.judge import Judge
from cli_chat.evals.grading.site_text import SiteText
from cli_chat.site.config import SiteConfig
from cli_chat.site.site import Site


def outcome(row: Row, grader: Grader) -> str:
    item = Item(query=row["query"], response=row["expected"])
    turn = Turn(session_id="", site_name="", number=1, query=row["query"], response=row["actual"])
    try:
        grade = result_of(grader.grade(item, turn, "response"))
    except ModelAccessError:
        raise
    except ModelError:
        return "no verdict"
    return "changed" if grade.is_changed else "failed" if grade.reasons else "passed"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--judge", "name", default="none", help="A model, as for cli-eval --judge.")
@click.option("--sample-size", type=click.IntRange(1), help="Only so many pairs, at random.")
@click.option("--concurrency", type=click.IntRange(1), default=4)
def main(data: Path, name: str, sample_size: int | None, concurrency: int) -> None:
    """Measure a judge on the pairs in DATA."""
    rows = [row for path in sorted(data.glob("*.jsonl")) for row in read_rows(path)]
    if not rows:
        raise click.ClickException(f"{data} has no .jsonl file of pairs.")
    rows = Random(0).sample(rows, min(sample_size or len(rows), len(rows)))
    settings = Settings.load("test").with_option("IX_PROMPT_SOURCE", "local")
    site_text = SiteText(Site(data, SiteConfig(title="a reference work")))
    with Service(settings) as service, closing(PromptSource(settings)) as prompts:
        judge = None if name == "none" else Judge(service, name, caches=True)
        graders = [Grader(site_text, judge, prompts) for _ in rows]
        try:
            if judge:
                service.model(name)  # a wrong name or a missing key is refused at once
            with ThreadPoolExecutor(concurrency) as pool:
                outcomes = list(pool.map(outcome, rows, graders))
        except CliChatError as error:
            raise click.ClickException(str(error)) from error
    for is_right, title in ((True, "Right replies"), (False, "Wrong replies")):
        counts = Counter(
            o for o, row in zip(outcomes, rows, strict=True) if row["right"] == is_right
        )
        shares = (f"{n} {each} ({n / counts.total():.1%})" for each, n in sorted(counts.items()))
        click.echo(f"{title}: {', '.join(shares)}")
    use = ModelUse()
    for grader in graders:
        use.add(grader.use)
    cost = "cost unknown" if use.cost is None else f"${use.cost:.4f}"
    click.echo(f"Judge: {use.calls} calls, {use.reused} cached, {use.tokens:,} tokens, {cost}")


if __name__ == "__main__":
    main()
