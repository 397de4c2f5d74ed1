"""Fitting a prompt into the model's window. Some servers cut an overlong one silently."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from cli_chat.core.errors import ModelError
from cli_chat.core.messages import Message
from cli_chat.models.base import Model

# English prose takes about four bytes a token. French, numbers and URLs take fewer.
_BYTES_PER_TOKEN = 3.5
_TOKENS_PER_MESSAGE = 5
# When history and passages do not both fit, passages may take this much of the room.
_PASSAGES_SHARE = 0.6


@dataclass(frozen=True, slots=True)
class Fitted:
    passages: Sequence[str]
    history: Sequence[Message]


def estimate_tokens(texts: Iterable[str]) -> int:
    return sum(int(len(text.encode()) / _BYTES_PER_TOKEN) + _TOKENS_PER_MESSAGE for text in texts)


def fit(
    model: Model, required: Sequence[str], passages: Sequence[str], history: Sequence[Message]
) -> Fitted:
    """The best passages and the latest whole turns that fit beside the required texts."""
    room = model.context_window - model.reply_tokens - estimate_tokens(required)
    if room < 0:
        raise ModelError(
            f"The message and the instructions do not fit the {model.context_window:,}-token "
            f"window of {model.name}. Shorten them, or set CLI_CHAT_CONTEXT_WINDOW if it is larger."
        )
    newest_first = [message.content for message in reversed(history)]
    for_passages = max(room - estimate_tokens(newest_first), room * _PASSAGES_SHARE)
    passages = passages[: _how_many_fit(passages, for_passages)]
    start = len(history) - _how_many_fit(newest_first, room - estimate_tokens(passages))
    while start < len(history) and history[start].role != "user":
        start += 1
    return Fitted(passages, history[start:])


def _how_many_fit(texts: Sequence[str], room: float) -> int:
    return sum(total <= room for total in accumulate(estimate_tokens([text]) for text in texts))
