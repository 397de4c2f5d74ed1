"""Stored conversations, and cli-session without the cost of a process."""

import signal
from contextlib import closing

import pytest
from click.testing import CliRunner

from cli_chat.history import open_history
from tests.support.commands import Result


@pytest.fixture
def history(run, make_settings, store_env):
    """Each store in turn. The commands that `run` starts use it too."""
    run.env |= store_env
    with closing(open_history(make_settings(**store_env))) as store:
        yield store


@pytest.fixture
def cli_session(run, monkeypatch):
    """Like `run("cli-session", ...)`, but in this process."""
    from cli_chat.cli.session import command

    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers

    def invoke(*args, code=0, stdin="", env=None):
        arguments, variables = [str(each) for each in args], run.env | (env or {})
        ended = CliRunner().invoke(command, arguments, stdin, variables, catch_exceptions=False)
        assert ended.exit_code == code, ended.output
        return Result(ended.exit_code, ended.stdout, ended.stderr)

    return invoke
