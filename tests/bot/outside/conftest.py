import json
import sys
from contextlib import ExitStack

import pytest

from cli_chat import Chatbot
from tests.bot.outside.support import acp_bot


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def open_bot(workspace):
    with ExitStack() as stack:
        yield lambda bot, site="demo", **options: stack.enter_context(
            Chatbot(site, bot=bot, **options)
        )


@pytest.fixture
def bare(run):
    """The name of a bot that follows a script; see bare_agent.py."""
    return lambda script: acp_bot("bare_agent.py", run.write("script.json", json.dumps(script)))


@pytest.fixture(scope="session")
def sdk_chatbot(tmp_path_factory):
    """One process for many tests, since the SDK is slow to import."""
    root = tmp_path_factory.mktemp("agent")
    with Chatbot("demo", bot=acp_bot("sdk_agent.py"), workspace=root) as chatbot:
        yield chatbot
