"""Damaged files, and files from a later release."""

import random
import sqlite3
from contextlib import closing

import pytest

from tests.faults.support import ASK, files_in, first_turn
from tests.support.commands import finish

DAMAGES = {
    "overwritten": lambda content, noise: noise.randbytes(len(content)),
    "cut short": lambda content, noise: content[: noise.randrange(len(content))],
    "emptied": lambda content, noise: b"",
    "zeroed": lambda content, noise: patched(content, noise, bytes(4096)),
    "scribbled on": lambda content, noise: patched(content, noise, noise.randbytes(200)),
}


def patched(content, noise, patch):
    start = noise.randrange(len(content))
    return (content[:start] + patch + content[start + len(patch) :])[: len(content)]


@pytest.mark.parametrize("rounds", [2, pytest.param(50, marks=pytest.mark.stress)])
def test_what_can_be_derived_is_rebuilt(run, shop, llm, workspace, tally, rounds):
    """The first round damages every file of the index and the caches; the others, some of them."""
    run.env |= llm.env | {"CLI_CHAT_EMBEDDINGS": "openai:scripted"}
    noise, sound = random.Random(8), run(*ASK, "--json").json
    derived = [*files_in(workspace.data / "index"), *files_in(workspace.data / "classifier")]
    contents = {path: path.read_bytes() for path in derived if path.stat().st_size}
    assert {path.suffix for path in contents} == {".sqlite", ".npy"}

    for number in range(rounds):
        name, damage = list(DAMAGES.items())[number % len(DAMAGES)]
        for path, content in contents.items():
            is_hit = number == 0 or noise.random() < 0.6
            path.write_bytes(damage(content, noise) if is_hit else content)
            tally["files"] += is_hit

        turn = run(*ASK[:-1], f"round-{number}", "--json").json

        assert [turn[key] for key in ("response", "intent", "notices")] == [
            sound["response"],
            sound["intent"],
            [],
        ], name


def test_several_runs_meet_a_damaged_state_file(run, shop, workspace):
    run(*ASK)
    run.write(".chat_session.json", "\0\0\0")

    results = [finish(each) for each in [run.start("cli-chat", "--info") for _ in range(3)]]

    assert all("Turns:         1" in result.out for result in results)
    [kept] = workspace.root.glob("*.damaged-*")
    assert kept.read_text() == "\0\0\0"
    assert any(kept.name in result.err for result in results)


@pytest.mark.parametrize("name", ["history.sqlite3", "context.json"])
def test_what_cannot_be_derived_is_set_aside_and_named(run, shop, workspace, name):
    content = random.Random(8).randbytes(5000)
    run.write(f".cli-chat/{name}", content)

    error = run(*ASK, code=1).error

    [kept] = workspace.data.glob(f"{name}.damaged-*")
    assert kept.name in error
    assert "$49" in run(*ASK).out
    assert kept.read_bytes() == content


def write_later_version(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".json":
        path.write_text('{"version": 99}')
    else:
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")


@pytest.mark.parametrize(
    ("name", "command"),
    [
        (".chat_session.json", ("cli-session", "undo", "a")),
        (".cli-chat/bookmarks/a.json", ASK),
        (".cli-chat/context.json", ASK),
        (".cli-chat/history.sqlite3", ASK),
        (".cli-chat/index/shop/passages.sqlite", ASK),
    ],
)
def test_a_file_from_a_later_release_is_refused_by_name(run, shop, workspace, name, command):
    write_later_version(path := workspace.root / name)
    content = path.read_bytes()

    assert f"{name} has format version 99" in run(*command, code=1).error
    assert path.read_bytes() == content


def test_a_turn_from_a_later_release_is_refused_by_name(run, shop, history):
    later = first_turn()
    later.version = 99
    history.append([later])

    assert "turn of a has format version 99" in run(*ASK, code=1).error
    assert history.summary("a").turn_count == 1
