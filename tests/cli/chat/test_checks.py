"""--expect, --rank, -p, -r and the context options."""

import stat

PRICE = ("How much is the Team plan?", "-s", "demo")


def test_expectations_that_hold(run, demo):
    run(
        "cli-chat",
        *PRICE,
        *("--expect", "$49", "--expect", "TEAM", "--expect-not", "bicycle"),
        *("--expect-intent", "learn", "--expect-skill", "pricing"),
        *("--expect-source", "pricing", "--expect-answered"),
    )


def test_each_miss_shows_expected_and_actual(run, demo):
    result = run(
        "cli-chat",
        *PRICE,
        *("--expect", "$7", "--expect-not", "$49", "--expect-intent", "SUPPORT"),
        *("--expect-skill", "comparison", "--expect-source", "security"),
        code=1,
    )

    misses = [line.split("Actual:") for line in result.err.splitlines() if "Expected" in line]
    pairs = [("$7", "$49"), ("$49", "$49"), ("SUPPORT", "LEARN"), ("comparison", "pricing")]
    for (expected, actual), miss in zip([*pairs, ("security", "pricing")], misses, strict=True):
        assert expected in miss[0]
        assert actual in miss[1]
    assert "$49" in result.out


def test_expecting_an_answer(run, demo):
    result = run("cli-chat", "Do you sell bicycles?", "-s", "demo", "--expect-answered", code=1)

    assert "not answered" in result.error


def test_rank_shows_every_score_and_keeps_nothing(run, demo):
    shown = run("cli-chat", *PRICE, "--rank").out

    for name in ("LEARN", "CONTEXT", "SUPPORT", "OFFTOPIC", "pricing", "comparison"):
        assert name in shown
    assert shown.count("threshold") == 2
    assert "$49" not in shown
    assert [path.name for path in demo.root.iterdir()] == [".cli-chat"]


def test_the_models_traffic_goes_to_standard_error(run, demo, llm):
    llm.reply("Raw [77] reply")

    result = run("cli-chat", *PRICE, "--model", "openai:x", "-p", "-r", env=llm.env)

    assert "<passage" in result.err
    assert "Raw [77] reply" in result.err
    assert result.out == "Raw reply\n"


def test_context_is_kept_privately_and_a_run_adds_to_it(run, workspace):
    run("cli-chat", "--set-context", "user=ann,tags=a,b, authToken=t0ps3cret")

    shown = run("cli-chat", "--show-context", "--context", "user=bob,plan=team").out

    assert shown == "user=bob\ntags=a,b\nauthToken=***\nplan=team\n"
    assert run("cli-chat", "--show-context", "--json").json["user"] == "ann"
    assert stat.S_IMODE((workspace.data / "context.json").stat().st_mode) == 0o600
    run("cli-chat", "--set-context", "clear")
    assert run("cli-chat", "--show-context", "--json").json == {}


def test_only_the_keys_of_the_context_are_recorded(run, demo, llm):
    run("cli-chat", "--set-context", "api_key=t0ps3cret")
    options = ("--model", "openai:x", "--context", "user=zebedee", "--json", "--debug")

    result = run("cli-chat", "Is t0ps3cret my key?", "-s", "demo", *options, env=llm.env)

    assert result.json["context_keys"] == ["api_key", "user"]
    log = (demo.root / "logs/chat-latest.log").read_text()
    for value in ("t0ps3cret", "zebedee"):
        assert value not in result.out + result.err + log + llm.prompt()
