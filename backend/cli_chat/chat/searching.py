"""Finding turns by their words."""

from cli_chat.core.errors import UsageError
from cli_chat.core.text import fold, shorten
from cli_chat.core.turn import Turn

_WORDS_BEFORE = 4


class Search:
    """Every word must be in the message or the answer. No character has a special meaning."""

    def __init__(self, text: str) -> None:
        self._words = fold(text).split()
        if not self._words:
            raise UsageError("There is nothing to search for. Give one or more words.")

    def finds(self, turn: Turn) -> bool:
        text = fold(f"{turn.query}\n{turn.response}")
        return all(word in text for word in self._words)

    def excerpt(self, text: str, width: int) -> str:
        """One line of the text, from just before its first match."""
        words = text.split()
        matches = (at for at, each in enumerate(map(fold, words)) if self._is_in(each))
        start = max(next(matches, 0) - _WORDS_BEFORE, 0) if len(text) > width else 0
        return shorten("…" * bool(start) + " ".join(words[start:]), width)

    def _is_in(self, folded: str) -> bool:
        return any(word in folded for word in self._words)
