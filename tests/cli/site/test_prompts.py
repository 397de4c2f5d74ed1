from cli_chat.site.catalog import init_site


def outcomes(result):
    return {row["name"]: row["outcome"] for row in result.json["prompts"]}


def test_a_prompt_is_pushed_edited_in_langfuse_used_and_pulled(run, call, demo, langfuse, llm):
    run.env |= langfuse.env | llm.env
    assert (
        "cli-site init demo --from demo"
        in call("cli-site", "prompts", "pull", "demo", code=1).error
    )
    init_site(demo, "demo", "demo")
    own = run.write("sites/demo/prompts/answer.md", "Mine. {{passages}}\r\n")
    langfuse.add_prompt("demo-answer", "Older", "production")["config"] = {"temperature": 0}
    langfuse.add_prompt("demo-legacy", "Same", "production")
    run.write("sites/demo/prompts/legacy.md", "Same")

    pushed = outcomes(call("cli-site", "prompts", "push", "demo", "--env", "production", "--json"))
    assert (pushed["demo-answer"], pushed["demo-legacy"]) == ("pushed", "unchanged")
    newest = langfuse.prompts["demo-answer"][-1]
    assert (newest["prompt"], newest["config"]) == ("Mine. {{passages}}\n", {"temperature": 0})

    langfuse.add_prompt("demo-answer", "Speak like a pirate. {{passages}}", "production")
    ask = ("How much is the Team plan?", "-s", "demo", "--model", "openai:x", "--env", "production")
    call("cli-chat", *ask, "--trace")
    assert llm.prompt().startswith("Speak like a pirate. <passage")
    [generation] = [span for span in langfuse.spans if span.type == "generation"]
    assert generation["observation.prompt.name"] == "demo-answer"
    assert generation["observation.prompt.version"] == 3
    assert "local" not in generation["trace.tags"]

    pulled = call("cli-site", "prompts", "pull", "demo", "--json")
    assert [name for name, what in outcomes(pulled).items() if what != "unchanged"] == [
        "demo-answer"
    ]
    assert own.read_text() == "Speak like a pirate. {{passages}}"
    [kept] = demo.data.glob("replaced-prompts/*")
    assert kept.read_bytes() == b"Mine. {{passages}}\r\n"
    assert kept.name in pulled.err


def test_a_packaged_prompt_is_copied_once_for_editing(call, workspace):
    call("cli-site", "init", "shop")

    assert "judge" in call("cli-site", "prompts", "copy", "shop", "judg", code=1).error
    call("cli-site", "prompts", "copy", "shop", "judge")

    copy = workspace.sites / "shop/prompts/judge.md"
    assert "correct" in copy.read_text()
    copy.write_text("Mine")
    assert "exists" in call("cli-site", "prompts", "copy", "shop", "judge", code=1).error
    assert copy.read_text() == "Mine"


def test_promoting_a_prompt_moves_the_label(run, call, workspace, langfuse):
    run.env |= langfuse.env
    call("cli-site", "init", "shop")
    run.write("sites/shop/prompts/answer.md", "Mine")
    call("cli-site", "prompts", "push", "shop", "--label", "staging")
    [staged] = langfuse.prompts["shop-answer"]
    staged["config"] = {"temperature": 0}
    langfuse.add_prompt("shop-answer", "A later draft")

    pushed = call("cli-site", "prompts", "push", "shop", "--label", "production", "--json")

    assert set(outcomes(pushed).values()) == {"labelled"}
    assert len(langfuse.prompts["shop-answer"]) == 2
    assert (staged["labels"], staged["config"]) == (["staging", "production"], {"temperature": 0})


def test_a_composed_prompt_stays_composed_through_an_edit(run, call, workspace, langfuse):
    run.env |= langfuse.env | {"CLI_CHAT_PROMPT_LABEL": "production"}
    call("cli-site", "init", "shop")
    tag = "@@@langfusePrompt:name=tone|label=production@@@"
    langfuse.add_prompt("tone", "Be kind.", "production")
    langfuse.add_prompt("shop-answer", f"{tag} Be brief.", "production")
    push, file = ("cli-site", "prompts", "push", "shop"), "sites/shop/prompts/answer.md"

    call("cli-site", "prompts", "pull", "shop")
    assert (run.folder / file).read_text() == "Be kind. Be brief."
    assert outcomes(call(*push, "--json"))["shop-answer"] == "unchanged"
    run.write(file, "Be kind. Be thorough.")
    call(*push)
    run.write(file, "Be curt. Be thorough.")

    assert "includes the prompt tone" in call(*push, code=1).error
    assert langfuse.prompts["shop-answer"][-1]["prompt"] == f"{tag} Be thorough."
