"""Datasets for cli-eval, and `parrot`: a site whose bot is quick and does what it is told."""

import json

import pytest

from cli_chat.evals.datasets.item import item_from_fields

PARROT = """
from pathlib import Path
from cli_chat.core.events import Classified
from cli_chat.core.turn import Ranking

def answer(message, history, context):
    if "boom" in message and not Path("mended").exists():
        raise RuntimeError("Boom")
    intent, *skills = message.split()
    yield Classified(intent, skills, Ranking())
    yield " ".join([message, *context.values()])
"""


@pytest.fixture
def dataset(run):
    """Writes items, each given as its fields side by side, and gives the options to run them."""

    def write(*items, name="cases.jsonl"):
        rows = [item_from_fields(fields, name).to_data() for fields in items]
        run.write(name, "".join(json.dumps(row) + "\n" for row in rows))
        return "cli-eval", "--dataset", name

    return write


@pytest.fixture
def parrot(run):
    """Its answer is the message; the first word is the intent, and the others are the skills."""
    run.write("sites/parrot/site.toml", 'bot = "python:parrot:answer"')
    run.write("sites/parrot/parrot.py", PARROT)
    return "--site", "parrot"
