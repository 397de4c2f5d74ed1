"""Showing a run in Langfuse."""

from collections.abc import Iterable
from dataclasses import asdict

from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run
from cli_chat.langfuse import Langfuse


def publish(
    langfuse: Langfuse, run: Run, results: Iterable[Result]
) -> tuple[str | None, list[str]]:
    """Add these results to the run's experiment. Returns its URL, and what went wrong."""
    setup = run.setup
    metadata = {name: value for name, value in asdict(setup).items() if value not in (None, {})}
    experiment = langfuse.experiment(f"{setup.type} {run.run_id}", setup.dataset, metadata)
    for result in results:
        if turn := result.turn:
            scores = {"score": result.score, "passed": result.status == "pass"}
            comment = " ".join(result.reasons)
            experiment.add(result.id, result.expected_output, turn, scores, comment)
    warnings = experiment.finish(run.metrics)
    return experiment.url, warnings
