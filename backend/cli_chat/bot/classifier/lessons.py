"""Which examples each of a site's two models learns from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import orjson

from cli_chat.core.files import digest
from cli_chat.core.turn import NO_INTENT
from cli_chat.site.examples import Example, read_examples
from cli_chat.site.site import PACKAGED, Site

_SMALL_TALK = {"OFFTOPIC", NO_INTENT}


@dataclass(frozen=True, slots=True)
class Lesson:
    """Made on every turn, so the examples are parsed only when asked for."""

    subject: Literal["intents", "skills"]
    fingerprint: str
    """Of everything that the examples come from, and of no path."""
    own: Callable[[], list[Example]]
    borrowed: Callable[[], list[Example]] = list
    """Packaged examples, which were labelled without knowing the site's own labels."""


def intent_lesson(site: Site) -> Lesson:
    if not site.has_own_intents:
        return Lesson("intents", _fingerprint([site.intents_file]), site.intent_examples)
    packaged = PACKAGED / "intents.jsonl"

    def small_talk() -> list[Example]:
        examples = read_examples(packaged)
        return [Example(each.text, []) for each in examples if _SMALL_TALK & {*each.labels}]

    fingerprint = _fingerprint([packaged, site.intents_file])
    return Lesson("intents", fingerprint, site.intent_examples, small_talk)


def skill_lesson(site: Site) -> Lesson:
    """A skill's instructions are no part of it, so editing them retrains nothing."""
    packaged = PACKAGED / "skills.jsonl"
    files = site.skill_example_files
    triggers = [
        Example(text, [skill.name])
        for skill in site.skills.values()
        if not skill.always_on
        for text in skill.trigger_examples or [skill.description or skill.name]
    ]

    def own() -> list[Example]:
        return triggers + [row for path in files if path != packaged for row in read_examples(path)]

    def borrowed() -> list[Example]:
        examples = read_examples(packaged)
        if site.config.builtin_skills:
            return examples
        return [Example(each.text, []) for each in examples]

    fingerprint = _fingerprint(dict.fromkeys([packaged, *files]), triggers, packaged in files)
    return Lesson("skills", fingerprint, own, borrowed)


def _fingerprint(files: Iterable[Path], *more: object) -> str:
    return digest(orjson.dumps([[digest(path.read_bytes()) for path in files], more]))
