from textwrap import dedent

import pytest

from cli_chat import Chatbot

SETTINGS = "builtin_skills = false\n"


class Shop:
    """A site whose skills are always on, and a scripted model to call their tools."""

    def __init__(self, run, llm):
        self.run, self.llm = run, llm
        self.folder = run.folder / "sites/shop"
        self.bots = []
        self.configure("")
        run.write("sites/shop/pages/index.md", "# Shop\n\nWe sell teapots.\n")

    def configure(self, toml):
        self.run.write("sites/shop/site.toml", SETTINGS + dedent(toml))

    def skill(self, code=None, *, name="orders", mcp=""):
        front = f"---\nalways_on: true\nmcp: {mcp}\n---\nUse the tools.\n"
        self.run.write(f"sites/shop/skills/{name}/SKILL.md", front)
        if code:
            self.run.write(f"sites/shop/skills/{name}/tools.py", dedent(code))

    def bot(self, **options):
        self.bots.append(Chatbot("shop", **{"model": "openai:x", **options}))
        return self.bots[-1]

    def script(self, *calls):
        """The model makes these calls in one reply, then answers."""
        self.llm.reply(tool_calls=calls)
        self.llm.reply("Done.")

    def call(self, bot, *calls):
        """The calls' results in one turn."""
        self.script(*calls)
        self.turn = bot.prompt("Where is my order?")
        return [use.result for use in self.turn.tool_calls]

    def command(self, *options):
        return "cli-chat", "Where is my order?", "-s", "shop", "--model", "openai:x", *options

    @property
    def offered(self):
        return {
            each["function"]["name"]: each["function"] for each in self.llm.requests[-1]["tools"]
        }


@pytest.fixture
def shop(run, workspace, llm, monkeypatch):
    for name, value in {**llm.env, "CLI_CHAT_EMBEDDINGS": "none"}.items():
        monkeypatch.setenv(name, value)
    shop = Shop(run, llm)
    yield shop
    for bot in shop.bots:
        bot.close()
