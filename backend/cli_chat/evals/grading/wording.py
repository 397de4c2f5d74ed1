"""Find a text in a reply, whatever its case, punctuation, Markdown and typography.

Nothing here guesses at meaning. Whether other words say the same is for a judge or a person.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice

from cli_chat.core.text import CITATION, mentions
from cli_chat.site.site import Site
from cli_chat.text.markdown import plain_text
from cli_chat.text.numbers import NUMBER, read_number
from cli_chat.text.sentences import sentences
from cli_chat.text.values import find_values

_CITATION = re.compile(rf"[ ]?(?:{CITATION.pattern}(?:\([^\s()]*\))?|\[\^\d+\]|【\d[^【】]*】)")
# The whole of -5, .49, 10:30, 1/2, 49M and 49 million is one figure. 202 555 0100 is three.
_FIGURE = re.compile(
    rf"""((?:(?<![^\s(])-|(?<![^\s$€£])\.)?)
    ({NUMBER}(?![ -]?\d)|\d+(?:[.,]\d+)*)
    ((?:[:/\u2044]\d+)*(?i:(?:k|m|bn)\b|[ ][mb]illi?(?:on|ard|ón)[a-z]*)?)""",
    re.VERBOSE,
)
_MARK = re.compile(r"[^\w\s\0]|[_\u0e00-\u0e7f\u3040-\u9fff]")  # Thai and CJK have no spaces
_SPELLED_ALIKE = str.maketrans(
    {"œ": "oe", "æ": "ae", "`": " ", "|": " "}
    | dict.fromkeys("\u2010\u2011\u2012–\u2212", "-")
    | dict.fromkeys("*'‘’\u02bc\0", "")
)
_PLACES_TRIED = 20
_STRUCK_OUT = re.compile(r"~~[^~]+~~")
# In "No, it is free", the first word answers the question and denies nothing after it.
_OPENING_WORD = re.compile(r"^([*_]*[^\W\d]+[*_]*)(?:,|\s*—)")


def holds(text: str, phrase: str, *, keep_case: bool = False) -> bool:
    """True if the text has the phrase. A figure matches only whole, and in its currency.

    As in any search, `refund` is found in `refunds`. A phrase with punctuation at an end, such as
    `U.S.`, is found only as whole words.
    """
    if not (bare := _without_markup(phrase).strip()) or not normal_form(bare):
        return mentions(text, phrase)
    if not _CITATION.search(phrase):
        text = _CITATION.sub("", text)
    edge = "" if bare[0].isalnum() and bare[-1].isalnum() else " "
    wanted = edge + normal_form(_respelled(bare, bare), keep_case) + edge
    forms = (normal_form(_respelled(each, bare), keep_case) for each in _readings(text))
    return any(wanted in f" {form} " for form in forms)


def states(reply: str, expected: str, denials: Collection[str] | None) -> bool:
    """True if the reply has the expected text word for word, in a sentence that does not deny it.

    `denials` are the words that deny. Where they are unknown, only whole sentences match.
    """
    if reply.strip() == expected.strip():
        return True
    reply, expected = (_STRUCK_OUT.sub("", without_citations(each)) for each in (reply, expected))
    bare = _without_markup(expected)
    if not (wanted := normal_form(_respelled(bare, bare))):
        return False
    # The answer "No" is not in "There is no fee".
    denials = None if denials is None or wanted in denials else denials
    for reading in _readings(reply):
        places = _surroundings(_respelled(reading, bare, whole_links=True), wanted)
        for others, is_question in islice(places, _PLACES_TRIED):
            is_denied = bool(others) if denials is None else any(w in denials for w in others)
            if not is_denied and (not is_question or "?" in expected):
                return True
    return False


def denials_for(site: Site, reply: str) -> frozenset[str] | None:
    """Return the words that deny in the site's and the reply's language, if both are known."""
    language = site.config.language
    locales = [site.locales[each] for each in (language, site.locales.detect(reply) or language)]
    lists = [f"{each.words.get('negation', '')} {each.words.get('denial', '')}" for each in locales]
    return frozenset(normal_form(" ".join(lists)).split()) if all(map(str.strip, lists)) else None


def without_citations(text: str) -> str:
    return _CITATION.sub("", text)


@lru_cache(maxsize=1024)
def normal_form(text: str, keep_case: bool = False) -> str:
    """Return the words, symbols and figures of a text in lower case, with one space between."""
    text = text if keep_case else text.casefold()
    text = unicodedata.normalize("NFKC", text.translate(_SPELLED_ALIKE))
    pieces, place = [], 0
    for figure in _FIGURE.finditer(text):
        pieces += [_MARK.sub(_without_punctuation, text[place : figure.start()]), _figure(figure)]
        place = figure.end()
    return " ".join(" ".join([*pieces, _MARK.sub(_without_punctuation, text[place:])]).split())


def _without_punctuation(mark: re.Match[str]) -> str:
    category = unicodedata.category(mark[0])
    if category.startswith("M"):  # part of a letter
        return mark[0]
    if category == "Cf":  # a soft hyphen, or a space of no width
        return ""
    return " " if category.startswith("P") and mark[0] not in "%&@#" else f" {mark[0]} "


def _figure(match: re.Match[str]) -> str:
    """Spell `1,490.00` and `1 490` alike, between marks that keep 49 from matching in 490."""
    sign, digits, rest = match.groups()
    number = None if digits.startswith("0") or sign == "." else read_number(digits)
    if number is not None:
        digits = str(int(number) if number == int(number) else number)
    return "\0" + sign + digits + rest.removesuffix(":00") + "\0"


def _readings(markdown: str) -> Iterator[str]:
    """Yield the text as a reader sees it, then with its links' addresses, then as it is written."""
    yield (seen := plain_text(markdown))
    if "](" in markdown:
        yield _with_addresses(markdown)
    if seen != markdown:
        yield markdown


def _with_addresses(markdown: str) -> str:
    return plain_text(markdown.replace("](", "] ("))


def _without_markup(phrase: str) -> str:
    """Drop the marks of headings, lists and tables. A link's address and a lone `1997.` stay."""
    has_blocks = "\n" in phrase.strip() or phrase.startswith("# ")
    return _with_addresses(phrase) if has_blocks else phrase.replace("**", "")


def _respelled(text: str, phrase: str, *, whole_links: bool = False) -> str:
    """Spell the text's values as the phrase does: `16:00` as `4 pm`, or `49 USD` as `$49`.

    Amounts and addresses that differ from the phrase's are left out, so that `$49` is not found in
    `R$49`, nor `ann@a.example` in `joann@a.example`.
    """
    if not (wanted := _values(phrase)):
        return text
    whole = {each.kind for each in wanted} & {"amount", "email", "link" if whole_links else ""}
    pieces, place = [], 0
    for value in _values(text):
        other = " ¤ " if value.kind in whole else value.text
        spelling = next((each.text for each in wanted if each.agrees_with(value)), other)
        pieces += [text[place : value.start], spelling]
        place = value.end
    return "".join(pieces) + text[place:]


_values = lru_cache(maxsize=1024)(find_values)


def _surroundings(text: str, wanted: str) -> Iterator[tuple[list[str], bool]]:
    """Yield the other words of each sentence that has `wanted`, and whether it is a question.

    A line that ends in a colon is part of each sentence in the list below it.
    """
    whole, spans, heading = " ", [], ""
    for line in text.splitlines():
        statements = ";".join(_OPENING_WORD.sub(r"\1;", each) for each in sentences(line))
        for part in statements.split(";"):
            if words := normal_form(part):
                is_question = part.rstrip('*_"”)').endswith(("?", "\uff1f"))
                spans.append((len(whole), len(whole) + len(words), heading, is_question))
                whole += f"{words} "
        if line.rstrip("*_ ").endswith(":"):
            heading = normal_form(sentences(line)[-1])
    for match in re.finditer(f"(?<= ){re.escape(wanted)}(?= )", whole):
        start, _, heading, _ = next(each for each in spans if each[1] > match.start())
        _, end, _, is_question = next(each for each in spans if each[1] >= match.end())
        others = f"{heading} {whole[start : match.start()]} {whole[match.end() : end]}"
        yield others.split(), is_question
