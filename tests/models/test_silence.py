import pytest

from cli_chat.core.errors import ModelError
from cli_chat.core.events import Text


@pytest.fixture
def provider():
    return "openai"


def test_a_reply_that_stalls_is_given_up_and_its_connection_closed(ask, llm):
    llm.reply("One two", hang=True)
    reply = ask.model.stream(ask.hello, max_silence=1)

    assert next(reply) == Text("One")
    with pytest.raises(ModelError, match="timed out after 1 s of silence"):
        next(reply)
    assert llm.hung_up.wait(10)


def test_a_wait_for_quota_past_the_limit_is_not_begun_by_this_call_or_the_next(ask, llm):
    llm.fail(429, headers={"retry-after": "50"})

    for cause in ("HTTP 429", "over its rate limit"):
        with pytest.raises(ModelError, match=cause):
            list(ask.model.stream(ask.hello, max_silence=20))
    assert len(llm.requests) == 1


@pytest.mark.parametrize("stop", [None, "length", "filter"])
def test_a_retry_within_the_limit_is_made_and_the_details_tell_of_a_cut(ask, llm, stop):
    llm.fail(503)
    llm.reply("Some", stop=stop)

    *deltas, details = ask.model.stream(ask.hello, max_silence=20)

    assert Text("Some") in deltas
    assert details.cut_off == bool(stop)
