"""Turn a text, or a pair of texts, into a local model's token ids."""

import shutil
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from cli_chat.knowledge.model_files import SENTENCEPIECE, TOKENIZER

MAX_TOKENS = 256

Text = str | tuple[str, str]
Tokenize = Callable[[Text], tuple[list[int], list[int]]]
"""Returns the token ids and the token type ids."""

_SAMPLE = ("Où est Ｒome, 10½ €?", "Straße\n运费 \U0001f9ff")  # noqa: RUF001
_BEGIN, _END, _UNKNOWN = 0, 2, 3


def copy_tokenizer(source: Path, target: Path) -> None:
    """Copy the SentencePiece model if it gives the same tokens as tokenizer.json, or else that.

    XLM-RoBERTa's tokenizer.json takes 300 MB of memory.
    """
    name = TOKENIZER
    if (source / SENTENCEPIECE).is_file():
        lean, full = _from_sentencepiece((source / SENTENCEPIECE).read_bytes()), _from_json(source)
        name = SENTENCEPIECE if lean(_SAMPLE) == full(_SAMPLE) else TOKENIZER
    shutil.copyfile(source / name, target / name)


def load_tokenizer(folder: Path) -> Tokenize:
    path = folder / SENTENCEPIECE
    return _from_sentencepiece(path.read_bytes()) if path.is_file() else _from_json(folder)


def _from_json(folder: Path) -> Tokenize:
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(folder / TOKENIZER).compile()

    def tokenize(text: Text) -> tuple[list[int], list[int]]:
        tokens = tokenizer.encode(text, padding=None, truncation=Truncation(MAX_TOKENS))
        return tokens.ids, tokens.type_ids

    return tokenize


@lru_cache(maxsize=1)
def _from_sentencepiece(model: bytes) -> Tokenize:
    """Load a SentencePiece model once: an embedder and a reranker often have the same."""
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(model_proto=model)

    def ids_of(text: str) -> list[int]:
        return [piece + 1 if piece else _UNKNOWN for piece in processor.encode(text)]

    def tokenize(text: Text) -> tuple[list[int], list[int]]:
        if isinstance(text, str):
            ids = ids_of(text)
        else:
            ids = [*ids_of(text[0])[: MAX_TOKENS // 2], _END, _END, *ids_of(text[1])]
        ids = [_BEGIN, *ids[: MAX_TOKENS - 2], _END]
        return ids, [0] * len(ids)

    return tokenize
