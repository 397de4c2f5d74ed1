"""Tool schemas in the form that providers accept: one object, with no combinator at the top."""

import json
from dataclasses import replace
from typing import Any

from cli_chat.core.messages import ToolSpec

_Schema = dict[str, Any]

_COMBINATORS = ("allOf", "anyOf", "oneOf")


def flattened(tool: ToolSpec) -> ToolSpec:
    """Return the tool with one flat object as its schema, and lost rules in its description."""
    schema = tool.parameters
    rules = {key: schema[key] for key in _COMBINATORS if key in schema}
    if not rules:
        return tool
    kept = {key: value for key, value in schema.items() if key not in rules}
    properties, required = _fields(schema, schema, set())
    return replace(
        tool,
        description=f"{tool.description}\nThe arguments must match: {json.dumps(rules)}".strip(),
        parameters=kept | {"type": "object", "properties": properties, "required": required},
    )


def _fields(schema: object, root: _Schema, followed: set[str]) -> tuple[_Schema, list[str]]:
    """Return the properties of every branch, and the names that all alternatives require."""
    if not isinstance(schema, dict):
        return {}, []
    properties = dict(_part(schema, "properties", dict))
    required = [name for name in _part(schema, "required", list) if isinstance(name, str)]
    parts = [*_part(schema, "allOf", list), _referent(schema, root, followed)]
    for part_properties, part_required in (_fields(part, root, followed) for part in parts):
        properties = part_properties | properties
        required += part_required
    for key in ("anyOf", "oneOf"):
        branches = [_fields(each, root, followed) for each in _part(schema, key, list)]
        properties = _alternatives([each for each, _ in branches]) | properties
        if branches:
            required += sorted(set.intersection(*(set(names) for _, names in branches)))
    return properties, list(dict.fromkeys(required))


def _alternatives(branches: list[_Schema]) -> _Schema:
    forms: dict[str, list[object]] = {}
    for properties in branches:
        for name, form in properties.items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    return {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}


def _referent(schema: _Schema, root: _Schema, followed: set[str]) -> object:
    """Return what a local `$ref` points to. Each is followed once, so that cycles end."""
    reference = _part(schema, "$ref", str)
    if not reference.startswith("#/") or reference in followed:
        return None
    followed.add(reference)
    target: object = root
    for key in reference.split("/")[1:]:
        target = target.get(key) if isinstance(target, dict) else None
    return target


def _part(schema: _Schema, key: str, kind: type) -> Any:
    """Return a part of a schema, or an empty one if a malformed schema has another type there."""
    return value if isinstance(value := schema.get(key), kind) else kind()
