"""Find the visitor's own contact details in a message: an address, a phone number, a name."""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from msgspec import Struct

from cli_chat.bot.builtin.contact import is_sites_own
from cli_chat.bot.builtin.labeller import score_labels
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.wishes import sentences_of
from cli_chat.core.events import Event
from cli_chat.core.patterns import lazy
from cli_chat.core.text import fold
from cli_chat.site.site import Site
from cli_chat.text.contacts import find_emails, find_phones
from cli_chat.text.found import Found

Owner = Literal["visitor", "unclear", "site", "other"]

_MAX_MENTIONS = 6
# The score of the label `own` from which a detail is the visitor's, and from which it may be.
_SURE, _POSSIBLE = 0.6, 0.35
# The same for a detail that stands as a signature does. The first needs a name or a request too.
_SURE_SIGNATURE, _POSSIBLE_SIGNATURE = 0.4, 0.15
# The score from which words are a name. It is lower after "I am", and for several capitals.
_NAME, _LIKELY_NAME = 0.5, 0.25
_NAMES_SCORED = 6
_CONTEXT_CHARACTERS = 200
_MAX_NAME_WORDS = 4
_PARTICLES = frozenset(
    {"al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"}
)
_PLACEHOLDER = lazy("EMAIL|PHONE")
_PART_END = lazy(r"[,;!?\n()<>|/]|\.(?:\s|$)|\s[-–—]\s|EMAIL|PHONE")
_NAME_WORD = lazy(r"[^\W\d_]+(?:['’-][^\W\d_]+)*")


@dataclass(frozen=True, slots=True)
class Details:
    email: str | None = None
    phone: str | None = None
    name: str | None = None

    @property
    def contact(self) -> str:
        """Return the address and the number as a reply names them; empty if there is neither."""
        return ", ".join(filter(None, [self.email, self.phone]))

    def over(self, earlier: "Details") -> "Details":
        """Return these details, with the earlier ones where these have none."""
        return Details(
            self.email or earlier.email, self.phone or earlier.phone, self.name or earlier.name
        )


class Mentions(Struct, frozen=True):
    """The addresses and phone numbers of a message."""

    found: Sequence[Found[object]]
    masked: str
    """The message with `EMAIL` or `PHONE` in the place of each, as the examples are written."""

    @classmethod
    def of(cls, message: str, region: str | None) -> "Mentions":
        # In lower case, a visitor's own "PHONE" cannot pass for a placeholder.
        message = _PLACEHOLDER.sub(lambda word: word[0].lower(), message)
        # In "a@b@example.org" or "a..b@example.org", what looks like an address is a typo.
        emails = [
            x
            for x in find_emails(message)
            if message[x.start - 1 : x.start] != "@" and ".." not in x.text
        ]
        found = sorted([*emails, *find_phones(message, region)], key=lambda each: each.start)
        for each in reversed(found):
            message = f"{message[: each.start]}{each.kind.upper()}{message[each.end :]}"
        return cls(found, message)

    @property
    def without_them(self) -> str:
        return _PLACEHOLDER.sub(" ", self.masked)

    def details(self, owners: Sequence[Owner], owner: Owner) -> Details:
        """Return the last address and the last number of one owner."""
        pairs = zip(self.found, owners, strict=False)
        last = {each.kind: each.text for each, whose in pairs if whose == owner}
        return Details(last.get("email"), last.get("phone"))


def find_owners(
    mentions: Mentions, site: Site, language: Language, resources: Resources, *, expected: bool
) -> Generator[Event, None, list[Owner]]:
    """Say whose each mention is. `expected` means that the visitor has a reason to give theirs."""
    owners: list[Owner] = []
    places = (
        (sentence, mark)
        for sentence in sentences_of(mentions.masked)
        for mark in _PLACEHOLDER.finditer(sentence)
    )
    for found, (sentence, mark) in zip(mentions.found[:_MAX_MENTIONS], places, strict=False):
        before, after = sentence[: mark.start()], sentence[mark.end() :]
        between, *others = _PLACEHOLDER.split(after)
        replaces_another = others and _is_taken_back(between, "", language)
        if is_sites_own(found, site, language):
            owners.append("site")
        elif _is_taken_back(before, after, language):
            owners.append("other")
        elif language.finds("own_address", before) or (
            expected and (not before or replaces_another)
        ):
            owners.append("visitor")
        elif expected and not _has_examples(f"{before} {after}", site):
            owners.append("unclear" if language.is_question(sentence) else "visitor")
        elif _stands_alone(sentence, language):
            # Beside a question it may be the question's subject, and bare digits may be anything.
            is_unclear = language.is_question(mentions.masked) or found.text.isdecimal()
            is_signed = find_name(mentions, language, expected=True)
            owners.append("unclear" if is_unclear and not (expected or is_signed) else "visitor")
        else:
            own = yield from _own_score(before, mark[0], after, site, resources)
            sure, possible = _SURE, _POSSIBLE
            if _is_signature(before, after, language):
                possible = _POSSIBLE_SIGNATURE
                if expected or find_name(mentions, language, expected=True):
                    sure = _SURE_SIGNATURE
            owners.append("visitor" if own >= sure else "unclear" if own >= possible else "other")
    return owners


def _own_score(
    before: str, mark: str, after: str, site: Site, resources: Resources
) -> Generator[Event, None, float]:
    """Return the mean of the scores for a mention's sentence and for its own clause."""
    sentence = before[-_CONTEXT_CHARACTERS:] + mark + after[:_CONTEXT_CHARACTERS]
    clause = _PART_END.split(before)[-1] + mark + _PART_END.split(after)[0]
    scores = []
    for text in {sentence, clause if clause.strip() != mark else sentence}:
        scores.append((yield from score_labels("contacts", text, site, resources))["own"])
    return sum(scores) / len(scores)


def find_name(mentions: Mentions, language: Language, *, expected: bool) -> str | None:
    """Return the name that the visitor introduces themselves by, or signs their details with."""
    parts = _parts(mentions.masked)
    for part in parts:
        if name := next(_introduced(part, language, expected=expected), None):
            return name
    mailboxes = fold(" ".join(each.text.partition("@")[0] for each in mentions.found))
    names = [part for part in parts if expected and _is_name(part.split(), language)]
    in_address = [name for name in names if any(fold(word) in mailboxes for word in name.split())]
    return next(iter(in_address or [name for name in names if " " in name]), None)


def recognise_name(
    mentions: Mentions, site: Site, language: Language, resources: Resources, *, alone: bool = True
) -> Generator[Event, None, str | None]:
    """Return the visitor's name, by examples that tell "Maria" from "Parking".

    With `alone`, a name counts even though no "I am" comes before it.
    """
    if name := find_name(mentions, language, expected=False):
        return name
    parts = _parts(mentions.masked)
    needed = {name: _LIKELY_NAME for x in parts for name in islice(_introduced(x, language), 1)}
    for part in parts if alone and not needed else ():
        name = part.title() if part.islower() else part
        if _is_name(name.split(), language):
            needed[name] = _LIKELY_NAME if " " in name and name == part else _NAME
    margins = {}
    for name in list(needed)[-_NAMES_SCORED:]:
        scores = yield from score_labels("names", name, site, resources)
        margins[name] = scores["name"] - needed[name]
    return max((x for x in margins if margins[x] >= 0), key=margins.__getitem__, default=None)


def is_introduction(message: str, language: Language) -> bool:
    """True for "Hi, I'm Sam", with nothing else."""
    name = next(_introduced(message.rstrip(".! "), language), None)
    kinds = ["hello", "filler", "before_a_name", "maybe_before_a_name"]
    return name is not None and language.is_only(
        kinds, re.sub(f"(?i){re.escape(name)}", "", message)
    )


def _parts(text: str) -> list[str]:
    return [part.strip(" -–—") for part in _PART_END.split(text)]


def _introduced(part: str, language: Language, *, expected: bool = True) -> Iterator[str]:
    """Yield what follows "my name is"; or "I am", if that is written as a name and one is due."""
    words = part.split()
    for place in range(1, len(words)):
        opening, rest = " ".join(words[max(place - 4, 0) : place]), words[place:]
        is_certain = language.finds("before_a_name", opening)
        if is_certain and rest[0].islower():
            rest = [word.title() for word in rest[:2]]
        if is_certain or (expected and language.finds("maybe_before_a_name", opening)):
            # In German, "ich bin Kunde" is written as "ich bin Karl" is.
            least = 1 if is_certain or not language.locale.capitalises_nouns else 2
            runs = (rest[:size] for size in range(_MAX_NAME_WORDS, least - 1, -1))
            yield from (" ".join(x) for x in runs if len(x) >= least and _is_name(x, language))


def _is_name(words: Sequence[str], language: Language) -> bool:
    def is_name_word(word: str) -> bool:
        is_common = fold(word) in language.locale.typical_words
        return bool(_NAME_WORD.fullmatch(word)) and word[0].isupper() and not is_common

    if not 0 < len(words) <= _MAX_NAME_WORDS or language.is_only(["agreement"], " ".join(words)):
        return False
    inner = (word for word in words[1:-1] if word not in _PARTICLES)
    return all(map(is_name_word, [words[0], *inner, words[-1]]))


def _has_examples(text: str, site: Site) -> bool:
    """True if the text is in a language that the bot speaks, and so has examples in."""
    return bool(Language.of_texts(site, [text]).locale.say)


def _stands_alone(sentence: str, language: Language) -> bool:
    """True if the sentence has nothing but contact details and perhaps a name."""
    parts = (part.strip(" -–—:«»\"'") for part in _PART_END.split(sentence))
    rest = [part.split() for part in parts if any(map(str.isalnum, part))]
    return all(_is_name(words, language) for words in rest)


def _is_signature(before: str, after: str, language: Language) -> bool:
    """True if a detail ends its sentence, with no more than a name or thanks in its clauses."""
    is_last = _stands_alone(after, language) or language.pleasantry(" ".join(_parts(after)))
    return bool(is_last) and _stands_alone(_parts(before)[-1], language)


def _is_taken_back(before: str, after: str, language: Language) -> bool:
    """True for the second address of "use this one, and not that one"."""
    before, after = _PART_END.split(before)[-1], _PART_END.split(after)[0]
    is_wrong = any(
        language.finds(kind, before) for kind in ("before_a_wrong_address", "writing_to")
    )
    return is_wrong or language.finds("after_a_wrong_address", after)
