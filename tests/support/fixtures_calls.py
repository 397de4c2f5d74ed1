"""`call`: the commands without the cost of a process, for permutations."""

import signal
import sys
from importlib import import_module

import pytest
from click.testing import CliRunner

from tests.support.commands import Result


@pytest.fixture
def call(run, monkeypatch):
    """Like `run`, and with its variables, but in this process."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # pytest keeps its own handlers
    monkeypatch.setattr(sys, "path", list(sys.path))  # a Python bot adds its folders

    def invoke(name, *args, code=0, stdin="", env=None):
        command = import_module(f"cli_chat.cli.{name.removeprefix('cli-')}").command
        arguments, variables = [str(each) for each in args], run.env | (env or {})
        ended = CliRunner().invoke(command, arguments, stdin, variables, catch_exceptions=False)
        assert code is None or ended.exit_code == code, ended.output
        return Result(ended.exit_code, ended.stdout, ended.stderr)

    return invoke
