"""Start-up time is mostly imports, so each kind of run is held to what it may load."""

import pytest

pytestmark = pytest.mark.cold

HEAVY = {"httpx", "redis", "langfuse", "numpy", "rich", "prompt_toolkit", "onnxruntime", "yaml"}
NOT_FOR_A_PLAIN_TURN = HEAVY - {"numpy", "onnxruntime"} | {"huggingface_hub", "jinja2"}
NOT_FOR_A_PLAIN_TURN |= {"sklearn", "scipy", "mcp", "acp", "pydantic", "selectolax"}


def imported_by(run, *command):
    report = run(*command, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    lines = [line for line in report.splitlines() if line.startswith("import time:")]
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "click" in packages
    return packages


@pytest.mark.parametrize("command", ["cli-chat", "cli-site", "cli-session", "cli-eval"])
def test_help(run, command):
    assert imported_by(run, command, "--help") & HEAVY == set()


def test_info(run):
    run("cli-chat", "--click-cta", 1, "-s", "demo")

    assert imported_by(run, "cli-chat", "--info") & (HEAVY | {"sqlite3", "msgspec"}) == set()


def test_a_turn_with_a_model(run, demo, llm):
    run.env |= llm.env
    command = "cli-chat", "How much is it?", "-s", "demo", "--model", "openai:x"
    run(*command)  # it may have to parse the skills' front matter

    assert imported_by(run, *command) & NOT_FOR_A_PLAIN_TURN == set()


@pytest.mark.parametrize("cache", ["damaged", "in the way"])
def test_the_cache_of_front_matter_is_not_needed(run, tmp_path, cache):
    run.env["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    run.write("sites/shop/site.toml", "")
    run.write("sites/shop/skills/cakes/SKILL.md", "---\ndescription: About cakes\n---\nBake.")
    first = run("cli-site", "check", "shop", "--json").json
    entries = list((tmp_path / "cache/cli-chat/front-matter").rglob("?" * 16))
    for entry in entries:
        entry.unlink()
        entry.write_text("{") if cache == "damaged" else entry.mkdir()

    assert entries
    assert run("cli-site", "check", "shop", "--json").json == first
