"""Choose a message's intent and skills, with models trained on the site's examples."""

from collections.abc import Generator
from pathlib import Path

import numpy as np

from cli_chat.bot.builtin.classifier.cache import ScorerCache
from cli_chat.bot.builtin.classifier.features import Floats
from cli_chat.bot.builtin.classifier.ridge import Scorer
from cli_chat.bot.builtin.classifier.training_data import (
    TrainingData,
    intent_training_data,
    skill_training_data,
)
from cli_chat.core.events import Classified, Event
from cli_chat.core.turn import NO_INTENT, Ranking, Score
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.embeddings import Embedder
from cli_chat.site.site import Site


class Classifier:
    """Labels messages, and learns again whenever a site's examples change. It is thread-safe."""

    def __init__(self, workspace: Workspace, embedder: Embedder | None) -> None:
        self._embedder = embedder
        self._cache = ScorerCache(workspace, embedder)
        self._latest: dict[tuple[Path, str], tuple[str, Scorer]] = {}

    def classify(self, site: Site, message: str) -> Generator[Event, None, Classified]:
        """Return the intent and the skills. It yields progress if it must learn first."""
        intent_scorer = yield from self._scorer(site, intent_training_data(site))
        skill_scorer = yield from self._scorer(site, skill_training_data(site))
        vector = self._vector(message)

        intents, out_of_scope = intent_scorer.rank(message, vector)
        if (threshold := site.config.intent_threshold) is None:
            threshold = max(intent_scorer.threshold, out_of_scope)
        fits = intents and intents[0].score >= threshold
        skills = _as_configured(skill_scorer.rank(message, vector)[0], site)
        return Classified(
            intent=intents[0].name if fits else NO_INTENT,
            skills=[skill.name for skill in skills if skill.score >= skill_scorer.threshold],
            ranking=Ranking(intents, skills, threshold, skill_scorer.threshold),
        )

    def scores(
        self, site: Site, data: TrainingData, text: str
    ) -> Generator[Event, None, dict[str, float]]:
        """Return each label's score for a text."""
        scorer = yield from self._scorer(site, data)
        return scorer.scores(text, self._vector(text))

    def _vector(self, text: str) -> Floats:
        return self._embedder.embed([text])[0] if self._embedder else np.empty(0, np.float32)

    def _scorer(self, site: Site, data: TrainingData) -> Generator[Event, None, Scorer]:
        key = site.folder, data.subject
        fingerprint = data.fingerprint()
        latest = self._latest.get(key)
        if latest is None or latest[0] != fingerprint:
            scorer = yield from self._cache.fetch(data, fingerprint)
            latest = self._latest[key] = fingerprint, scorer
        return latest[1]


def _as_configured(learned: list[Score], site: Site) -> list[Score]:
    """Return the ranking with always-on skills first, at 1, and without disabled ones."""
    always = [Score(name, 1.0) for name, skill in site.skills.items() if skill.always_on]
    disabled = site.all_skills.keys() - site.skills.keys()
    settled = {name.casefold() for name in (*disabled, *(skill.name for skill in always))}
    return always + [skill for skill in learned if skill.name.casefold() not in settled]
