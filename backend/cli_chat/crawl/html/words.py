"""The words that are written into pages, and those that are looked for in them, by language."""

import re
from functools import cache
from itertools import groupby
from typing import Any

from cli_chat.site.locales import FALLBACK, reading_tables


def words(language: str) -> dict[str, Any]:
    """Return the `[reading]` table of a language's locale, or the English one."""
    return reading_tables().get(language) or reading_tables()[FALLBACK]


@cache
def any_of(*keys: str) -> str:
    """Return a pattern for any phrase of these lists, in any language, as whole words."""
    phrases = {
        phrase for table in reading_tables().values() for key in keys for phrase in table[key]
    }
    # Grouped by their first letter, the phrases are found several times as fast.
    ordered = sorted(phrases, key=lambda each: (each[0], -len(each), each))
    choices = "|".join(
        f"{re.escape(first)}(?:{'|'.join(re.escape(each[1:]) for each in group)})"
        for first, group in groupby(ordered, lambda each: each[0])
    )
    choices = choices.replace("'", "['’]").replace(r"\*", r"[^\W\d]*")
    return rf"(?<![^\W\d])(?:{choices})(?![^\W\d])"


@cache
def pattern(*keys: str) -> re.Pattern[str]:
    return re.compile(any_of(*keys), re.I)
