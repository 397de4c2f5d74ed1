"""A site's own intents and skills."""

import pytest

from cli_chat.bot.builtin.classifier import Classifier
from cli_chat.core import limits
from cli_chat.core.errors import FileError


def names(scores):
    return sorted(score.name for score in scores)


@pytest.mark.parametrize("embeddings", [True, False])
def test_own_intents_replace_the_built_in_ones(bakery, classifier, workspace, embeddings):
    classifier = classifier if embeddings else Classifier(workspace, None)
    assert bakery.ask(classifier, "What time do you open on Monday?").intent == "OPENING_HOURS"
    stray = bakery.ask(classifier, "Who won the Tour de France?")
    assert stray.intent == "OTHER"
    assert names(stray.ranking.intents) == ["ALLERGENS", "DELIVERY", "OPENING_HOURS"]


def test_one_example_of_one_intent_is_enough(bakery, classifier):
    bakery.examples("intents", [("Where is my order?", ["TRACK"])])
    assert bakery.ask(classifier, "where's the order I placed").intent == "TRACK"
    assert bakery.ask(classifier, "Is the bread gluten free?").intent == "OTHER"


def test_an_intents_name_is_an_example(bakery, classifier):
    bakery.examples("intents", [("Can I pay for a friend?", ["giftVouchers"])], "a")
    best = bakery.ask(classifier, "Do you have vouchers?").ranking.intents[0]
    assert (best.name, best.examples[0]) == ("giftVouchers", "gift vouchers")


def test_a_site_may_have_an_intent_for_what_we_call_small_talk(bakery, classifier):
    bakery.examples("intents", [("Hello", ["GREETING"]), ("Good day", ["GREETING"])], "a")
    assert bakery.ask(classifier, "Hello there").intent == "GREETING"


def test_an_example_without_a_label_marks_its_like_as_out_of_scope(bakery, classifier):
    assert bakery.ask(classifier, "Do you deliver the mail?").intent == "DELIVERY"
    bakery.examples("intents", [("Do you deliver mail?", [])], "a")
    assert bakery.ask(classifier, "Do you deliver the mail?").intent == "OTHER"


@pytest.mark.parametrize("labels", [[], ["other"]], ids=["no label", "OTHER"])
def test_out_of_scope_examples_lower_the_threshold(bakery, workspace, labels):
    def threshold():
        return bakery.ask(Classifier(workspace, None), "Do you deliver?").ranking.intent_threshold

    thresholds = [threshold()]
    for size in 50, 100, 150:
        bakery.examples("intents", [(f"stray {n}", labels) for n in range(size)], "a")
        thresholds.append(threshold())
    assert thresholds == [0.35, 0.3, 0.25, 0.25]


def test_the_sites_threshold_decides_alone_and_retrains_nothing(bakery, classifier):
    assert bakery.ask(classifier, "Do you deliver?").ranking.intent_threshold == 0.42
    bakery.write("site.toml", "intent_threshold = 1")
    assert bakery.ask(classifier, "Do you deliver cakes?").intent == "OTHER"
    assert not bakery.learned
    bakery.write("site.toml", "intent_threshold = 0")
    stray = bakery.ask(classifier, "Who won the Tour de France?")
    assert (stray.intent, stray.ranking.intent_threshold) == (stray.ranking.intents[0].name, 0)


def test_a_label_is_the_same_in_any_letter_case(bakery, classifier):
    bakery.examples("intents", [("Is there a courier?", ["delivery"]), (" ", ["DELIVERY"])], "a")
    result = bakery.ask(classifier, "Is there a courier?")
    assert (result.intent, len(result.ranking.intents)) == ("DELIVERY", 3)


def test_no_intents_and_no_skills(bakery, classifier, workspace):
    bakery.examples("intents", [])
    bakery.write("site.toml", "builtin_skills = false")
    for each in classifier, Classifier(workspace, None), Classifier(workspace, None):
        result = bakery.ask(each, "How much is it?")
        assert (result.intent, result.skills) == ("OTHER", [])
        assert result.ranking.intents == result.ranking.skills == []


def test_a_skill_needs_only_a_description(bakery, classifier):
    bakery.skill("weddings", description="Wedding cakes and receptions")
    assert bakery.ask(classifier, "Do you make cakes for a wedding?").skills == ["weddings"]
    assert bakery.ask(classifier, "When do you open?").skills == []


def test_packaged_examples_do_not_outvote_a_new_skill(bakery, classifier):
    bakery.skill("privacy", trigger_examples=["Do you comply with the GDPR?"])
    assert bakery.ask(classifier, "Are you GDPR compliant?").skills == ["privacy"]


def test_always_on_disabled_and_folderless_skills(bakery, classifier):
    bakery.skill("tone", always_on=True)
    bakery.skill("pricing", enabled=False)
    bakery.examples("skills", [("How much is a baguette?", ["bread", "Pricing"])])
    result = bakery.ask(classifier, "How much is a baguette?")
    assert result.skills == ["tone", "bread"]
    assert "pricing" not in [name.lower() for name in names(result.ranking.skills)]


def test_too_many_labels_are_refused(bakery, classifier):
    bakery.examples("intents", [(f"text {n}", [f"L{n}"]) for n in range(limits.LABELS + 1)])
    with pytest.raises(FileError, match=r"intents\.jsonl has more than .* Remove some"):
        bakery.ask(classifier, "Hello")
