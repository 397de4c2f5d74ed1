"""Keep, list and remove a site's approved answers, and tell which a sync may have outdated."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cli_chat.app.site_files import find_own_site
from cli_chat.core import limits
from cli_chat.core.errors import FileError, UsageError, suggest
from cli_chat.core.files import write_atomically
from cli_chat.core.text import shorten, some_of, well_formed
from cli_chat.core.workspace import Workspace
from cli_chat.knowledge.passages import context_of, split_page
from cli_chat.knowledge.terms import stem, words
from cli_chat.site.answers import FOLDER, ApprovedAnswer, answer_files, name_for, read_answer
from cli_chat.site.catalog import find_site
from cli_chat.site.pages import Page, page_files, read_page
from cli_chat.site.site import Site

_MAX_QUESTION_CHARACTERS = 500
_MAX_ANSWER_CHARACTERS = 20_000
_ON_THE_SUBJECT = 0.5
"""The share of a question's words, or of its answer's, that a passage on its subject has."""


def list_answers(workspace: Workspace, site: str) -> list[ApprovedAnswer]:
    return [read_answer(*each) for each in answer_files(find_site(workspace, site)).items()]


def approve_answer(
    workspace: Workspace, site: str, question: str, answer: str, *, handoff: bool = False
) -> tuple[ApprovedAnswer, Path]:
    """Keep an answer, in place of any that the question has. Returns it with its file."""
    folder = find_own_site(workspace, site, "change")
    question, answer = " ".join(well_formed(question).split()), well_formed(answer).strip()
    if not words(question) or not words(answer):
        raise UsageError("The question and the answer both need some words. Write them.")
    if len(question) > _MAX_QUESTION_CHARACTERS or len(answer) > _MAX_ANSWER_CHARACTERS:
        raise UsageError(
            f"A question may have {_MAX_QUESTION_CHARACTERS:,} characters, and an answer "
            f"{_MAX_ANSWER_CHARACTERS:,}. Shorten them, or write a page."
        )
    files = answer_files(folder)
    if old := _find(files, question):
        approved, path = replace(old, answer=answer, handoff=handoff), files[old.name]
    elif len(files) >= limits.APPROVED_ANSWERS:
        raise UsageError(
            f"{folder.name} has {len(files):,} approved answers, the limit. Remove one."
        )
    else:
        wanted, taken = name_for(question), {name.lower() for name in files}
        names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(files) + 2)))
        name = next(each for each in names if each not in taken)
        approved = ApprovedAnswer(name=name, question=question, answer=answer, handoff=handoff)
        path = folder / FOLDER / f"{name}.md"
    write_atomically(path, approved.to_markdown().encode())
    return approved, path


def remove_answer(workspace: Workspace, site: str, question_or_name: str) -> Path:
    """Delete an answer's file, and return its path."""
    files = answer_files(find_own_site(workspace, site, "change"))
    found = _find(files, question_or_name)
    if (name := found.name if found else question_or_name) not in files:
        remedy = suggest(name_for(name), files) if files else "The site has none."
        raise UsageError(f"There is no approved answer to {shorten(name, 80)!r}. {remedy}")
    files[name].unlink()
    return files[name]


def pages_if_answers(site: Site) -> dict[str, Page]:
    """The pages as they are now, for `outdated_answers`; none if there is no answer to check."""
    pages = {}
    for name, entry in page_files(site.pages_folder) if answer_files(site.folder) else ():
        with suppress(FileError):
            pages[name] = read_page(name, Path(entry))
    return pages


def outdated_answers(site: Site, changed: Iterable[Page]) -> Iterator[str]:
    """A warning for each answer with a changed page on its subject. Give old and new versions."""
    language = site.config.language
    skipped = site.locales[language].function_words

    def stems(text: str) -> set[str]:
        return {stem(word, language) for word in words(text) if word not in skipped}

    passages = [
        (page.name, stems(f"{context_of(page.title, each.heading)} {each.text}"))
        for page in changed
        for each in split_page(page)
    ]
    for approved in _readable(answer_files(site.folder)):
        subjects = list(
            filter(None, map(stems, [approved.question, *approved.also, approved.answer]))
        )
        pages = {
            name
            for name, has in passages
            if any(len(subject & has) >= _ON_THE_SUBJECT * len(subject) for subject in subjects)
        }
        if pages:
            yield (
                f"The approved answer to {shorten(approved.question, 80)!r} may be out of date: "
                f"{some_of(sorted(pages))} changed. Check {FOLDER}/{approved.name}.md."
            )


def _find(files: Mapping[str, Path], question: str) -> ApprovedAnswer | None:
    return next(
        (each for each in _readable(files) if words(each.question) == words(question)), None
    )


def _readable(files: Mapping[str, Path]) -> Iterator[ApprovedAnswer]:
    for name, path in files.items():
        with suppress(FileError):  # `check`, the listing and each turn name it
            yield read_answer(name, path)
