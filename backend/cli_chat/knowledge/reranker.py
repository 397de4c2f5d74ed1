"""Score passages against a question with the cross-encoder that CLI_CHAT_RERANKER names."""

import sqlite3
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cli_chat.core import limits
from cli_chat.core.errors import ModelError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.files import digest
from cli_chat.core.settings import Settings
from cli_chat.core.threads import run_ahead
from cli_chat.knowledge.database import database, is_damage, remove_database
from cli_chat.knowledge.embeddings import Vectors
from cli_chat.knowledge.model_files import ENGLISH_RERANKER, MULTILINGUAL_RERANKER

if TYPE_CHECKING:
    from cli_chat.knowledge.local_model import LocalModel

_SCHEMA = "DROP TABLE IF EXISTS scores; CREATE TABLE IF NOT EXISTS logits (key UNIQUE, logit)"
_MAX_CACHED_PAIRS = 500_000


class Reranker:
    """A cross-encoder that is loaded when the cache first lacks a score. It is thread-safe."""

    def __init__(self, settings: Settings, language: str) -> None:
        default = ENGLISH_RERANKER if language == "en" else MULTILINGUAL_RERANKER
        # Whoever turns embeddings off wants no model downloaded.
        if (settings.get("CLI_CHAT_EMBEDDINGS") or "").lower() == "none":
            default = "none"
        self.name = settings.get("CLI_CHAT_RERANKER") or default
        self._settings = settings
        self._model: LocalModel | None = None
        self._loading = threading.Lock()
        self._retry_at = 0.0

    @property
    def is_on(self) -> bool:
        return self.name.lower() != "none" and time.monotonic() >= self._retry_at

    def load(self) -> Generator[Event, None, "LocalModel | None"]:
        if self._model is None and self.is_on:
            yield from run_ahead(self._load())
        return self._model

    def score(
        self, question: str, passages: Sequence[str], cache_folder: Path
    ) -> Generator[Event, None, Vectors | None]:
        """Return a logit for each passage, or None if there is no model."""
        if not self.is_on:
            return None
        from cli_chat.knowledge.local_model import model_id

        cache = cache_folder / "reranked.sqlite"
        try:
            name = model_id(self.name, self._settings)
            keys = [digest(repr([name, question, passage])) for passage in passages]
            known = _read(cache, keys)
            if new := {k: each for k, each in zip(keys, passages, strict=True) if k not in known}:
                if (model := (yield from self.load())) is None:
                    return None
                logits = model.encode([(question, passage) for passage in new.values()])
                if logits.shape[1] != 1:
                    raise ModelError("it is no cross-encoder")
                scored = dict(zip(new, logits[:, 0].tolist(), strict=True))
                _write(cache, scored)
                known |= scored
        except ModelError as error:
            yield self._give_up(error)
            return None
        return np.array([known[key] for key in keys], np.float32)

    def _load(self) -> Generator[Event, None, None]:
        from cli_chat.knowledge.local_model import load_local_model

        with self._loading:
            if self._model or not self.is_on:
                return
            try:
                self._model = yield from load_local_model(self.name, "rerankers", self._settings)
            except (ModelError, OSError) as error:
                yield self._give_up(error)

    def _give_up(self, error: Exception) -> Notice:
        self._retry_at = time.monotonic() + limits.MODEL_RETRY_SECONDS
        return Notice(
            f"The reranker {self.name} cannot be loaded ({describe(error)}), so the first ranking "
            "stands. Set CLI_CHAT_RERANKER to another model, a folder, or none."
        )


def _read(cache: Path, keys: list[str]) -> dict[str, float]:
    query = f"SELECT key, logit FROM logits WHERE key IN ({','.join('?' * len(keys))})"
    with suppress(sqlite3.Error), database(cache) as connection:
        return dict(connection.execute(f"{query} AND typeof(logit) = 'real'", keys))
    return {}


def _write(cache: Path, logits: dict[str, float]) -> None:
    """Add to the cache, and drop its oldest rows. A failure is ignored: it costs only time."""
    try:
        with database(cache, _SCHEMA) as connection:
            connection.executemany("REPLACE INTO logits VALUES (?, ?)", logits.items())
            oldest = "(SELECT max(rowid) FROM logits) - ?"
            connection.execute(f"DELETE FROM logits WHERE rowid <= {oldest}", [_MAX_CACHED_PAIRS])
    except sqlite3.Error as error:
        if is_damage(error):
            remove_database(cache)
