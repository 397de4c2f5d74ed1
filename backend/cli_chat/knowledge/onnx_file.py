"""Encode the few messages of onnx.proto that a converted model needs.

The `onnx` package would add 24 MB to the install for these alone. The field numbers are those of
https://github.com/onnx/onnx/blob/main/onnx/onnx.proto, which never change.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

DATA_TYPES = {"float32": 1, "int8": 3, "int64": 7}

_IR_VERSION = 9
_FLOAT_ATTRIBUTE, _INT_ATTRIBUTE = 1, 2

_Value = int | float | str | bytes


def node(
    operator: str, inputs: Sequence[str], output: str, domain: str, attributes: Mapping[str, float]
) -> bytes:
    encoded = [
        _message((1, name), (3, value), (20, _INT_ATTRIBUTE))
        if isinstance(value, int)
        else _message((1, name), (2, value), (20, _FLOAT_ATTRIBUTE))
        for name, value in attributes.items()
    ]
    return _message((1, list(inputs)), (2, output), (4, operator), (5, encoded), (7, domain))


def tensor(name: str, array: NDArray[Any]) -> bytes:
    data_type = DATA_TYPES[array.dtype.name]
    return _message((1, list(array.shape)), (2, data_type), (8, name), (9, array.tobytes()))


def value_info(name: str, data_type: str, shape: Sequence[int | str] = ()) -> bytes:
    """Declare a graph's input or output. A dimension that is a name can have any size."""
    dimensions = [_message((1 if isinstance(size, int) else 2, size)) for size in shape]
    shapes = [_message((1, dimensions))] if shape else []
    return _message(
        (1, name), (2, _message((1, _message((1, DATA_TYPES[data_type]), (2, shapes)))))
    )


def model(
    nodes: list[bytes],
    tensors: list[bytes],
    inputs: list[bytes],
    output: bytes,
    operator_sets: Mapping[str, int],
) -> bytes:
    graph = _message((1, nodes), (2, "encoder"), (5, tensors), (11, inputs), (12, output))
    imports = [_message((1, domain), (2, version)) for domain, version in operator_sets.items()]
    return _message((1, _IR_VERSION), (7, graph), (8, imports))


def _message(*fields: tuple[int, _Value | list[Any]]) -> bytes:
    """Encode fields, given by number, as Protocol Buffers. A list is a repeated field."""
    parts: list[bytes] = []
    for number, values in fields:
        for value in values if isinstance(values, list) else [values]:
            if isinstance(value, int):
                parts += _varint(number << 3), _varint(value)
            elif isinstance(value, float):
                parts += _varint(number << 3 | 5), struct.pack("<f", value)
            else:
                data = value.encode() if isinstance(value, str) else value
                parts += _varint(number << 3 | 2), _varint(len(data)), data
    return b"".join(parts)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
