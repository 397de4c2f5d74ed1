"""Langfuse's "Add to dataset", pressed on our own observations."""

import json

import pytest

from cli_chat.core.errors import FileError
from cli_chat.evals.datasets.item import parse_item
from tests.support.fixtures_models import Reply


def parsed(item):
    return parse_item({key: item[key] for key in ("input", "expectedOutput", "metadata")}, "cases")


def test_every_observation_makes_an_item_that_passes_unchanged(run, call, demo, langfuse, llm):
    def respond(body):
        if "tools" in body and body["messages"][-1]["role"] != "tool":
            return Reply(tool_calls=[(body["tools"][0]["function"]["name"], {})])
        return "[unknown] The site does not say."

    llm.respond = respond
    run.env |= langfuse.env | llm.env | {"CLI_CHAT_MODEL": "openai:x"}
    call("cli-chat", "--click-cta", 1, "-s", "demo", "--trace")
    call("cli-chat", "ann@example.org", "-c", "--trace")
    call("cli-chat", "How many hours is 9:00 to 17:00?", "-c", "--open", "--trace")
    spans = list(langfuse.spans)
    for number, span in enumerate(spans):
        langfuse.add_to_dataset("cases", span, flat=number % 2)

    result = call(
        "cli-eval", "--dataset", "cases", "--judge", "none", "--trace", "no", "--json"
    ).json

    assert {"agent", "chain", "retriever", "generation", "tool"} <= {span.type for span in spans}
    assert [item["status"] for item in result["items"]] == ["pass"] * len(spans)
    replies = {root.output["response"] for root in langfuse.roots}
    assert {item["expected_output"]["response"] for item in result["items"]} == replies
    awaiting = langfuse.roots[1].metadata
    steps = [awaiting[name]["booking"]["step"] for name in ("state", "state_after")]
    assert (steps, len(awaiting["history"])) == (["awaiting_email", "complete"], 2)


def test_what_is_edited_in_the_form_counts(run, call, demo, langfuse, llm):
    run.env |= langfuse.env | llm.env
    call("cli-chat", "How much is it?", "-s", "demo", "--model", "openai:x", "--trace")
    spans = {span.name: span for span in langfuse.spans}

    def add(name, **edits):
        return parsed(langfuse.add_to_dataset("cases", spans[name], **edits))

    right = {"role": "assistant", "content": "$49"}
    assert add("answer-generation", expected_output=right).response == "$49"
    assert add("chat-turn", input={"query": "Price?"}).query == "Price?"
    relabelled = add("classify", expected_output={"intent": "SUPPORT", "skills": []})
    assert (relabelled.intent, relabelled.response) == ("SUPPORT", None)
    with pytest.raises(FileError):
        add("retrieve", expected_output=spans["retrieve"].output[:1])
    as_text = {key: json.dumps(value) for key, value in spans["chat-turn"].metadata.items()}
    assert add("chat-turn", metadata=as_text) == add("chat-turn")
