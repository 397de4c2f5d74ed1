"""The OpenAPI description. Its schemas come from the classes that the routes use."""

import re
from functools import cache
from typing import Any

import msgspec

from cli_chat import __version__
from cli_chat.server import schema

_REFERENCE = "#/components/schemas/{name}"
_BODIES = (
    schema.SiteInfo,
    schema.NewConversation,
    schema.NewMessage,
    schema.NewRating,
    schema.StopRequest,
    schema.Transcript,
    schema.CompletionRequest,
    schema.Failure,
)
_ERRORS = (
    "400 for a bad request or host, 401 for a missing key, 403 for a foreign origin, "
    "404 for an unknown conversation, 413 for too much, 429 with Retry-After for too fast, "
    "502 for a failed turn, 503 for a busy or broken server."
)
_EVENTS = (
    'With `Accept: text/event-stream`: any number of `text` events, each `{"text": piece}` with '
    "any `sources` that it is the first to cite, then one `turn` event with the PublicTurn, or "
    "one `error` event with a Failure."
)
_KEY = "A message that is sent again with the same key is answered and stored once."


@cache
def openapi() -> dict[str, Any]:
    conversation = "/api/conversations/{id}"
    send = _operation("Send a message, or press a button", schema.NewMessage, schema.PublicTurn)
    send["parameters"] = [_parameter("Idempotency-Key", "header") | {"description": _KEY}]
    send["responses"]["200"]["description"] = _EVENTS
    send["responses"]["200"]["content"]["text/event-stream"] = {"schema": {"type": "string"}}
    keyed: dict[str, Any] = {"security": [{"key": []}, {}]}
    complete = _operation("OpenAI's chat completion, streamed or not", schema.CompletionRequest)
    paths: dict[str, dict[str, Any]] = {
        "/api/site": {"get": _operation("Describe the site", None, schema.SiteInfo)},
        "/api/conversations": {
            "post": _operation("Start a conversation", None, schema.NewConversation, "201")
        },
        conversation: {"get": _operation("Read the finished turns", None, schema.Transcript)},
        f"{conversation}/messages": {"post": send},
        f"{conversation}/turns/{{number}}/rating": {
            "put": _operation("Rate a turn", schema.NewRating, None, "204"),
            "delete": _operation("Take a turn's rating back", None, None, "204"),
        },
        f"{conversation}/stop": {
            "post": _operation("Stop the answer to a message", schema.StopRequest, None, "204")
        },
        "/v1/chat/completions": {"post": complete | keyed},
        "/v1/models": {"get": _operation("OpenAI's list of models: the site's name") | keyed},
        "/v1/models/{id}": {"get": _operation("One model of that list") | keyed},
        "/healthz": {"get": _operation("Check that the store works")},
    }
    for path, item in paths.items():
        item["parameters"] = [_parameter(name, "path") for name in re.findall(r"{(\w+)}", path)]
    return {
        "openapi": "3.1.0",
        "info": {"title": "cli-chat", "version": __version__},
        "paths": paths,
        "components": {
            "schemas": msgspec.json.schema_components(_BODIES, ref_template=_REFERENCE)[1],
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(
    summary: str, body: type | None = None, reply: type | None = None, status: str = "200"
) -> dict[str, Any]:
    responses = {
        status: {"description": "Done.", **_content(reply)},
        "default": {"description": _ERRORS, **_content(schema.Failure)},
    }
    request = {"requestBody": {"required": True, **_content(body)}} if body else {}
    return {"summary": summary, **request, "responses": responses}


def _content(kind: type | None) -> dict[str, Any]:
    if kind is None:
        return {}
    reference = {"$ref": _REFERENCE.format(name=kind.__name__)}
    return {"content": {"application/json": {"schema": reference}}}


def _parameter(name: str, place: str) -> dict[str, Any]:
    return {"name": name, "in": place, "required": place == "path", "schema": {"type": "string"}}
