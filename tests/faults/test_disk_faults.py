"""A workspace that cannot be written, or not in every way, and output that cannot be."""

import ctypes
import os
import resource
import subprocess
from contextlib import suppress

import pytest

from tests.faults.support import ASK, GO_ON, files_in, first_turn, write_shop
from tests.support.commands import finish

PR_CAPBSET_DROP, CAP_DAC_OVERRIDE = 24, 1


def succeeds(*command):
    with suppress(FileNotFoundError):
        return subprocess.run(command, capture_output=True).returncode == 0
    return False


@pytest.fixture
def fill_disk(workspace):
    """The workspace is a small tmpfs if one can be mounted; else files are given a size limit.

    Calling it uses up the space, and gives the options for `run`.
    """
    root = workspace.root
    if not succeeds("mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", root):
        yield lambda: {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))}
        return

    def fill():
        with pytest.raises(OSError, match="No space"):
            (root / "ballast").write_bytes(bytes(3_000_000))
        return {}

    yield fill
    assert succeeds("umount", root)


def assert_shown_and_stored_if_possible(result, history):
    """SQLite is in the workspace. Redis is not, so there only the log and the state file suffer."""
    assert "$49" in result.out
    assert ".chat_session.json" in result.err or "not stored" in result.error
    if history.name == "sqlite":
        assert (result.code, history.summary("a").turn_count) == (1, 1)
        assert "history.sqlite3" in result.error
    else:
        assert (result.code, history.summary("a").turn_count) == (0, 2)


def test_a_full_disk(fill_disk, run, history, workspace):
    write_shop(run)
    run(*ASK)
    state = (workspace.root / ".chat_session.json").read_bytes()

    result = run(*GO_ON, code=None, **fill_disk())

    assert_shown_and_stored_if_possible(result, history)
    assert (workspace.root / ".chat_session.json").read_bytes() == state
    assert list(workspace.root.rglob("*.tmp")) == []
    (workspace.root / "ballast").unlink(missing_ok=True)
    assert run(*GO_ON, "--json").json["notices"] == []


def obey_modes():
    """Root ignores a file's mode, unless it starts without this capability."""
    if os.getuid() == 0:
        assert ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) == 0


@pytest.fixture
def make_read_only(workspace):
    yield lambda: subprocess.run(["chmod", "-R", "a-w", workspace.root], check=True)
    subprocess.run(["chmod", "-R", "u+w", workspace.root], check=True)


def test_a_read_only_workspace(run, shop, history, workspace, make_read_only):
    history.append([first_turn()])
    run.write(".chat_session.json", "Damaged, and it cannot be set aside.")
    before = files_in(workspace.root)
    make_read_only()

    result = run(*ASK, code=None, preexec_fn=obey_modes)

    assert_shown_and_stored_if_possible(result, history)
    assert files_in(workspace.root) == before
    assert "Yes?" in run("cli-session", "show", "a", preexec_fn=obey_modes).out


def test_both_output_streams_closed(run, shop, history):
    """As in `cli-chat ... 2>&1 | head -0`."""
    reader, writer = os.pipe()
    os.close(reader)
    process = run.start(*ASK, stdout=writer, stderr=writer)
    os.close(writer)

    assert process.wait() == 1
    [turn] = history.turns("a")
    assert turn.status == "ok"
    assert "$49" in turn.response


def test_an_export_into_a_closed_pipe_fails(run, history):
    history.append([first_turn()])
    with run.start("cli-session", "export", "a") as process:
        process.stdout.close()
        assert b"Broken pipe" in process.stderr.read()

    assert process.returncode == 1


LIKE_FAT = """
import errno, sys

def refuse(event, _arguments):
    if event in ("os.symlink", "os.link", "os.chmod"):
        raise OSError(errno.EPERM, "Operation not permitted")

sys.addaudithook(refuse)
"""


def test_a_file_system_without_links_or_modes(run, shop, history, workspace):
    hook = run.write("hook/sitecustomize.py", LIKE_FAT)
    inherited = filter(None, [os.environ.get("PYTHONPATH")])
    run.env["PYTHONPATH"] = os.pathsep.join([str(hook.parent), *inherited])

    assert "Notice" not in run(*ASK).err
    assert run(*GO_ON, "--json").json["number"] == 2
    assert [path.name for path in (workspace.root / "logs").iterdir()] == ["chat-a.log"]


def test_files_that_hold_conversations_are_private(run, shop, history, workspace):
    sites = files_in(workspace.root)

    finish(run.start(*ASK, "--set-context", "user=ann", umask=0))
    finish(run.start("cli-session", "export", "-o", "a.md", umask=0))

    ours = [path for path in files_in(workspace.root) if path not in sites]
    personal = [
        path
        for path in ours
        if any(
            sign in path.read_bytes() for sign in (b"How much is the lamp", b'"ann"', b"session_id")
        )
    ]
    assert {"chat-a.log", "context.json", "a.json", "a.md"} <= {path.name for path in personal}
    assert [path for path in [*personal, workspace.data] if path.stat().st_mode & 0o077] == []
