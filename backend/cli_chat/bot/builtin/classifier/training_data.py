"""Collect a site's training examples, for each subject that is classified."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

import orjson
from msgspec import Struct

from cli_chat.core.files import digest
from cli_chat.core.turn import NO_INTENT
from cli_chat.site.examples import Example, read_examples
from cli_chat.site.site import PACKAGED, Site, file_digest, packaged_files

_PACKAGED_INTENTS = PACKAGED / "intents.jsonl"
_PACKAGED_SKILLS = PACKAGED / "skills.jsonl"
SMALL_TALK = {"OFFTOPIC", NO_INTENT}

FormSubject = Literal["requests", "contacts", "names"]


class TrainingData(Struct, frozen=True):
    """Names a subject's examples. It is made on every turn, so it parses them only on request."""

    subject: Literal["intents", "skills"] | FormSubject
    files: list[Path]
    packaged: Callable[[], list[Example]]
    """Where a site uses none of our labels, these are unlabelled and serve as negatives."""
    own: Callable[[], list[Example]] = list
    other_inputs: object = None
    is_common: bool = False
    """It holds nothing of a site's own, so all workspaces can share what is learned from it."""

    def fingerprint(self) -> str:
        """Return a digest of the examples' sources, whatever their paths."""
        contents = [file_digest(path) for path in self.files]
        return digest(orjson.dumps([contents, self.other_inputs]))


def intent_training_data(site: Site) -> TrainingData:
    if not site.has_own_intents:
        return TrainingData("intents", [_PACKAGED_INTENTS], site.intent_examples, is_common=True)

    def small_talk() -> list[Example]:
        examples = read_examples(_PACKAGED_INTENTS)
        return [Example(each.text, []) for each in examples if SMALL_TALK & {*each.labels}]

    return TrainingData(
        "intents", [_PACKAGED_INTENTS, site.intents_file], small_talk, site.intent_examples
    )


def form_training_data(site: Site, subject: FormSubject) -> TrainingData:
    """Return the packaged examples of a subject, with those of the site's file of that name."""
    packaged, own = PACKAGED / f"{subject}.jsonl", site.folder / f"{subject}.jsonl"
    if not own.is_file():
        return TrainingData(subject, [packaged], partial(read_examples, packaged), is_common=True)
    readers = partial(read_examples, packaged), partial(read_examples, own)
    return TrainingData(subject, [packaged, own], *readers)


def skill_training_data(site: Site) -> TrainingData:
    """Return the examples for skills. Editing a skill's instructions does not change them."""
    builtin = site.config.builtin_skills
    files = [path for path in site.skill_example_files if path != _PACKAGED_SKILLS]
    skills = [skill for skill in site.skills.values() if not skill.always_on]

    def packaged() -> list[Example]:
        examples = read_examples(_PACKAGED_SKILLS)
        return examples if builtin else [Example(each.text, []) for each in examples]

    def own() -> list[Example]:
        triggers = [
            Example(text.strip(), [skill.name])
            for skill in skills
            for text in (skill.description or skill.name, *skill.trigger_examples)
        ]
        return triggers + [example for path in files for example in read_examples(path)]

    inputs = [skill.selector_digest for skill in skills], builtin
    is_common = not files and all(skill.path in packaged_files() for skill in skills)
    return TrainingData("skills", [_PACKAGED_SKILLS, *files], packaged, own, inputs, is_common)
