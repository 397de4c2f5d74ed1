"""The packaged demo site, indexed once for all the tests of a process."""

import shutil

import pytest

from cli_chat import Chatbot


@pytest.fixture(scope="session")
def warm_caches(tmp_path_factory):
    root = tmp_path_factory.mktemp("warm")
    with Chatbot("demo", workspace=root) as bot:
        assert bot.prompt("How much is the Team plan?").notices == []
    return root / ".cli-chat"


@pytest.fixture
def demo(workspace, warm_caches):
    """The test's workspace, with the demo's index and the built-in classifier already made."""
    shutil.copytree(warm_caches, workspace.data, dirs_exist_ok=True)
    return workspace


@pytest.fixture
def bot(demo):
    with Chatbot("demo") as chatbot:
        yield chatbot


@pytest.fixture
def chat(run, demo):
    """Runs cli-chat with --json, and gives the Turn."""
    return lambda *args, **options: run("cli-chat", "--json", *args, **options).json
