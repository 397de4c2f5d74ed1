"""A served visitor's trace holds stand-ins for their details."""

import pytest

from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until

DETAILS = ("ann.lee", "7946 0958", "4111 1111")
MESSAGES = (
    "I want to book a demo",
    "ann.lee@example.org",
    "Does card 4111 1111 1111 1111 work? Ring +44 20 7946 0958",
    "How long is the trial?",
)


def details_in(langfuse):
    return [detail for detail in DETAILS if detail in repr(langfuse.spans)]


@pytest.mark.parametrize("asked", [False, True], ids=["by default", "originals"])
def test_a_served_trace(served, store_env, langfuse, llm, asked):
    llm.respond = lambda _body: "Noted, ANN.LEE@example.org."
    env = store_env | langfuse.env | llm.env | {"CLI_CHAT_TRACE_PERSONAL": str(asked)}
    visitor = Visitor(served(env, model="openai:x", trace=True))

    for message in MESSAGES:
        visitor.say(message)
    history = [{"role": "user", "content": each} for each in MESSAGES]
    visitor.client.post("/v1/chat/completions", json={"model": "demo", "messages": history})
    wait_until(lambda: len(langfuse.roots) == 5)

    assert details_in(langfuse) == (list(DETAILS) if asked else [])
    assert ("ANN.LEE" in repr(langfuse.spans)) == asked
    assert [len(root.metadata["history"]) for root in langfuse.roots] == [0, 2, 4, 6, 3]
    address = langfuse.roots[1].metadata["state_after"]["booking"]["email"]
    assert address == (MESSAGES[1] if asked else "visitor1@example.com")


def test_a_visitors_turn_that_is_pushed_later(served, cli_session, store_env, langfuse, run):
    visitor = Visitor(served(store_env))
    for message in MESSAGES:
        visitor.say(message)
    [listed] = cli_session("list", "--json").json
    run.env |= langfuse.env

    cli_session("push", listed["session_id"], "--turn", 4)

    assert "visitor1@example.com" in repr(langfuse.roots[0].metadata["history"])
    assert details_in(langfuse) == []
