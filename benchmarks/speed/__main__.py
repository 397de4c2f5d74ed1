import tempfile
from pathlib import Path

import click

from benchmarks.speed import batches, growth, storage, threads, turns
from benchmarks.speed.stage import set_stage

PARTS = {
    "commands": turns.commands,
    "offline": turns.offline,
    "resident": turns.resident,
    "processor": turns.processor,
    "threads": threads.throughput,
    "length": growth.long_conversation,
    "size": growth.large_site,
    "listing": growth.many_conversations,
    "space": storage.space,
    "import": storage.importing,
    "leads": storage.listing_leads,
    "evaluation": batches.evaluation,
    "limited": batches.rate_limited,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--pages",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="A folder of Markdown pages. The default is the demo's.",
)
@click.option("--rounds", default=21, help="How many times each command runs.")
def main(parts: tuple[str, ...], pages: Path | None, rounds: int) -> None:
    """Time PARTS, or all. llm, mods and aichat are compared with if they are on PATH."""
    with tempfile.TemporaryDirectory() as folder, set_stage(Path(folder), pages, rounds) as stage:
        for name in parts or PARTS:
            print(f"\n{PARTS[name].__doc__}")
            PARTS[name](stage)


if __name__ == "__main__":
    main()
