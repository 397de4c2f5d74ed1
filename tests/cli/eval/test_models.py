"""cli-eval with a model: the judge, cassettes, overlap and Ctrl-C."""

import json
import signal
import threading

import pytest

from tests.support.commands import finish
from tests.support.fixtures_models import Raw, Reply
from tests.support.waiting import wait_until

MODEL = ("--site", "demo", "--model", "openai:bot")
RIGHT = '{"reason": "The same.", "correct": true}'


@pytest.fixture(autouse=True)
def _with_a_model(run, llm):
    run.env |= llm.env


def questions(number):
    return [
        {"id": f"q{n}", "query": f"How much is the Team plan for {n} shops?", "contains": "reply"}
        for n in range(number)
    ]


def test_a_judge_is_read_leniently_and_asked_once_more(call, dataset, parrot, llm):
    cut = '{"reason": "The answer gi'
    wrong = '{"reason": "No price.", "correct": false}'
    for reply in (f"```json\n{RIGHT}\n```", cut, RIGHT, cut, cut, wrong):
        llm.reply(reply)
    items = [{"id": id, "query": f"{id} {{{{site_title}}}}", "response": "$49"} for id in "abcd"]
    items.append({"id": "e", "query": "e", "response": "e", "contains": "$49"})

    judged = call(*dataset(*items), *parrot, "--judge", "anthropic:j", "--concurrency", 1, code=1)

    statuses = [item["status"] for item in judged.json["items"]]
    assert statuses == ["pass", "pass", "error", "fail", "fail"]
    assert judged.json["metrics"] == {"pass_rate": 0.4, "accuracy": 0.4, "checks": 0}
    assert "The judge gave no verdict" in judged.error
    assert "No price." in judged.err
    assert len(llm.requests) == 6
    case = json.loads(llm.prompt(0).splitlines()[-1])
    assert (case["expected"], case["actual"]) == ("$49", "a {{site_title}}")


def test_repeats_are_recorded_once_each(run, call, demo, dataset, llm):
    answers = iter(["One [1].", "Two [1].", "Three [1]."])
    llm.respond = lambda body: RIGHT if body["model"] == "judge" else next(answers)
    command = dataset({"query": "How much is the Team plan?", "response": "$49"})
    command += (*MODEL, "--judge", "openai:judge", "--repeat", 3, "--cassette", "tape.json")

    recorded = call(*command, "--record").json
    assert sorted(request["model"] for request in llm.requests) == ["bot"] * 3 + ["judge"] * 3
    run.env.clear()
    played = call(*command).json

    def answers_of(run):
        return [item["turn"]["response"] for item in run["items"]]

    assert len(llm.requests) == 6
    assert answers_of(played) == answers_of(recorded)
    assert len(set(answers_of(played))) == 3


def test_the_summary_gives_the_cost_and_a_cassette_needs_no_judge(run, call, demo, dataset, llm):
    llm.respond = lambda _: "A reply"
    command = dataset(*({"query": each["query"], "response": "A reply"} for each in questions(2)))
    command += ("--site", "demo", "--model", "openai:gpt-4o", "--cassette", "tape.json")

    recorded = call(*command, "--record")
    run.env.clear()
    played = call(*command, "--judge", "openai:other")

    cost = sum(item["turn"]["cost"] for item in recorded.json["items"])
    assert recorded.json["cost"] == cost > 0
    assert f"Cost of the answers: ${cost:.4f} (" in recorded.err
    assert (played.json["cost"], len(llm.requests)) == (0, 2)


def test_eight_items_wait_for_the_model_at_once(call, demo, dataset, llm):
    together = threading.Barrier(8, timeout=60)
    llm.respond = lambda _: together.wait() * " " + "A reply"

    result = call(*dataset(*questions(16)), *MODEL, "--concurrency", 8, "--threshold", 1).json

    assert [item["id"] for item in result["items"]] == [f"q{n}" for n in range(16)]
    assert len(llm.requests) == 16


def test_a_classifier_run_asks_for_no_answer(call, demo, dataset, llm):
    command = dataset({"query": "How much is the Team plan?", "skills": ["pricing"]})

    [item] = call(*command, *MODEL, "--type", "skill-selector").json["items"]

    assert item["turn"]["ranking"]["skills"][0]["name"] == "pricing"
    assert (item["turn"]["response"], llm.requests) == ("", [])


def test_ctrl_c_leaves_a_run_that_resume_finishes(run, call, demo, dataset, llm):
    llm.respond = lambda _: Reply("A reply", hang=len(llm.requests) > 2)
    process = run.start(*dataset(*questions(5)), *MODEL, "--concurrency", 1)
    assert llm.hanging.wait(120)
    [saved] = demo.data.glob("runs/*.jsonl")
    wait_until(lambda: saved.read_bytes().count(b"\n") == 3, seconds=60)

    process.send_signal(signal.SIGINT)
    stopped = finish(process, 130)
    llm.respond = lambda _: "A reply"
    resumed = call("cli-eval", "--resume").json

    assert stopped.out == ""
    assert f"cli-eval --resume {resumed['run_id']}" in stopped.err
    assert [item["status"] for item in resumed["items"]] == ["pass"] * 5
    assert len(llm.requests) == 6


def test_local_prompt_overrides_the_source(run, call, dataset, parrot, llm, langfuse):
    langfuse.add_prompt("parrot-judge", "Grade as Langfuse says.", "production", "test")
    run.write("sites/parrot/prompts/judge.md", "Grade as the file says.")
    run.env |= langfuse.env | {"IX_PROMPT_SOURCE": "langfuse"}
    llm.respond = lambda _: RIGHT
    command = (*dataset({"query": "Hi", "response": "Hello"}), *parrot, "--judge", "openai:judge")

    call(*command, "--env", "production")
    call(*command, "--env", "production", "--local-prompt")

    assert "as Langfuse says" in llm.prompt(0)
    assert "as the file says" in llm.prompt(1)


@pytest.mark.parametrize(
    ("status", "message", "whose"),
    [(401, "Wrong key", "bot"), (429, "insufficient_quota", "judge")],
)
def test_a_refused_key_or_spent_quota_stops_the_run(
    call, demo, dataset, llm, status, message, whose
):
    def respond(body):
        if body["model"] == whose and len(llm.requests) > 4:
            return Raw({"error": {"message": message}}, status)
        return RIGHT

    llm.respond = respond
    items = [
        {"id": str(n), "query": f"How much is it for {n}?", "response": "$49"} for n in range(20)
    ]

    stopped = call(*dataset(*items), *MODEL, "--judge", "openai:judge", "--concurrency", 2, code=1)
    assert len(llm.requests) < 12
    llm.respond = lambda _: RIGHT
    resumed = call("cli-eval", "--resume").json

    assert f"openai:{whose} answered HTTP {status}: {message}" in stopped.error
    assert f"cli-eval --resume {resumed['run_id']}" in stopped.err
    assert [item["status"] for item in resumed["items"]] == ["pass"] * 20


def test_a_refused_embeddings_key_stops_the_run_though_keywords_could_serve(
    call, run, demo, dataset, llm
):
    run.env["CLI_CHAT_EMBEDDINGS"] = "openai:small"
    llm.fail(401, "Wrong key", times=100)
    unclassified = ("--site", "demo", "--agentic-system", "legacy", "--concurrency", 1)

    stopped = call(*dataset(*questions(20)), *unclassified, code=1)

    assert "openai:small answered HTTP 401: Wrong key" in stopped.error
    assert "cli-eval --resume" in stopped.err
    assert len(llm.requests) < 10
