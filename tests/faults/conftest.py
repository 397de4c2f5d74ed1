from collections import Counter

import pytest

from tests.faults.support import MODEL, write_shop


@pytest.fixture(autouse=True)
def _own_process(run):
    """Signals and limits must reach the process that does the work, and no model need load."""
    run.env |= {"CLI_CHAT_WARM": "0", "CLI_CHAT_EMBEDDINGS": "none"}


@pytest.fixture
def shop(run):
    write_shop(run)


@pytest.fixture
def model(run, llm):
    """The scripted model, as the one that every command uses."""
    run.env |= llm.env | {"CLI_CHAT_MODEL": MODEL}
    return llm


@pytest.fixture
def tally():
    """Counts for docs/reliability.md, which `make stress` prints."""
    counts = Counter()
    yield counts
    print(dict(sorted(counts.items())))
