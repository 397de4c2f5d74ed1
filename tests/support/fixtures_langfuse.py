"""`langfuse`: a double of Langfuse's public API on loopback. No live server is used.

It decodes real OTLP, and checks requests and replies with the SDK's own API models.

langfuse.add_item("cases", {"input": {"query": "Hi"}, "expected_output": {"response": "Hello"}})
langfuse.fail(429, on="POST otel", headers={"Retry-After": "0"}, times=1)
run("cli-chat", "Hi", "-s", "demo", "--trace", env=langfuse.env)
assert langfuse.roots[0].input == {"query": "Hi"}
"""

import base64
import gzip
import json
import math
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.support.http import free_port, serving

PUBLIC_KEY = "pk-lf-of-the-double"
SECRET_KEY = "sk-lf-secret-of-the-double"
PROJECT = "project-1"
BODY_BYTES = 5_000_000

_INCLUDE = re.compile(r"@@@langfusePrompt:name=(.+?)\|(label|version)=(.+?)@@@")
_THEN = "2026-01-01T00:00:00Z"
_DATES = {"createdAt": _THEN, "updatedAt": _THEN}


@dataclass
class Span:
    trace_id: str
    id: str
    parent: str
    name: str
    start_ns: int
    end_ns: int
    attributes: dict

    def __getitem__(self, name):
        """An attribute, by its name after `langfuse.`, decoded if it is JSON. Else None."""
        value = self.attributes.get(f"langfuse.{name}", self.attributes.get(name))
        with suppress(TypeError, ValueError):
            return json.loads(value) if value[:1] in '{["' else value
        return value

    @property
    def metadata(self):
        """The observation's and the trace's, merged as the server does."""
        found = (
            re.fullmatch(r"langfuse\.(?:observation|trace)\.metadata\.(.+)", key)
            for key in self.attributes
        )
        return {each[1]: json.loads(self.attributes[each[0]]) for each in found if each}

    type = property(lambda self: self["observation.type"])
    input = property(lambda self: self["observation.input"])
    output = property(lambda self: self["observation.output"])
    level = property(lambda self: self["observation.level"])


@dataclass
class Fault:
    on: str
    times: float
    status: int | None = None
    """None is a hang."""
    body: str | dict = ""
    headers: dict = field(default_factory=dict)
    accepted: bool = False


class RejectedError(Exception):
    """The status and the message."""


class LangfuseDouble:
    public_key, secret_key = PUBLIC_KEY, SECRET_KEY

    def __init__(self):
        self.url = None
        self.requests = []
        """Each as `METHOD path`, with the path after /api/public/."""
        self.spans, self.scores = [], []
        self.datasets, self.items, self.prompts = {}, {}, {}
        """By name, by id, and the versions by name; all as the API spells them."""
        self.late_reads = 0
        """So many reads of observations find nothing yet."""
        self.rejects_scores = False
        self.version = "4.59.0"
        """An older one takes no list of scores."""
        self.legacy_mode = False
        self.broken_rules = []
        self.released = threading.Event()
        self._faults = []
        self._lock = threading.Lock()

    @property
    def env(self):
        return {
            "LANGFUSE_BASE_URL": self.url,
            "LANGFUSE_PUBLIC_KEY": PUBLIC_KEY,
            "LANGFUSE_SECRET_KEY": SECRET_KEY,
            "LANGFUSE_TIMEOUT": "60",
            "CLI_CHAT_TRACE_WAIT": "0.2",
        }

    @property
    def refused_env(self):
        """Nothing listens there."""
        return {**self.env, "LANGFUSE_BASE_URL": f"http://127.0.0.1:{free_port()}"}

    @property
    def roots(self):
        """One span for each trace, in the order of arrival."""
        return [span for span in self.spans if not span.parent]

    def items_in(self, dataset):
        return [item for item in self.items.values() if item["datasetName"] == dataset]

    def count(self, start):
        return sum(request.startswith(start) for request in self.requests)

    def fail(self, status, on="", times=math.inf, headers=None, body=None):
        """Answer so to the requests that start with `on`, such as `POST otel`."""
        body = {"message": "Scripted failure"} if body is None else body
        self._faults.append(Fault(on, times, status, body, headers or {"Retry-After": "0"}))

    def fail_after_accepting(self, status, on=""):
        """Do the work once, and answer as a proxy that gave up waiting for it."""
        self._faults.append(Fault(on, 1, status, accepted=True))

    def hang(self, on="", times=math.inf, accepted=False):
        """Never answer; if `accepted`, after doing the work. Set LANGFUSE_TIMEOUT low."""
        self._faults.append(Fault(on, times, accepted=accepted))

    def recover(self):
        self._faults.clear()

    def add_item(self, dataset, item, status="ACTIVE"):
        """`item` is as a line of a .jsonl file."""
        self._create_dataset({"name": dataset})
        body = {"datasetName": dataset, "id": item.get("id") or f"item-{len(self.items) + 1}"}
        parts = {"input": item.get("input"), "metadata": item.get("metadata"), "status": status}
        return self._create_item({**body, **parts, "expectedOutput": item.get("expected_output")})

    def add_to_dataset(self, dataset, span, flat=False, **edits):
        """Press "Add to dataset" on an observation. With `flat`, objects are stored by path."""
        metadata = {"scope.name": "langfuse-sdk", "resourceAttributes.service.name": "cli-chat"}
        metadata |= dict(_paths(span.metadata)) if flat else span.metadata
        parts = {"input": span.input, "expected_output": span.output, "metadata": metadata}
        return self.add_item(dataset, parts | edits)

    def add_prompt(self, name, text, *labels):
        versions = self.prompts.setdefault(name, [])
        labels = [*labels, "latest"]
        for earlier in versions:
            earlier["labels"] = [each for each in earlier["labels"] if each not in labels]
        kind = "text" if isinstance(text, str) else "chat"
        fixed = {"name": name, "type": kind, "config": {}, "tags": []}
        versions.append({**fixed, "prompt": text, "version": len(versions) + 1, "labels": labels})
        return versions[-1]

    def answer(self, method, target, headers, content):
        """The status, body and headers; or None for a hang."""
        address = urlsplit(target)
        request = f"{method} {address.path.removeprefix('/api/public/')}"
        with self._lock:
            self.requests.append(request)
            fault = next((f for f in self._faults if f.times and request.startswith(f.on)), None)
            if fault:
                fault.times -= 1
                if not fault.accepted:
                    return fault.status and (fault.status, fault.body, fault.headers)
            try:
                status, body = self._route(
                    request, dict(parse_qsl(address.query)), headers, content
                )
            except RejectedError as error:
                status, body = error.args[0], {"message": error.args[1]}
            except Exception as error:
                self.broken_rules.append(f"{request}: {error!r}")
                status, body = 400, {"message": "Invalid request data"}
            return fault.status and (fault.status, "", {}) if fault else (status, body, {})

    def _route(self, request, query, headers, content):
        if request == "GET health":
            return 200, _fit("HealthResponse", {"status": "OK", "version": self.version})
        credentials = base64.b64encode(f"{PUBLIC_KEY}:{SECRET_KEY}".encode()).decode()
        if headers["Authorization"] != f"Basic {credentials}":
            raise RejectedError(401, "Invalid credentials")
        if headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        if len(content) > BODY_BYTES:
            raise RejectedError(413, "Body exceeded 5mb limit")
        match [unquote(part) for part in request.split("/")]:
            case ["POST otel", "v1", "traces"]:
                return 200, self._ingest(headers, content)
            case ["GET projects"]:
                owner = {"organization": {"id": "o", "name": "Acme"}, "metadata": {}}
                return 200, _fit("Projects", {"data": [{"id": PROJECT, "name": "Bot", **owner}]})
            case ["GET v2", "observations"]:
                _found(None if self.legacy_mode else True)
                return 200, _fit("ObservationsV2Response", self._observations(query))
            case ["POST v2", "datasets"]:
                return 200, self._create_dataset(_fit("CreateDatasetRequest", json.loads(content)))
            case ["GET v2", "datasets", name]:
                return 200, _fit("Dataset", _found(self.datasets.get(name)))
            case ["POST dataset-items"]:
                return 200, self._create_item(_fit("CreateDatasetItemRequest", json.loads(content)))
            case ["GET dataset-items"]:
                return 200, _fit("PaginatedDatasetItems", self._list_items(query))
            case ["GET dataset-items", id]:
                return 200, _fit("DatasetItem", _found(self.items.get(id)))
            case ["POST scores"]:
                return self._score(content)
            case ["POST v2", "prompts"]:
                body = _fit("CreateTextPromptRequest", json.loads(content))
                prompt = self.add_prompt(body["name"], body["prompt"], *body["labels"])
                prompt["config"] = body.get("config")
                return 200, _fit("Prompt_Text", prompt)
            case ["GET v2", "prompts", name]:
                return 200, self._prompt(name, query)
            case ["PATCH v2", "prompts", name, "versions", number]:
                labels, chosen = (
                    json.loads(content)["newLabels"],
                    self.prompts[name][int(number) - 1],
                )
                for each in self.prompts[name]:
                    each["labels"] = [label for label in each["labels"] if label not in labels]
                chosen["labels"] += labels
                return 200, _fit("Prompt_Text", chosen)
            case ["DELETE v2", "prompts", name]:
                _found(self.prompts.pop(name, None))
                return 204, ""
            case ["GET v3", "scores"]:
                return 200, _fit("GetScoresV3Response", self._list_scores(query))
            case ["DELETE scores", id]:
                self.scores[:] = [each for each in self.scores if each["id"] != id]
                return 202, {"message": "Score deletion queued successfully"}
            case ["GET experiment-items"]:
                return 200, _fit("ExperimentItemsResponse", self._experiment_items(query))
            case ["DELETE traces", id]:
                self.spans[:] = [each for each in self.spans if each.trace_id != id]
                self.scores[:] = [each for each in self.scores if each.get("traceId") != id]
                return 200, _fit("DeleteTraceResponse", {"message": "Trace deleted successfully"})
            case ["DELETE dataset-items", id]:
                _found(self.items.pop(id, None))
                return 200, _fit("DeleteDatasetItemResponse", {"message": "Deleted"})
        raise AssertionError("no such endpoint")

    def _prompt(self, name, query):
        """With the prompts that it includes filled in, unless `resolve` is false."""
        label, number = query.get("label", "production"), int(query.get("version", 0))
        versions = self.prompts.get(name, [])
        chosen = (
            v for v in versions if (v["version"] == number if number else label in v["labels"])
        )
        prompt = _found(next(chosen, None))
        if query.get("resolve") == "false" or prompt["type"] == "chat":
            return prompt
        text = _INCLUDE.sub(lambda m: self._prompt(m[1], {m[2]: m[3]})["prompt"], prompt["prompt"])
        return prompt | {"prompt": text}

    def _list_scores(self, query):
        """A score replaces one with its id on the same day. Without a time, that is unknown."""
        latest = {(s["id"], s.get("timestamp", str(n))[:10]): s for n, s in enumerate(self.scores)}
        fixed = {"projectId": PROJECT, "source": "API", "dataType": "NUMERIC", **_DATES}
        shown = ("id", "name", "value", "timestamp", "environment", "comment")
        rows = [
            fixed | {key: score[key] for key in shown if key in score}
            for score in latest.values()
            if query.get("traceId") in (None, score.get("traceId"))
            and query.get("experimentId") in (None, score.get("datasetRunId"))
        ]
        return {"data": rows, "meta": {"limit": 50}}

    def _experiment_items(self, query):
        assert "fromStartTime" in query
        rows = [
            {"id": root.id, "traceId": root.trace_id, "startTime": _THEN, "level": "DEFAULT"}
            | {"environment": root["environment"], "experimentId": root["experiment.id"]}
            | {"experimentName": root["experiment.name"]}
            | {"experimentItemId": root["experiment.item.id"]}
            | {"experimentDatasetId": root["experiment.dataset.id"]}
            | {"expectedOutput": root.attributes.get("langfuse.experiment.item.expected_output")}
            for root in self.roots
            if root["experiment.id"] == query["experimentId"]
        ]
        return {"data": rows, "meta": {}}

    def _ingest(self, headers, content):
        from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

        assert headers["Content-Type"] == "application/x-protobuf"
        assert headers["x-langfuse-ingestion-version"] == "4"
        for resource in trace_service_pb2.ExportTraceServiceRequest.FromString(
            content
        ).resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                assert (len(span.trace_id), len(span.span_id)) == (16, 8)
                assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
                ids = [each.hex() for each in (span.trace_id, span.span_id, span.parent_span_id)]
                times = span.start_time_unix_nano, span.end_time_unix_nano
                attributes = {each.key: _decoded(each.value) for each in span.attributes}
                assert all(key.startswith(_attribute_names()) for key in attributes)
                self.spans.append(Span(*ids, span.name, *times, attributes))
        return {}

    def _observations(self, query):
        """One row a page, which the API allows, so that a client must follow the cursor."""
        assert "fromStartTime" in query
        assert int(query.get("limit", 50)) <= 1000
        self.late_reads -= 1
        rows = [
            {"id": span.id, "traceId": span.trace_id, "type": span.type.upper()}
            | {"projectId": PROJECT, "startTime": _THEN}
            | (_details(span) if query.get("fields", "core") != "core" else {})
            for span in (self.roots if query.get("isRootObservation") == "true" else self.spans)
            if self.late_reads < 0
            and query.get("traceId") in (None, span.trace_id)
            and query.get("sessionId") in (None, span["session.id"])
        ]
        start = int(query.get("cursor", 0))
        meta = {"cursor": str(start + 1)} if start + 1 < len(rows) else {}
        return {"data": rows[start : start + 1], "meta": meta}

    def _create_dataset(self, body):
        """An upsert, in which a null erases."""
        blank = {"id": f"dataset-{len(self.datasets) + 1}", "projectId": PROJECT, "metadata": None}
        dataset = self.datasets.setdefault(body["name"], {**blank, **_DATES})
        dataset.update(body)
        return dataset

    def _create_item(self, body):
        """An upsert, in which a null changes nothing."""
        dataset = _found(self.datasets.get(body["datasetName"]))
        blank = dict.fromkeys(["input", "expectedOutput", "metadata"])
        blank |= {"status": "ACTIVE", "datasetId": dataset["id"], "mediaReferences": [], **_DATES}
        item = self.items.setdefault(body["id"], blank)
        if item["datasetId"] != dataset["id"]:
            raise RejectedError(409, "That id is in another dataset")
        item.update({key: value for key, value in body.items() if value is not None})
        return item

    def _list_items(self, query):
        """Newest first, and with archived items, as some versions list them."""
        _found(self.datasets.get(query["datasetName"]))
        items = self.items_in(query["datasetName"])[::-1]
        page, limit = int(query.get("page", 1)), int(query.get("limit", 50))
        assert limit <= 100
        totals = {"totalItems": len(items), "totalPages": math.ceil(len(items) / limit)}
        rows = items[(page - 1) * limit : page * limit]
        return {"data": rows, "meta": {"page": page, "limit": limit, **totals}}

    def _score(self, content):
        assert len(content) <= 1_000_000
        if [int(part) for part in self.version.split(".")] < [4, 59]:
            raise RejectedError(400, "Invalid request data: expected object, received array")
        scores = [_fit("CreateScoreRequest", score) for score in json.loads(content)]
        for score in scores:
            assert (
                sum(bool(score.get(key)) for key in ("traceId", "sessionId", "datasetRunId")) == 1
            )
        if self.rejects_scores:
            return 207, {"accepted": 0, "rejected": len(scores), "errors": [{"message": "No."}]}
        self.scores += scores
        return 202, {"message": "Accepted"}


def _fit(model, body):
    from cli_chat.langfuse.sdk import api

    assert not api.core.parse_obj_as(getattr(api, model), body).model_extra
    return body


def _details(span):
    texts = {key: span.attributes.get(f"langfuse.observation.{key}") for key in ("input", "output")}
    return texts | {
        "name": span.name,
        "sessionId": span["session.id"],
        "metadata": span.metadata,
        "model": span["observation.model.name"],
        "usageDetails": span["observation.usage_details"],
        "costDetails": span["observation.cost_details"],
    }


def _paths(values, prefix=""):
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _paths(value, f"{prefix}{key}.")
        else:
            yield (
                prefix + key,
                value if value is None or isinstance(value, str) else json.dumps(value),
            )


def _attribute_names():
    from langfuse import LangfuseOtelSpanAttributes

    return tuple(name for key, name in vars(LangfuseOtelSpanAttributes).items() if key.isupper())


def _found(thing):
    if thing is None:
        raise RejectedError(404, "Not found")
    return thing


def _decoded(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [_decoded(each) for each in value.array_value.values]
    return getattr(value, kind)


@pytest.fixture
def langfuse():
    _fit("Projects", {"data": []})  # loads the SDK now, not while a client waits
    double = LangfuseDouble()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self):
            content = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if not (reply := double.answer(self.command, self.path, self.headers, content)):
                double.released.wait()
                self.close_connection = True
                return
            status, body, headers = reply
            content = (body if isinstance(body, str) else json.dumps(body)).encode()
            fixed = {"Content-Type": "application/json", "Content-Length": len(content)}
            self.send_response(status)
            for name, value in (fixed | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PATCH = do_DELETE = respond  # noqa: N815

        def log_message(self, *_):
            pass

    with serving(Handler) as server:
        double.url = server.url
        yield double
        double.released.set()
    assert double.broken_rules == []
