import json

import pytest

from cli_chat.core.messages import CacheHint, Message
from cli_chat.models.prompt_cache import takes_openai_marks

FIXED, VARYING = "The rules and the site.\n\n", "This turn."


def messages(whole_site):
    system = Message("system", FIXED + VARYING, cache=CacheHint(len(FIXED), whole_site))
    return [system, Message("user", "Hi")]


def system_of(request):
    return request.get("system") or (request.get("messages") or request["input"])[0]["content"]


@pytest.mark.parametrize("whole_site", [True, False])
def test_the_fixed_part_is_a_marked_block_of_its_own(connect, llm, provider, whole_site):
    connect("gpt-5.6")(messages(whole_site))

    [request] = llm.requests
    fixed, varying = system_of(request)
    assert (fixed["text"], varying["text"]) == (FIXED, VARYING)
    mark = "cache_control" if provider == "anthropic" else "prompt_cache_breakpoint"
    assert fixed.keys() - varying.keys() == {mark}
    is_explicit = request.get("prompt_cache_options") == {"mode": "explicit"}
    assert is_explicit == (provider != "anthropic" and not whole_site)


def test_a_refused_mark_is_dropped_for_good(connect, llm):
    ask = connect("gpt-5.6")
    llm.fail(400, "Unknown parameter: 'prompt_cache_breakpoint' or 'cache_control'")

    ask(messages(False))
    ask(messages(False))

    assert ["cache" in json.dumps(each) for each in llm.requests] == [True, False, False]
    assert system_of(llm.requests[-1]) == FIXED + VARYING


def test_only_openai_models_from_5_6_on_are_marked():
    later = ["gpt-5.6", "openai/gpt-5.10-mini", "gpt-6"]
    others = ["gpt-5.5", "gpt-5-mini", "gpt-4o", "gpt-35-turbo", "gpt-oss-20b", "llama3.2"]

    assert [name for name in later + others if takes_openai_marks(name)] == later


def test_tokens_read_from_and_written_to_the_cache_have_their_own_prices(connect, llm):
    ask = connect("claude-sonnet-4-5")
    llm.reply(usage=(6000, 100), cached=2000, cache_written=3000)

    ask()

    assert (ask.details.cached_tokens, ask.details.cache_write_tokens) == (2000, 3000)
    assert ask.details.cost == pytest.approx((1000 * 3 + 2000 * 0.3 + 3000 * 3.75 + 100 * 15) / 1e6)


@pytest.mark.parametrize(
    ("asked", "replied", "cost"), [("mine", "gpt-4o-2024-08-06", 0.0035), ("llama3", "", None)]
)
def test_the_model_that_replies_sets_the_price(connect, llm, asked, replied, cost):
    ask = connect(asked)
    llm.reply(usage=(1000, 100), model=replied)

    ask()

    assert ask.details.cost == cost
