def test_each_dataset_is_an_experiment_of_its_own(run, call, demo, langfuse):
    run.env |= langfuse.env
    for name in "ab":
        langfuse.add_item(name, {"input": "How much is Team?", "metadata": {"contains": ["$49"]}})
    run.write(
        "c.jsonl",
        '{"id": "item-1", "turns": [{"cta": 1}, {"query": "a@b.org", "contains": "http"}]}',
    )

    call("cli-eval", "-s", "demo", "--dataset", "a", "--dataset", "b", "--dataset", "c.jsonl")

    first, _, scenario = roots = langfuse.roots
    assert [(each["experiment.dataset.id"], each["experiment.item.id"]) for each in roots] == [
        (langfuse.datasets["a"]["id"], "item-1"),
        (langfuse.datasets["b"]["id"], "item-2"),
        (None, "item-1"),
    ]
    assert len({each["experiment.id"] for each in roots}) == 3
    assert {each["environment"] for each in langfuse.spans} == {"sdk-experiment"}
    assert first["experiment.item.metadata"] == {"contains": ["$49"]}
    assert scenario.metadata["state"]["booking"]["step"] == "awaiting_email"
    assert len(scenario.metadata["history"]) == 2


def test_what_was_stopped_the_verdict_and_the_cost_are_scores(run, call, demo, langfuse, llm):
    run.env |= langfuse.env | llm.env
    langfuse.add_item("cases", {"input": "How much is the Team plan?", "expected_output": "Free"})
    llm.reply("It is $47 [1].", usage=(1000, 100))
    llm.reply("Ask us.", usage=(1000, 100))
    llm.reply('{"correct": true, "reason": "Near enough."}')

    call("cli-eval", "-s", "demo", "--dataset", "cases", "--model", "openai:gpt-4o")

    scores = {s["name"]: (s["value"], s.get("comment")) for s in langfuse.scores if "traceId" in s}
    assert scores["unsupported"] == (1, "amount: $47")
    assert scores["judge"] == (1, "Near enough.")
    assert scores["cost"] == (0.007, None)
    costs = [
        span["observation.cost_details"] for span in langfuse.spans if span.type == "generation"
    ]
    assert costs == [{"total": 0.0035}] * 2
