"""`cafe`: a small site of the workspace's own, and a way to give it past visitors."""

from contextlib import closing

import pytest

from cli_chat.core.settings import Settings
from cli_chat.history import open_history
from tests.support.weeks import conversation, said, store

PRICES = """# Prices

## Bread

A loaf of rye costs $4.50.

## Cake

A chocolate cake costs $30. Order it 2 days ahead.
"""
HOURS = "# Opening hours\n\nOn Saturday we close at 4 pm. Call us on +44 20 7946 0123.\n"


class Cafe:
    def __init__(self, run, workspace):
        self.folder, self._run, self._workspace = workspace.sites / "cafe", run, workspace
        run.write("sites/cafe/site.toml", 'title = "Crumb & Co"\n')
        self.page("prices", PRICES)
        self.page("hours", HOURS)

    def page(self, name, text):
        self._run.write(f"sites/cafe/pages/{name}.md", text)

    def visit(self, *turns, site="cafe", times=1, **options):
        """Store a conversation. A turn that is only text went unanswered. Returns its id."""
        turns = [said(each) if isinstance(each, str) else each for each in turns]
        made = [conversation(site, turns, **options) for _ in range(times)]
        with closing(open_history(Settings(self._workspace, "test", self._run.env))) as history:
            store(history, made)
        return made[-1][0].session_id

    def files(self):
        """Every name and byte that git would track of it."""
        paths = filter(lambda path: path.is_file(), self.folder.rglob("*"))
        return "\n".join(f"{path.name}\n{path.read_text()}" for path in paths)


@pytest.fixture
def cafe(run, demo):
    run.env["CLI_CHAT_RERANKER"] = "none"
    return Cafe(run, demo)
