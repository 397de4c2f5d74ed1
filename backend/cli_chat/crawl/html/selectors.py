"""CSS selectors and media queries: what the cascade needs to know of them."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any

import tinycss2

MAX_SELECTOR = 500
SCREEN_WIDTH = 1_600

Specificity = tuple[int, int, int]

_OPEN_STATE = re.compile(
    r"(?<=[\w\])])(\.(is-)?(active|open|show|expanded|selected|current|visible)(?![\w-])"
    r"|:checked|:target|\[open\])"
)
_PSEUDO_ELEMENT = re.compile(r"::?(before|marker)$", re.I)


_FEATURE = re.compile(r"\(([^()]*)\)")
_WIDTH = re.compile(r"(min-|max-)?(?:device-)?width([:<>])=?(\d{0,9}\.?\d{1,9})(r?em)?(?:px)?")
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

    @property
    def names(self) -> list[str]:
        """Return the classes and ids that a page must have for the selector to match."""
        return [name for compound in self.compounds for name in compound.names]


@lru_cache(maxsize=4_096)
def parse_selectors(text: str) -> tuple[Selector, ...]:
    """Return each selector of a list, but for those longer than MAX_SELECTOR."""
    tokens = tinycss2.parse_component_value_list(text, skip_comments=True)
    groups = (
        list(group) for is_comma, group in groupby(tokens, lambda each: each == ",") if not is_comma
    )
    return tuple(filter(None, map(_selector, groups)))


def when_opened(text: str) -> str:
    """Return the selectors that a control would make match: `.panel`, for `.panel.open`."""
    return ",".join(
        _OPEN_STATE.sub("", each) for each in text.split(",") if _OPEN_STATE.search(each)
    )


def matches_media(queries: str) -> bool:
    """True if a media query holds on a wide screen with the usual settings."""
    for query in queries.lower().split(","):
        features = (_has_feature("".join(each.split())) for each in _FEATURE.findall(query))
        holds = not re.search(r"\b(print|speech)\b", query) and all(features)
        if holds != query.lstrip().startswith("not "):
            return True
    return False


def _selector(tokens: list[Any]) -> Selector | None:
    text = tinycss2.serialize(tokens).strip()
    subject = _PSEUDO_ELEMENT.sub("", text)
    if not 0 < len(text) <= MAX_SELECTOR or "::" in subject:
        return None
    compounds = _compounds(tinycss2.parse_component_value_list(subject))
    return Selector(compounds, _specificity(tokens), is_before=subject != text)


def _compounds(tokens: list[Any]) -> tuple[Compound, ...]:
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
    return tuple(map(_compound, combinators, groups))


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


def _has_feature(feature: str) -> bool:
    if not (width := _WIDTH.fullmatch(feature)):
        return bool(_USUAL_FEATURES.fullmatch(feature))
    pixels = float(width[3]) * (16 if width[4] else 1)
    is_minimum = width[1] == "min-" or width[2] == ">"
    return pixels <= SCREEN_WIDTH if is_minimum else pixels >= SCREEN_WIDTH
