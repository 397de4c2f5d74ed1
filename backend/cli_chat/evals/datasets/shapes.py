"""Read the shapes that an item takes in Langfuse: typed into its form, or made from a trace."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import orjson

from cli_chat.core.decoding import normal_keys, refuse_deep_nesting
from cli_chat.core.errors import FileError
from cli_chat.langfuse.observations import content_digest

QUERY_NAMES = "question input input_query message user_message user_input text utterance prompt"
RESPONSE_NAMES = "answer reference reference_answer ideal ideal_answer"
EXPECTED_NAMES = "expected expectedoutput output label ground_truth ground_truths"
"""These hold the response, the intent or the skills, by the type of the run."""

_TEXTS = ("turn_query", "turn_response", "site", "session_id", "input_digest", "output_digest")
_ADDED_BY_LANGFUSE = ("scope", "resourceattributes")
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "ai": "assistant"}


def in_our_shape(data: object, bare: str, where: object) -> object:
    """Return an item's data with its parts under our names. Other data is returned as it is."""
    if not isinstance(data, Mapping):
        return data
    parts = normal_keys(data, where)
    if "expectedoutput" in parts:
        parts.setdefault("expected_output", parts.pop("expectedoutput"))
    metadata = parts.get("metadata")
    if isinstance(metadata, Mapping) and "output_digest" in metadata:
        parts |= _from_observation(parts, _decoded(metadata, where))
    if isinstance(expected := parts.get("expected_output"), Mapping):
        parts["expected_output"] = _expected(normal_keys(expected, where), bare)
    key = "input" if "input" in parts else "query"
    if isinstance(given := parts.get(key), Mapping | list):
        asked = normal_keys({"messages": given} if isinstance(given, list) else given, where)
        if "turns" in asked:  # Langfuse has no other place for a scenario's turns
            parts["turns"] = asked.pop("turns")
        parts[key] = _asked(asked, where)
    return parts


def _asked(asked: dict[str, Any], where: object) -> dict[str, Any]:
    if "query" not in asked and isinstance(messages := asked.get("messages"), list):
        return asked | _conversation(messages, where)
    return _renamed(asked, QUERY_NAMES, "query")


def _expected(expected: dict[str, Any], bare: str) -> dict[str, Any]:
    if expected.get("role") == "assistant" and not expected.get("tool_calls"):
        return {"response": _text_of(expected.get("content"))}
    return _renamed(_renamed(expected, RESPONSE_NAMES, "response"), EXPECTED_NAMES, bare)


def _renamed(values: dict[str, Any], synonyms: str, name: str) -> dict[str, Any]:
    found = next((each for each in synonyms.split() if values.get(each) is not None), None)
    if name in values or found is None:
        return values
    return {name if key == found else key: value for key, value in values.items()}


def _conversation(messages: list[Any], where: object) -> dict[str, Any]:
    """Split chat messages at the user's last one. System and tool messages are the bot's own."""
    said = [
        {"role": role, "content": text}
        for each in messages
        if isinstance(each, Mapping)
        and (role := _ROLES.get(str(each.get("role") or each.get("type")).lower()))
        and (text := _text_of(each.get("content")))
    ]
    while said and said[-1]["role"] != "user":
        said.pop()
    if not said:
        raise FileError(f"{where}: the input has no message from the user. Add one.")
    return {"query": said.pop()["content"], **({"history": said} if said else {})}


def _text_of(content: object) -> object:
    if not isinstance(content, list):
        return content
    texts = (each.get("text") if isinstance(each, Mapping) else each for each in content)
    return "\n".join(each for each in texts if isinstance(each, str))


def _from_observation(parts: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any]:
    """Return the parts of an item that "Add to dataset" made from one of our observations.

    Left as it was, any observation stands for its turn: the same message, and the same response.
    An input or output that someone has edited is read as if they had typed it.
    """
    query, response, same_input, same_output = (
        metadata.pop(name, None)
        for name in ("turn_query", "turn_response", "input_digest", "output_digest")
    )
    changed: dict[str, Any] = {"metadata": metadata}
    if content_digest(parts.get("input")) == same_input:
        changed["input"] = {"query": query}
    elif isinstance(parts.get("input"), list):
        metadata.pop("history", None)  # the edited messages have their own
    if content_digest(output := parts.get("expected_output")) == same_output:
        labels = output if isinstance(output, Mapping) and "skills" in output else {}
        kept = {name: labels.get(name) for name in ("intent", "skills")}
        changed["expected_output"] = {"response": response or None, **kept}
    return changed


def _decoded(metadata: Mapping[str, Any], where: object) -> dict[str, Any]:
    """Undo how Langfuse stores a span's metadata: as JSON text, under dotted paths."""
    decoded: dict[str, Any] = {}
    for path, value in metadata.items():
        *parents, name = str(path).split(".")
        if isinstance(value, str):
            with suppress(orjson.JSONDecodeError):
                parsed = orjson.loads(value)
                value = value if path in _TEXTS and not isinstance(parsed, str) else parsed
        if value in (None, "") or [*parents, name][0].lower() in _ADDED_BY_LANGFUSE:
            continue
        place = decoded
        for parent in parents:
            if not isinstance(place.get(parent), dict):
                place[parent] = {}
            place = place[parent]
        place[name] = dict(value) if isinstance(value, dict) else value
    refuse_deep_nesting(decoded, where)
    return decoded
