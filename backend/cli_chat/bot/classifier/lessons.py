"""Which examples each of a site's two models learns from."""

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
_SMALL_TALK = {"OFFTOPIC", NO_INTENT}


@dataclass(frozen=True, slots=True)
class Lesson:
    """Made on every turn, so the examples are parsed only when asked for."""

    subject: Literal["intents", "skills"]
    files: list[Path]
    packaged: Callable[[], list[Example]]
    """Where a site wants none of our labels, our examples still show what has none of its own."""
    own: Callable[[], list[Example]] = list
    other_inputs: object = None

    def fingerprint(self) -> str:
        """Of everything that the examples come from, and of no path."""
        contents = [digest(path.read_bytes()) for path in self.files]
        return digest(orjson.dumps([contents, self.other_inputs]))


def intent_lesson(site: Site) -> Lesson:
    if not site.has_own_intents:
        return Lesson("intents", [_PACKAGED_INTENTS], site.intent_examples)

    def small_talk() -> list[Example]:
        examples = read_examples(_PACKAGED_INTENTS)
        return [Example(each.text, []) for each in examples if _SMALL_TALK & {*each.labels}]

    return Lesson(
        "intents", [_PACKAGED_INTENTS, site.intents_file], small_talk, site.intent_examples
    )


def skill_lesson(site: Site) -> Lesson:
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

    return Lesson("skills", [_PACKAGED_SKILLS, *files], packaged, own, (triggers, builtin))
