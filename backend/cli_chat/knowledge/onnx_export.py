"""Build an ONNX graph with 8-bit weights from a BERT or XLM-RoBERTa checkpoint, without torch."""

from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from safetensors import safe_open

from cli_chat.core.errors import ModelError
from cli_chat.knowledge import onnx_file

_RUNTIME_OPERATORS = "com.microsoft"
# On a processor with AVX2 alone, sums of products of full 8-bit numbers overflow.
_MAX_WEIGHT = 63
_MAX_EMBEDDING = 127

Array = NDArray[Any]


def export(checkpoint: Path, target: Path) -> None:
    """Write a graph that reads one text and gives its tokens' vectors, or a reranker's logit."""
    config = orjson.loads(checkpoint.with_name("config.json").read_bytes())
    kind = config.get("model_type"), config.get("hidden_act")
    if kind not in (("bert", "gelu"), ("xlm-roberta", "gelu")):
        raise ModelError(f"it has no ONNX file, and a {kind[0]} model cannot be converted")
    with safe_open(checkpoint, "numpy") as weights:
        target.write_bytes(_Builder(config, weights).build())


class _Builder:
    """Each method adds nodes to the graph, and returns the name of their output."""

    def __init__(self, config: dict[str, Any], weights: Any) -> None:
        self._config = config
        self._weights = weights
        self._keys = {
            key.removeprefix("bert.").removeprefix("roberta."): key for key in weights.offset_keys()
        }
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def build(self) -> bytes:
        is_cross_encoder = any(key.startswith("classifier.") for key in self._keys)
        hidden, layers = self._embeddings(), self._config["num_hidden_layers"]
        for number in range(layers):
            # The classifier reads the first token alone, so the last layer can skip the others.
            first_only = is_cross_encoder and number == layers - 1
            hidden = self._layer(hidden, f"encoder.layer.{number}", first_only)
        output = self._classifier(hidden) if is_cross_encoder else hidden
        inputs = [
            onnx_file.value_info(name, "int64", [1, "tokens"])
            for name in ("input_ids", "token_type_ids", "position_ids")
        ]
        result = onnx_file.value_info(output, "float32")
        operator_sets = {"": 17, _RUNTIME_OPERATORS: 1}
        return onnx_file.model(self._nodes, self._constants, inputs, result, operator_sets)

    def _embeddings(self) -> str:
        words, scales = _quantize(self._weight("embeddings.word_embeddings.weight"), _MAX_EMBEDDING)
        vectors = self._add("Gather", words, "input_ids")
        vectors = self._add("Cast", vectors, to=onnx_file.DATA_TYPES["float32"])
        vectors = self._add("Mul", vectors, self._add("Gather", scales, "input_ids"))
        types = self._weight("embeddings.token_type_embeddings.weight")
        vectors = self._add("Add", vectors, self._add("Gather", types, "token_type_ids"))
        # RoBERTa's positions begin after the id of its padding token.
        first = 0 if self._config["model_type"] == "bert" else self._config["pad_token_id"] + 1
        positions = self._weight("embeddings.position_embeddings.weight")[first:]
        return self._norm(vectors, self._add("Gather", positions, "position_ids"), "embeddings")

    def _layer(self, hidden: str, name: str, first_only: bool) -> str:
        key, value = (self._dense(hidden, f"{name}.attention.self.{p}") for p in ("key", "value"))
        if first_only:
            hidden = self._add("Gather", hidden, np.array([0]), axis=1)
        query = self._dense(hidden, f"{name}.attention.self.query")
        heads = self._config["num_attention_heads"]
        mixed = self._add_fused("MultiHeadAttention", query, key, value, num_heads=heads)
        mixed = self._dense(mixed, f"{name}.attention.output.dense")
        hidden = self._norm(mixed, hidden, f"{name}.attention.output")
        wide = self._add_fused("Gelu", self._dense(hidden, f"{name}.intermediate.dense"))
        return self._norm(self._dense(wide, f"{name}.output.dense"), hidden, f"{name}.output")

    def _classifier(self, hidden: str) -> str:
        is_bert = self._config["model_type"] == "bert"
        pooled = self._dense(hidden, "pooler.dense" if is_bert else "classifier.dense")
        last = "classifier" if is_bert else "classifier.out_proj"
        return self._dense(self._add("Tanh", pooled), last)

    def _dense(self, hidden: str, name: str) -> str:
        weights, scales = _quantize(self._weight(f"{name}.weight"), _MAX_WEIGHT)
        bias = self._weight(f"{name}.bias")
        return self._add_fused("DynamicQuantizeMatMul", hidden, weights.T, scales[:, 0], "", bias)

    def _norm(self, hidden: str, residual: str, name: str) -> str:
        scale, bias = (self._weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        total = self._add("Add", hidden, residual)
        epsilon = self._config["layer_norm_eps"]
        return self._add("LayerNormalization", total, scale, bias, epsilon=epsilon)

    def _weight(self, name: str) -> Array:
        return np.asarray(self._weights.get_tensor(self._keys[name]), np.float32)

    def _add_fused(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        return self._add(operator, *inputs, domain=_RUNTIME_OPERATORS, **attributes)

    def _add(self, operator: str, *inputs: str | Array, domain: str = "", **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"n{len(self._nodes)}"
        self._nodes.append(onnx_file.node(operator, names, output, domain, attributes))
        return output

    def _constant(self, array: Array) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(onnx_file.tensor(name, array))
        return name


def _quantize(matrix: Array, maximum: int) -> tuple[Array, Array]:
    """Return the matrix in 8-bit integers, and a column with the scale of each row."""
    peaks = np.maximum(matrix.max(axis=1, keepdims=True), -matrix.min(axis=1, keepdims=True))
    scales = peaks.clip(min=1e-12) / np.float32(maximum)
    scaled = matrix / scales
    return scaled.round(out=scaled).astype(np.int8), scales
