"""Decide which turns need nobody any more, because the bot now answers their question."""

from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

import msgspec

from cli_chat.app.review.asking import ask, cited_pages
from cli_chat.app.review.questions import Asked, Wording, key_of
from cli_chat.bot.base import capabilities_of, choose_bot
from cli_chat.chat.chat import Chatbot
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import CliChatError, describe
from cli_chat.core.events import Event, Notice, Progress
from cli_chat.core.files import write_atomically
from cli_chat.core.turn import OFFLINE, Turn
from cli_chat.history.summary import TurnSummary
from cli_chat.knowledge.terms import words
from cli_chat.site.answers import FOLDER, ApprovedAnswer, readable_answers
from cli_chat.site.pages import page_files

VERSION = 1

_SOURCES_CONSIDERED = 3
_MAX_TRIALS = 5_000


@dataclass(frozen=True, slots=True)
class Trial:
    """What came of asking a question again."""

    at: str
    answered: bool = False
    pages: list[str] = field(default_factory=list)
    """The pages that the reply cited. The trial counts only while they exist."""


class Settled:
    """Knows of three kinds of evidence: a later reply, an approved answer, and asking again.

    The trials are a cache, by the digest of each wording.
    """

    def __init__(self, chatbot: Chatbot, answered: Iterable[Asked] = ()) -> None:
        self._chatbot, site = chatbot, chatbot.site
        self._is_builtin = capabilities_of(choose_bot(chatbot.bot, site)).uses_settings
        self._can_ask = self._is_builtin
        self._later: dict[str, list[TurnSummary]] = {}
        for each in answered:
            if "review" not in each.turn.flags:
                self._later.setdefault(key_of(each.turn.query), []).append(each.turn)
        answers = readable_answers(site.folder) if self._is_builtin else []
        self._approved = {key_of(wording): each for each in answers for wording in each.also}
        self._approved |= {key_of(each.question): each for each in answers}
        files = [*page_files(site.pages_folder), *page_files(site.folder / FOLDER, f"{FOLDER}/")]
        self._changed_at: dict[str, str] = {}
        for name, file in files:
            with suppress(FileNotFoundError):
                moment = datetime.fromtimestamp(file.stat().st_mtime, UTC)
                self._changed_at[name] = timestamp(moment)
        self._path = chatbot.service.settings.workspace.data / "review" / site.name
        self._path = self._path / f"trials-{VERSION}.json"
        self._trials: dict[str, Trial] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._trials = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Trial])

    def still_open(self, wording: Wording) -> Wording | None:
        """Return the wording with only the turns that still need a person, if there are any."""
        later, trial = self._later.get(wording.key, []), self._trials.get(wording.key)
        answered_at = max((each.created_at for each in later), default="")
        # Visitors disagree, so a thumb up outweighs one down only if its page changed between them.
        mended_at = max(
            (
                changed_at
                for each in later
                for page in (each.pages if each.rating == "up" else ())
                if (changed_at := self._changed_at.get(page, "")) < each.created_at
            ),
            default="",
        )
        approved = self._approved.get(wording.key)

        def is_settled(turn: TurnSummary) -> bool:
            if turn.created_at < (mended_at if turn.rating == "down" else answered_at):
                return True
            if approved and not _was_given(approved, turn):
                return True
            return trial is not None and self._settles(trial, turn)

        asked = [each for each in wording.asked if not is_settled(each.turn)]
        return Wording(wording.key, wording.plain, asked) if asked else None

    def is_due(self, wording: Wording) -> bool:
        """True if a page or an answer has changed since the question was last asked."""
        newest = max(self._changed_at.values(), default="")
        return self._can_ask and newest > self._last_tried(wording)

    def try_again(self, wording: Wording, question: str) -> Generator[Event, None, None]:
        """Ask again if the search now finds something new for it. Only then is a model called."""
        yield Progress("Checking what the bot answers by now")
        chatbot, since = self._chatbot, self._last_tried(wording)
        lacked_a_page = any("unanswered" in each.turn.flags for each in wording.asked)
        try:
            turn = ask(chatbot, question, OFFLINE)
            has_news = any(
                self._changed_at.get(source.page, "") > since
                for source in turn.sources[:_SOURCES_CONSIDERED]
                if lacked_a_page or _is_approved(source.page)
            )
            if has_news and (chatbot.model or chatbot.service.model_for(chatbot.site)) != OFFLINE:
                turn = ask(chatbot, question)
            problem = turn.error
        except CliChatError as error:
            problem = describe(error)
        if problem:
            self._can_ask = False
            yield Notice(f"The list may hold questions that the bot answers by now. {problem}")
        else:
            self.record(wording.key, turn if has_news else None)

    def record(self, key: str, turn: Turn | None) -> None:
        """Remember what came of asking again. None means that nothing has changed for it."""
        trial = Trial(timestamp())
        if turn and turn.answered and not (turn.unsupported or turn.model_error):
            trial = Trial(trial.at, True, cited_pages(turn))
        self._trials.pop(key, None)
        self._trials = dict([*self._trials.items(), (key, trial)][-_MAX_TRIALS:])
        with suppress(OSError):
            self._chatbot.service.settings.workspace.folder("review")
            write_atomically(self._path, msgspec.json.encode(self._trials))

    def _last_tried(self, wording: Wording) -> str:
        trial = self._trials.get(wording.key)
        return max(wording.last_asked_at, trial.at if trial else "")

    def _settles(self, trial: Trial, turn: TurnSummary) -> bool:
        if not trial.answered or trial.at < turn.created_at:
            return False
        if self._is_builtin and not all(page in self._changed_at for page in trial.pages):
            return False
        # That the bot gives some answer is no reply to a thumb down.
        is_approved = any(_is_approved(page) and page not in turn.pages for page in trial.pages)
        return is_approved or turn.rating != "down"


def _is_approved(page: str) -> bool:
    return page.startswith(f"{FOLDER}/")


def _was_given(approved: ApprovedAnswer, turn: TurnSummary) -> bool:
    """True if the turn's reply was this answer as it stands now."""
    is_cited = f"{FOLDER}/{approved.name}" in turn.pages
    return is_cited and " ".join(words(approved.answer)) in " ".join(words(turn.response))
