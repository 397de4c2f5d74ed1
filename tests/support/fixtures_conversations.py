"""Stored conversations, and cli-session without the cost of a process."""

from contextlib import closing
from functools import partial

import pytest

from cli_chat.history import open_history


@pytest.fixture
def history(run, make_settings, store_env):
    """Each store in turn. The commands that `run` starts use it too."""
    run.env |= store_env
    with closing(open_history(make_settings(**store_env))) as store:
        yield store


@pytest.fixture
def cli_session(call):
    """Like `run("cli-session", ...)`, but in this process."""
    return partial(call, "cli-session")
