"""Send an evaluation run to Langfuse as experiments."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from itertools import product

from cli_chat.core.decoding import convert
from cli_chat.core.events import Notice
from cli_chat.core.messages import Message
from cli_chat.core.turn import State, Turn
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.runs.metrics import measure
from cli_chat.evals.runs.planning import origins_of
from cli_chat.evals.runs.results import Result
from cli_chat.evals.runs.run import Run
from cli_chat.langfuse import Langfuse
from cli_chat.langfuse.observations import TurnInContext
from cli_chat.langfuse.scores import Score, unsupported_score


def publish(
    langfuse: Langfuse, run: Run, results: Sequence[Result], datasets: Mapping[str, Sequence[Item]]
) -> Iterator[Notice | str]:
    """Send the results, and yield warnings and each experiment's address.

    An experiment has one dataset and shows one row for each item, so each dataset and each repeat
    gets its own.
    """
    setup, origins = run.setup, origins_of(datasets)
    metadata = {name: value for name, value in asdict(setup).items() if value not in (None, {})}
    names = list(dict.fromkeys(origins[result.id][0] for result in results))
    for dataset, repeat in product(names, range(1, setup.repeat + 1)):
        parts = [setup.type, run.run_id]
        parts += [dataset] * bool(setup.more_datasets) + [f"repeat {repeat}"] * (setup.repeat > 1)
        experiment = langfuse.experiment(" ".join(parts), dataset, metadata)
        own = [r for r in run.items if (origins[r.id][0], r.repeat) == (dataset, repeat)]
        new = {result.key for result in results}
        for result in own:
            if result.key in new and (turn := result.turn):
                item = origins[result.id][1]
                data = item.to_data()
                data["metadata"] |= {"turns": data["turns"]} if item.turns else {}
                experiment.add(data, _in_context(item, result, turn), _scores(result, turn))
        began = datetime.fromisoformat(run.created_at)
        yield from map(Notice, experiment.finish(measure(setup, own), began))
        if experiment.url:
            yield experiment.url


def _in_context(item: Item, result: Result, turn: Turn) -> TurnInContext:
    """Return the turn with what came before it. Of a scenario, the turn is the last."""
    history, state = list(item.history), item.state
    for earlier in result.metadata.get("transcript", [])[:-1] if item.is_conversation else []:
        history += [Message("user", earlier["query"]), Message("assistant", earlier["response"])]
        state = convert(earlier.get("state", {}), State, f"The item {item.id}")
    return TurnInContext(turn, history, state)


def _scores(result: Result, turn: Turn) -> Iterator[Score]:
    reasons = " ".join(result.reasons)
    yield Score("score", result.score, reasons)
    yield Score("passed", result.status == "pass", reasons)
    if verdicts := result.verdicts:
        correct = all(each.correct for each in verdicts)
        yield Score("judge", correct, " ".join(each.reason for each in verdicts))
    if turn.model_calls:
        yield unsupported_score(turn)
    if result.cost is not None:
        yield Score("cost", result.cost)
