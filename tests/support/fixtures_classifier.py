"""Sites with examples of their own, and a classifier to try on them."""

import json

import pytest

from cli_chat.site.site import Site
from tests.support.fixtures_embeddings import drain

BAKERY = {
    "OPENING_HOURS": ["When do you open?", "Are you open on Sunday?", "What time do you close?"],
    "ALLERGENS": ["Does it contain nuts?", "Is the bread gluten free?", "Any vegan cakes?"],
    "DELIVERY": ["Do you deliver?", "Can you bring it to my office?", "How much is delivery?"],
}


class Bakery:
    """A site with three intents of its own, which a test may edit."""

    def __init__(self, folder):
        self.folder = folder
        self.write("site.toml", "")
        self.examples("intents", [(text, [name]) for name in BAKERY for text in BAKERY[name]])

    def write(self, name, text, mode="w"):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (self.folder / name).open(mode, encoding="utf-8") as file:
            file.write(text)

    def examples(self, subject, rows, mode="w"):
        lines = (json.dumps({"text": text, "labels": labels}) + "\n" for text, labels in rows)
        self.write(f"{subject}.jsonl", "".join(lines), mode)

    def skill(self, name, body="Be kind.", **keys):
        head = "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
        self.write(f"skills/{name}/SKILL.md", f"---\n{head}---\n{body}\n")

    def ask(self, classifier, message):
        """The result. `learned` then tells whether the classifier reported any work."""
        events, result = drain(classifier.classify(Site.load(self.folder), message))
        self.learned = bool(events)
        return result


class WatchedEmbedder:
    """The real embedder, noting what it is asked for and computing each text once."""

    def __init__(self, embedder):
        self.name, self.has_word = embedder.name, embedder.has_word
        self.asked = []
        self.is_remote = False
        self._embedder = embedder
        self._vectors = {}

    def embed(self, texts):
        import numpy as np

        self.asked += texts
        new = [text for text in texts if text not in self._vectors]
        self._vectors.update(zip(new, self._embedder.embed(new), strict=True))
        return np.stack([self._vectors[text] for text in texts])

    def embed_passages(self, texts):
        return self.embed(texts)


@pytest.fixture(scope="session")
def watched_embedder(embedder):
    return WatchedEmbedder(embedder)


@pytest.fixture
def bakery(workspace):
    return Bakery(workspace.sites / "bakery")


@pytest.fixture
def classifier(workspace, watched_embedder):
    from cli_chat.bot.builtin.classifier import Classifier

    return Classifier(workspace, watched_embedder)
