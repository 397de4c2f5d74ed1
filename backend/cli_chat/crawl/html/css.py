"""Style sheets, reduced to the rules that decide what a visitor reads."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from urllib.parse import urljoin

import httpx
import tinycss2

from cli_chat.core import limits
from cli_chat.crawl.html.selectors import Selector, matches_media, parse_selectors, when_opened
from cli_chat.crawl.urls import resolve

_OFFSCREEN = ("left", "top", "text-indent", "clip", "clip-path")
_PROPERTIES = {"display", "visibility", "content", "text-decoration", "text-decoration-line"}
_PROPERTIES |= {*_OFFSCREEN}


@dataclass(frozen=True, slots=True)
class CssDeclaration:
    name: str
    """One of `display`, `visibility`, `opens`, `struck`, `offscreen` and `content`."""
    value: str
    important: bool


@dataclass(frozen=True, slots=True)
class Rule:
    selector: Selector
    declaration: CssDeclaration
    position: int


@dataclass(frozen=True, slots=True)
class Stylesheet:
    rules: dict[str, list[Rule]] = field(default_factory=dict)
    """The rules, by a class or an id that they require; under "" if they require none."""
    imports: tuple[httpx.URL, ...] = ()
    notices: tuple[str, ...] = ()


def parse_stylesheet(content: bytes | str, url: httpx.URL) -> Stylesheet:
    """Return a sheet's rules and imports. What is past a limit is left out, with a notice."""
    parser = (_parse if len(content) < 200_000 else _parse.__wrapped__)(content)
    return Stylesheet(
        parser.rules,
        tuple(filter(None, (stylesheet_url(url, target) for target in parser.imports))),
        (f"The style sheet at {url} {parser.problem}.",) if parser.problem else (),
    )


def stylesheet_url(base: httpx.URL, reference: str) -> httpx.URL | None:
    """Resolve a reference to a web address or, from a file only, to another file."""
    if base.scheme == "file" and re.fullmatch(r"(?!//)[\w./%@~ -]+", reference.partition("?")[0]):
        return httpx.URL(urljoin(str(base), reference.partition("?")[0]))
    return resolve(base, reference)


@lru_cache(maxsize=1_024)
def parse_style_attribute(text: str) -> tuple[CssDeclaration, ...]:
    return tuple(_declarations(tinycss2.parse_blocks_contents(text)))


@lru_cache(maxsize=128)  # most pages of a site repeat the same <style> elements, by the dozen
def _parse(content: bytes | str) -> "_Parser":
    parser = _Parser()
    if len(content) > limits.STYLESHEET_BYTES:
        parser.problem = f"is larger than {limits.STYLESHEET_BYTES:,} bytes, so it was not used"
        return parser
    try:
        if isinstance(content, str):
            parser.read(tinycss2.parse_stylesheet(content, skip_comments=True))
        else:
            parser.read(tinycss2.parse_stylesheet_bytes(content, skip_comments=True)[0])
    except RecursionError:
        parser.problem = "is nested too deeply, so the rest was not used"
    return parser


class _Parser:
    def __init__(self) -> None:
        self.rules: dict[str, list[Rule]] = {}
        self.imports: list[str] = []
        self.problem = ""
        self._count = 0

    def read(self, nodes: list[Any], selectors: str = "") -> None:
        """Collect the rules of a sheet or of one block, with those of the blocks inside it."""
        last = {(each.name, each.important): each for each in _declarations(nodes)}
        for declaration in last.values():
            self._add(declaration, selectors)
            if declaration.name in ("display", "visibility") and declaration.value != "none":
                self._add(CssDeclaration("opens", "yes", False), when_opened(selectors))
        for node in nodes:
            if self._count > (most := limits.STYLESHEET_RULES):
                self.problem = f"has more than {most:,} rules, so the rest was not used"
            elif node.type == "qualified-rule" and any(map(_may_matter, node.content)):
                inner = "" if selectors else tinycss2.serialize(node.prelude)  # none if nested
                self.read(tinycss2.parse_blocks_contents(node.content), inner)
            elif node.type == "at-rule" and node.lower_at_keyword == "import":
                self._import([each for each in node.prelude if each.type != "whitespace"])
            elif node.type == "at-rule" and node.content and _applies(node):
                self.read(tinycss2.parse_blocks_contents(node.content), selectors)

    def _add(self, declaration: CssDeclaration, selectors: str) -> None:
        for selector in parse_selectors(selectors):
            self._count += 1
            key = selector.names[-1] if selector.names else ""
            self.rules.setdefault(key, []).append(Rule(selector, declaration, self._count))

    def _import(self, prelude: list[Any]) -> None:
        query = tinycss2.serialize(each for each in prelude[1:] if each.type != "function")
        for target in prelude[:1] if matches_media(query) else ():
            tokens = getattr(target, "arguments", [target])  # those of url("...")
            self.imports += (each.value for each in tokens if each.type in ("string", "url"))


def _applies(at_rule: Any) -> bool:
    name, condition = at_rule.lower_at_keyword, tinycss2.serialize(at_rule.prelude).strip()
    if name in ("media", "container"):
        return matches_media(condition)
    return name in ("layer", "supports") and not condition.startswith("not ")


def _may_matter(token: Any) -> bool:
    return token.lower_value in _PROPERTIES if token.type == "ident" else token.type == "{} block"


def _declarations(nodes: Iterable[Any]) -> Iterator[CssDeclaration]:
    for node in nodes:
        if node.type != "declaration" or (name := node.lower_name) not in _PROPERTIES:
            continue
        words = [token.lower_value for token in node.value if token.type == "ident"]
        if name == "content":
            value = "".join(token.value for token in node.value if token.type == "string")
        elif name.startswith("text-decoration"):
            name, value = "struck", "yes" if "line-through" in words else ""
        elif name not in _OFFSCREEN:
            value = "none" if words in (["hidden"], ["collapse"]) else " ".join(words)
        elif any(map(_is_far_away, node.value)):
            name, value = "offscreen", "yes"
        else:
            continue
        yield CssDeclaration(name, value, node.important)


def _is_far_away(token: Any) -> bool:
    """True for `-9999px`, `rect(0 0 0 0)` and `inset(50%)`."""
    if token.type == "function" and token.lower_name in ("rect", "inset"):
        first = next((each.value for each in token.arguments if hasattr(each, "int_value")), None)
        return first in ((0, 1) if token.lower_name == "rect" else (50,))
    return bool(token.type == "dimension" and token.value <= -999)
