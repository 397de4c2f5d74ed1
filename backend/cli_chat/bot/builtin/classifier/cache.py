"""Cache trained scorers on disk, each as a memory-mapped NumPy record and its checksum."""

import logging
import os
import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from cli_chat.bot.builtin.classifier.features import Floats, TfidfIndex
from cli_chat.bot.builtin.classifier.ridge import Scorer
from cli_chat.bot.builtin.classifier.training_data import TrainingData
from cli_chat.core.events import Event
from cli_chat.core.files import digest, replacing, user_cache
from cli_chat.core.threads import run_ahead, wait_for_lock
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.arrays import map_array
from cli_chat.knowledge.embeddings import Embedder

VERSION = 3
"""Of the files and of the method. It is part of each file's name."""

_FOLDER = "classifier"
MAX_FILES = 64
MAX_BYTES = 256_000_000
_FILES_OF_A_TURN = 6
_CHUNK_BYTES = 1 << 18
# The CRC-32 of any bytes that end in their own CRC-32.
_CRC_RESIDUE = 0x2144DF1C

_log = logging.getLogger(__name__)
_mapped: WeakValueDictionary[tuple[Path, int, int], NDArray[Any]] = WeakValueDictionary()
_kept: list[Scorer] = []
"""These keep their entries in `_mapped` alive."""


class ScorerCache:
    """Keeps the scorers that were learned with one embedder."""

    def __init__(self, workspace: Workspace, embedder: Embedder | None) -> None:
        self._workspace = workspace
        self._embedder = embedder
        self._folder = workspace.data / _FOLDER
        self._suffix = f"{digest(embedder.name) if embedder else 'none'}-v{VERSION}.npy"

    def fetch(self, data: TrainingData, fingerprint: str) -> Generator[Event, None, Scorer]:
        """Return the cached scorer for `data`, or train and save one."""
        # Servers may mean different models by one name, so theirs are not shared.
        is_common = data.is_common and not (self._embedder and self._embedder.is_remote)
        folder = (is_common and _common_folder()) or self._folder
        path = folder / f"{data.subject}-{fingerprint}-{self._suffix}"
        if scorer := _read(path):
            with suppress(OSError):
                os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
            return scorer
        return (yield from run_ahead(self._train(data, fingerprint, path)))

    def _train(
        self, data: TrainingData, fingerprint: str, path: Path
    ) -> Generator[Event, None, Scorer]:
        from cli_chat.bot.builtin.classifier.training import learn

        with ExitStack() as locks:
            # Where nothing can be written, each process learns for itself.
            with suppress(OSError):
                if path.parent == self._folder:
                    self._workspace.folder(_FOLDER)
                yield from wait_for_lock(path.with_name("lock"), locks, "finish learning")
            if scorer := _read(path):
                return scorer
            scorer = yield from learn(data, self._embedder, self._known_vectors())
            try:
                if data.fingerprint() == fingerprint:  # else the examples were edited meanwhile
                    _prune(path.parent)
                    _write(path, scorer)
            except OSError as error:
                _log.debug("The scorer was not saved: %s", error)
            return scorer

    def _known_vectors(self) -> dict[str, Floats]:
        """Return the vectors that earlier scorers hold, so that only new texts are embedded."""
        folders = filter(None, [_common_folder(), self._folder])
        paths = (path for folder in folders for path in folder.glob(f"*-{self._suffix}"))
        scorers = filter(None, map(_read, paths))
        return {
            scorer.text(row): vector
            for scorer in scorers
            for row, vector in enumerate(scorer.vectors)
        }


def load_last_used_scorers() -> None:
    """Load the common scorers that were last used, so that forked children find them mapped."""
    paths: list[Path] = []
    with suppress(OSError):
        if folder := _common_folder():
            paths = sorted(folder.glob(f"*-v{VERSION}.npy"), key=lambda x: -x.stat().st_atime_ns)
    _kept[:] = filter(None, map(_read, paths[:_FILES_OF_A_TURN]))


def _common_folder() -> Path | None:
    """Return the folder for scorers in the user's cache; None if it cannot be written."""
    with suppress(OSError, RuntimeError):  # the second is for a user without a home
        folder = user_cache(_FOLDER)
        folder.mkdir(parents=True, exist_ok=True)
        return folder if os.access(folder, os.W_OK) else None
    return None


def _prune(folder: Path) -> None:
    """Make room for one more file by evicting the least recently used."""
    files = {path: path.stat() for path in folder.glob("*.npy")}
    size = 0
    for place, path in enumerate(sorted(files, key=lambda each: -files[each].st_atime_ns), 1):
        if place >= MAX_FILES or size > MAX_BYTES:
            path.unlink(missing_ok=True)
        size += files[path].st_size


def _write(path: Path, scorer: Scorer) -> None:
    parts = asdict(scorer) | asdict(scorer.tfidf)
    arrays = {name: np.asarray(part) for name, part in parts.items() if name != "tfidf"}
    layout = np.dtype([(name, each.dtype, each.shape) for name, each in arrays.items()], align=True)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.save(file, np.array([tuple(arrays.values())], layout))
        file.flush()
        file.write(_checksum(temporary).to_bytes(4, "little"))


def _read(path: Path) -> Scorer | None:
    """Return the scorer in a file; None if that is missing or damaged."""
    try:
        record = _map_once(path)
    except (OSError, ValueError, EOFError) as error:
        _log.debug("No scorer in %s: %s", path.name, error)
        return None
    parts = {name: record[name][0] for name in record.dtype.names or ()}
    tfidf = TfidfIndex(*(parts.pop(name) for name in TfidfIndex.__struct_fields__))
    plain = {
        name: parts[name].tolist()
        for name in ("labels", "threshold", "embedding_weight", "is_narrow")
    }
    return Scorer(**parts | plain, tfidf=tfidf)


def _map_once(path: Path) -> NDArray[Any]:
    """Check and map a file, unless that was done for another site and it has not changed."""
    stat = path.stat()
    key = path, stat.st_ino, stat.st_mtime_ns
    if (record := _mapped.get(key)) is None:
        if _checksum(path) != _CRC_RESIDUE:
            raise ValueError("the checksum is wrong")
        record = _mapped[key] = map_array(path)
    return record


def _checksum(path: Path) -> int:
    """Return the file's CRC-32. Reading it through the mapping would keep it all in memory."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            checksum = crc32(chunk, checksum)
    return checksum
