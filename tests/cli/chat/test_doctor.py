from tests.support.http import free_port


def findings(result):
    return {each["name"]: (each["status"], each["message"]) for each in result.json["checks"]}


def test_with_nothing_set_up_all_is_well(run, demo):
    shown = run("cli-chat", "--doctor").out

    statuses = {line.split()[1]: line.split()[0] for line in shown.splitlines()}
    assert statuses == {
        "workspace": "ok",
        "site": "ok",
        "store": "ok",
        "model": "off",
        "embeddings": "ok",
        "reranker": "ok",
        "langfuse": "off",
    }
    assert not (run.folder / ".chat_session.json").exists()


def test_each_server_is_really_asked(run, llm, redis_url, langfuse):
    run.env |= llm.env | langfuse.env | {"REDIS_URL": redis_url}
    run.env |= {"CLI_CHAT_MODEL": "anthropic:x", "CLI_CHAT_EMBEDDINGS": "openai:small"}

    found = findings(run("cli-chat", "--doctor", "--json"))

    assert found.pop("reranker")[0] == "off"
    assert found.pop("store")[0] == "warn"  # the tests' Redis keeps nothing on disk
    assert {status for status, _ in found.values()} == {"ok"}
    assert [path.rpartition("/")[2] for path in llm.paths] == ["messages", "embeddings"]


def test_every_fault_is_named_with_its_remedy(run, llm):
    run.write("sites/shop/site.toml", "top_k = 'many'")
    run.write("empty/notes.txt", "")
    llm.fail(401, f"Bad key {llm.key}")
    run.env |= llm.env | {
        "REDIS_URL": f"redis://:hunter2hunter2@127.0.0.1:{free_port()}",
        "CLI_CHAT_EMBEDDINGS": "empty",
        "LANGFUSE_PUBLIC_KEY": "pk-alone",
    }

    result = run("cli-chat", "--doctor", "-s", "shop", "--model", "openai:x", "--json", code=1)

    errors = {name: text for name, (status, text) in findings(result).items() if status == "error"}
    assert "cli-site check shop" in errors["site"]
    assert "REDIS_URL" in errors["store"]
    assert "OPENAI_API_KEY" in errors["model"]
    assert "CLI_CHAT_EMBEDDINGS" in errors["embeddings"]
    assert "LANGFUSE_SECRET_KEY" in errors["langfuse"]
    assert "hunter2" not in result.out + result.err
    assert llm.key not in result.out + result.err
