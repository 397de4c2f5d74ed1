"""What every adapter does with a reply."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat

import pytest

from cli_chat.core import limits
from cli_chat.core.errors import ModelError
from cli_chat.core.events import Notice, Text
from cli_chat.core.messages import Message, ToolCall, ToolSpec, Usage
from tests.support.fixtures_models import DEFAULT_TEXT, sse

streamed_or_not = pytest.mark.parametrize("streamed", [True, False])


def test_text_streams_and_usage_comes_once(ask, llm):
    llm.reply("It is $49.", usage=(120, 4))
    assert ask() == [Text("It"), Text(" is"), Text(" $49."), Usage(120, 4)]


def test_the_conversation_reaches_the_server_in_order(ask, llm):
    turns = [("system", "Be brief."), ("user", "Café?"), ("assistant", "Oui."), ("user", "\udcff")]
    ask([Message(*turn) for turn in turns])
    assert llm.prompt() == "Be brief.\nCafé?\nOui.\n\ufffd"
    assert llm.requests[0]["model"] == "tiny"
    assert "tools" not in llm.requests[0]


@streamed_or_not
@pytest.mark.parametrize("usage", [None, (0, 0)])
def test_missing_usage_is_unknown(ask, llm, usage, streamed):
    llm.reply("Yes", usage=usage, streamed=streamed)
    assert ask() == [Text("Yes")]


def test_a_server_may_ignore_stream(ask, llm):
    llm.reply("All at once.", usage=(7, 3), streamed=False)
    assert ask() == [Text("All at once."), Usage(7, 3)]


@streamed_or_not
def test_reasoning_is_kept_apart(ask, llm, streamed):
    llm.reply("Yes.", thought="Let me see.", streamed=streamed)
    llm.reply("<think>Let me see.</think>\n\nYes.", streamed=streamed)
    assert ask.thought_and_text() == ask.thought_and_text() == ("Let me see.", "Yes.")


@streamed_or_not
def test_parallel_tool_calls_come_whole(ask, llm, streamed):
    llm.reply("Wait.", tool_calls=[("order", {"number": 7}), ("time", {})], streamed=streamed)
    assert ask.only(ToolCall) == [
        ToolCall("call_1_0", "order", '{"number": 7}'),
        ToolCall("call_1_1", "time", "{}"),
    ]


@pytest.mark.parametrize(("sent", "read"), [('{"number": ', '{"number":'), ("", "{}")])
def test_arguments_are_left_for_the_caller_to_judge(ask, llm, sent, read):
    llm.reply(tool_calls=[("order", sent)])
    assert [call.arguments for call in ask.only(ToolCall)] == [read]


@streamed_or_not
@pytest.mark.parametrize(("stop", "cause"), [("length", "token limit"), ("filter", "filter")])
def test_a_cut_reply_says_so(ask, llm, stop, cause, streamed):
    llm.reply("Half an ans", stop=stop, streamed=streamed)
    [notice] = ask.only(Notice)
    assert cause in notice.text

    llm.reply("", thought="Only thinking", stop=stop, streamed=streamed)
    assert f"{cause} before it answered" in ask.error()


@streamed_or_not
def test_the_reply_names_its_model_and_its_cached_tokens(ask, llm, streamed):
    llm.reply(usage=(120, 4), cached=100, model="tiny-2026-01-01", streamed=streamed)
    assert ask.only(Usage) == [Usage(120, 4)]
    assert (ask.details.model, ask.details.cached_tokens) == ("tiny-2026-01-01", 100)


@streamed_or_not
def test_reasoning_goes_back_with_its_tool_calls_to_that_model_alone(ask, connect, llm, streamed):
    tools = [ToolSpec(name, "", {"type": "object"}) for name in ("order", "time")]
    calls = [("order", {"number": 7}), ("time", {})]
    llm.reply("Wait.", thought="Ask the shop.", tool_calls=calls, streamed=streamed)
    messages = ask.step(ask.hello, tools)

    assert ask.step(messages, tools)[-1].content == DEFAULT_TEXT
    assert "Ask the shop." in str(llm.requests[1])

    with suppress(ModelError):
        connect("another")(messages, tools)
    assert "Ask the shop." not in str(llm.requests[2])


def test_a_schema_with_a_combinator_at_its_top_is_accepted(ask, llm):
    schema = {"type": "object", "anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    assert ask(tools=[ToolSpec("find", "Find one.", schema)])[0] == Text("A")
    assert "The arguments must match" in str(llm.requests[0]["tools"])


def test_a_cut_tool_call_is_never_passed_on(ask, llm):
    llm.reply(tool_calls=[("refund", "")], stop="length")
    seen = []
    with pytest.raises(ModelError, match="token limit in a tool call"):
        seen.extend(ask.start())
    assert seen == [Usage(10, 5)]


@pytest.mark.parametrize("text", ["", " \n", "<think>Hm.</think>"])
def test_an_empty_reply_is_an_error(ask, llm, text):
    llm.reply(text)
    assert "empty reply" in ask.error()


def test_a_stream_that_just_stops_is_an_error_and_is_not_repeated(ask, llm):
    llm.reply("Half an answer", break_off=True)
    assert "stopped before the end" in ask.error()
    assert len(llm.requests) == 1


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_lines_end_at_cr_or_lf_only_wherever_chunks_split(ask, llm, stream_of, line_end):
    text = "a\u2028b\x85c é 🙂"
    data = f"\ufeff: keep-alive\n\n{stream_of(text)}".replace("\n", line_end).encode()
    llm.raw([bytes([byte]) for byte in data])  # With no content type.
    assert ask.text() == text


def test_loose_framing_and_unknown_events_do_no_harm(ask, llm, stream_of):
    noise = sse({}, {"choices": []}, {"choices": [{}]}, {"type": "ping"}, {"type": "new"}, "")
    llm.raw(
        noise + 'data: {"a":\ndata: 1}\n\n' + stream_of("Yes").replace("data: ", "data:").strip()
    )
    assert ask.text() == "Yes"


@pytest.mark.parametrize("broken", [b"\xff", rb"\ud83d"])
def test_a_broken_character_is_replaced(ask, llm, stream_of, broken):
    llm.raw(stream_of("a@b").encode().replace(b"@", broken))
    assert ask.text() == "a\ufffdb"


@pytest.mark.parametrize(
    "event",
    [
        sse({"error": {"message": "Out of memory"}}),
        sse({"error": "Out of memory"}),
        sse({"object": "error", "message": "Out of memory"}),
        'error: {"code": 500, "message": "Out of memory"}\n\n',
        '{"error": {"message": "Out of memory"}}',
    ],
)
def test_an_error_inside_http_200_gives_its_reason(ask, llm, event):
    llm.raw([": hello\n\n", event])
    assert "reported an error: Out of memory" in ask.error()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<html>\n<title>Sign in</title>", "not JSON: <html> <title>Sign in"),
        (sse("{oops"), "not JSON"),
        (sse("[" * 100_000), "not JSON"),
        (sse([1]), "wrong shape"),
        (sse({"choices": 3, "delta": [3]}), "wrong shape"),
    ],
    ids=["html", "broken", "deep", "list", "fields"],
)
def test_what_is_not_the_protocol_is_named(ask, llm, body, cause):
    llm.raw(body)
    assert cause in ask.error()


def test_an_endless_reply_is_refused(ask, llm, text_event):
    llm.raw(repeat(text_event("x" * 100_000)))
    assert f"more than {limits.REPLY_CHARACTERS:,} characters" in ask.error()


@pytest.mark.parametrize("start", ["", "data: "])
@pytest.mark.parametrize("end", ["", "\n"])
def test_an_endless_line_or_event_is_refused(ask, llm, start, end):
    llm.raw(repeat(start + "x" * 500_000 + end))
    assert f"more than {limits.LINE_BYTES:,} bytes" in ask.error()


def test_too_many_tool_calls_are_refused(ask, llm):
    llm.reply(tool_calls=[("time", {})] * (limits.REPLY_TOOL_CALLS + 1))
    assert f"more than {limits.REPLY_TOOL_CALLS} tool calls" in ask.error()


def test_closing_the_generator_hangs_up(ask, llm):
    llm.reply(hang=True)
    stream = ask.start()
    assert next(stream) == Text("A")
    stream.close()
    assert llm.hung_up.wait(10)
    assert ask.text() == DEFAULT_TEXT


def test_ctrl_c_hangs_up(ask, llm):
    llm.reply(hang=True)
    stream = ask.start()
    next(stream)
    ctrl_c = threading.Timer(0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            ctrl_c.start()
            next(stream)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert llm.hung_up.wait(10)


def test_a_server_that_stays_open_after_the_end_does_not_hold_us(ask, llm, stream_of, monkeypatch):
    monkeypatch.setattr("cli_chat.models.connections._DRAIN_SECONDS", 0.05)
    llm.raw(stream_of("Yes"), hang=True)
    assert ask.text() == "Yes"
    assert llm.hung_up.wait(10)


def test_threads_call_at_once_and_reuse_connections(ask, llm):
    all_arrived = threading.Barrier(12, timeout=20)

    def echo(body):
        all_arrived.wait()
        content = body.get("messages", body.get("input"))[0]["content"]
        return content if isinstance(content, str) else content[0]["text"]

    llm.respond = echo
    words = [f"word{number}" for number in range(24)]
    with ThreadPoolExecutor(12) as pool:
        replies = pool.map(lambda word: ask([Message("user", word)])[0].text, words)
        assert list(replies) == words
    assert len(set(llm.ports)) < 24


def test_close_drops_the_kept_connection(ask, llm):
    ask(), ask()
    ask.model.close()
    ask()
    assert llm.ports[0] == llm.ports[1] != llm.ports[2]
