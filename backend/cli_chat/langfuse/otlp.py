"""Traces on the wire: OTLP spans with Langfuse's attributes, sent as the SDK sends them.

The SDK itself is not loaded for this: its import would add a second to each traced turn.
"""

import gzip
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from importlib.metadata import version

import orjson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from cli_chat.core import limits
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import LangfuseError
from cli_chat.core.features import parse_truth
from cli_chat.core.settings import Settings
from cli_chat.core.turn import ModelCall, Turn
from cli_chat.langfuse.connection import Connection
from cli_chat.langfuse.observations import (
    TRACE_NAME,
    Observation,
    TurnInContext,
    observation_id,
    observations_of,
    start_time,
    trace_id,
)

Attributes = Mapping[str, object]

_SDK_VERSION = version("langfuse")
_SWITCH = "LANGFUSE_TRACING_ENABLED"
_HEADERS = {
    "Content-Type": "application/x-protobuf",
    "Content-Encoding": "gzip",
    "x-langfuse-sdk-name": "python",
    "x-langfuse-sdk-version": _SDK_VERSION,
    # Without it, a trace takes ten minutes to become readable.
    "x-langfuse-ingestion-version": "4",
}


def spans_of(
    traced: TurnInContext,
    settings: Settings,
    *,
    on_all: Attributes | None = None,
    on_root: Attributes | None = None,
) -> list[Span]:
    """Return the turn's spans, root last: once Langfuse shows it, the rest have been sent."""
    turn, safe = traced.turn, settings.redact(traced)
    began = start_time(turn)
    began_ns = round(began.timestamp() * 1e6) * 1000
    shared = {**_trace_attributes(safe.turn, settings), **(on_all or {})}
    root_only = {"langfuse.internal.is_app_root": True, **(on_root or {})}
    spans = []
    for index, each in enumerate(observations_of(safe)):
        attributes = {**shared, **_attributes(each, began), **({} if index else root_only)}
        parent = "" if each.parent is None else observation_id(turn, each.parent)
        spans.append(
            Span(
                trace_id=bytes.fromhex(trace_id(turn)),
                span_id=bytes.fromhex(observation_id(turn, index)),
                parent_span_id=bytes.fromhex(parent),
                name=each.name,
                kind=Span.SPAN_KIND_INTERNAL,
                start_time_unix_nano=began_ns + round(each.start_ms * 1e6),
                end_time_unix_nano=began_ns + round(max(each.start_ms, each.end_ms) * 1e6),
                attributes=_encoded(attributes),
                status=Status(code=Status.STATUS_CODE_ERROR) if each.level == "ERROR" else None,
            )
        )
    return spans[::-1]


def export(connection: Connection, spans: Iterable[Span], *, bulk: bool) -> None:
    if not parse_truth(connection.config.settings.get(_SWITCH) or True, _SWITCH):
        raise LangfuseError(f"{_SWITCH} is false. Unset it.")
    for batch in _batches(spans):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.extend(_encoded({"service.name": "cli-chat"}))
        scoped = resource.scope_spans.add(spans=batch)
        scoped.scope.name, scoped.scope.version = "langfuse-sdk", _SDK_VERSION
        content = gzip.compress(request.SerializeToString(), compresslevel=3)
        connection.client(bulk=bulk).post("otel/v1/traces", content=content, headers=_HEADERS)


def _batches(spans: Iterable[Span]) -> Iterator[list[Span]]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        if batch and size + span.ByteSize() > limits.LANGFUSE_REQUEST_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(span)
        size += span.ByteSize()
    if batch:
        yield batch


def _trace_attributes(turn: Turn, settings: Settings) -> Attributes:
    """Return what every span carries, since Langfuse filters them one by one."""
    flags = [f"{name}={str(on).lower()}" for name, on in turn.features.items()]
    local = ["local"] if settings.flag("IX_IS_LOCAL") else []
    metadata = {
        "site": turn.site_name,
        "features": turn.features,
        "system": turn.system,
        "bot": turn.bot,
        "model": turn.model,
    }
    return {
        "langfuse.trace.name": TRACE_NAME,
        "session.id": turn.session_id or None,
        "langfuse.trace.tags": ("cli-chat", turn.site_name, *flags, *local),
        "langfuse.environment": turn.environment,
        "langfuse.release": settings.get("LANGFUSE_RELEASE"),
        **_metadata("langfuse.trace.metadata", metadata),
    }


def _attributes(observation: Observation, began: datetime) -> Attributes:
    return {
        "langfuse.observation.type": observation.type,
        "langfuse.observation.input": observation.input,
        "langfuse.observation.output": observation.output,
        "langfuse.observation.level": observation.level,
        "langfuse.observation.status_message": observation.problem,
        **_metadata("langfuse.observation.metadata", observation.metadata),
        **(_generation_attributes(observation.call, began) if observation.call else {}),
    }


def _generation_attributes(call: ModelCall, began: datetime) -> Attributes:
    # Langfuse finds a model's prices by its name without the provider.
    model = call.details.model or call.model.partition(":")[2] or call.model
    attributes: dict[str, object] = {
        "langfuse.observation.model.name": model,
        "langfuse.observation.usage_details": _usage_details(call, model),
        "langfuse.observation.cost_details": _cost_details(call),
        "langfuse.version": call.prompt_version,
    }
    if call.first_token_ms is not None:
        first_token = timestamp(began + timedelta(milliseconds=call.first_token_ms))
        attributes["langfuse.observation.completion_start_time"] = _json(first_token)
    # A file's version is a digest of 16 characters, which Langfuse cannot link to.
    if (number := call.prompt_version or "").isdecimal() and len(number) < 16:
        attributes["langfuse.observation.prompt.name"] = call.prompt
        attributes["langfuse.observation.prompt.version"] = int(number)
    return attributes


def _usage_details(call: ModelCall, model: str) -> dict[str, int] | None:
    """Split the tokens by price. Those read from or written to the cache are not also input."""
    if not call.usage:
        return None
    read = min(call.details.cached_tokens, call.usage.input)
    written = min(call.details.cache_write_tokens, call.usage.input - read)
    # Under the keys that Langfuse's price list has for that family.
    read_key = "input_cache_read" if "claude" in model else "input_cached_tokens"
    cache = {read_key: read, "input_cache_creation": written}
    plain = {"input": call.usage.input - read - written, "output": call.usage.output}
    return plain | {key: tokens for key, tokens in cache.items() if tokens}


def _cost_details(call: ModelCall) -> dict[str, float] | None:
    """Return our own cost, so that both agree. Without one, Langfuse prices the tokens."""
    if call.details.replayed:
        return {"input": 0, "output": 0, "total": 0}
    return None if call.details.cost is None else {"total": call.details.cost}


def _metadata(prefix: str, values: Attributes) -> Attributes:
    """Return metadata as attributes. Each value is JSON text, even a string."""
    return {f"{prefix}.{key}": _json(each) for key, each in values.items() if each is not None}


def _encoded(attributes: Attributes) -> list[KeyValue]:
    given = {key: each for key, each in attributes.items() if each is not None}
    return [KeyValue(key=key, value=_value(each)) for key, each in given.items()]


def _value(value: object) -> AnyValue:
    """Encode a value. A tuple is an OTLP array, and any other structure is JSON text."""
    match value:
        case bool():
            return AnyValue(bool_value=value)
        case int():
            return AnyValue(int_value=value)
        case tuple():
            return AnyValue(array_value=ArrayValue(values=map(_value, value)))
        case _:
            return AnyValue(string_value=_cut(value if isinstance(value, str) else _json(value)))


def _json(value: object) -> str:
    return orjson.dumps(value).decode()


def _cut(text: str) -> str:
    content = text.encode(errors="replace")
    kept = content[: limits.TRACE_VALUE_BYTES].decode(errors="ignore")
    return kept if len(content) <= limits.TRACE_VALUE_BYTES else f"{kept}… (cut by cli-chat)"
