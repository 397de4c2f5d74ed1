import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings as hypothesis_settings

from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from tests.support.commands import OUR_VARIABLES, Shell

# Each module named fixtures_*.py offers its fixtures to every test.
pytest_plugins = [
    f"tests.support.{path.stem}" for path in Path(__file__).parent.glob("support/fixtures_*.py")
]
pytest.register_assert_rewrite(*pytest_plugins)  # before one of them imports another

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
hypothesis_settings.load_profile("seeded")

gc.set_threshold(100_000)  # as the commands do: nearly all that imports make lives to the end
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The developer's own keys and servers must not reach a test.
for variable in [name for name in os.environ if name.startswith(OUR_VARIABLES)]:
    del os.environ[variable]


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    """An empty workspace, which is also the current folder."""
    root = tmp_path / "workspace"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    return Workspace(root)


@pytest.fixture
def make_settings(workspace):
    return lambda **variables: Settings(workspace, "test", variables)


@pytest.fixture
def run(workspace):
    """Runs the installed commands in the workspace."""
    return Shell(workspace.root)
