"""Run an ONNX embedding model or cross-encoder in this process.

A model is optimised once and kept in the user's cache with its weights in a file of their own,
which the runtime maps into memory. Later starts then parse almost nothing.
"""

import logging
import os
import shutil
import tempfile
import threading
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from hashlib import file_digest
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np
import orjson
from msgspec import Struct
from numpy.typing import NDArray

from cli_chat.core.errors import ModelError, describe
from cli_chat.core.events import Event, Progress
from cli_chat.core.files import digest, user_cache
from cli_chat.core.settings import Settings
from cli_chat.knowledge import model_files
from cli_chat.knowledge.tokenizer import Text, copy_tokenizer, load_tokenizer

VERSION = 3

Kind = Literal["embeddings", "rerankers"]
Pooling = Literal["mean", "first", "last"]

_POOLINGS: dict[str, Pooling] = {
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # the same, once the vector has unit length
    "cls": "first",
    "cls_token": "first",
    "lasttoken": "last",
}
_CARD = "card.json"
_MAX_THREADS = 8
_FATAL_ERRORS_ONLY = 4

_log = logging.getLogger(__name__)
_loading = threading.Lock()
_loaded: "dict[Path, tuple[dict[str, int], LocalModel]]" = {}


class ModelCard(Struct, frozen=True):
    """Says how the model's publisher means it to be used."""

    name: str
    """The model's name, followed by a digest of its weights."""
    pooling: Pooling
    query_prefix: str
    passage_prefix: str


class LocalModel:
    def __init__(self, folder: Path) -> None:
        options = _options("ORT_DISABLE_ALL")
        with _as_model_error():
            self.card = msgspec.json.decode((folder / _CARD).read_bytes(), type=ModelCard)
            self._tokenize = load_tokenizer(folder)
            self._session = _session(folder / "model.onnx", options)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[Text]) -> NDArray[np.float32]:
        """Return a row for each text. Each runs alone, or 8-bit scaling would mix them."""
        if len(texts) <= 2:
            return np.stack([self._encode(text) for text in texts])
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
            return np.stack(list(pool.map(self._encode, texts)))

    def has_word(self, word: str) -> bool:
        """True if the word is a single token, as a language's common words are."""
        return len(self._tokenize(word)[0]) == len(self._tokenize("")[0]) + 1

    def _encode(self, text: Text) -> NDArray[np.float32]:
        with _as_model_error():
            ids, types = self._tokenize(text)
            inputs = {
                "input_ids": ids,
                "token_type_ids": types,
                "attention_mask": [1] * len(ids),
                "position_ids": range(len(ids)),
            }
            feed = {name: np.array([inputs[name]], np.int64) for name in self._inputs}
            output = self._session.run(None, feed)[0]
        rows = output.reshape(-1, output.shape[-1])  # one row if the model has pooled them itself
        pooled = {"mean": rows, "first": rows[:1], "last": rows[-1:]}[self.card.pooling]
        return np.asarray(pooled.mean(axis=0), np.float32)


def load_local_model(
    choice: str, kind: Kind, settings: Settings
) -> Generator[Event, None, LocalModel]:
    """Load a model from a folder, which may be relative to the workspace, or from Hugging Face."""
    folder = _folder(choice, settings)
    prepared = _cache(kind, settings.variables) / model_id(choice, settings)
    if prepared.is_dir():
        with suppress(OSError):
            os.utime(prepared)
        try:
            return _load(prepared)
        except (ModelError, OSError) as error:
            _log.debug("Preparing %s again: %s", prepared, error)
            shutil.rmtree(prepared, ignore_errors=True)
    if not folder.is_dir() and choice.startswith(("/", ".", "~")):
        raise ModelError("there is no such folder")
    with _as_model_error():
        if folder.is_dir():
            source = model_files.files_in(folder)
        else:
            source = yield from model_files.download(choice, settings)
        yield Progress(f"Preparing {choice}")
        _prepare(source, prepared, label=folder.name)
    return _load(prepared)


def preload_local_model(choice: str, kind: Kind, settings: Settings) -> None:
    """Start to load a model that is already prepared. Most of that work runs outside Python."""

    def load(prepared: Path) -> None:
        with suppress(ModelError, OSError):  # `load_local_model` will mend it, or say why not
            _load(prepared)

    with suppress(ModelError, OSError):
        prepared = _cache(kind, settings.variables) / model_id(choice, settings)
        if prepared not in _loaded:
            # No daemon: the runtime may crash if the process exits while it loads.
            threading.Thread(target=load, args=[prepared], daemon=False).start()


def model_id(choice: str, settings: Settings) -> str:
    """Identify a model without loading it. The id changes with a folder's files, or a pin."""
    folder = _folder(choice, settings)
    if not folder.is_dir():
        return digest(repr([choice, model_files.PINS.get(choice)]))
    files = [folder / name for name in model_files.files_in(folder).names]
    return digest(repr([(path, path.stat().st_mtime_ns) for path in files]))


def load_last_used_models() -> None:
    """Load the models that were last used, so that forked children find them in memory."""
    for kind in ("embeddings", "rerankers"):
        cards = _cache(kind, os.environ).glob(f"*/{_CARD}")
        with suppress(ModelError, OSError, ValueError):
            last = max((card.parent for card in cards), key=lambda each: each.stat().st_mtime_ns)
            is_new, model = last not in _loaded, _load(last)
            if is_new:
                model.encode(["The first text takes the longest."])


def _folder(choice: str, settings: Settings) -> Path:
    return settings.workspace.root / Path(choice).expanduser()


def _cache(kind: Kind, variables: Mapping[str, str]) -> Path:
    return user_cache(kind, variables) / f"{VERSION}-{_runtime().__version__}"


def _load(prepared: Path) -> LocalModel:
    """Load a prepared model once for the process, however many sites use it."""
    saved = {entry.name: entry.stat().st_mtime_ns for entry in os.scandir(prepared)}
    with _loading:
        if prepared not in _loaded or _loaded[prepared][0] != saved:
            _loaded[prepared] = saved, LocalModel(prepared)
        return _loaded[prepared][1]


def _prepare(model: model_files.ModelFiles, prepared: Path, label: str) -> None:
    """Optimise a model into the cache. If other processes do so too, the first to finish wins."""
    source, files = model.folder, model.names
    prepared.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prepared.parent) as temporary:
        draft = Path(temporary) / "prepared"
        draft.mkdir()
        graph = _graph(source, files, Path(temporary))
        # The last level would tie the saved graph to this processor.
        options = _options("ORT_ENABLE_EXTENDED")
        options.optimized_model_filepath = str(draft / "model.onnx")
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights"
        )
        _session(graph, options)
        copy_tokenizer(source, draft)
        (draft / _CARD).write_bytes(msgspec.json.encode(_card(source, files, label)))
        LocalModel(draft).encode(["A model that cannot read this is of no use."])
        with suppress(OSError):
            draft.rename(prepared)


def _graph(source: Path, files: list[str], scratch: Path) -> Path:
    weights = files[0]
    if weights == model_files.CHECKPOINT:
        from cli_chat.knowledge.onnx_export import export

        export(source / weights, scratch / "model.onnx")
        return scratch / "model.onnx"
    # Copied, since the runtime refuses data files behind the symbolic links of the hub's cache.
    for name in files:
        if name.startswith(weights):
            shutil.copyfile(source / name, scratch / Path(name).name)
    return scratch / Path(weights).name


def _card(source: Path, files: list[str], label: str) -> ModelCard:
    def read(name: str) -> dict[str, Any]:
        return dict(orjson.loads((source / name).read_bytes())) if name in files else {}

    fingerprints = []
    for name in files:
        if name.startswith(files[0]):
            with (source / name).open("rb") as file:
                fingerprints.append(file_digest(file, "sha256").hexdigest())
    prompts = read(model_files.PROMPTS).get("prompts") or {}
    # The E5 models need prefixes, and name them only in their README.
    if not any(prompts.values()) and "e5" in label.lower().split("-"):
        prompts = {"query": "query: ", "passage": "passage: "}
    return ModelCard(
        name=f"{label}@{digest(' '.join(fingerprints))[:12]}",
        pooling=_pooling(read(model_files.POOLING)),
        query_prefix=prompts.get("query") or "",
        passage_prefix=prompts.get("passage") or prompts.get("document") or "",
    )


def _pooling(config: dict[str, Any]) -> Pooling:
    """Read sentence-transformers' `pooling_mode`, or the flags that its older releases save."""
    flags = (key for key, value in config.items() if key.startswith("pooling_mode_") and value)
    given = config.get("pooling_mode") or [key.removeprefix("pooling_mode_") for key in flags]
    mode = " and ".join([given] if isinstance(given, str) else given) or "mean"
    if mode not in _POOLINGS:
        raise ModelError(f"it pools by {mode}, and only mean, cls and lasttoken are supported")
    return _POOLINGS[mode]


@cache
def _runtime() -> Any:
    """Import onnxruntime with its telemetry off, which must be asked for before the import."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    return onnxruntime


def _options(optimization: str) -> Any:
    options = _runtime().SessionOptions()
    options.graph_optimization_level = getattr(_runtime().GraphOptimizationLevel, optimization)
    options.log_severity_level = _FATAL_ERRORS_ONLY
    # No thread pool: it starts sooner, survives a fork, and sums in one order on any machine.
    options.intra_op_num_threads = 1
    return options


def _session(graph: Path, options: Any) -> Any:
    return _runtime().InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


@contextmanager
def _as_model_error() -> Iterator[None]:
    """Raise any error as a ModelError: the runtime, tokenizers and hub share no base class."""
    try:
        yield
    except Exception as error:
        raise ModelError(describe(error)) from error
