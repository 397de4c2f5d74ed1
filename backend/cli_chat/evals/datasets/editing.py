"""Give an item a new expected reply, in whatever shape its author wrote it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cli_chat.core.errors import CliChatError, DatasetError
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.datasets.reading import parse_row


def with_responses(data: Any, item: Item, replies: Mapping[int | None, str], where: str) -> Any:
    """Return an item's data with new expected replies, by the number of a scenario's turn.

    Tools keep the expected reply under many names. So each place that has the old one is tried,
    until the reply has changed and nothing else has.
    """
    for turn, reply in replies.items():
        old, turns = item.turns[turn - 1] if turn else item, list(item.turns)
        if turn:
            turns[turn - 1] = replace(old, response=reply)
        item = replace(item, turns=turns) if turn else replace(item, response=reply)
        candidates = (
            each for each in _replaced(data, old.response, reply) if _reads_as(each, item)
        )
        if (data := next(candidates, None)) is None:
            raise DatasetError(f"{where} is no longer as it was in the run. Run cli-eval again.")
    return data


def _reads_as(data: Any, item: Item) -> bool:
    with suppress(CliChatError):
        return replace(parse_row(data, "response", ""), id=item.id) == item
    return False


def _replaced(data: Any, old: str | None, new: str) -> Iterator[Any]:
    """Yield a copy of the data for each place that has `old`, with `new` in that place."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield from (data | {key: each} for each in _replaced(value, old, new))
    elif isinstance(data, list):
        for at, value in enumerate(data):
            yield from ([*data[:at], each, *data[at + 1 :]] for each in _replaced(value, old, new))
    elif str(data) == old:
        yield new
