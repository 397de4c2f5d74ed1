"""Turn texts into vectors, with the model that CLI_CHAT_EMBEDDINGS names."""

from collections.abc import Callable, Generator, Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.core.errors import ModelError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed
from cli_chat.knowledge.model_files import ENGLISH_EMBEDDER, MULTILINGUAL_EMBEDDER

Vectors = NDArray[np.float32]
Encode = Callable[[Sequence[str]], Vectors]

# More than any model reads of a text; the rest is not worth tokenising or sending.
_MAX_CHARACTERS = 4_000
_MAX_CACHED = 1_000


class Embedder(Struct):
    """Gives each text a vector of unit length, whatever else is in its batch. Threads share it."""

    name: str
    """Identifies the vectors: two embedders of one name give the same."""
    encode: Encode
    has_word: Callable[[str], bool] = lambda word: False
    """Returns True if the word is in the model's vocabulary, and so is no typo."""
    query_prefix: str = ""
    passage_prefix: str = ""
    is_remote: bool = False
    _cache: dict[str, Vectors] = {}

    def embed(self, texts: Sequence[str]) -> Vectors:
        """Embed messages or questions. Recent ones are cached, as several stages read each."""
        if not texts:
            return np.empty((0, 0), np.float32)
        # Replaced and never emptied, since another thread may be reading it.
        cache = self._cache = self._cache if len(self._cache) < _MAX_CACHED else {}
        texts = [text[:_MAX_CHARACTERS] for text in texts]
        if new := [text for text in dict.fromkeys(texts) if text not in cache]:
            cache.update(zip(new, self._embed(self.query_prefix, new), strict=True))
        return np.stack([cache[text] for text in texts])

    def embed_passages(self, texts: Sequence[str]) -> Vectors:
        return self._embed(self.passage_prefix, texts)

    def _embed(self, prefix: str, texts: Sequence[str]) -> Vectors:
        vectors = self.encode([prefix + well_formed(text[:_MAX_CHARACTERS]) for text in texts])
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
        return vectors


def load_embedder(
    settings: Settings, language: str = "en"
) -> Generator[Event, None, Embedder | None]:
    """Load the embedder for a site's language. Return None if it is off or cannot be loaded."""
    choice = _choice(settings, language)
    if choice.lower() == "none":
        return None
    try:
        is_served = choice.lower().startswith("openai:")
        embedder = _served(choice, settings) if is_served else (yield from _local(choice, settings))
    except (ModelError, OSError) as error:
        yield Notice(
            f"The embedding model {choice} cannot be loaded ({describe(error)}), so keywords "
            "serve alone. Set CLI_CHAT_EMBEDDINGS to another model, a folder, or none."
        )
        return None
    if prefixes := settings.get("CLI_CHAT_EMBEDDING_PREFIXES"):
        query, _, passage = (part.strip() for part in prefixes.partition("|"))
        embedder.query_prefix, embedder.passage_prefix = (
            query and f"{query} ",
            passage and f"{passage} ",
        )
        embedder.name += f" ({prefixes})"
    return embedder


def preload_embedder(settings: Settings, language: str) -> None:
    """Start to load a local embedder, so that `load_embedder` has less to wait for."""
    choice = _choice(settings, language)
    if choice.lower() != "none" and not choice.lower().startswith("openai:"):
        from cli_chat.knowledge.local_model import preload_local_model

        preload_local_model(choice, "embeddings", settings)


def _choice(settings: Settings, language: str) -> str:
    default = ENGLISH_EMBEDDER if language == "en" else MULTILINGUAL_EMBEDDER
    return settings.get("CLI_CHAT_EMBEDDINGS") or default


def _local(choice: str, settings: Settings) -> Generator[Event, None, Embedder]:
    from cli_chat.knowledge.local_model import load_local_model

    model = yield from load_local_model(choice, "embeddings", settings)
    card = model.card
    return Embedder(card.name, model.encode, model.has_word, card.query_prefix, card.passage_prefix)


def _served(choice: str, settings: Settings) -> Embedder:
    model = choice.partition(":")[2].strip()

    def encode(texts: Sequence[str]) -> Vectors:
        from cli_chat.models.openai_embeddings import embed_texts

        # Servers refuse an empty text.
        rows = embed_texts(settings, model, [text.strip() or "." for text in texts])
        return np.array(rows, np.float32)

    return Embedder(f"openai:{model}", encode, is_remote=True)
