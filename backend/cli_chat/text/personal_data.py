"""Stand-ins for what visitors wrote of themselves: addresses, phone and card numbers, IBANs."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import quote, unquote

from cli_chat.core.patterns import lazy
from cli_chat.core.secrets import rewrite
from cli_chat.core.turn import Turn
from cli_chat.text.accounts import find_cards, find_ibans
from cli_chat.text.contacts import (
    PHONE_SHAPE,
    find_emails,
    find_phones,
    find_spelt_emails,
    read_phone,
)
from cli_chat.text.found import Found, blanked

# Each is reserved for examples or tests.
_STAND_INS: dict[str, Callable[[int], str]] = {
    "email": lambda number: f"visitor{number + 1}@example.com",
    "phone": lambda number: f"+1 202 555 01{number % 100:02}",
    "card": lambda number: ("4242 4242 4242 4242", "5555 5555 5555 4444")[number % 2],
    "iban": lambda number: "GB82 WEST 1234 5698 7654 32",
}
_NAME = "Alex Example"
_STAND_IN = lazy(
    r"visitor\d*@example\.com|\+1 202 555 01\d\d|(4242 ?){4}|(5555 ){3}4444|GB82 WEST .*"
)
# As in a booking's link.
_ESCAPED = lazy(r"(?<![\w.%+'~-])[\w.+'~-]{0,200}(?:%[\dA-F]{2}[\w.+'~-]{0,200}){1,200}")
_SIGNIFICANT_DIGITS = 8  # the same with or without a country code


@dataclass(frozen=True, slots=True)
class Published:
    """What a site says of itself: its country, and the details that are no visitor's."""

    region: str | None = None
    details: Collection[Found[Hashable]] = ()


class Anonymizer:
    """Gives each detail that a visitor wrote one stand-in, wherever and however it is repeated.

    The site's own details stay, and so does one that only the bot gave: a test must expect it.
    """

    def __init__(self, read_published: Callable[[], Published] = Published) -> None:
        self._read_published = read_published
        self._stand_ins: dict[Hashable, str] = {}
        self._names: set[str] = set()
        self._counts: Counter[str] = Counter()

    @property
    def replaced(self) -> int:
        return len(self._stand_ins) + len(self._names - {_NAME})

    def turns(self, turns: Sequence[Turn]) -> list[Turn]:
        """Return the turns with stand-ins in what a dataset takes: query, response and state."""
        self.learn_from(turns)
        return [
            replace(
                turn,
                query=self.text(turn.query),
                response=self.text(turn.response),
                state=rewrite(turn.state, self.anonymize),
            )
            for turn in turns
        ]

    def learn_from(self, turns: Sequence[Turn]) -> None:
        """Learn a conversation's messages, and any name that its visitor gave to a form."""
        self.learn(turn.query for turn in turns)
        forms = (form for turn in turns for form in (turn.state.booking, turn.state.handoff))
        self.learn_names(form.name for form in forms if form)

    def learn_names(self, names: Iterable[str | None]) -> None:
        self._names.update(filter(None, names))

    def anonymize(self, message: str) -> str:
        """Learn a visitor's message, and return it with stand-ins."""
        self.learn([message])
        return self.text(message)

    def learn(self, messages: Iterable[str]) -> None:
        """Choose a stand-in for each personal detail in a visitor's messages."""
        for message in map(unquote, messages):
            if not find_personal_details(message):
                continue  # and the site need not be read
            for found in find_personal_details(message, self._published.region):
                is_kept = _STAND_IN.fullmatch(found.text) or _key(found) in self._own
                if not is_kept and _key(found) not in self._stand_ins:
                    self._stand_ins[_key(found)] = _STAND_INS[found.kind](self._counts[found.kind])
                    self._counts[found.kind] += 1

    def text(self, text: str) -> str:
        """Return any text with a stand-in for each detail that was learned."""
        if self._stand_ins:
            text = self._replace(_ESCAPED.sub(self._replace_escaped, text) if "%" in text else text)
        for name in sorted(self._names - {_NAME}, key=len, reverse=True):
            text = re.sub(rf"(?<![\w/@.]){re.escape(name)}(?![\w@])", _NAME, text)
        return text

    def _replace_escaped(self, match: re.Match[str]) -> str:
        replaced = self._replace(plain := unquote(match[0]))
        return match[0] if replaced == plain else quote(replaced, safe="")

    def _replace(self, text: str) -> str:
        found = _unmistakable(text)
        # Once learned, a number is replaced whatever words stand before it.
        found += (
            Found.at("phone", match, read_phone(match[0]))
            for match in PHONE_SHAPE.finditer(blanked(text, found))
        )
        found += find_phones(blanked(text, [e for e in found if _key(e) in self._stand_ins]))
        pieces, place = [], 0
        for each in sorted(found, key=lambda each: each.start):
            if each.start >= place and (stand_in := self._stand_ins.get(_key(each))):
                pieces += [text[place : each.start], stand_in]
                place = each.end
        return "".join(pieces) + text[place:]

    @cached_property
    def _published(self) -> Published:
        return self._read_published()

    @cached_property
    def _own(self) -> set[Hashable]:
        return set(map(_key, self._published.details))


def anonymize(message: str) -> str:
    """Return one message of a visitor, with stand-ins."""
    return Anonymizer().anonymize(message)


def without_stand_ins(text: str) -> str:
    """Return a text with `…` for each stand-in, for a reader who would take one for real."""
    return _STAND_IN.sub("…", text).replace(_NAME, "…")


def find_personal_details(text: str, region: str | None = None) -> list[Found[Hashable]]:
    """Return the e-mail addresses, IBANs, card numbers and phone numbers in a text."""
    found = _unmistakable(text)
    return [*found, *find_phones(blanked(text, found), region)]


def _unmistakable(text: str) -> list[Found[Hashable]]:
    found: list[Found[Hashable]] = [*find_emails(text), *find_spelt_emails(text), *find_ibans(text)]
    return [*found, *find_cards(blanked(text, found))]


def _key(found: Found[Hashable]) -> Hashable:
    if found.kind != "phone":
        return found.value
    return read_phone(found.text).national[-_SIGNIFICANT_DIGITS:]
