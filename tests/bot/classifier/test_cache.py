"""Learning once, and no more than is needed."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cli_chat.bot.builtin.classifier import Classifier
from cli_chat.core.workspace import Workspace
from cli_chat.site.site import Site
from tests.support.fixtures_classifier import Bakery
from tests.support.fixtures_embeddings import drain

MESSAGE = "Do you deliver on Sunday?"


@pytest.fixture
def bakery(bakery):
    """With a skill of its own, so that both of its models are in the workspace."""
    bakery.skill("cakes", description="Cakes for a party")
    return bakery


def models(workspace):
    return sorted((workspace.data / "classifier").glob("*.npy"))


def test_models_serve_a_copy_of_the_workspace(bakery, classifier, watched_embedder, tmp_path):
    first = bakery.ask(classifier, MESSAGE)
    assert bakery.learned
    copy = Workspace(shutil.copytree(tmp_path / "workspace", tmp_path / "copy"))
    twin = Bakery(copy.sites / "twin")
    twin.skill("cakes", description="Cakes for a party")
    assert twin.ask(Classifier(copy, watched_embedder), MESSAGE) == first
    assert not twin.learned
    twin.ask(Classifier(copy, None), MESSAGE)
    assert twin.learned


def test_packaged_examples_are_learned_once_for_all_workspaces(run, tmp_path):
    run.write("sites/shop/site.toml", "")
    shutil.copytree(run.folder / "sites", tmp_path / "other/sites")
    run("cli-chat", "Hello", "-s", "shop")

    again = run("cli-chat", "Hello", "-s", "shop", env={"CLI_CHAT_HOME": str(tmp_path / "other")})

    assert "Learning" not in again.err


def test_what_a_servers_embeddings_taught_stays_in_the_workspace(run, workspace, llm):
    """Another workspace's server may have another model of the same name."""
    run.write("sites/shop/site.toml", "")
    run("cli-chat", "Hello", "-s", "shop", env=llm.env | {"CLI_CHAT_EMBEDDINGS": "openai:x"})

    assert [path.name.partition("-")[0] for path in models(workspace)] == ["intents", "skills"]


def test_an_edit_takes_effect_and_embeds_only_the_new_text(bakery, classifier, watched_embedder):
    assert bakery.ask(classifier, "Any sesame?").intent != "DELIVERY"
    watched_embedder.asked.clear()
    bakery.examples("intents", [("Any sesame in it?", ["DELIVERY"])], "a")
    assert bakery.ask(classifier, "Any sesame?").intent == "DELIVERY"
    assert watched_embedder.asked == ["Any sesame in it?", "Any sesame?"]


def test_editing_a_skills_instructions_retrains_nothing(bakery, classifier):
    bakery.skill("weddings", "Be kind.", description="Wedding cakes")
    bakery.ask(classifier, MESSAGE)
    bakery.skill("weddings", "Be brief.", description="Wedding cakes")
    bakery.ask(classifier, MESSAGE)
    assert not bakery.learned


def test_examples_edited_while_learning_are_not_saved_as_the_old_ones(bakery, workspace):
    original = (bakery.folder / "intents.jsonl").read_text()
    learning = Classifier(workspace, None).classify(Site.load(bakery.folder), MESSAGE)
    next(learning)
    bakery.examples("intents", [])
    drain(learning)
    bakery.write("intents.jsonl", original)
    bakery.ask(Classifier(workspace, None), MESSAGE)
    assert bakery.learned


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-999], lambda data: data[:-999] + b"?" * 9 + data[-990:]],
    ids=["empty", "cut short", "overwritten"],
)
def test_a_damaged_model_is_learned_again(bakery, workspace, damage):
    first = bakery.ask(Classifier(workspace, None), MESSAGE)
    path = models(workspace)[0]
    path.write_bytes(damage(path.read_bytes()))
    for learned in True, False:
        assert bakery.ask(Classifier(workspace, None), MESSAGE) == first
        assert bakery.learned == learned


def test_the_models_unused_for_longest_are_pruned(bakery, workspace):
    folder = workspace.folder("classifier")
    for age in range(100):
        (folder / f"{age}.npy").touch()
        os.utime(folder / f"{age}.npy", (1_000 - age, 0))
    bakery.ask(Classifier(workspace, None), MESSAGE)
    assert len(models(workspace)) == 64
    assert (folder / "0.npy").exists()
    assert not (folder / "99.npy").exists()


def test_it_classifies_where_nothing_can_be_saved(bakery, workspace):
    workspace.data.write_text("A file in the way stops even the superuser.")
    classifier = Classifier(workspace, None)
    for learned in True, False:
        assert bakery.ask(classifier, "Do you deliver cakes?").intent == "DELIVERY"
        assert bakery.learned == learned


def test_eight_first_runs_at_once_learn_each_model_once(bakery, workspace):
    def first_run(_):
        return drain(Classifier(workspace, None).classify(Site.load(bakery.folder), MESSAGE))

    with ThreadPoolExecutor(8) as pool:
        runs = list(pool.map(first_run, range(8)))
    assert all(result == runs[0][1] for _, result in runs)
    work = [event.text for events, _ in runs for event in events if "Waiting" not in event.text]
    assert sorted(work) == ["Learning the intents", "Learning the skills"]


def test_a_cancelled_run_does_not_hold_up_the_next(bakery, classifier):
    cancelled = classifier.classify(Site.load(bakery.folder), MESSAGE)
    next(cancelled)
    cancelled.close()
    assert "Learning" in next(classifier.classify(Site.load(bakery.folder), MESSAGE)).text


def test_a_cold_process_loads_no_training_code(bakery, workspace):
    bakery.ask(Classifier(workspace, None), MESSAGE)
    script = """
import sys
from cli_chat.bot.builtin.classifier import Classifier
from cli_chat.core.workspace import Workspace
from cli_chat.site.site import Site
workspace = Workspace.find()
list(Classifier(workspace, None).classify(Site.load(workspace.sites / "bakery"), "Hello"))
print(*sys.modules)
"""
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "cli_chat.bot.builtin.classifier.cache" in modules
    assert not {"cli_chat.bot.builtin.classifier.training", "filelock", "scipy", "sklearn"} & {
        *modules
    }
