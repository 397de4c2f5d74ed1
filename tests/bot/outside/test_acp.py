"""The adapter against an agent that is built on the official SDK."""

import pytest

from cli_chat import CliChatError, TurnFailedError, events
from cli_chat.bot.base import ToolOptions
from cli_chat.core.messages import Usage
from tests.bot.outside.support import Answers


@pytest.fixture
def heard(sdk_chatbot):
    """What the agent has heard during this test."""
    path = sdk_chatbot.service.settings.workspace.root / "agent-heard.txt"
    path.write_text("")
    return lambda: path.read_text().split()


def test_the_session_opens_before_the_first_prompt_and_names_its_model(sdk_chatbot, heard):
    chat = sdk_chatbot.chat()

    [started] = [each for each in chat.prepare() if isinstance(each, events.Started)]

    assert (started.model, heard()) == ("owl", ["session/new"])
    turn = chat.prompt("Hi")
    assert (turn.model, turn.bot_session) == ("owl", started.bot_session)
    assert heard() == ["session/new"]


def test_every_kind_of_update(sdk_chatbot):
    chat = sdk_chatbot.chat()

    *told, finished = chat.stream("Tour")

    turn = finished.turn
    assert turn.response == "Let me look.\n\nIt is $49: [Prices](https://acme.example/pricing)"
    assert events.Thought("Prices first.") in told
    assert events.Plan([events.PlanStep("Look it up", "in_progress")]) in told
    assert events.Log("The agent's mode is now careful.") in told
    [use] = turn.tool_calls
    assert (use.name, use.arguments, use.result) == ("search", '{"for": "price"}', "$49")
    assert [(source.page, source.cited) for source in turn.sources] == [("pricing", True)]
    assert (turn.context_used, turn.context_window, turn.usage) == (1200, 8000, Usage(30, 7))
    assert (turn.notices[0], len(turn.trimmed)) == ("Slow: Busy day.", 1)
    assert turn.model == chat.prompt("Hi").model == "lark"


@pytest.mark.parametrize(
    ("policy", "choice", "outcome", "notice"),
    [
        ("ask", "Allow once", "allow_once-id", None),
        ("ask", "Always allow", "allow_always-id", None),
        ("ask", "Reject", "reject_once-id", None),
        ("ask", None, "reject_once-id", "--permissions allow"),
        ("allow", None, "allow_once-id", None),
        ("deny", None, "reject_once-id", "policy is deny"),
    ],
)
def test_permission(sdk_chatbot, heard, policy, choice, outcome, notice):
    chat, prompter = sdk_chatbot.chat(), choice and Answers(choice)
    chat.tools = ToolOptions(permissions=policy, prompter=prompter)

    turn = chat.prompt("Book")

    assert heard()[-1] == outcome
    assert [use.failed for use in turn.tool_calls] == [outcome.startswith("reject")]
    assert notice in turn.notices[0] if notice else turn.notices == []
    if prompter:
        question = 'Allow the agent to run book_meeting (edit)?\n  {"day": "Monday"}'
        assert prompter.questions == [question]


def test_a_cancelled_question_cancels_the_turn_and_is_no_refusal(sdk_chatbot, heard):
    chat = sdk_chatbot.chat()
    chat.tools = ToolOptions(prompter=Answers(None))

    with pytest.raises(TurnFailedError):
        chat.prompt("Book")

    assert (chat.last_turn.status, chat.last_turn.error) == ("cancelled", None)
    assert chat.prompt("Hi").response == "Heard: Hi"
    assert heard() == ["session/new", "session/cancel", "cancelled"]


def test_a_question_that_waits_when_the_turn_is_cancelled_is_answered(sdk_chatbot, heard):
    chat = sdk_chatbot.chat()
    chat.tools = ToolOptions(prompter=Answers())
    stream = chat.stream("Book")
    next(each for each in stream if isinstance(each, events.ToolCalled))

    stream.close()

    assert chat.prompt("Hi").response == "Heard: Hi"
    assert heard() == ["session/new", "session/cancel", "cancelled"]


def test_a_replay_does_not_book_again(sdk_chatbot, heard):
    chat = sdk_chatbot.chat()
    chat.tools = ToolOptions(permissions="allow", recorded=[])

    assert "--run-tools" in chat.prompt("Book").notices[0]
    assert heard()[-1] == "reject_once-id"


def test_methods_that_we_do_not_offer_are_not_found(sdk_chatbot):
    assert sdk_chatbot.prompt("Pry").response.split() == ["-32601"] * 3


def test_a_single_question_leaves_no_session_open(sdk_chatbot, heard):
    sdk_chatbot.prompt("Hi")

    assert heard() == ["session/new", "session/close"]


def test_the_agents_own_sessions_are_listed_closed_and_taken_up(sdk_chatbot, heard):
    chat = sdk_chatbot.chat()
    id = chat.prompt("Remember me").bot_session
    chat.new().prompt("Another")
    assert list(chat.bot.leave(chat.id)) == []

    titles = {each.id: each.title for each in chat.bot.sessions()}

    assert titles[id] == "Remember me"
    assert "Another" in titles.values()
    assert chat.new(bot_session=id).prompt("Hi").response == "Heard: Remember me | Hi"
    assert heard() == ["session/new", "session/new", "session/close", "session/resume"]
    with pytest.raises(TurnFailedError, match="may have lost the session gone"):
        chat.new(bot_session="gone").prompt("Hi")


def test_it_says_what_an_agents_own_memory_rules_out(sdk_chatbot):
    chat = sdk_chatbot.chat()
    chat.prompt("Hi")

    for action in (chat.undo, chat.fork):
        with pytest.raises(CliChatError, match="remembers the conversation for itself"):
            action()
