"""The warm worker. `pytest --warm` runs every command through one."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.commands import BIN
from tests.support.waiting import wait_until


def pytest_addoption(parser):
    parser.addoption("--warm", action="store_true", help="run commands through the warm worker")


def pytest_configure(config):
    config.addinivalue_line("markers", "cold: about the process itself, so never run warm")


@contextmanager
def own_workers():
    """The variables for workers that nobody else uses. A socket's path must be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        variables = {"CLI_CHAT_WARM": "1", "XDG_RUNTIME_DIR": folder}
        try:
            yield variables
        finally:
            _run("--stop-worker", variables)


def start_worker(variables):
    """Returns its socket, once it listens."""
    _run("--version", variables)
    folder = Path(variables["XDG_RUNTIME_DIR"])
    return wait_until(lambda: next(filter(Path.is_socket, folder.glob("*/*")), None), seconds=60)


def _run(option, variables):
    command = [BIN / "cli-chat", option]
    subprocess.run(command, env=os.environ | variables, check=True, capture_output=True)


@pytest.fixture(scope="session")
def shared_worker():
    with own_workers() as variables:
        start_worker(variables)
        yield variables


@pytest.fixture(autouse=True)
def _warm_if_asked(request, monkeypatch):
    if request.config.option.warm and not request.node.get_closest_marker("cold"):
        for name, value in request.getfixturevalue("shared_worker").items():
            monkeypatch.setenv(name, value)
