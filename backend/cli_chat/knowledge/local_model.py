"""An ONNX embedding model, run in this process.

A model is optimised once and kept in the user's cache with its weights in a file of their own,
which the runtime maps into memory. Later starts then parse almost nothing.
"""

import logging
import os
import shutil
import tempfile
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer, Truncation

from cli_chat.core.errors import ModelError, describe
from cli_chat.core.events import Event, Progress
from cli_chat.core.files import digest
from cli_chat.core.settings import Settings

# The runtime reads this as it loads; otherwise it reports usage to its maker.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

VERSION = 1

_GRAPHS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_LONGEST_TOKENS = 256
_HUB_PATIENCE_SECONDS = 4
_FATAL_ERRORS_ONLY = 4

_log = logging.getLogger(__name__)
_loaded: "dict[Path, tuple[dict[str, int], LocalModel]]" = {}


class LocalModel:
    def __init__(self, folder: Path) -> None:
        self.name = (folder / "name").read_text(encoding="utf-8")
        options = _options(onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL)
        with _translated():
            self._tokenizer = Tokenizer.from_file(folder / _TOKENIZER).compile()
            self._session = _session(folder / "model.onnx", options)
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Each text runs alone: a quantised model scales by the batch, and padding is waste."""
        if len(texts) == 1:
            return self._encode(texts[0])[np.newaxis]
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return np.stack(list(pool.map(self._encode, texts)))

    def _encode(self, text: str) -> NDArray[np.float32]:
        tokens = self._tokenizer.encode(text, padding=None, truncation=Truncation(_LONGEST_TOKENS))
        ids = np.array([tokens.ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        with _translated():
            output = self._session.run(None, {name: inputs[name] for name in self._inputs})[0]
        # The mean over the tokens, unless the model has pooled them itself.
        return np.asarray(output.reshape(-1, output.shape[-1]).mean(axis=0), np.float32)


def load_local_model(choice: str, settings: Settings) -> Generator[Event, None, LocalModel]:
    """`choice` is a folder, perhaps relative to the workspace, or a name on Hugging Face."""
    folder = settings.workspace.root / Path(choice).expanduser()
    files = _files_in(folder) if folder.is_dir() else None
    origin = [(path, path.stat().st_mtime_ns) for path in files] if files else choice
    prepared = _shelf(settings.get("XDG_CACHE_HOME")) / digest(str(origin))

    if prepared.is_dir():
        with suppress(OSError):
            os.utime(prepared)
        try:
            return _load(prepared)
        except (ModelError, OSError, ValueError) as error:
            _log.debug("Preparing %s again: %s", prepared, error)
            shutil.rmtree(prepared, ignore_errors=True)
    if files is None:
        yield Progress(f"Downloading the embedding model {choice}")
        with _translated():
            files = _download(choice, settings)
    _prepare(*files, prepared, label=folder.name)
    return _load(prepared)


def load_last_used_model() -> None:
    """For a process that forks: its children then find the model loaded."""
    prepared = [name.parent for name in _shelf(os.environ.get("XDG_CACHE_HOME")).glob("*/name")]
    with suppress(ModelError, OSError, ValueError):
        _load(max(prepared, key=lambda folder: folder.stat().st_mtime_ns))


def _shelf(cache_home: str | None) -> Path:
    cache = Path(cache_home or Path.home() / ".cache") / "cli-chat"
    return cache / "embeddings" / f"{VERSION}-{onnxruntime.__version__}"


def _load(prepared: Path) -> LocalModel:
    saved = {entry.name: entry.stat().st_mtime_ns for entry in os.scandir(prepared)}
    if prepared not in _loaded or _loaded[prepared][0] != saved:
        _loaded[prepared] = saved, LocalModel(prepared)
    return _loaded[prepared][1]


def _files_in(folder: Path) -> tuple[Path, Path]:
    graph = next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)
    if graph is None or not (folder / _TOKENIZER).is_file():
        raise ModelError(f"the folder needs model.onnx and {_TOKENIZER}")
    return graph, folder / _TOKENIZER


def _download(name: str, settings: Settings) -> tuple[Path, Path]:
    from huggingface_hub import HfApi, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    cached = try_to_load_from_cache(name, _TOKENIZER)
    if isinstance(cached, str):
        with suppress(ModelError):
            return _files_in(Path(cached).parent)

    hub = HfApi(endpoint=settings.get("HF_ENDPOINT"), token=settings.get("HF_TOKEN"))
    # Asked first because, unlike a download, it gives up soon and is not retried.
    listing = hub.model_info(name, timeout=_HUB_PATIENCE_SECONDS).siblings or []
    offered = {file.rfilename for file in listing}
    graph = next((each for each in _GRAPHS if each in offered), None)
    if graph is None:
        raise ModelError("it has no ONNX file")
    with disable_progress_bars():
        return Path(hub.hf_hub_download(name, graph)), Path(hub.hf_hub_download(name, _TOKENIZER))


def _prepare(graph: Path, tokenizer: Path, prepared: Path, label: str) -> None:
    """Others may be doing the same: the first to finish wins."""
    from hashlib import file_digest

    prepared.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=prepared.parent) as temporary:
        draft = Path(temporary) / "model"
        draft.mkdir()
        # The last level would tie the saved graph to this processor.
        options = _options(onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
        options.optimized_model_filepath = str(draft / "model.onnx")
        options.add_session_config_entry(
            "session.optimized_model_external_initializers_file_name", "weights"
        )
        with _translated():
            _session(graph, options)
        shutil.copyfile(tokenizer, draft / _TOKENIZER)
        with graph.open("rb") as file:
            fingerprint = file_digest(file, "sha256").hexdigest()[:12]
        (draft / "name").write_text(f"{label}@{fingerprint}", encoding="utf-8")
        LocalModel(draft).encode(["A model that cannot embed this is of no use."])
        with suppress(OSError):
            draft.rename(prepared)


def _options(level: onnxruntime.GraphOptimizationLevel) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    options.log_severity_level = _FATAL_ERRORS_ONLY
    # No thread pool: it starts sooner, survives a fork, and sums in one order on any machine.
    options.intra_op_num_threads = 1
    return options


def _session(graph: Path, options: onnxruntime.SessionOptions) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(
        graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


@contextmanager
def _translated() -> Iterator[None]:
    """The runtime, the tokenizer and the hub's client share no error class but Exception."""
    try:
        yield
    except Exception as error:
        raise ModelError(describe(error)) from error
