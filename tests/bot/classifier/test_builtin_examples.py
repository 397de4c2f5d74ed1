"""The packaged intents and skills, on messages that are not among their examples."""

import pytest

from cli_chat.bot.builtin.classifier import Classifier
from cli_chat.core.workspace import Workspace
from cli_chat.site.catalog import PACKAGED_SITES
from cli_chat.site.site import Site
from tests.support.fixtures_embeddings import drain

DEMO = Site.load(PACKAGED_SITES / "demo")


@pytest.fixture(scope="module")
def classify(tmp_path_factory, watched_embedder):
    classifier = Classifier(Workspace(tmp_path_factory.mktemp("builtin")), watched_embedder)
    return lambda message: drain(classifier.classify(DEMO, message))[1]


@pytest.mark.parametrize(
    ("message", "intent", "skills"),
    [
        ("Does it connect to Xero?", "LEARN", []),
        ("How much is the Team plan?", "LEARN", ["pricing"]),
        ("And yearly?", "LEARN", ["pricing"]),
        ("Combien coûte la licence illimitée ?", "LEARN", ["pricing"]),
        ("How does it compare with Shiftwhistle?", "LEARN", ["comparison"]),
        ("Is your price lower than your competitors'?", "LEARN", ["comparison", "pricing"]),
        ("Je veux réserver une démo", "LEARN", ["demo-offer"]),
        ("Suppose we hate it, do we get refunded?", "LEARN", ["pricing"]),
        ("My refund never came", "SUPPORT", []),
        ("We have 30 employees across two cafés", "CONTEXT", []),
        ("Nous sommes une clinique de 80 personnes", "CONTEXT", []),
        ("I can't sign in to my account", "SUPPORT", []),
        ("Ma commande est en retard", "SUPPORT", []),
        ("Who painted the Mona Lisa?", "OFFTOPIC", []),
        ("Qui a gagné la coupe du monde ?", "OFFTOPIC", []),
        ("Was kostet die Lizenz pro Monat?", "LEARN", ["pricing"]),
        ("¿Cuánto cuesta la licencia?", "LEARN", ["pricing"]),
        ("Meine Bestellung ist nicht angekommen", "SUPPORT", []),
        ("Thanks a lot!", "OTHER", []),
        ("I need help", "OTHER", ["clarification"]),
    ],
)
def test_a_new_message(classify, message, intent, skills):
    assert message not in [example.text for example in DEMO.intent_examples()]
    result = classify(message)
    assert (result.intent, sorted(result.skills)) == (intent, skills)


@pytest.mark.parametrize(
    "message", ["How much?", "", "\ud800\x00", "价格是多少", "word " * 20_000], ids=len
)
def test_any_message_ranks_every_intent_and_skill(classify, message):
    ranking = classify(message).ranking
    assert {each.name for each in ranking.intents} == {
        "LEARN",
        "CONTEXT",
        "SUPPORT",
        "OFFTOPIC",
        "OTHER",
    }
    assert {each.name for each in ranking.skills} == DEMO.skills.keys()
    for ranked in ranking.intents, ranking.skills:
        scores = [each.score for each in ranked]
        assert scores == sorted(scores, reverse=True)
        assert all(0 <= score <= 1 and score == round(score, 3) for score in scores)


def test_the_leaders_come_with_their_own_nearest_examples(classify):
    intents = classify("I have forgotten my password").ranking.intents
    assert intents[0].examples[0] == "I forgot my password"
    assert [len(each.examples) for each in intents] == [3, 3, 3, 0, 0]
    labels = {example.text: example.labels for example in DEMO.intent_examples()}
    assert all(labels[text] == [each.name] for each in intents for text in each.examples)
