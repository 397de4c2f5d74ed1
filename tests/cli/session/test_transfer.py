import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from markdown_it import MarkdownIt

from cli_chat.app.transfer import gather
from cli_chat.core.errors import FileError
from cli_chat.core.turn import Source
from cli_chat.history import open_history
from tests.history.support import turn

AWKWARD = "é \u2028 \x85 \u202e \\\u202e \x1b[31m \x00 \r\n 🙂"


def lines(*turns):
    return b"".join(each.to_json() + b"\n" for each in turns)


def test_moving_to_redis_loses_nothing(run, cli_session, chat, workspace, make_settings, redis_url):
    begun = chat("--click-cta", 1, "-s", "demo")
    open_history(make_settings()).append([turn(1, "odd", query=AWKWARD, response=AWKWARD)])
    run.write("all.jsonl", "An earlier export").chmod(0o644)
    cli_session("export", "--all", "-o", "all.jsonl")
    exported = workspace.root / "all.jsonl"
    run.env["REDIS_URL"] = redis_url

    assert run("cli-session", "import", exported).out == "2 conversations: 2 imported.\n"

    assert exported.stat().st_mode & 0o777 == 0o600
    assert cli_session("export", "--all").out == exported.read_text()
    odd, booking = map(json.loads, exported.read_text().splitlines())
    assert (odd["query"], booking) == (AWKWARD, begun)
    assert chat("ann@example.org", "-c")["state"]["booking"]["step"] == "complete"


def test_import_adds_and_never_overwrites(run, cli_session, history):
    same, short, long, other = ([turn(1, id), turn(2, id)] for id in "abcd")
    for stored in (same, short[:1], long, other):
        history.append(stored)
    new = [turn(1, "e"), turn(2, "e")]
    differing = [replace(other[0], response="Edited"), other[1], turn(3, "d")]
    content = lines(new[1], *same, *short, long[0], *differing, new[0], *same)
    run.write("saved.jsonl", b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n"))

    result = cli_session("import", "saved.jsonl", "--json", code=1)

    assert result.json == {
        "imported": ["e"],
        "extended": ["b"],
        "unchanged": ["a", "c"],
        "conflicting": ["d"],
    }
    assert "d differs" in result.error
    assert [history.turns(id) for id in "abcde"] == [same, short, long, other, new]
    shown = cli_session("show", "e", "--json").out
    assert cli_session("import", "-", stdin=shown).out == "1 conversation: 1 unchanged.\n"


def test_a_bad_file_imports_nothing(run, cli_session, workspace):
    run.write("escape.jsonl", lines(turn(), turn(1, "../../escape")))
    run.write("wide.jsonl", lines(turn()).decode().encode("utf-16"))

    assert "line 2: '../../escape'" in cli_session("import", "escape.jsonl", code=1).error
    assert "Save it as UTF-8" in cli_session("import", "wide.jsonl", code=1).error
    assert not workspace.data.exists()


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"session_id": "/etc/passwd"}, "cannot be a conversation id"),
        ({"session_id": "..\\up"}, "cannot be a conversation id"),
        ({"session_id": "latest"}, "is taken"),
        ({"site_name": "../up"}, "cannot be a site's name"),
        ({"site_name": "shop"}, "several sites"),
        ({"version": 2}, "Upgrade"),
        ({"number": 3}, "Turn 2 of a is missing"),
        ({"number": 1}, "second, different turn 1"),
        ({"number": 0}, "from 1"),
        ({"query": None}, "query"),
        ({"timings_ms": {"total": "nan"}}, "out of range"),
        ({"cta": "9" * 30}, "out of range"),
        ({"rating": "meh"}, "rating"),
        ({"turns": 7}, "array"),
    ],
)
def test_what_cannot_be_imported(change, problem):
    first, second = (json.loads(turn(number).to_json()) for number in (1, 2))

    with pytest.raises(FileError, match=problem):
        gather([("line 1", first), ("line 2", second | change)])


def test_markdown_keeps_text_as_text(cli_session, workspace, make_settings):
    text = "````\n# Title\n<script>x</script> ![x](http://127.0.0.1/x) *so*\n```"
    source = Source("p", "javascript:x", "<b>[x](y)", cited=True)
    stored = turn(1, "a_b_", query=text, response="\x1b[2J", sources=[source], created_at="<i>")
    open_history(make_settings()).append([stored])

    cli_session("export", "a_b_", "-o", "a.md")

    markdown = (workspace.root / "a.md").read_text()
    fenced = [each.content for each in MarkdownIt().parse(markdown) if each.type == "fence"]
    assert fenced == [f"{text}\n", "\\x1b[2J\n", "[1] <b>[x](y) - javascript:x\n"]
    assert "<i>" not in markdown
    assert "is Markdown" in cli_session("import", "a.md", code=1).error


def test_a_damaged_conversation_does_not_stop_the_rest(cli_session, workspace, make_settings):
    for session_id in "abc":
        open_history(make_settings()).append([turn(1, session_id)])
    with closing(sqlite3.connect(workspace.data / "history.sqlite3")) as database, database:
        database.execute("UPDATE turns SET turn = '{' WHERE session_id = 'b'")

    result = cli_session("export", "--all", code=1)

    assert [json.loads(line)["session_id"] for line in result.out.splitlines()] == ["a", "c"]
    assert "turn of b is damaged" in result.error
    assert cli_session("delete", "b", "--yes").out == "Deleted 1 conversation.\n"
