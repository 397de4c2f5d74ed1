"""Store one embedder's vectors for one site.

They are stored as they are made, so interrupted work resumes, and then copied in the passages'
order to a matrix that a search maps into memory.
"""

import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from tokenize import TokenError

import numpy as np

from cli_chat.core.events import Progress
from cli_chat.core.files import digest, replacing
from cli_chat.knowledge.arrays import map_array
from cli_chat.knowledge.database import database, is_damage, remove_database
from cli_chat.knowledge.embeddings import Embedder, Vectors

_SCHEMA = "CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector)"
_BATCH = 32
_SAMPLE = 256
# How near these come to a site's passages shows what "unrelated" looks like to a model.
_UNRELATED = ("How deep is the Baltic Sea?", "my neighbour plays the tuba", "Who painted Guernica?")


@lru_cache(maxsize=64)
def _mapped(path: Path, _stamp: tuple[int, ...]) -> Vectors:
    return map_array(path)


def similarity(embedder: Embedder, one: str, other: str) -> float:
    """Return how near two messages are in meaning, on the scale of `similarities`."""
    first, second = embedder.embed([one, other])
    return float(similarities(np.vstack([first, _unrelated(embedder)]), second)[0])


def _unrelated(embedder: Embedder) -> Vectors:
    return np.asarray(embedder.embed(_UNRELATED).mean(axis=0))


def similarities(matrix: Vectors, vector: Vectors) -> Vectors:
    """Return each row's cosine, rescaled so that 0 is unrelated and 1 the same, for any model."""
    # Not `@`: that would wake BLAS's threads, and round differently with their number.
    cosines = np.einsum("ij,j->i", matrix, vector)
    if not (abs(cosines) < 1.01).all():
        raise ValueError("the stored vectors are damaged")
    sample = matrix[: -1 : len(matrix) // _SAMPLE + 1]
    floor = np.einsum("ij,j->i", sample, matrix[-1]).mean().clip(0, 0.9)
    return np.asarray((cosines[:-1] - floor) / (1 - floor))


class VectorStore:
    def __init__(self, folder: Path, embedder: Embedder) -> None:
        self._embedder = embedder
        self._file = folder / f"embedded-{digest(embedder.name)}.sqlite"

    def matrix(self, content: str) -> Vectors | None:
        """Return a row a passage and one for unrelated text; None if missing or damaged."""
        try:
            saved = (path := self._matrix_file(content)).stat()
            return _mapped(path, (saved.st_ino, saved.st_size, saved.st_ctime_ns))
        except (OSError, ValueError, EOFError, SyntaxError, TokenError):  # NumPy parses its header
            return None

    def update(self, content: str, keys: list[str], texts: dict[str, str]) -> Iterator[Progress]:
        """Embed the texts that are new, and forget those that are gone."""
        stored = self._stored()
        missing = [key for key in texts if key not in stored]
        for start in range(0, len(missing), _BATCH):
            yield Progress("Embedding passages", start, len(missing))
            batch = missing[start : start + _BATCH]
            vectors = self._embedder.embed_passages([texts[key] for key in batch])
            made = {key: vector.tobytes() for key, vector in zip(batch, vectors, strict=True)}
            with database(self._file) as connection:
                connection.executemany("REPLACE INTO vectors VALUES (?, ?)", made.items())
            stored |= made

        with database(self._file) as connection:
            gone = [(key,) for key in stored if key not in texts]
            connection.executemany("DELETE FROM vectors WHERE key = ?", gone)
        rows = [np.frombuffer(stored[key], np.float32) for key in keys]
        rows.append(_unrelated(self._embedder))
        self._remove_matrices()
        with replacing(self._matrix_file(content)) as temporary, temporary.open("wb") as file:
            np.save(file, np.array(rows))

    def clear(self) -> None:
        remove_database(self._file)
        self._remove_matrices()

    def _remove_matrices(self) -> None:
        for matrix in self._file.parent.glob(f"{self._file.stem}-*.npy"):
            matrix.unlink()

    def _stored(self) -> dict[str, bytes]:
        try:
            with database(self._file, _SCHEMA) as connection:
                return dict(connection.execute("SELECT key, vector FROM vectors"))
        except sqlite3.Error as error:
            if not is_damage(error):
                raise
        remove_database(self._file)
        with database(self._file, _SCHEMA):
            return {}

    def _matrix_file(self, content: str) -> Path:
        return self._file.with_name(f"{self._file.stem}-{content}.npy")
