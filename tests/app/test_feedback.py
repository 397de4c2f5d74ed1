"""What comes back from visitors: ratings."""

from tests.support.fixtures_visitors import Visitor
from tests.support.waiting import wait_until


def test_a_bad_turn_is_found_promoted_and_scored(served, cli_session, store_env, langfuse):
    visitor = Visitor(served(store_env | langfuse.env, trace=True))
    visitor.say("How much is the Team plan?")
    visitor.say("Is there a free trial?")

    replies = [visitor.rate(*each) for each in ((1, "down"), (1, "up"), (2, "down"), (2, "meh"))]
    [found] = cli_session("list", "--rated", "down", "--json").json

    assert [each.status_code for each in replies] == [204, 204, 204, 400]
    assert found["rated_turns"] == [2]
    assert "How much" in cli_session("list", "--rated", "up").out
    promoted = cli_session("promote", found["session_id"], "--to", "bad.jsonl", "--yes")
    assert "Added" in promoted.out
    wait_until(lambda: len(langfuse.scores) == 3)
    first, corrected, second = langfuse.scores
    assert [each["value"] for each in langfuse.scores] == [0, 1, 0]
    assert first["id"] == corrected["id"] != second["id"]
    assert {first["traceId"], second["traceId"]} == {root.trace_id for root in langfuse.roots}
