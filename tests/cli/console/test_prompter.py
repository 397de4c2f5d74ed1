import json

from tests.support.fixtures_terminal import CTRL_C, CTRL_D

TOOLS = '''
from cli_chat import Field, ToolContext, tool

def cancel_order(number: int) -> str:
    """Cancel an order."""
    return "Order cancelled."

@tool(read_only=True)
def sign_up(context: ToolContext) -> dict:
    """Take the visitor's details."""
    fields = [
        Field("name", "Your name"),
        Field("seats", kind="integer", default=5),
        Field("plan", choices=["Starter", "Team"]),
        Field("news", kind="boolean"),
        Field("budget", kind="number", required=False),
    ]
    return {"form": context.fill("Who \\x1b[2Jare you?", fields)}
'''
SHOP = ("-s", "shop", "--model", "openai:x", "--open")
CANCEL = [("cancel_order", {"number": 7})]


def open_shop(run, llm):
    run.env |= llm.env | {"CLI_CHAT_EMBEDDINGS": "none"}
    run.write("sites/shop/site.toml", "builtin_skills = false")
    run.write("sites/shop/skills/orders/SKILL.md", "---\ndescription: Orders\n---\nHelp.")
    run.write("sites/shop/skills/orders/tools.py", TOOLS)
    llm.respond = lambda body: f"Told: {body['messages'][-1]['content']}"


def answer(console, label, keys):
    console.wait_until(lambda: console.cursor_line == label)
    asked = console.text.count(label)
    console.press(keys)
    console.wait_until(lambda: console.cursor_line != label or console.text.count(label) > asked)


def test_questions_in_the_middle_of_a_turn(terminal, run, llm):
    open_shop(run, llm)
    console = terminal("cli-chat", "-i", *SHOP, "--feature", "enable_new_agentic_system=false")
    console.wait_for_prompt()

    llm.reply(tool_calls=CANCEL)
    console.enter("Cancel it\r1")  # typed too early to count
    answer(console, "Choose 1-3:", "9\r")
    console.wait_for(
        "  1. Allow once\n  2. Always allow\n  3. Reject\nChoose 1-3: 9\nType a number"
    )
    answer(console, "Choose 1-3:", "3\r")
    console.wait_for("The user rejected")
    console.wait_for_prompt()

    llm.reply(tool_calls=CANCEL)
    console.enter("Cancel it")
    answer(console, "Choose 1-3:", CTRL_C)
    console.wait_for("cancelled")
    console.wait_for_prompt()

    llm.reply(tool_calls=[("sign_up", {})])
    console.enter("Sign me up")
    for label, typed, complaint in [
        ("Your name:", "", "This one is required."),
        ("Your name:", "Zoë", ""),
        ("seats (whole number, Enter for 5):", "2.5", "Type a whole number."),
        ("seats (whole number, Enter for 5):", "", ""),
        ("plan (1-2):", "team", ""),
        ("news (y/n):", "Y", ""),
        ("budget (number, optional):", "nan", "Type a number"),
        ("budget (number, optional):", "", ""),
    ]:
        answer(console, label, typed + "\r")
        console.wait_for(complaint)
    console.wait_for_prompt()
    form = json.loads(llm.requests[-1]["messages"][-1]["content"])["form"]
    assert form == {"name": "Zoë", "seats": 5, "plan": "Team", "news": True}
    assert "Who \\x1b[2Jare you?" in console.text

    llm.reply(tool_calls=[("sign_up", {})])
    console.enter("Sign me up")
    answer(console, "Your name:", CTRL_D)
    console.wait_for_prompt()
    assert json.loads(llm.requests[-1]["messages"][-1]["content"]) == {"form": None}

    run.write("sites/shop/site.toml", "builtin_skills = false\n[permissions]\ntimeout = 0.05")
    llm.reply(tool_calls=CANCEL)
    assert "cancelled" in console.ask("Cancel it").lower()
    assert "Order cancelled." not in console.text
    console.leave()


def test_a_single_message_can_ask_too(terminal, run, llm):
    open_shop(run, llm)
    llm.reply(tool_calls=CANCEL)

    command = terminal("cli-chat", "Cancel it", *SHOP, "--feature", "enable_new_agentic_system=no")
    answer(command, "Choose 1-3:", "1\r")

    command.finish()
    assert "Told: Order cancelled." in command.text
