"""Python tools, through the API."""

import json
from dataclasses import replace

import pytest

from cli_chat import Chatbot, TurnFailedError
from cli_chat.core import limits
from tests.support.fixtures_models import Reply

ORDERS = '''
    import threading
    from dataclasses import dataclass
    from datetime import date
    from os.path import join
    from typing import Literal
    from cli_chat import tool

    _both = threading.Barrier(2)

    @dataclass
    class Line:
        item: str
        count: int = 1

    @tool(read_only=True)
    def order(number: int, /, lines: list[Line] = [], *, by: Literal["post", "van"] = "post"):
        """Look an order up."""
        _both.wait(20)
        counts = {line.item: line.count for line in lines}
        return {"number": number, "lines": counts, "due": date(2027, 1, number), "by": by}

    @tool(read_only=True)
    async def stock(item: str) -> str:
        _both.wait(20)
        return f"3 {item}s"

    def _helper(): ...
'''


@pytest.mark.parametrize("model", ["openai:x", "anthropic:x"])
def test_calls_run_side_by_side_and_their_results_reach_the_model(shop, llm, model):
    shop.skill(ORDERS)
    given = {"number": "7", "lines": [{"item": "teapot"}]}
    llm.reply("Let me look.", tool_calls=[("order", given), ("stock", {"item": "cup"})])
    llm.reply("It comes on the 7th.")

    turn = shop.bot(model=model).prompt("Where is my order?")

    order, stock = turn.tool_calls
    assert json.loads(order.result) == {
        "number": 7,
        "lines": {"teapot": 1},
        "due": "2027-01-07",
        "by": "post",
    }
    assert llm.prompt().endswith(f"Let me look.\n{order.result}\n3 cups")
    assert (order.failed, stock.failed) == (False, False)
    assert turn.response == "Let me look.\n\nIt comes on the 7th."
    assert (turn.answered, turn.usage.input) == (True, 20)
    assert [call.tools for call in turn.model_calls] == [["order", "stock"]] * 2
    assert "skills/orders/tools.py" in turn.files["prompt"]


def test_a_signature_becomes_a_schema(shop):
    shop.skill(ORDERS)

    shop.bot().prompt("Where is my order?")

    order = shop.offered["order"]
    schema = order["parameters"]
    assert order["description"] == "Look an order up."
    assert (schema["type"], schema["required"]) == ("object", ["number"])
    assert schema["properties"]["by"] == {
        "enum": ["post", "van"],
        "default": "post",
        "type": "string",
    }
    assert schema["properties"]["lines"]["items"] == {"$ref": "#/$defs/Line"}
    assert list(schema["$defs"]) == ["Line"]


def test_tools_as_people_write_them(shop):
    shop.skill("""
        from pathlib import Path
        from typing import Annotated
        from pydantic import BaseModel, Field

        class Address(BaseModel):
            city: str
            floor: int = 0

        def ship(to: Address, json: Annotated[str, "A note"], boxes: int = Field(1, ge=1)):
            return [to, json, boxes]
        def loose(a, b=2, limit: int = None, model_name: Path = Path("x")): return a * b
        def quiet() -> None: ...
        def counts(): yield from range(2)
        async def counts_async(): yield 7
        def whole(context): return context
    """)
    cases = [
        (("ship", {"to": {"city": "Lyon"}, "json": 7}), '[{"city":"Lyon","floor":0},"7",1]'),
        (("ship", {"to": {}, "json": ""}), "to.city: Field required"),
        (("ship", {"to": {"city": ""}, "json": "", "boxes": 0}), "boxes: Input should be greater"),
        (("loose", {"a": 3, "limit": None, "model_name": "y"}), "6"),
        (("quiet", {}), "null"),
        (("counts", {}), "[0,1]"),
        (("counts_async", {}), "[7]"),
        (("whole", {}), '{"pin_token":"***","user":"5"}'),
    ]
    bot = shop.bot(permissions="allow", context={"pin_token": 123456, "user": 5})

    results = shop.call(bot, *(call for call, _ in cases))

    for result, (_, expected) in zip(results, cases, strict=True):
        assert expected in result if result.startswith("Error") else expected == result
    assert shop.offered["ship"]["parameters"]["properties"]["json"]["description"] == "A note"


def test_every_failure_is_a_result_and_the_turn_goes_on(shop, llm):
    shop.skill("""
        import asyncio, sys, threading
        from cli_chat import tool

        def raises(number: int): raise ValueError(f"no order {number}")
        def exits(): sys.exit(3)
        async def exits_async(): sys.exit(4)
        @tool(timeout=0.05)
        def hangs(): threading.Event().wait(60)
        @tool(timeout=0.05)
        async def hangs_async(): await asyncio.Event().wait()
    """)
    cases = [
        (("raises", {"number": 7}), "ValueError: no order 7"),
        (("exits", {}), "SystemExit(3)"),
        (("exits_async", {}), "SystemExit(4)"),
        (("hangs", {}), "timed out after 0.05 s"),
        (("hangs_async", {}), "timed out after 0.05 s"),
        (("raises", {"number": "seven"}), "number: Input should be a valid integer"),
        (("raises", {}), "number: Field required"),
        (("raises", {"number": 7, "rush": True}), "rush: Extra inputs are not permitted"),
        (("raises", '{"number": '), "not valid JSON"),
        (("raises", "[7]"), "must be a JSON object"),
        (("raise", {}), "Did you mean raises?"),
    ]

    results = shop.call(shop.bot(permissions="allow"), *(call for call, _ in cases))

    for result, (_, expected) in zip(results, cases, strict=True):
        assert expected in result
    assert llm.prompt().endswith("\n".join(results))
    assert all(use.failed for use in shop.turn.tool_calls)
    assert shop.turn.response == "Done."


def test_a_huge_result_is_cut_to_the_limit_and_then_to_the_window(shop, llm):
    shop.skill("def dump(size: int): return 'é' * size")

    huge, small = shop.call(
        shop.bot(permissions="allow"), ("dump", {"size": 5_000_000}), ("dump", {"size": 9})
    )

    assert huge == "é" * 50_000 + "\n[Cut: the first 50,000 of 5,000,000 characters.]"
    assert llm.prompt().endswith(f"[Cut to fit the context window.]\n{small}")
    assert 2000 < len(llm.prompt().encode()) / 3.5 < 4096 - 1024
    assert shop.turn.trimmed == ["the end of 1 tool result"]


def test_the_loop_is_bounded(shop, llm):
    shop.skill("def again(): return 'once more'")
    llm.respond = lambda body: Reply(tool_calls=[("again", {})])

    with pytest.raises(TurnFailedError, match="kept calling tools after 8 rounds") as failure:
        shop.bot(permissions="allow").prompt("Where is my order?")

    *ran, refused = failure.value.turn.tool_calls
    assert [use.result for use in ran] == ["once more"] * limits.TOOL_ROUNDS
    assert "Answer with what you have" in refused.result


def test_a_file_that_does_not_load_is_a_notice_until_it_is_corrected(shop):
    shop.skill("import os\nos.nothing\n")
    shop.skill("import io\ndef odd(file: io.StringIO): ...\ndef fine(): ...", name="other")
    bot = shop.bot(permissions="allow")

    broken, odd = bot.prompt("Where is my order?").notices
    assert "tools.py, line 2: AttributeError" in broken
    assert "odd is left out" in odd
    assert list(shop.offered) == ["fine"]

    for version in "12":
        shop.skill(f"def fine(): return {version}")
        assert shop.call(bot, ("orders_fine", {})) == [version]
    assert list(shop.offered) == ["orders_fine", "other_fine"]


def test_context_reaches_the_tool_and_no_secret_comes_back(shop, llm):
    shop.skill("""
        from cli_chat import ToolContext

        def echo(given: ToolContext): return dict(given)
        def leak(context): raise ValueError(context["authToken"])
        def late(context: dict): return "x" * 49_995 + context["authToken"]
        def lacks(context): return context["region"]
    """)
    bot = shop.bot(permissions="allow", context={"authToken": 'hunter"2hunter', "user": "ada"})

    echo, leak, late, lacks = shop.call(
        bot, *((name, {}) for name in ("echo", "leak", "late", "lacks"))
    )

    assert json.loads(echo) == {"authToken": "***", "user": "ada"}
    assert leak == "Error: ValueError: ***"
    assert "x\n[Cut" in late
    assert lacks == "Error: The context has no region. Pass --context region=VALUE."
    assert "hunte" not in json.dumps(llm.requests) + shop.turn.to_json().decode()
    assert "ada" not in json.dumps(llm.requests[0])
    assert all(each["parameters"]["properties"] == {} for each in shop.offered.values())


def test_recorded_results_serve_and_nothing_runs(shop):
    shop.skill("""
        import itertools
        _runs = itertools.count(1)
        def ship(a: int, b: int): return next(_runs)
    """)
    bot = shop.bot(permissions="allow")
    shop.call(bot, ("ship", {"a": 1, "b": 2}))
    live, bot.tools = bot.tools, replace(bot.tools, recorded=shop.turn.tool_calls, permissions=None)

    same, other = shop.call(bot, ("ship", '{ "b":2, "a":1 }'), ("ship", {"a": 9, "b": 9}))

    assert (same, other) == ("1", "Error: The tool is unavailable.")
    assert "--run-tools" in shop.turn.notices[0]
    bot.tools = live
    assert shop.call(bot, ("ship", {"a": 1, "b": 2})) == ["2"]


def test_the_demo_offers_its_tool_to_its_skill_or_when_open(bot, llm, monkeypatch):
    question = "How many hours is 22:00 to 06:30 with a 30 minute break?"
    assert "Tools need a model" in bot.prompt(question).notices[0]
    assert bot.prompt("Can employees swap shifts?").notices == []
    for name, value in llm.env.items():
        monkeypatch.setenv(name, value)
    given = {"start": "22:00", "end": "6:30", "break_minutes": 30, "hourly_rate": 18.5}
    llm.reply(tool_calls=[("shift_pay", given)])

    with Chatbot("demo", model="openai:x") as usual:
        opened = Chatbot("demo", model="openai:x", open_tools=True, service=usual.service)
        [use] = usual.prompt(question).tool_calls
        closed, open_ = (each.prompt("Who won the World Cup in 1998?") for each in (usual, opened))

    assert json.loads(use.result) == {"paid_hours": 8, "wage": 148}
    assert (closed.route, closed.model_calls[0].tools) == ("REDIRECT", [])
    assert (open_.route, open_.model_calls[0].tools) == ("ANSWER", ["shift_pay"])
