"""Collect a site's training examples, for intents and for skills."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from cli_chat.core.files import digest
from cli_chat.core.turn import NO_INTENT
from cli_chat.site.examples import Example, read_examples
from cli_chat.site.site import PACKAGED, Site

_PACKAGED_INTENTS = PACKAGED / "intents.jsonl"
_PACKAGED_SKILLS = PACKAGED / "skills.jsonl"
SMALL_TALK = {"OFFTOPIC", NO_INTENT}


@dataclass(frozen=True, slots=True)
class TrainingData:
    """Made on every turn, so the examples are parsed only when asked for."""

    subject: Literal["intents", "skills"]
    files: list[Path]
    packaged: Callable[[], list[Example]]
    """Where a site uses none of our labels, these are unlabelled and serve as negatives."""
    own: Callable[[], list[Example]] = list
    other_inputs: object = None

    def fingerprint(self) -> str:
        """A digest of the examples' sources, whatever their paths."""
        contents = [digest(path.read_bytes()) for path in self.files]
        return digest(orjson.dumps([contents, self.other_inputs]))


def intent_training_data(site: Site) -> TrainingData:
    if not site.has_own_intents:
        return TrainingData("intents", [_PACKAGED_INTENTS], site.intent_examples)

    def small_talk() -> list[Example]:
        examples = read_examples(_PACKAGED_INTENTS)
        return [Example(each.text, []) for each in examples if SMALL_TALK & {*each.labels}]

    return TrainingData(
        "intents", [_PACKAGED_INTENTS, site.intents_file], small_talk, site.intent_examples
    )


def skill_training_data(site: Site) -> TrainingData:
    """A skill's instructions are no part of it, so editing them retrains nothing."""
    builtin = site.config.builtin_skills
    files = [path for path in site.skill_example_files if path != _PACKAGED_SKILLS]
    triggers = [
        Example(text.strip(), [skill.name])
        for skill in site.skills.values()
        if not skill.always_on
        for text in (skill.description or skill.name, *skill.trigger_examples)
    ]

    def packaged() -> list[Example]:
        examples = read_examples(_PACKAGED_SKILLS)
        return examples if builtin else [Example(each.text, []) for each in examples]

    def own() -> list[Example]:
        return triggers + [example for path in files for example in read_examples(path)]

    return TrainingData("skills", [_PACKAGED_SKILLS, *files], packaged, own, (triggers, builtin))
