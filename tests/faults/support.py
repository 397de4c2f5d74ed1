"""A small site, which is quick to index, and the commands that ask it something."""

from cli_chat.core.turn import Turn

QUESTION = "How much is the lamp?"
ASK = ("cli-chat", QUESTION, "--site", "shop", "--session", "a")
MODEL = "openai:scripted"
GO_ON = ("cli-chat", QUESTION, "--continue")


def write_shop(run):
    run.write("sites/shop/site.toml", "builtin_skills = false")
    run.write("sites/shop/intents.jsonl", '{"text": "How much is it?", "labels": ["PRICE"]}')
    set_prices(run, 49)


def set_prices(run, price, other_pages=2):
    run.write("sites/shop/pages/lamp.md", f"# The lamp\n\nThe lamp costs ${price}.")
    for number in range(other_pages):
        text = f"# Chair {number}\n\nThis chair costs ${price}, delivered within {number} days."
        run.write(f"sites/shop/pages/chair-{number}.md", text)


def first_turn(model="offline"):
    """Later turns inherit its model."""
    place = {"session_id": "a", "site_name": "shop", "number": 1}
    return Turn(id="first", **place, query="Hi", response="Yes?", model=model)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())
