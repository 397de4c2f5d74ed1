"""CSS selectors and media queries: what the cascade needs to know of them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from operator import eq, ge, gt, le, lt
from typing import Any

import tinycss2

MAX_SELECTOR = 500
SCREEN_WIDTH = 1_600

Specificity = tuple[int, int, int]

_OPEN_CLASS = re.compile(
    r"([\w-]*(--|_)|(is|js|w|uk|ui-state)-)?"
    r"(active|open(ed)?|show(n)?|expanded|selected|current|visible|in|(annual|year|month)(ly)?)",
    re.I,
)
_OPEN_PSEUDO_CLASSES = {"hover", "focus", "focus-within", "checked", "target"}
_OPEN_ATTRIBUTE = re.compile(r"open|aria-(expanded|selected)=.?true.?|data-state=.?(open|active).?")
_CLOSED = re.compile(
    r":not\((\.(is-)?(active|open|show|expanded|selected|current)\b|:checked|:target|\[open\])"
    r"|\[aria-expanded=.?false|\[data-state=.?(closed|inactive)|\.(is-)?(collapsed|closed)\b"
)
_PSEUDO_ELEMENT = re.compile(r"::?(before|marker)$", re.I)

_FEATURE = re.compile(r"\(([^()]*)\)")
_COMPARISON = re.compile(r"([<>]=?|=)")
_OPERATORS = {"<": lt, "<=": le, ">": gt, ">=": ge, "=": eq}
_LENGTH = re.compile(r"(\d{0,9}\.?\d{1,9})(px|r?em)?")
_USUAL_FEATURES = re.compile(
    r"(any-)?(hover(:hover)?|pointer:fine)|orientation:landscape|.*:(light|no-preference|enabled)"
    r"|min-height:.*"
)


@dataclass(frozen=True, slots=True)
class Compound:
    """What one element must be, such as `li.new`, and how it stands to the element before."""

    combinator: str
    text: str
    names: tuple[str, ...]
    """Its `.classes` and `#ids`."""
    only_names: bool


@dataclass(frozen=True, slots=True)
class Selector:
    compounds: tuple[Compound, ...]
    specificity: Specificity
    is_before: bool = False
    """True if it selects what is drawn before the element, such as a bullet."""
    when_closed: bool = False
    """It stops matching once a control is used, as `.panel:not(.open)` does."""
    when_open: "Selector | None" = None
    """What would match after a click or a hover: `.panel`, for `.panel.open`."""

    @property
    def names(self) -> list[str]:
        """The classes and ids without which a page has no match."""
        return [name for compound in self.compounds for name in compound.names]


@lru_cache(maxsize=4_096)
def parse_selectors(text: str) -> tuple[Selector, ...]:
    """Each selector of a list, but for those longer than MAX_SELECTOR."""
    if len(text) > 100 * MAX_SELECTOR:
        return ()
    groups = _split(tinycss2.parse_component_value_list(text, skip_comments=True))
    return tuple(filter(None, map(_selector, groups)))


def matches_media(query: str) -> bool:
    """Whether a media query holds on a wide screen with the usual settings."""
    return not query.strip() or any(_matches(each) for each in query.lower().split(","))


def _split(tokens: list[Any]) -> list[list[Any]]:
    groups: list[list[Any]] = [[]]
    for token in tokens:
        if token == ",":
            groups.append([])
        else:
            groups[-1].append(token)
    return groups


def _selector(tokens: list[Any]) -> Selector | None:
    text = tinycss2.serialize(tokens).strip()
    if not 0 < len(text) <= MAX_SELECTOR:
        return None
    specificity = _specificity(tokens)
    if pseudo_element := _PSEUDO_ELEMENT.search(text):
        subject = tinycss2.parse_component_value_list(text[: pseudo_element.start()])
        return Selector(_compounds(subject), specificity, is_before=True)
    if "::" in text:
        return None
    compounds, opened = _compounds(tokens), _compounds(tokens, without_state=True)
    # `.active` alone, or `.page .active`, would reveal everything.
    specific = opened[-1].text != "*" or opened[-1].combinator == ">"
    when_open = Selector(opened, specificity) if specific and opened != compounds else None
    return Selector(compounds, specificity, False, bool(_CLOSED.search(text)), when_open)


def _compounds(tokens: list[Any], *, without_state: bool = False) -> tuple[Compound, ...]:
    groups: list[list[Any]] = [[]]
    combinators = [" "]
    for token in tokens:
        if token.type != "whitespace" and token not in (">", "+", "~"):
            groups[-1].append(token)
            continue
        if groups[-1]:
            groups.append([])
            combinators.append(" ")
        if token.type != "whitespace":
            combinators[-1] = token.value
    if len(groups) > 1 and not groups[-1] and combinators[-1] == " ":
        groups.pop()
    return tuple(
        _compound(combinator, _without_state(group) if without_state else group)
        for combinator, group in zip(combinators, groups, strict=False)
    )


def _compound(combinator: str, tokens: list[Any]) -> Compound:
    ids = [f"#{token.value}" for token in tokens if token.type == "hash"]
    classes = [
        f".{name.value}" for dot, name in pairwise(tokens) if dot == "." and name.type == "ident"
    ]
    only_names = 0 < len(tokens) == len(ids) + 2 * len(classes)
    return Compound(combinator, tinycss2.serialize(tokens) or "*", (*ids, *classes), only_names)


def _specificity(tokens: list[Any]) -> Specificity:
    """Count ids, classes and types. `:is()` and `:not()` count as a class, whatever they hold."""
    ids = classes = types = 0
    for before, token in zip([None, *tokens], tokens, strict=False):
        is_type = token.type == "ident" and before not in (".", ":")
        is_class = token.type in ("ident", "function", "[] block") and not is_type
        ids += token.type == "hash"
        classes += is_class and getattr(token, "lower_name", "") != "where"
        types += is_type
    return ids, classes, types


def _without_state(tokens: list[Any]) -> list[Any]:
    """A compound less what a control switches on."""
    kept: list[Any] = []
    for token in tokens:
        before = kept[-1] if kept else None
        if token.type == "ident" and (
            (before == "." and _OPEN_CLASS.fullmatch(token.value))
            or (before == ":" and token.lower_value in _OPEN_PSEUDO_CLASSES)
        ):
            kept.pop()
        elif token.type != "[] block" or not _OPEN_ATTRIBUTE.fullmatch(token.serialize()[1:-1]):
            kept.append(token)
    return kept


def _matches(query: str) -> bool:
    query = query.strip()
    if query.startswith("not "):
        return not _matches(query[4:].replace("not ", ""))
    if re.match(r"(only )?(print|speech)", query):
        return False
    features = (_has_feature("".join(each.split())) for each in _FEATURE.findall(query))
    return any(features) if " or " in query else all(features)


def _has_feature(feature: str) -> bool:
    if "width" not in feature:
        return bool(_USUAL_FEATURES.fullmatch(feature))
    comparison = feature.replace("device-", "")
    comparison = comparison.replace("min-width:", "width>=").replace("max-width:", "width<=")
    parts = _COMPARISON.split(comparison)
    pixels = [SCREEN_WIDTH if part == "width" else _pixels(part) for part in parts[::2]]
    steps = zip(pixels, parts[1::2], pixels[1:], strict=False)
    return len(parts) > 1 and all(_OPERATORS[sign](left, right) for left, sign, right in steps)


def _pixels(length: str) -> float:
    match = _LENGTH.fullmatch(length)
    return float(match[1]) * (16 if match[2] in ("em", "rem") else 1) if match else float("nan")
