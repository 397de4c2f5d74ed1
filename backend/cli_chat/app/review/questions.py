"""Read what visitors asked from the turns' summaries, and take their contacts out of it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache, partial

from cli_chat.bot.builtin.details import Mentions, find_name
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.routing import CONTEXT
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.clock import timestamp
from cli_chat.core.errors import UsageError
from cli_chat.core.files import digest
from cli_chat.core.turn import RULE_ROUTES
from cli_chat.history.base import History
from cli_chat.history.summary import Flag, Outline, TurnSummary
from cli_chat.knowledge.terms import words
from cli_chat.site.published import read_published
from cli_chat.site.site import Site
from cli_chat.text.found import blanked
from cli_chat.text.personal_data import Anonymizer, find_personal_details, without_stand_ins

_ALWAYS_READ = timedelta(days=7)
_CLAUSE_END = re.compile(r"(?<=[.!?;,])\s|\s[-–—]\s|\n")


@dataclass(frozen=True, slots=True)
class Scope:
    """Which of a site's conversations count."""

    since: datetime | None = None
    """None is the last week, and then older conversations up to a fixed number."""
    visitors_only: bool = True


VISITORS = Scope()


@dataclass(frozen=True, slots=True)
class Asked:
    """A stored turn in its conversation."""

    conversation: Outline
    turn: TurnSummary

    @property
    def session_id(self) -> str:
        return self.conversation.summary.session_id

    @property
    def previous(self) -> TurnSummary | None:
        earlier = (each for each in self.conversation.turns if each.number == self.turn.number - 1)
        return next(earlier, None)


@dataclass(slots=True)
class Wording:
    """The turns whose messages differ only in case, punctuation and contacts, newest first."""

    key: str
    plain: str
    """The first of the messages, with blanks for its contacts."""
    asked: list[Asked] = field(default_factory=list)

    @property
    def last_asked_at(self) -> str:
        return self.asked[0].turn.created_at

    def spellings(self) -> list[Asked]:
        """Return a turn for each way in which it was typed, the commonest first."""
        turns = {each.turn.query: each for each in reversed(self.asked)}
        counts = Counter(each.turn.query for each in self.asked)
        return [turns[x] for x in sorted(counts, key=lambda text: (-counts[text], "?" not in text))]


@dataclass(frozen=True, slots=True)
class Recent:
    asked: list[Asked]
    reaches_back_to: str | None
    """The time of the oldest conversation that was read, if older ones were not."""


def read_recent(chatbot: Chatbot, scope: Scope, flag: Flag | None = None) -> Recent:
    """Return the turns that have the flag. The cost does not grow with the store's age."""
    since = timestamp(scope.since) if scope.since else ""
    week_ago = timestamp(datetime.now(UTC) - _ALWAYS_READ)
    conversations: list[Outline] = []
    reaches_back_to = None
    for each in chatbot.service.history.outlines(
        site_name=chatbot.site.name,
        since=scope.since,
        flag=flag,
        visitors_only=scope.visitors_only,
    ):
        is_enough = not scope.since and len(conversations) >= limits.REVIEWED_CONVERSATIONS
        if is_enough and each.summary.last_message_at < week_ago:
            reaches_back_to = conversations[-1].summary.last_message_at
            break
        conversations.append(each)
    asked = (each for each in turns_of(conversations) if each.turn.created_at >= since)
    return Recent([x for x in asked if flag is None or flag in x.turn.flags], reaches_back_to)


def stored_turn(history: History, session_id: str, number: int) -> Asked:
    summary, turns = history.summary(session_id), history.turn_summaries(session_id)
    if summary is None or not 1 <= number <= len(turns):
        raise UsageError("That turn is no longer stored. Choose another.")
    return Asked(Outline(summary, turns), turns[number - 1])


def turns_of(conversations: Iterable[Outline]) -> Iterator[Asked]:
    """Yield each turn once, however often its conversation was forked."""
    seen = set()
    for conversation in conversations:
        for turn in conversation.turns:
            identity = turn.id, turn.created_at, turn.query
            if conversation.summary.is_visitor or identity not in seen:
                seen.add(identity)
                yield Asked(conversation, turn)


def is_question(turn: TurnSummary, site: Site) -> bool:
    """True unless the message is a greeting, a step of a form, or only tells the bot something."""
    if (turn.answered and turn.pages) or turn.status == "failed":
        return True
    if turn.status == "cancelled" or turn.route == "BOOKING":
        return False
    if turn.answered:
        is_form = turn.route in RULE_ROUTES
        return not (is_form or Language.of_texts(site, [turn.query]).pleasantry(turn.query))
    return turn.intent != CONTEXT or Language.of_texts(site, [turn.query]).is_question(turn.query)


def by_wording(asked: Iterable[Asked]) -> list[Wording]:
    """Gather the turns by their wording, the most frequent first, and then the latest."""
    wordings: dict[str, Wording] = {}
    for each in sorted(asked, key=lambda each: each.turn.created_at, reverse=True):
        key, plain = _read(each.turn.query)
        wordings.setdefault(key, Wording(key, plain)).asked.append(each)
    return sorted(wordings.values(), key=lambda each: -len(each.asked))


def key_of(message: str) -> str:
    """Return a digest of a message's words. Contacts, and stand-ins for them, count for nothing."""
    return _read(message)[0]


@lru_cache(maxsize=20_000)
def _read(message: str) -> tuple[str, str]:
    plain = " ".join(blanked(message, find_personal_details(message)).replace("\0", " ").split())
    return digest(" ".join(words(plain)) or plain), plain


class Scrubber:
    """Puts stand-ins in the place of visitors' contacts and names. The site's own stay."""

    def __init__(self, chatbot: Chatbot) -> None:
        self._service, self._site = chatbot.service, chatbot.site
        self._published = cache(partial(read_published, self._site))

    def question(self, asked: Asked) -> str:
        """Return a turn's message on one line, fit for a file that git tracks.

        A clause with the visitor's details is dropped, if a question is left without it.
        """
        message = self.text(asked.turn.query, asked.conversation)
        if message != asked.turn.query:
            clauses = _CLAUSE_END.split(message)
            rest = " ".join(x for x in clauses if without_stand_ins(x) == x).strip(" ,;")
            language = Language.of_texts(self._site, [rest])
            if language.is_question(rest) and language.content_words(rest):
                message = rest[0].upper() + rest[1:]
        return " ".join(message.split())

    def text(self, text: str, conversation: Outline) -> str:
        """Return any text without what that conversation's visitor said of themselves."""
        anonymizer = self.anonymizer([conversation])
        anonymizer.learn_names(self._names_of_leads(conversation))
        anonymizer.learn_names(self._name_in(turn.query) for turn in conversation.turns)
        return anonymizer.text(text)

    def message(self, text: str) -> str:
        """Return a message that has no conversation, with stand-ins."""
        anonymizer = self.anonymizer([])
        anonymizer.learn_names([self._name_in(text)])
        return anonymizer.anonymize(text)

    def anonymizer(self, conversations: Iterable[Outline]) -> Anonymizer:
        """Return an anonymizer for these visitors' contacts and whole names.

        A first name alone is left, since among many visitors it may be anyone's.
        """
        anonymizer = Anonymizer(self._published)
        for conversation in conversations:
            anonymizer.learn(turn.query for turn in conversation.turns)
            anonymizer.learn_names(x for x in self._names_of_leads(conversation) if " " in x)
        return anonymizer

    def _names_of_leads(self, conversation: Outline) -> list[str]:
        if "lead" not in conversation.summary.flags:
            return []
        leads = self._service.leads.of_conversation(conversation.summary.session_id)
        return [lead.name for lead in leads if lead.name]

    def _name_in(self, message: str) -> str | None:
        language = Language.of_texts(self._site, [message])
        mentions = Mentions.of(message, self._site.config.region)
        expected = bool(mentions.found) or language.finds("maybe_before_a_name", message)
        return find_name(mentions, language, expected=expected)
