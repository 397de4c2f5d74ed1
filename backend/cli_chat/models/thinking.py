"""Reasoning that a local model writes into its answer, as a leading `<think>` block."""

from collections.abc import Iterator

from cli_chat.core.events import Text, Thought

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkSplitter:
    """Sorts streamed text into thought and answer. The answer starts at its first non-blank."""

    def __init__(self) -> None:
        self._held = ""
        self._thinking = False
        self.answering = False

    def feed(self, text: str) -> Iterator[Text | Thought]:
        text, self._held = self._held + text, ""
        while text and not self.answering:
            if self._thinking:
                thought, closed, text = text.partition(_CLOSE)
                self._thinking = not closed
                if not closed:
                    thought, self._held = _split_unfinished_tag(thought)
                if thought:
                    yield Thought(thought)
            elif (text := text.lstrip()).startswith(_OPEN):
                text, self._thinking = text.removeprefix(_OPEN), True
            elif _OPEN.startswith(text):
                text, self._held = "", text
            else:
                self.answering = True
        if text:
            yield Text(text)

    def flush(self) -> Iterator[Text | Thought]:
        """What was held back as the possible start of a tag."""
        if self._held:
            self.answering = not self._thinking
            yield Text(self._held) if self.answering else Thought(self._held)


def _split_unfinished_tag(text: str) -> tuple[str, str]:
    start = text.rfind("<")
    if start >= 0 and _CLOSE.startswith(text[start:]):
        return text[:start], text[start:]
    return text, ""
