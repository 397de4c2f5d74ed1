"""What is particular to the worker. `make test` also runs the command tests through it."""

import json
import os
import shutil
import signal
import stat
from pathlib import Path

import pytest

import cli_chat
from tests.support.commands import finish
from tests.support.fixtures_warm import own_workers, start_worker
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cold

PROBE = """
import json, os, sys
import cli_chat

def reply(message, history):
    return json.dumps({
        "pid": os.getpid(),
        "version": cli_chat.__version__,
        "folder": os.getcwd(),
        "colour": os.environ.get("COLOUR"),
        "umask": os.umask(0o077),
        "read": open(message).read() if message.startswith("/dev/fd") else None,
        "edition": 1,
    })
"""


def probe(run, message="Hello", **options):
    """What a run sees of its process, and whether that is a fork of the worker."""
    if not (run.folder / "probe.py").exists():
        run.write("probe.py", PROBE)
    arguments = [message, "--site", "demo", "--bot", "python:probe:reply", "--json"]
    process = run.start("cli-chat", *arguments, **options)
    seen = json.loads(finish(process).json["response"])
    return seen | {"warm": seen["pid"] != process.pid}


@pytest.fixture
def warm(run, shared_worker):
    run.env |= shared_worker


@pytest.fixture
def own(run):
    with own_workers() as variables:
        run.env |= variables
        yield run.env


def test_a_fork_takes_on_the_caller(run, warm):
    read, write = os.pipe()
    os.write(write, b"passed on")
    os.close(write)

    first = probe(run, f"/dev/fd/{read}", env={"COLOUR": "red"}, umask=0o027, pass_fds=[read])
    os.close(read)
    run.write("probe.py", PROBE.replace('"edition": 1', '"edition": 2'))
    second = probe(run)

    assert first["warm"] is second["warm"] is True
    assert (first["folder"], first["umask"]) == (str(run.folder), 0o027)
    assert (first["read"], first["colour"], first["edition"]) == ("passed on", "red", 1)
    assert (second["colour"], second["edition"]) == (None, 2)


@pytest.mark.parametrize("option", ["--version", "--help", "--misspelt"])
def test_it_prints_and_exits_as_a_cold_run_does(run, shared_worker, option):
    cold = run("cli-site", option, code=None)

    assert run("cli-site", option, code=None, env=shared_worker) == cold


def test_a_killed_caller_takes_its_fork_along(run, warm, demo, llm):
    llm.reply(hang=True)
    process = run.start("cli-chat", "Hi", "-s", "demo", "--model", "openai:x", env=llm.env)
    assert llm.hanging.wait(60)

    process.kill()

    finish(process, code=-signal.SIGKILL)
    assert llm.hung_up.wait(30)


def test_it_is_private_never_stale_and_can_be_stopped(run, own, tmp_path):
    source = tmp_path / "code/cli_chat"
    shutil.copytree(Path(cli_chat.__file__).parent, source)
    own["PYTHONPATH"] = str(source.parent)
    socket = start_worker(own)
    assert stat.S_IMODE(socket.stat().st_mode) & 0o077 == 0
    assert stat.S_IMODE(socket.parent.stat().st_mode) == 0o700
    assert probe(run)["warm"]

    with (source / "__init__.py").open("a") as file:
        file.write("__version__ = 'edited'\n")
    assert probe(run)["version"] == "edited"
    wait_until(lambda: probe(run)["warm"])
    assert probe(run)["version"] == "edited"

    assert "Stopped" in run("cli-chat", "--stop-worker").err
    assert "No warm worker" in run("cli-chat", "--stop-worker").err


def test_it_leaves_when_idle(run, own):
    socket = start_worker(own | {"CLI_CHAT_WARM_IDLE": "1"})

    wait_until(lambda: not socket.exists())

    assert "No warm worker" in run("cli-chat", "--stop-worker").err


def test_a_folder_that_others_can_open_is_not_used(run, own):
    folder = Path(own["XDG_RUNTIME_DIR"], f"cli-chat-{os.geteuid()}")
    folder.mkdir()
    folder.chmod(0o777)

    assert not probe(run)["warm"]

    assert list(folder.iterdir()) == []
    folder.chmod(0o700)
