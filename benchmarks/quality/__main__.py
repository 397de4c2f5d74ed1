import json
import tempfile
from pathlib import Path

import click

from benchmarks.quality import answers, labels
from benchmarks.quality.bench import Bench

KINDS = {"qa/*/questions.jsonl": answers.measure, "intents/*/test.jsonl": labels.measure}


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a figure.")
def main(data: Path, names: tuple[str, ...], as_json: bool) -> None:
    """Measure the sets in DATA that NAMES lists, or all."""
    sets = [
        (file.parent, measure)
        for pattern, measure in KINDS.items()
        for file in sorted(data.resolve().glob(pattern))
    ]
    if not sets:
        raise click.ClickException(f"{data} has no {' or '.join(KINDS)}. See docs/quality.md.")
    known = [folder.name for folder, _ in sets]
    if unknown := [name for name in names if name not in known]:
        raise click.ClickException(f"{data} has no set {unknown[0]}. It has {', '.join(known)}.")

    for folder, measure in sets:
        if names and folder.name not in names:
            continue
        with tempfile.TemporaryDirectory() as workspace:
            for figure in measure(folder, Bench(Path(workspace))):
                row = json.dumps({"set": folder.name, **figure._asdict()})
                print(row if as_json else f"{folder.name:20}{figure}", flush=True)


if __name__ == "__main__":
    main()
