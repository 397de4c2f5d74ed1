"""Applying style sheets to a page: which elements are hidden, struck through or decorated."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from importlib.resources import files

import httpx
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from cli_chat.core import limits
from cli_chat.crawl.html.css import (
    NARROW,
    WIDE,
    Rule,
    Stylesheet,
    parse_style_attribute,
    parse_stylesheet,
)
from cli_chat.crawl.html.selectors import Compound, Selector, matches_media
from cli_chat.crawl.html.tree import Node, Style

Source = tuple[httpx.URL | Stylesheet, str]
"""A linked or an inline sheet, and the media query under which it applies."""

_INTERACTIVE = 0  # a third screen: the wide one, after any click or hover
_ALL_SCREENS = (WIDE, NARROW, _INTERACTIVE)
_BLOCK_DISPLAYS = ("block", "flex", "grid", "list-item", "table")

_Priority = tuple[bool, int, tuple[int, int, int], int, int]
"""Importance, origin (defaults, sheet or attribute), specificity, sheet and position."""
_Match = tuple[_Priority, str, str, tuple[int, ...]]

_PYTHON_STEP = 50  # a step in Python takes about as long as so many in the parser
_LITERALS = re.compile(r"\\.|\[[^\]]*\]|,\s*|\(\s+|\s+\)")
_GOES_UP_OR_DOWN = re.compile(r"(?<![>+~\s])\s+(?![>+~\s])|:has")
_GOES_SIDEWAYS = re.compile(r"~|:nth-|-of-type")


def apply_styles(
    tree: LexborHTMLParser,
    nodes: Mapping[int, Node],
    sources: list[Source],
    linked: Mapping[httpx.URL, Stylesheet],
) -> bool:
    """Set each node's style. Returns False if the limit on matching left some rules out."""
    matcher = Matcher(tree, nodes)
    matches: defaultdict[Node, list[_Match]] = defaultdict(list)
    for order, (sheet, widths) in enumerate(_in_order(sources, linked)):
        for rule in matcher.candidates(sheet):
            if not (screens := _screens(rule, widths)):
                continue
            selector, declared = rule.selector, rule.declaration
            rank = (declared.important, min(order, 1), selector.specificity, order, rule.position)
            name = f"{selector.pseudo_element}:{declared.name}".lstrip(":")
            for node in matcher.select(selector):
                matches[node].append((rank, name, declared.value, screens))
    for node in nodes.values():
        if "style" in node.attrs:
            for position, declared in enumerate(parse_style_attribute(node.attrs["style"])):
                rank = (declared.important, 2, (0, 0, 0), 0, position)
                matches[node].append((rank, declared.name, declared.value, _ALL_SCREENS))
    for node, found in matches.items():
        node.style = _style(found)
    return matcher.is_complete


@cache
def _defaults() -> Stylesheet:
    content = files(__package__).joinpath("defaults.css").read_bytes()
    return parse_stylesheet(content, httpx.URL("file:///defaults.css"))


def _in_order(
    sources: list[Source], linked: Mapping[httpx.URL, Stylesheet]
) -> Iterator[tuple[Stylesheet, list[int]]]:
    """Each sheet after those that it imports, and the screen widths at which it applies."""
    yield _defaults(), [WIDE, NARROW]
    seen: set[httpx.URL] = set()
    for source, media in sources:
        widths = [width for width in (WIDE, NARROW) if matches_media(media, width)]
        pending, sheets = [source], []
        while pending:
            sheet = pending.pop()
            if isinstance(sheet, Stylesheet):
                sheets.append(sheet)
                pending += sheet.imports
            elif sheet in linked and sheet not in seen:
                seen.add(sheet)
                pending.append(linked[sheet])
        yield from ((sheet, widths) for sheet in reversed(sheets))


def _screens(rule: Rule, widths: list[int]) -> tuple[int, ...]:
    screens = tuple(width for width in rule.widths if width in widths)
    if WIDE not in screens:
        return () if rule.on_interaction else screens
    if rule.on_interaction:
        return (_INTERACTIVE,)
    return screens if rule.selector.when_closed else (*screens, _INTERACTIVE)


def _style(matches: list[_Match]) -> Style:
    values: dict[int, dict[str, str]] = {screen: {} for screen in _ALL_SCREENS}
    for _, name, value, screens in sorted(matches):
        for screen in screens:
            values[screen][name] = value

    def shown(screen: int) -> bool:
        return "none" not in (values[screen].get("display"), values[screen].get("visibility"))

    wide = values[WIDE]
    return Style(
        hidden=not shown(WIDE),
        shown_when_narrow=shown(NARROW),
        shown_on_interaction=shown(_INTERACTIVE),
        offscreen="offscreen" in wide,
        struck=bool(wide.get("struck")),
        block=wide.get("display") in _BLOCK_DISPLAYS,
        before=wide.get("before:content") or wide.get("marker:content", ""),
        after=wide.get("after:content", ""),
    )


class Matcher:
    def __init__(self, tree: LexborHTMLParser, nodes: Mapping[int, Node]) -> None:
        self.is_complete = True
        """False once a selector was skipped for its cost."""
        self._steps = limits.STYLE_MATCH_STEPS
        self._tree = tree
        self._nodes = nodes
        self._searched: dict[str, set[Node]] = {}
        self._named: defaultdict[str, set[Node]] = defaultdict(set)
        for node in nodes.values():
            for name in node.get("class").split():
                self._named[f".{name}"].add(node)
            if "id" in node.attrs:
                self._named[f"#{node.attrs['id']}"].add(node)
        # A page's first script turns `no-js` into `js`.
        if marked := self._named.pop(".no-js", None):
            self._named[".js"] |= marked

    def candidates(self, sheet: Stylesheet) -> Iterator[Rule]:
        """The rules whose classes and ids are all on the page."""
        for key in ("", *sorted(self._named.keys() & sheet.rules.keys())):
            for rule in sheet.rules.get(key, ()):
                if all(name in self._named for name in rule.selector.names):
                    yield rule

    def select(self, selector: Selector) -> set[Node]:
        found: set[Node] | None = None
        for compound in selector.compounds:
            matches = self._match(compound)
            if not self._spend(_PYTHON_STEP * len(matches)):
                return set()
            found = matches if found is None else self._related(matches, compound.combinator, found)
            if not found:
                break
        return found or set()

    def _match(self, compound: Compound) -> set[Node]:
        if compound.only_names:
            smallest, *others = sorted((self._named[name] for name in compound.names), key=len)
            return smallest.intersection(*others) if others else smallest
        if compound.text not in self._searched:
            affordable = self._spend(self._cost(compound.text))
            self._searched[compound.text] = self._search(compound.text) if affordable else set()
        return self._searched[compound.text]

    def _search(self, compound: str) -> set[Node]:
        try:
            found = self._tree.css(compound)
        except SelectolaxError:  # a browser also skips a selector that it does not know
            return set()
        return {node for each in found if (node := self._nodes.get(each.mem_id))}

    def _related(self, nodes: set[Node], combinator: str, others: set[Node]) -> set[Node]:
        """Those of the nodes that lie inside one of the others, or follow one."""
        step: Callable[[Node], Node | None] = _parent if combinator in " >" else _previous
        if combinator in ">+":
            return {node for node in nodes if step(node) in others}
        known: dict[Node | None, bool] = {None: False}

        def reaches(node: Node | None) -> bool:
            path = []
            while node and node not in known and node not in others:
                path.append(node)
                node = step(node)
            known.update(dict.fromkeys(path, result := node in others or known[node]))
            return result

        related = {node for node in nodes if reaches(step(node))}
        self._spend(_PYTHON_STEP * len(known))
        return related

    def _cost(self, compound: str) -> int:
        """At worst, for the parser: `:is()`, `:has()` and the like visit other elements."""
        bare = _LITERALS.sub("", compound)
        vertical, sideways = len(_GOES_UP_OR_DOWN.findall(bare)), len(_GOES_SIDEWAYS.findall(bare))
        if not vertical and not sideways:
            return len(self._nodes)
        depth, width = self._shape
        return int(len(self._nodes) * depth**vertical * width**sideways)

    @cached_property
    def _shape(self) -> tuple[int, int]:
        """How many ancestors and how many siblings an element has, on average."""
        depths: dict[Node | None, int] = {}
        for node in self._nodes.values():
            depths[node] = depths.get(node.parent, 0) + 1
        siblings = Counter(node.parent for node in depths if node).values()
        return sum(depths.values()) // len(depths), sum(n * n for n in siblings) // len(depths)

    def _spend(self, steps: int) -> bool:
        if steps > self._steps:
            self.is_complete = False
            return False
        self._steps -= steps
        return True


def _parent(node: Node) -> Node | None:
    return node.parent


def _previous(node: Node) -> Node | None:
    previous = node.prev
    while previous and previous.tag.startswith("#"):
        previous = previous.prev
    return previous
