"""Find a local model's files in a folder, or download them from Hugging Face."""

import logging
import platform
from collections.abc import Collection, Generator
from pathlib import Path

from msgspec import Struct

from cli_chat.core.errors import ModelError
from cli_chat.core.events import Event, Progress
from cli_chat.core.settings import Settings

TOKENIZER = "tokenizer.json"
SENTENCEPIECE = "sentencepiece.bpe.model"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
CHECKPOINT = "model.safetensors"

_ARM_GRAPH, _X86_GRAPH = "onnx/model_qint8_arm64.onnx", "onnx/model_quint8_avx2.onnx"
_CONFIG = "config.json"
_OPTIONAL = (_CONFIG, SENTENCEPIECE, POOLING, PROMPTS)
_HUB_TIMEOUT_SECONDS = 4

ENGLISH_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
MULTILINGUAL_EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
MULTILINGUAL_RERANKER = "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"


class Pin(Struct, frozen=True):
    """The commit and the files of a model that we measured. They serve on every processor."""

    revision: str
    files: tuple[str, ...]


PINS = {
    ENGLISH_EMBEDDER: Pin(
        "751bff37182d3f1213fa05d7196b954e230abad9",
        ("onnx/model_quantized.onnx", _CONFIG, TOKENIZER),
    ),
    MULTILINGUAL_EMBEDDER: Pin(
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        (CHECKPOINT, _CONFIG, SENTENCEPIECE, POOLING, PROMPTS, TOKENIZER),
    ),
    ENGLISH_RERANKER: Pin(
        "233902d25c440f23af6f7d6e94d2946bac0bee0a", (CHECKPOINT, _CONFIG, TOKENIZER)
    ),
    MULTILINGUAL_RERANKER: Pin(
        "1427fd652930e4ba29e8149678df786c240d8825", (CHECKPOINT, _CONFIG, SENTENCEPIECE, TOKENIZER)
    ),
}


class ModelFiles(Struct, frozen=True):
    folder: Path
    names: list[str]
    """Relative to the folder, with the weights first."""


def files_in(folder: Path) -> ModelFiles:
    """Choose the files to load among those in a folder."""
    paths = (*folder.glob("*"), *folder.glob("*/*"))
    offered = {path.relative_to(folder).as_posix() for path in paths if path.is_file()}
    return ModelFiles(folder, _choose(offered))


def download(name: str, settings: Settings) -> Generator[Event, None, ModelFiles]:
    """Fetch a model's files into Hugging Face's cache, unless they are there already."""
    from huggingface_hub import HfApi, hf_hub_url, try_to_load_from_cache
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    hub = HfApi(endpoint=settings.get("HF_ENDPOINT"), token=settings.get("HF_TOKEN"))
    pin = PINS.get(name)
    revision = pin.revision if pin else None

    def cached(file: str) -> Path | None:
        path = try_to_load_from_cache(name, file, revision=revision)
        return Path(path) if isinstance(path, str) else None

    # The listing and the sizes come first: unlike a download, they give up soon on a dead network.
    def size(file: str) -> int:
        url = hf_hub_url(name, file, revision=revision, endpoint=hub.endpoint)
        return hub.get_hf_file_metadata(url=url, timeout=_HUB_TIMEOUT_SECONDS).size or 0

    if pin:
        files = list(pin.files)
    else:
        try:
            listing = hub.model_info(name, timeout=_HUB_TIMEOUT_SECONDS).siblings or []
        except Exception:
            if tokenizer := cached(TOKENIZER):  # offline, with a cache that was filled before
                return files_in(tokenizer.parent)
            raise
        files = _choose({file.rfilename for file in listing})
    if missing := [file for file in files if not cached(file)]:
        megabytes = max(sum(map(size, missing)) / 1e6, 1)
        yield Progress(f"Downloading {name} ({megabytes:,.0f} MB, once)")
    with disable_progress_bars():
        paths = {file: Path(hub.hf_hub_download(name, file, revision=revision)) for file in files}
    return ModelFiles(paths[TOKENIZER].parent, files)


def _choose(offered: Collection[str]) -> list[str]:
    # Best first. A checkpoint has to be converted, and is four times the size of an 8-bit graph.
    preferred = (
        "onnx/model_quantized.onnx",
        "model_quantized.onnx",
        _ARM_GRAPH if platform.machine().lower() in ("arm64", "aarch64") else _X86_GRAPH,
        "onnx/model.onnx",
        "model.onnx",
        CHECKPOINT,
    )
    weights = next((name for name in preferred if name in offered), None)
    if weights is None or TOKENIZER not in offered:
        raise ModelError(f"it needs {TOKENIZER}, and model.onnx or {CHECKPOINT}")
    # A large graph keeps its weights beside it, as in model.onnx_data.
    external_data = sorted(name for name in offered if name.startswith(weights) and name != weights)
    return [weights, *external_data, *(name for name in _OPTIONAL if name in offered), TOKENIZER]
