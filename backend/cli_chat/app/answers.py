"""List, write and remove a site's approved answers, so that no editor overwrites another."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from cli_chat.app.site_files import find_own_site
from cli_chat.app.stale_answers import note_figures, stale_answers
from cli_chat.core import limits
from cli_chat.core.decoding import read_jsonl
from cli_chat.core.errors import UsageError, suggest
from cli_chat.core.files import digest, write_atomically
from cli_chat.core.text import shorten, well_formed
from cli_chat.core.workspace import Workspace
from cli_chat.evals.datasets import jsonl
from cli_chat.knowledge.terms import words
from cli_chat.site.answers import (
    FOLDER,
    ApprovedAnswer,
    answer_files,
    name_for,
    read_answer,
    readable_answers,
)
from cli_chat.site.catalog import find_site
from cli_chat.site.published import read_published
from cli_chat.site.site import Site
from cli_chat.text.personal_data import Anonymizer, Published, find_personal_details

TESTS = "tests.jsonl"
"""The site's own dataset, in its folder."""


class EditConflictError(UsageError):
    """Someone else has written, changed or removed the answer since it was opened."""

    def __init__(self, theirs: "Draft | None") -> None:
        self.theirs = theirs
        what = "Someone has answered this question, or changed" if theirs else "Someone has removed"
        super().__init__(
            f"{what} its answer, since you began. Nothing was saved. Look at it again."
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """An approved answer while it is being written."""

    question: str
    answer: str = ""
    also: list[str] = field(default_factory=list)
    not_for: list[str] = field(default_factory=list)
    handoff: bool = False
    name: str = ""
    """The name of the answer that it edits. It is empty for a new one."""
    revision: str = ""
    """The digest of that answer's file when the edit began."""


def list_answers(workspace: Workspace, site: str) -> list[ApprovedAnswer]:
    return [read_answer(*each) for each in answer_files(find_site(workspace, site)).items()]


def find_answer(folder: Path, question: str, *, or_also: bool = False) -> ApprovedAnswer | None:
    """Return the answer to a question; with `or_also`, else one that has it as another wording."""
    answers, asked = readable_answers(folder), words(question)
    own = (each for each in answers if words(each.question) == asked)
    also = (each for each in answers if or_also and asked in map(words, each.also))
    return next(own, None) or next(also, None)


def open_draft(folder: Path, name: str) -> Draft:
    """Begin an edit of an answer."""
    if (path := answer_files(folder).get(name)) is None:
        raise UsageError(f"There is no approved answer {shorten(name, 80)!r}. List them again.")
    # The digest comes first, so that a write in between shows as a conflict.
    revision, old = digest(path.read_bytes()), read_answer(name, path)
    return Draft(
        question=old.question,
        answer=old.answer,
        also=old.also,
        not_for=old.not_for,
        handoff=old.handoff,
        name=name,
        revision=revision,
    )


@contextmanager
def editing(workspace: Workspace, site: str) -> Iterator[Path]:
    """Yield a site's folder, and keep other editors of its answers and dismissals waiting."""
    folder = find_own_site(workspace, site, "change")
    with FileLock(workspace.folder("locks") / f"answers-{folder.name}.lock"):
        yield folder


def prepare_answer(folder: Path, draft: Draft) -> ApprovedAnswer:
    """Return the answer as it would be saved. Raise if it cannot be, or would overwrite an edit."""
    question, *also = map(_one_line, [draft.question, *draft.also])
    not_for, answer = list(map(_one_line, draft.not_for)), well_formed(draft.answer).strip()
    if not words(question) or not words(answer):
        raise UsageError("The question and the answer both need some words. Write them.")
    longest = max(map(len, [question, *also, *not_for]))
    if longest > limits.QUESTION_CHARACTERS or len(answer) > limits.ANSWER_CHARACTERS:
        raise UsageError(
            f"A question may have {limits.QUESTION_CHARACTERS:,} characters, and an answer "
            f"{limits.ANSWER_CHARACTERS:,}. Shorten them, or write a page."
        )
    if len(also) + len(not_for) > limits.ANSWER_WORDINGS:
        raise UsageError(
            f"An answer may list {limits.ANSWER_WORDINGS:,} other questions. Remove some."
        )
    _require_revision(folder, draft.name, draft.revision)
    rival = find_answer(folder, question)
    if rival and rival.name != draft.name:
        if not draft.name:
            raise EditConflictError(open_draft(folder, rival.name))
        raise UsageError("Another approved answer has this question. Edit that one, or remove it.")
    return ApprovedAnswer(
        name=draft.name or _new_name(folder, question),
        question=question,
        answer=answer,
        also=also,
        not_for=not_for,
        handoff=draft.handoff,
    )


def write_answer(site: Site, answer: ApprovedAnswer) -> Path:
    """Write an answer's file, and note where the site has its figures. Call it in `editing`."""
    path = answer_files(site.folder).get(answer.name) or site.folder / FOLDER / f"{answer.name}.md"
    write_atomically(path, answer.to_markdown().encode())
    note_figures(site, afresh=answer.name)
    return path


def approve_answer(
    workspace: Workspace, site: str, question: str, answer: str, *, handoff: bool = False
) -> tuple[ApprovedAnswer, Path]:
    """Save an answer in place of any that the question has, and return it with its file."""
    with editing(workspace, site) as folder:
        loaded = Site.load(folder)

        def published() -> Published:
            known = read_published(loaded)
            return replace(known, details=[*known.details, *find_personal_details(answer)])

        question = Anonymizer(published).anonymize(question)
        old = find_answer(folder, question)
        draft = open_draft(folder, old.name) if old else Draft(question=question)
        approved = prepare_answer(folder, replace(draft, answer=answer, handoff=handoff))
        return approved, write_answer(loaded, approved)


def remove_answer(
    workspace: Workspace, site: str, question_or_name: str, *, revision: str | None = None
) -> Path:
    """Delete an answer with its tests, and return its path. With `revision`, it must be as then."""
    with editing(workspace, site) as folder:
        files, name = answer_files(folder), question_or_name
        if revision is not None:
            _require_revision(folder, name, revision)
        elif found := find_answer(folder, question_or_name):
            name = found.name
        if name not in files:
            remedy = suggest(name_for(name), files) if files else "The site has none."
            raise UsageError(f"There is no approved answer to {shorten(name, 80)!r}. {remedy}")
        drop_tests(workspace, folder, name)
        files[name].unlink()
        note_figures(Site.load(folder), afresh=name)
    return files[name]


def watching_figures(workspace: Workspace, site: Site) -> Callable[[], list[str]]:
    """Call this before pages change. Its result then warns of each newly stale answer."""
    if not answer_files(site.folder):
        return list
    with editing(workspace, site.name):
        note_figures(site)
    known = stale_answers(site)
    return lambda: [
        f"The approved answer to {shorten(each.question, 80)!r} is out of date. {each.why} "
        f"Check {FOLDER}/{each.name}.md."
        for each in stale_answers(site)
        if each not in known
    ]


def drop_tests(workspace: Workspace, folder: Path, name: str) -> None:
    """Remove from the site's dataset the test that was added with an answer."""
    if (folder / TESTS).exists():
        with jsonl.locked(workspace, folder / TESTS) as path:
            rows = [row for _, row in read_jsonl(path)]
            if ours := [at for at, row in enumerate(rows) if _origin(row) == origin_of(name)]:
                jsonl.replace_rows(path, dict.fromkeys(ours))


def origin_of(name: str) -> str:
    """Return what an answer's test has as its `session_id`, in place of any visitor's."""
    return f"{FOLDER}/{name}"


def _origin(row: object) -> object:
    metadata = row.get("metadata") if isinstance(row, dict) else None
    return metadata.get("session_id") if isinstance(metadata, dict) else None


def _require_revision(folder: Path, name: str, revision: str) -> None:
    if name and name not in answer_files(folder):
        raise EditConflictError(None)
    if name and (theirs := open_draft(folder, name)).revision != revision:
        raise EditConflictError(theirs)


def _new_name(folder: Path, question: str) -> str:
    taken = {name.lower() for name in answer_files(folder)}
    if len(taken) >= limits.APPROVED_ANSWERS:
        raise UsageError(
            f"{folder.name} has {len(taken):,} approved answers, the limit. Remove one."
        )
    wanted = name_for(question)
    names = (wanted, *(f"{wanted}-{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in names if each not in taken)


def _one_line(text: str) -> str:
    return " ".join(well_formed(text).split())
