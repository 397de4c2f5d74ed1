"""Proposing calls to action from the links of a site."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from cli_chat.crawl.html.words import pattern
from cli_chat.site.config import Cta

# Best first: the first button is the one that a request for a demo leads to.
_KINDS = ("demo_button_words", "trial_button_words", "contact_button_words")
_MAX_WORDS = 6


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    url: str
    styled: bool
    """It looks like a button, not like a link in a sentence."""


@lru_cache(maxsize=1_024)  # every page has the same menu
def is_call_to_action(label: str) -> bool:
    return len(label.split()) <= _MAX_WORDS and _kind(label) is not None


def propose(buttons: Iterable[Button]) -> list[Cta]:
    """Return the best button of each kind: one that invites, is styled and is on most pages."""
    times = Counter(buttons)

    def merit(button: Button) -> tuple[bool, bool, int]:
        invites = pattern("invitation_words").search(button.label)
        return bool(invites), button.styled, times[button]

    best: dict[int | None, Button] = {}
    for button in sorted(times, key=merit, reverse=True):
        if all(button.url != other.url for other in best.values()):
            best.setdefault(_kind(button.label), button)
    return [Cta(best[kind].label, best[kind].url) for kind in range(len(_KINDS)) if kind in best]


def _kind(label: str) -> int | None:
    if pattern("other_button_words").search(label):
        return None
    return next((number for number, kind in enumerate(_KINDS) if pattern(kind).search(label)), None)
