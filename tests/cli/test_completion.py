import subprocess
from importlib import import_module

import pytest
from click.shell_completion import ShellComplete

from tests.history.support import turn
from tests.support.commands import BIN
from tests.support.http import free_port


def offered(line):
    """What Tab offers at the end of the line."""
    program, *words, typed = line.split(" ")
    command = import_module(f"cli_chat.cli.{program.removeprefix('cli-')}").command
    return [
        each.value for each in ShellComplete(command, {}, program, "").get_completions(words, typed)
    ]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cli-chat --cont", ["--continue", "--context"]),
        ("cli-chat Hi -s ", ["demo", "shop"]),
        ("cli-chat --env st", ["staging"]),
        ("cli-chat --feature model_classifier=t", ["model_classifier=true"]),
        ("cli-site sync s", ["shop"]),
        ("cli-site check d", ["demo"]),
        ("cli-site prompts pull s", ["shop"]),
        ("cli-eval --type sk", ["skill-selector"]),
        ("cli-eval --site s", ["shop"]),
        ("cli-session ex", ["export"]),
        ("cli-session list --site s", ["shop"]),
    ],
)
def test_options_and_sites(run, line, expected):
    run.write("sites/shop/site.toml", "")
    run.write("sites/s$(echo)/site.toml", "")

    assert offered(line) == expected


def test_ids(run, history, store_env):
    run.write(".env.staging", "".join(f"{key}={value}" for key, value in store_env.items()))
    for session_id in ("user-1", "user-2", "other"):
        history.append([turn(1, session_id)])

    for start in ("cli-chat --env staging --session", "cli-session delete --env staging other"):
        assert offered(f"{start} us") == ["user-1", "user-2"]


@pytest.mark.parametrize("damaged", [".cli-chat/history.sqlite3", ".env", ".chat_session.json"])
def test_it_changes_no_file(run, workspace, damaged):
    run.write(damaged, b"\xff" * 200)
    before = set(workspace.root.rglob("*"))

    assert offered("cli-session show ") == []
    assert set(workspace.root.rglob("*")) == before


def test_in_bash_with_redis_down(run, workspace):
    script = """
        eval "$(_CLI_CHAT_COMPLETE=bash_source cli-chat)"
        COMP_CWORD=2
        for option in --session --site; do
            COMP_WORDS=(cli-chat $option "")
            _cli_chat_completion cli-chat
        done
        echo "${COMPREPLY[@]}"
    """
    env = run.environment({"REDIS_URL": f"redis://127.0.0.1:{free_port()}"})
    env["PATH"] = f"{BIN}:{env['PATH']}"

    result = subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)

    assert (result.stdout, result.stderr) == ("demo\n", "")
    assert list(workspace.root.iterdir()) == []
