"""Texts as vectors, from the model that CLI_CHAT_EMBEDDINGS names."""

from collections.abc import Callable, Generator, Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from cli_chat.core.errors import ModelError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]

# More than any model reads of a text; the rest is not worth tokenising or sending.
_LONGEST_TEXT = 4_000
_TEXTS_REMEMBERED = 2_000


class Embedder(Protocol):
    name: str
    """Identifies the vectors: two embedders of one name give the same."""

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One row of unit length for each text, whatever the other texts are. Thread-safe."""


def load_embedder(
    settings: Settings, language: str = "en"
) -> Generator[Event, None, Embedder | None]:
    """The embedder for a site in that language; None if it is turned off or cannot be had."""
    choice = settings.get("CLI_CHAT_EMBEDDINGS") or DEFAULT_MODEL
    if choice.lower() == "none":
        return None
    if choice.lower().startswith("openai:"):
        return _served(settings, choice.partition(":")[2].strip())

    from cli_chat.knowledge.local_model import load_local_model

    try:
        model = yield from load_local_model(choice, settings)
    except (ModelError, OSError) as error:
        yield Notice(
            f"The embedding model {choice} cannot be loaded ({describe(error)}), so keywords "
            "serve alone. Set CLI_CHAT_EMBEDDINGS to another model, a folder, or none."
        )
        return None
    return _Embedder(model.name, model.encode)


class _Embedder:
    """Remembers recent texts: stages share the message, and turns quote the same sentences."""

    def __init__(self, name: str, encode: Encode) -> None:
        self.name = name
        self._encode = encode
        self._recent: dict[str, Vectors] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        texts = [well_formed(text[:_LONGEST_TEXT]) for text in texts]
        if not texts:
            return np.empty((0, 0), np.float32)
        # Replaced and never emptied, since another thread may be reading it.
        known = self._recent = self._recent if len(self._recent) < _TEXTS_REMEMBERED else {}
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, self._embed(new), strict=True))
        return np.stack([known[text] for text in texts])

    def _embed(self, texts: Sequence[str]) -> Vectors:
        vectors = self._encode(texts)
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return vectors


def _served(settings: Settings, model: str) -> Embedder:
    def encode(texts: Sequence[str]) -> Vectors:
        from cli_chat.models.openai_embeddings import embed_texts

        # Servers refuse an empty text.
        rows = embed_texts(settings, model, [text.strip() or "." for text in texts])
        return np.array(rows, np.float32)

    return _Embedder(f"openai:{model}", encode)
