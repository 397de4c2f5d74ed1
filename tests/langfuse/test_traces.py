import shutil
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from cli_chat.core.errors import LangfuseError, UsageError
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, Usage
from cli_chat.core.turn import ModelCall, Source, Stage, ToolUse, Turn, Unsupported
from cli_chat.langfuse import connect
from cli_chat.langfuse.observations import TurnInContext
from cli_chat.langfuse.scores import Score

BEGAN = datetime(2026, 12, 25, 17, tzinfo=UTC)
CALL = ModelCall(
    stage="answer",
    model="openai:gpt-x",
    messages=[Message("system", "Be brief."), Message("user", "Where is order 7?")],
    prompt="demo-answer",
    prompt_version="3",
    tool_calls=[ToolCall("c1", "order_status", '{"number": 7}')],
    usage=Usage(120, 8),
    start_ms=31,
    first_token_ms=45.5,
    end_ms=50,
)


def make_turn(**fields):
    fixed = {"session_id": "s1", "site_name": "demo", "number": 1, "query": "Where is order 7?"}
    return TurnInContext(Turn(**{**fixed, "created_at": BEGAN.isoformat(), **fields}))


def milliseconds(span):
    return tuple((ns - int(BEGAN.timestamp()) * 10**9) / 1e6 for ns in (span.start_ns, span.end_ns))


def test_each_stage_and_call_is_a_typed_observation_with_its_own_times(langfuse, client):
    turn = make_turn(
        response="Shipped.",
        environment="staging",
        features={"model_classifier": True},
        intent="SUPPORT",
        sources=[Source("help", text="Orders ship daily.")],
        stages=[Stage("retrieve", 1, 20), Stage("classify", 20, 30), Stage("answer", 30, 90)],
        model_calls=[CALL],
        tool_calls=[ToolUse("c1", "order_status", "{}", "No such order", True, 51, 60)],
        timings_ms={"total": 91},
    )

    client.traces.send(turn)

    spans = {span.name: span for span in langfuse.spans}
    names = {span.id: name for name, span in spans.items()}
    assert {name: (s.type, names.get(s.parent), milliseconds(s)) for name, s in spans.items()} == {
        "chat-turn": ("agent", None, (0, 91)),
        "retrieve": ("retriever", "chat-turn", (1, 20)),
        "classify": ("chain", "chat-turn", (20, 30)),
        "answer": ("chain", "chat-turn", (30, 90)),
        "answer-generation": ("generation", "answer", (31, 50)),
        "order_status": ("tool", "answer", (51, 60)),
    }
    for span in spans.values():
        assert (span["session.id"], span["environment"]) == ("s1", "staging")
        assert span["trace.tags"] == ["cli-chat", "demo", "model_classifier=true"]
        assert span["trace.metadata.features"] == {"model_classifier": True}
    assert spans["chat-turn"].output == {"response": "Shipped."}
    assert spans["retrieve"].output[0]["text"] == "Orders ship daily."
    assert [name for name, span in spans.items() if span.level] == ["order_status"]
    generation = spans["answer-generation"]
    assert generation["observation.model.name"] == "gpt-x"
    assert generation["observation.usage_details"] == {"input": 120, "output": 8}
    assert generation["observation.prompt.name"] == "demo-answer"
    assert generation["observation.prompt.version"] == 3
    first_token = datetime.fromisoformat(generation["observation.completion_start_time"])
    assert first_token - BEGAN == timedelta(milliseconds=45.5)
    assert generation.input[0] == {"role": "system", "content": "Be brief."}
    assert generation.output["tool_calls"][0]["function"]["name"] == "order_status"
    page = f"{langfuse.url}/project/project-1/traces/{generation.trace_id}"
    assert client.traces.url(turn.turn) == page


@pytest.mark.parametrize(
    ("model", "key"),
    [("gpt-5.4-2026-03-05", "input_cached_tokens"), ("claude-x", "input_cache_read")],
)
def test_a_generation_is_priced_by_the_model_that_replied_and_its_cache(
    langfuse, client, model, key
):
    details = ReplyDetails(model, cached_tokens=100, cache_write_tokens=15, cost=0.25)
    call = replace(CALL, model="azure:prod", details=details)

    client.traces.send(make_turn(model_calls=[call]))

    generation = langfuse.spans[0]
    assert generation["observation.model.name"] == model
    usage = {"input": 5, key: 100, "input_cache_creation": 15, "output": 8}
    assert generation["observation.usage_details"] == usage
    assert generation["observation.cost_details"] == {"total": 0.25}


def test_scores_have_the_turns_time_so_that_a_later_one_is_an_update(langfuse, client):
    traced = make_turn(unsupported=[Unsupported("amount", "$47")])

    client.traces.send(traced)
    for value in (1, 0):
        client.traces.score(traced.turn, Score("rating", value))

    stopped, up, down = langfuse.scores
    assert (stopped["name"], stopped["value"], stopped["comment"]) == (
        "unsupported",
        1,
        "amount: $47",
    )
    assert up | {"value": 0} == down
    assert datetime.fromisoformat(up["timestamp"]) == BEGAN
    client.traces.remove_score(traced.turn, "rating")
    assert langfuse.scores == [stopped]


@pytest.mark.parametrize("status", [502, 504])
def test_a_trace_that_may_have_arrived_is_not_sent_twice(langfuse, client, status):
    langfuse.fail_after_accepting(status, on="POST otel")

    with pytest.raises(LangfuseError, match=f"HTTP {status}"):
        client.traces.send(make_turn())

    assert (client.traces.push([make_turn()]), len(langfuse.spans)) == ([], 1)


@pytest.mark.parametrize(("status", "level"), [("failed", "ERROR"), ("cancelled", "WARNING")])
def test_what_was_under_way_when_a_turn_ended_is_marked(langfuse, client, status, level):
    call = replace(CALL, tool_calls=[], usage=None, prompt_version="0123456789012345")
    stages = [Stage("retrieve", 1, 20), Stage("answer", 30, 50)]

    client.traces.send(make_turn(status=status, stages=stages, model_calls=[call]))

    levels = {span.name: span.level for span in langfuse.spans}
    marked = dict.fromkeys(["chat-turn", "answer", "answer-generation"], level)
    assert levels == {"retrieve": None, **marked}
    assert langfuse.spans[0]["observation.usage_details"] is None
    assert langfuse.spans[0]["observation.prompt.name"] is None


def test_an_outside_bots_turn_needs_no_stages_or_times(langfuse, client):
    tools = [ToolUse("1", "search", "not JSON", "ok")]

    client.traces.send(make_turn(created_at="", sources=[Source("a")], tool_calls=tools))

    [root] = langfuse.roots
    assert {span.type for span in langfuse.spans if span.parent == root.id} == {"tool", "retriever"}


def test_a_trace_has_an_address_even_if_its_project_is_not_known(langfuse, client):
    langfuse.fail(403, on="GET projects")

    assert client.traces.url(make_turn().turn).startswith(f"{langfuse.url}/trace/")


def test_a_huge_turn_is_cut_and_split_and_holds_no_key(langfuse, client):
    messages = [Message("user", f"{langfuse.secret_key} {'é' * 400_000}")]

    client.traces.send(make_turn(model_calls=[replace(CALL, messages=messages)] * 12))

    assert (len(langfuse.spans), langfuse.count("POST otel")) == (13, 2)
    assert langfuse.spans[0].input.endswith("é… (cut by cli-chat)")
    assert langfuse.secret_key not in repr(langfuse.spans)


@pytest.mark.parametrize(
    ("status", "reply", "cause", "tries"),
    [
        (401, {}, "HTTP 401.*LANGFUSE_SECRET_KEY", 1),
        (429, {}, "HTTP 429.*rate limit", 3),
        (429, {"headers": {"Retry-After": "300"}}, "HTTP 429", 1),
        (503, {"body": "down\x1b[2J sk-lf-secret-of-the-double"}, r"down\\x1b\[2J \*\*\*\.", 3),
        (200, {"body": "<html>", "headers": {"Content-Type": "text/html"}}, "a web page", 1),
        (307, {"headers": {"Location": "/login"}}, "moved to /login", 1),
    ],
)
def test_a_failed_export_names_its_cause(langfuse, client, status, reply, cause, tries):
    langfuse.fail(status, **reply)

    with pytest.raises(LangfuseError, match=cause):
        client.traces.send(make_turn())

    assert len(langfuse.requests) == tries


def test_a_trace_whose_reply_never_came_is_not_pushed_again(langfuse, client, make_settings):
    langfuse.hang(times=1, accepted=True)
    with (
        connect(make_settings(**langfuse.env | {"LANGFUSE_TIMEOUT": "0.3"})) as hasty,
        pytest.raises(LangfuseError, match=r"timed out after 0\.3 s"),
    ):
        hasty.traces.send(make_turn())
    client.traces.wait_for(make_turn().turn)

    assert client.traces.push([make_turn()]) == []


def test_push_sends_each_turn_once(langfuse, client, workspace):
    turns = [make_turn(number=number) for number in (1, 2, 3)]
    client.traces.send(turns[0])
    langfuse.late_reads = 1

    assert client.traces.push(turns) == [each.turn for each in turns[1:]], "the first was sent"
    shutil.rmtree(workspace.data)
    assert client.traces.push(turns) == [], "Langfuse shows them all"
    assert len(client.traces.push([make_turn(session_id="fork")])) == 1
    assert len(langfuse.roots) == 4


def test_the_wait_for_a_trace_has_six_retries(langfuse, client):
    client.traces.send(turn := make_turn())
    langfuse.late_reads = 6
    client.traces.wait_for(turn.turn)
    assert langfuse.count("GET v2/observations") == 7

    langfuse.late_reads = 7
    with pytest.raises(LangfuseError, match="did not show it"):
        client.traces.wait_for(turn.turn)
    assert langfuse.count("GET v2/observations") == 14

    for status, headers in [(404, None), (429, {"Retry-After": "300"})]:
        langfuse.fail(status, times=1, headers=headers)
        with pytest.raises(LangfuseError, match=f"HTTP {status}"):
            client.traces.wait_for(turn.turn)
    assert langfuse.count("GET v2/observations") == 16


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("LANGFUSE_SECRET_KEY", "", "Set LANGFUSE_SECRET_KEY in"),
        ("LANGFUSE_SECRET_KEY", "“sk-hidden”", "holds a character"),
        ("LANGFUSE_BASE_URL", "localhost:3000", "not a server's address"),
        ("LANGFUSE_BASE_URL", "http://me:hidden@127.0.0.1", "no password"),
        ("LANGFUSE_TIMEOUT", "soon", "Set it to a number"),
    ],
)
def test_wrong_settings_are_refused_at_once(langfuse, make_settings, name, value, problem):
    with pytest.raises(UsageError, match=problem) as caught:
        connect(make_settings(**langfuse.env | {name: value}))

    assert "hidden" not in str(caught.value)


def test_the_older_name_of_the_address_and_the_switch_are_obeyed(langfuse, make_settings):
    older = {"LANGFUSE_HOST": f"{langfuse.url}/", "LANGFUSE_BASE_URL": ""}
    with connect(make_settings(**langfuse.env | older, LANGFUSE_TRACING_ENABLED="false")) as client:
        assert client.check() == f"project Bot at {langfuse.url}, version 4.59.0"
        with pytest.raises(LangfuseError, match="LANGFUSE_TRACING_ENABLED is false"):
            client.traces.send(make_turn())


@pytest.mark.parametrize("version", ["3.110.0", "4.16.0", "4.7.1"])
def test_the_check_reports_an_old_server(langfuse, client, version):
    langfuse.version = version

    with pytest.raises(LangfuseError, match=f"is version {version}.*Upgrade it to 4.59"):
        client.check()


def test_the_check_names_the_write_mode_of_a_server_without_the_new_tables(langfuse, client):
    langfuse.legacy_mode = True

    with pytest.raises(LangfuseError, match="WRITE_MODE to dual or events_only"):
        client.check()


def test_a_server_may_hide_its_version(langfuse, client):
    langfuse.fail(404, on="GET health")

    assert client.check().endswith("version unknown")


HOST_PROGRAM = """
import logging, sys
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Turn
from cli_chat.langfuse import connect
from cli_chat.langfuse.observations import TurnInContext
from cli_chat.langfuse.scores import Score

client = connect(Settings.load())
assert "httpx" not in sys.modules
client.check()
client.prompts.fetch("demo-answer", ["test"])
turn = Turn(session_id="s", site_name="demo", number=1, query="Hi")
client.traces.send(TurnInContext(turn))
assert "langfuse" not in sys.modules
client.traces.score(turn, Score("rating", 1))

from opentelemetry import trace
assert isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)
assert logging.getLogger("httpx").level == logging.NOTSET
assert logging.getLogger("httpx").handlers == logging.getLogger().handlers == []
"""


def test_the_sdk_is_loaded_late_and_changes_no_global_state(langfuse, run):
    environment = run.environment(langfuse.env | {"LANGFUSE_DEBUG": "true"})

    subprocess.run([sys.executable, "-c", HOST_PROGRAM], env=environment, check=True)

    assert len(langfuse.roots) == 1
