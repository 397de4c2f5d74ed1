"""The closed forms, against the slow way of getting the same."""

import numpy as np
import pytest

from cli_chat.bot.builtin.classifier import ridge
from cli_chat.bot.builtin.classifier.features import TfidfIndex


def clusters(size):
    """The similarities of points around three centres, and which centre each belongs to."""
    targets = np.eye(3, dtype=np.float32)[np.arange(size) % 3]
    points = targets @ np.eye(3, 12) + np.random.default_rng(1).normal(0, 0.2, (size, 12))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return (points @ points.T).astype(np.float32), targets


def test_held_out_scores_are_those_of_a_fit_without_the_example():
    similarity, targets = clusters(30)
    whole = ridge.fit_ridge(lambda rows: similarity[rows], targets)
    rest = ridge.fit_ridge(lambda rows: similarity[1:, 1:][rows], targets[1:])
    unseen = ridge.kernel(similarity[0, 1:]) @ rest.weights
    assert whole.held_out[0] == pytest.approx(unseen, abs=0.005)


def test_a_few_landmarks_stand_for_many_examples(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_LANDMARKS", 30)
    similarity, targets = clusters(600)
    fit = ridge.fit_ridge(lambda rows: similarity[rows], targets)
    scores = ridge.kernel(similarity[:, fit.landmarks]) @ fit.weights
    assert len(fit.landmarks) == 30
    assert (scores.argmax(axis=1) == targets.argmax(axis=1)).mean() > 0.98


def test_a_fit_without_held_out_scores_is_the_same_fit(monkeypatch):
    monkeypatch.setattr(ridge, "MAX_LANDMARKS", 30)
    similarity, targets = clusters(90)
    slow, quick = (
        ridge.fit_ridge(lambda rows: similarity[rows], targets, held_out=each)
        for each in (True, False)
    )
    assert quick.weights == pytest.approx(slow.weights, abs=1e-3)


def test_tfidf_ignores_case_accents_and_which_digits():
    index = TfidfIndex.of(["Équipe de 12", "opening hours", "👍"])
    assert index.similarity("equipe DE 40") == pytest.approx([1, 0, 0], abs=1e-5)
    assert index.similarity("👍") == pytest.approx([0, 0, 1], abs=1e-5)
    assert 0.1 < index.similarity("openning hours today")[1] < 0.7
