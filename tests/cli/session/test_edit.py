from cli_chat.core.clock import timestamp
from cli_chat.history import open_history
from tests.history.support import ids, turn


def test_fork_and_undo_go_back_to_an_earlier_state(run, call, cli_session, chat, history):
    original = chat("--click-cta", 1, "-s", "demo")["session_id"]
    booked = chat("ann@example.org", "-c")

    fork = run("cli-session", "fork", "--at", 1).out.strip()
    rebooked = chat("bob@example.org", "--continue")

    assert (rebooked["session_id"], rebooked["number"]) == (fork, 2)
    assert rebooked["state"]["booking"]["email"] == "bob@example.org"
    assert cli_session("undo", original, "--json").json == booked
    assert [each.state.booking.step for each in history.turns(original)] == ["awaiting_email"]
    assert call("cli-chat", "--info", "--json").json["turn_count"] == 1


def test_fork_and_undo_need_no_site_and_guess_nothing(cli_session, make_settings, workspace):
    history = open_history(make_settings())
    history.append([turn(1, "user-12", site_name="gone")])

    assert "not in sqlite" in cli_session("undo", "user-1", code=1).error
    assert "not in sqlite" in cli_session("delete", "user-12", "user", "-y", code=1).error
    assert "already" in cli_session("fork", "user", "--as", "user-12", code=1).error
    assert cli_session("fork", "user", "--as", "copy", "--json").json["turn_count"] == 1
    assert "is gone" in cli_session("undo").err
    assert ids(history.summaries()) == ["user-12"]
    assert not (workspace.root / ".chat_session.json").exists()


def test_delete_leaves_no_trace(cli_session, chat, history, workspace):
    history.append([turn(1, "other")])
    session_id = chat("--click-cta", 1, "-s", "demo")["session_id"]

    assert "--yes" in cli_session("delete", code=1).error
    assert cli_session("delete", "--yes", "--json").json["deleted"] == [session_id]

    assert ids(history.summaries()) == ["other"]
    assert list((workspace.root / "logs").iterdir()) == []
    files = [path for path in workspace.root.rglob("*") if path.is_file()]
    assert [path for path in files if session_id.encode() in path.read_bytes()] == []


def test_the_log_of_an_expired_conversation_can_be_deleted(run, cli_session, workspace):
    log = run.write("logs/chat-expired.log", "Visitor: ann@example.org")

    cli_session("delete", "expired", "--yes")

    assert not log.exists()


def test_delete_by_age_asks_first(history, terminal):
    history.append([turn(1, "new", created_at=timestamp())])
    for session_id in ("old", "revived"):
        history.append([turn(1, session_id)])

    declined = terminal("cli-session", "delete", "--older-than", "30d")
    declined.wait_for("Delete 2 conversations (revived, old), with the logs? [y/N]")
    declined.enter("")
    declined.finish(code=1)
    assert len(history.summaries()) == 3

    agreed = terminal("cli-session", "delete", "--older-than", "30d")
    agreed.wait_for("[y/N]")
    history.append([turn(2, "revived", created_at=timestamp())])
    agreed.enter("y")
    agreed.finish(code=1)
    assert "Deleted 1 conversation." in agreed.text
    assert ids(history.summaries()) == ["revived", "new"]


def test_a_visitor_is_erased_with_the_forks_of_their_conversation(cli_session, history):
    history.append([turn(1, "web_a"), turn(2, "web_a")])
    history.append([turn(1, "mine", at=5)])
    for original, copy in (("web_a", "copy"), ("copy", "copy-of-copy"), ("mine", "mine-too")):
        cli_session("fork", original, "--at", 1, "--as", copy)

    erased = cli_session("delete", "web_a", "mine", "--yes", "--json")

    assert sorted(erased.json["deleted"]) == ["copy", "copy-of-copy", "mine", "web_a"]
    assert "copy-of-copy" in erased.err
    assert history.summary("mine-too")
