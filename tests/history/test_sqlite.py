import sqlite3
import stat
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest

from cli_chat.core.errors import HistoryError, NewerFormatError
from cli_chat.core.workspace import Workspace
from cli_chat.history.sqlite import MemoryHistory, SqliteHistory
from cli_chat.history.sqlite_database import DatabaseFile
from tests.history.support import minute, take_turn, turn


@pytest.fixture
def history(open_store):
    history = open_store()
    history.append([turn(query="ada@example.com")])
    return history


@pytest.fixture
def path(workspace):
    return workspace.data / "history.sqlite3"


@pytest.fixture
def connection(history, path):
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        yield connection


def test_reading_and_chatting_in_memory_create_nothing(open_store, workspace):
    history = open_store()
    history.truncate("a", 0)
    take_turn(MemoryHistory())
    assert history.summaries() == history.turns("a") == MemoryHistory().turns("a") == []
    assert list(workspace.root.iterdir()) == []


def test_the_file_is_private(history, path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700


def test_deleted_words_leave_the_file(history, path):
    assert b"ada@example.com" in path.read_bytes()
    history.truncate("a", 0)
    assert b"ada@example.com" not in path.read_bytes()


def test_a_workspace_may_have_any_name(tmp_path):
    history = SqliteHistory(DatabaseFile(Workspace(tmp_path / "é 100%?mode=ro#")))
    assert [take_turn(history)] == history.turns("a")


@pytest.mark.parametrize(
    "damage",
    [
        lambda _: b"Not a database. " * 99,
        lambda data: data[:6000],
        lambda data: data[:4096].ljust(len(data), b"\xff"),
    ],
    ids=["replaced", "cut short", "overwritten"],
)
def test_a_damaged_file_is_set_aside_and_named(history, path, damage):
    damaged = damage(path.read_bytes())
    path.write_bytes(damaged)
    with pytest.raises(HistoryError, match="is damaged") as caught:
        take_turn(history)
    [kept] = path.parent.glob("*.damaged-*")
    assert kept.name in str(caught.value)
    assert take_turn(history).number == 1
    assert kept.read_bytes() == damaged


def test_many_who_meet_the_damage_set_aside_one_file(history, path):
    def chat_on(number):
        with suppress(HistoryError):
            history.summaries()
        take_turn(history, f"c{number}")

    path.write_bytes(b"Not a database. " * 99)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(chat_on, range(8)))
    assert len(list(path.parent.glob("*.damaged-*"))) == 1
    assert len(history.summaries()) == 8


def test_a_damaged_turn_costs_only_its_conversation(history, connection):
    connection.execute("UPDATE turns SET turn = CAST(x'7bff' AS TEXT)")
    with pytest.raises(HistoryError, match="turn of a is damaged"):
        history.turns("a")
    assert take_turn(history, "b").number == 1
    history.truncate("a", 0)
    assert history.summary("a") is None


def test_damaged_lock_files_are_replaced(history, workspace):
    folder = workspace.folder("locks")
    for name in ("door", "old.ticket"):
        (folder / name).write_bytes(b"Not a database. " * 99)
    with history.lock("a"):
        [ticket] = folder.glob("*.ticket")
    assert ticket.name != "old.ticket"


def test_a_locked_file_is_not_damaged(history, connection, workspace):
    connection.execute("BEGIN EXCLUSIVE")
    with pytest.raises(HistoryError, match=r"locked\. Close the program"):
        SqliteHistory(DatabaseFile(workspace, busy_seconds=0.01)).turns("a")
    connection.execute("ROLLBACK")
    assert take_turn(history).number == 2


def test_a_newer_file_is_refused_and_left_alone(history, connection, path):
    connection.execute("PRAGMA user_version = 3")
    before = path.read_bytes()
    for use in (history.summaries, lambda: history.append([turn(2)])):
        with pytest.raises(NewerFormatError, match=r"history\.sqlite3 has format version 3"):
            use()
    assert path.read_bytes() == before


def test_a_full_disk_is_read_but_not_written(history, start_users):
    [user] = start_users("full-disk")
    assert user.stdout.read().startswith("1 stored. Cannot write ")
    assert take_turn(history).number == 2


@pytest.mark.parametrize("stored", [0, 1])
def test_a_read_only_workspace_is_read_but_not_written(start_users, stored):
    # Not under tmp_path, which an unprivileged user cannot enter when root runs the tests.
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        if stored:
            take_turn(SqliteHistory(DatabaseFile(Workspace(root))))
        for each in (root, *root.rglob("*")):
            each.chmod(0o555)
        [user] = start_users("unprivileged", env={"CLI_CHAT_HOME": folder})
        message = user.stdout.read()
    assert message.startswith(f"{stored} stored. Cannot write ")
    assert "workspace is writable" in message


def test_reads_take_no_more_steps_as_the_store_grows():
    def steps(size):
        history, taken = MemoryHistory(), []
        history.append([turn(number, site_name="rare") for number in range(1, size)])
        for number in range(size):
            history.append([turn(1, f"c{number}", at=size + number)])
        history._database._connection.set_progress_handler(lambda: taken.append(1), 1)
        history.summaries(limit=5)
        history.summaries(site_name="rare", limit=5)
        history.summaries(site_name="demo", flag="down")
        history.summaries(site_name="demo", visitors_only=True)
        list(history.outlines(site_name="demo", flag="review", since=minute(2 * size - 5)))
        history.tidy()
        history.session_ids("c", limit=5)
        history.summary("a")
        history.append([turn(history.turns("a", last=3)[-1].number + 1)])
        return len(taken)

    assert 0 < steps(1000) <= steps(10) * 1.1
