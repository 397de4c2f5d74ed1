"""A value that was found in a text, and where."""

import re
from collections.abc import Hashable, Iterable
from typing import Generic, Literal, Self, TypeVar

from msgspec import Struct

Kind = Literal["amount", "quantity", "time", "date", "phone", "email", "link", "card", "iban"]
V_co = TypeVar("V_co", bound=Hashable, covariant=True)


class Found(Struct, Generic[V_co], frozen=True):
    """`value` is equal for all spellings of one thing, such as `4 pm` and `16:00`."""

    kind: Kind
    text: str
    start: int
    value: V_co
    other_readings: tuple[Hashable, ...] = ()
    """What else it may mean: `$5` may be Canadian, and `05/09/2027` is in May or in September."""

    @classmethod
    def at(
        cls,
        kind: Kind,
        match: re.Match[str],
        value: V_co,  # type: ignore[misc]
        other_readings: Iterable[Hashable] = (),
        group: int | str = 0,
    ) -> Self:
        """Return what a match, or one of its groups, stands for."""
        return cls(kind, match[group], match.start(group), value, tuple(other_readings))

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def readings(self) -> frozenset[Hashable]:
        return frozenset((self.value, *self.other_readings))

    def agrees_with(self, other: "Found[Hashable]") -> bool:
        """True if the two can mean the same."""
        return not self.readings.isdisjoint(other.readings)


def blanked(text: str, found: Iterable[Found[Hashable]]) -> str:
    """Return the text with a filler over each value, so that no later search finds it again."""
    pieces, place = [], 0
    for each in sorted(found, key=lambda each: each.start):
        start = max(each.start, place)
        pieces += [text[place:start], "\0" * (each.end - start)]
        place = max(each.end, place)
    return "".join(pieces) + text[place:]
