"""Approved answers: answers/<name>.md, with the question in the front matter."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cli_chat.core import limits
from cli_chat.core.decoding import convert_stored, known_keys
from cli_chat.core.errors import FileError
from cli_chat.core.files import read_text
from cli_chat.core.text import fold
from cli_chat.site.frontmatter import join_front_matter, split_front_matter
from cli_chat.site.pages import page_files
from cli_chat.text.found import blanked

VERSION = 1
FOLDER = "answers"
TITLE = "Approved answer"

_WORDINGS = ("also", "not_for")
_KEYS = ("version", "question", *_WORDINGS, "handoff")
_MAX_NAME_CHARACTERS = 60


@dataclass(frozen=True, slots=True, kw_only=True)
class ApprovedAnswer:
    version: int = VERSION
    name: str
    """Its file's, without `.md`."""
    question: str
    answer: str
    also: list[str] = field(default_factory=list)
    """Other wordings of the question."""
    not_for: list[str] = field(default_factory=list)
    """Close questions that must not get this answer."""
    handoff: bool = False
    """It ends in an offer to pass the question on to a person."""

    def to_markdown(self) -> str:
        keys = {name: getattr(self, name) for name in _KEYS}
        return join_front_matter({key: value for key, value in keys.items() if value}, self.answer)


def answer_files(site_folder: Path) -> dict[str, Path]:
    files = {name: Path(entry) for name, entry in page_files(site_folder / FOLDER)}
    if len(files) > limits.APPROVED_ANSWERS:
        raise FileError(
            f"{site_folder / FOLDER} has more than {limits.APPROVED_ANSWERS:,} answers. "
            "Make pages of some."
        )
    return dict(sorted(files.items()))


def read_answer(name: str, path: Path) -> ApprovedAnswer:
    keys, body = split_front_matter(read_text(path), path)
    keys = known_keys(keys, _KEYS, path)
    if not (keys.get("question") and body):
        raise FileError(
            f"{path} needs `question:` between two --- lines, and the answer below them."
        )
    lists = {key: [keys[key]] for key in _WORDINGS if isinstance(keys.get(key), str)}
    version = str(keys.get("version", VERSION))
    data = keys | lists | {"version": int(version) if version.isdecimal() else version}
    return convert_stored(
        data | {"name": name, "answer": body}, ApprovedAnswer, path, version=VERSION
    )


def readable_answers(site_folder: Path) -> list[ApprovedAnswer]:
    """Return the answers but for any broken file, which `check` and each turn name."""
    answers = []
    for name, path in answer_files(site_folder).items():
        with suppress(FileError, OSError):
            answers.append(read_answer(name, path))
    return answers


def name_for(question: str) -> str:
    """Return a file's name for a question, without any contact: `do-you-deliver`."""
    from cli_chat.text.personal_data import find_personal_details

    question = blanked(question, find_personal_details(question))
    return (
        "-".join(re.findall(r"[^\W_]+", fold(question)))[:_MAX_NAME_CHARACTERS].strip("-")
        or "answer"
    )
