"""scripts/ensure-redis.sh, on a PATH that holds only stand-ins for the package managers."""

import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "ensure-redis.sh"


@pytest.fixture
def root(tmp_path):
    root = tmp_path / "a project"
    for folder in ("bin", "scripts"):
        (root / folder).mkdir(parents=True)
    shutil.copy(SCRIPT, root / "scripts")
    for tool in ("dirname", "env", "mkdir", "cp"):
        (root / "bin" / tool).symlink_to(shutil.which(tool))
    provide(root, "id", "echo 0")
    return root


def provide(root, name, body):
    (root / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
    (root / "bin" / name).chmod(0o755)


def ensure(root):
    script, env = root / "scripts" / SCRIPT.name, {"PATH": str(root / "bin")}
    return subprocess.run([script], env=env, capture_output=True, text=True)


def test_the_one_on_the_path_is_used(root):
    provide(root, "redis-server", "")
    provide(root, "apt-get", "echo Installing")
    result = ensure(root)
    assert (result.stdout, result.stderr) == (f"{root}/bin\n", "")


@pytest.mark.parametrize("manager", ["apt-get", "dnf", "apk", "brew"])
def test_the_systems_manager_installs_it(root, manager):
    provide(root, manager, 'echo Chatter; cp "$0" "$PATH/redis-server"')
    assert ensure(root).stdout == f"{root}/bin\n"


def test_without_root_it_comes_from_conda_forge_once(root):
    provide(root, "id", "echo 1000")
    provide(root, "sudo", 'echo "sudo $1"; exit 1')
    provide(root, "apt-get", "")
    provide(root, "micromamba", 'mkdir -p "$4/bin"; cp "$0" "$4/bin/redis-server"')
    first, second = ensure(root), ensure(root)
    assert first.stdout == second.stdout == f"{root}/.tools/redis/bin\n"
    assert "sudo -n" in first.stderr
    assert second.stderr == ""


def test_a_failure_says_what_to_do(root):
    result = ensure(root)
    assert (result.returncode, result.stdout) == (1, "")
    assert "put redis-server on PATH" in result.stderr
