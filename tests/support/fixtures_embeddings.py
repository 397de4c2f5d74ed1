"""The default embedding model, which is downloaded once for the machine."""

import os

import pytest

from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace


def drain(generator):
    """A generator's events, and what it returns."""
    events = []
    while True:
        try:
            events.append(next(generator))
        except StopIteration as stop:
            return events, stop.value


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    from cli_chat.knowledge.embeddings import load_embedder

    settings = Settings(Workspace(tmp_path_factory.mktemp("embedder")), "test", dict(os.environ))
    events, loaded = drain(load_embedder(settings))
    assert loaded is not None, events
    return loaded
