"""Many commands at once, beginning in a workspace that has no index and no store."""

import json

import pytest

from cli_chat.bot.builtin.bot import BuiltinBot
from tests.faults.support import files_in


@pytest.mark.parametrize(
    ("processes", "messages", "conversations"),
    [
        (3, 4, 1),
        pytest.param(8, 1, 1, marks=pytest.mark.stress),
        pytest.param(16, 25, 1, marks=pytest.mark.stress),
        pytest.param(16, 25, 16, marks=pytest.mark.stress),
    ],
)
def test_each_message_is_answered_with_the_history_before_it(
    run, shop, history, model, workspace, tally, processes, messages, conversations
):
    run.env["CLI_CHAT_CONTEXT_WINDOW"] = "100000"
    model.respond = lambda body: f"Re {body['messages'][-1]['content']}"
    scripts = [[f"Lamp {user}.{n}" for n in range(messages)] for user in range(processes)]
    consoles = []
    for user, script in enumerate(scripts):
        with run.write(f"{user}.txt", "\n".join(script)).open() as typed:
            options = ("-i", "-s", "shop", "--session", f"c{user % conversations}")
            with (workspace.root / f"{user}.out").open("w") as screen:
                consoles.append(run.start("cli-chat", *options, stdin=typed, stdout=screen))

    for console in consoles:
        complaints = console.communicate(timeout=1200)[1]
        assert console.returncode == 0, complaints

    sent = {each["messages"][-1]["content"]: each["messages"][1:-1] for each in model.requests}
    assert len(sent) == len(model.requests) == processes * messages
    for place in range(conversations):
        turns, senders = history.turns(f"c{place}"), scripts[place::conversations]
        assert [turn.number for turn in turns] == list(range(1, len(senders) * messages + 1))
        for script in senders:
            assert [turn.query for turn in turns if turn.query in script] == script
        for turn in turns:
            earlier = turns[: turn.number - 1][-BuiltinBot.memory :]
            true_history = [text for each in earlier for text in (each.query, each.response)]
            assert [message["content"] for message in sent[turn.query]] == true_history
            assert turn.response == f"Re {turn.query}"
            assert [each for each in turn.notices if "oldest turn" not in each] == []
        log = workspace.log_file(f"c{place}").read_text().splitlines()
        logged = [int(line.split()[2]) for line in log if line.startswith("=== Turn")]
        assert logged == [turn.number for turn in turns]
        tally["turns"] += len(turns)

    state = json.loads((workspace.root / ".chat_session.json").read_text())
    assert state["turn_count"] == processes * messages // conversations
    assert (workspace.root / "logs/chat-latest.log").is_file()
    assert [path for path in files_in(workspace.root) if path.suffix in (".tmp", ".ticket")] == []
