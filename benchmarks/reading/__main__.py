from pathlib import Path

import click

from benchmarks.reading.ablation import RULES, Ablation
from benchmarks.reading.comparison import measure
from benchmarks.reading.corpus import Site


@click.command()
@click.argument("data", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--ablation", is_flag=True, help="Instead, switch each of our rules off in turn.")
@click.option(
    "--verbose", is_flag=True, help="List the facts lost, or the lines that rules change."
)
def main(data: tuple[Path, ...], ablation: bool, verbose: bool) -> None:
    """Read each DATA/*/site, and look for the facts of its questions.jsonl."""
    sites = [Site.load(root.parent) for folder in data for root in sorted(folder.glob("*/site"))]
    if not sites:
        raise click.ClickException("DATA has no */site folder. See docs/reading.md.")
    print(f"{len(sites)} sites, {sum(len(site.files) for site in sites)} pages")
    if ablation:
        print_ablation(sites, verbose)
        return

    from benchmarks.reading.readers import READERS

    print(f"{'':12}{'pages/s':>9}{'facts kept':>22}{'repeated':>10}")
    for name, read in READERS.items():
        result = measure(read, sites)
        kept = result.facts - len(result.lost)
        share = f"{kept / result.facts:.1%} ({kept}/{result.facts})" if result.facts else "-"
        print(f"{name:12}{result.pages_a_second:9.0f}{share:>22}{result.repeated_share:10.2%}")
        if verbose:
            print(*(f"  lost: {fact}\n" for fact in result.lost), sep="", end="")


def print_ablation(sites: list[Site], verbose: bool) -> None:
    ablation = Ablation(sites)
    print(f"{'':20}{'sites':>7}{'pages':>7}{'lines':>7}{'with a figure':>15}{'facts lost':>12}")
    for rule in RULES:
        effect = ablation.effect_of(rule)
        changed = f"{effect.sites:7}{effect.pages:7}{len(effect.lines):7}{effect.figures:15}"
        print(f"{rule:20}{changed}{len(effect.lost_facts):12}", flush=True)
        for line in dict.fromkeys(effect.lines) if verbose else ():
            print(f"  {line[:120]}")


if __name__ == "__main__":
    main()
