"""Applying style sheets to a page: which elements are hidden, struck through or decorated."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from importlib.resources import files
from operator import attrgetter

import httpx
from selectolax.lexbor import LexborHTMLParser, SelectolaxError

from cli_chat.core import limits
from cli_chat.crawl.html.css import Rule, Stylesheet, parse_style_attribute, parse_stylesheet
from cli_chat.crawl.html.selectors import Compound, Selector
from cli_chat.crawl.html.tree import Node, Style

Source = httpx.URL | Stylesheet
"""A linked or an inline sheet."""

_Match = tuple[tuple[object, ...], str, str]
"""A declaration's rank in the cascade, its property and its value."""

_BLOCK_DISPLAYS = ("block", "flex", "grid", "list-item", "table")
_PYTHON_STEP = 50  # a step in Python takes about as long as so many in the parser
_LITERALS = re.compile(r"\\.|\[[^\]]*\]|,\s*|\(\s+|\s+\)")
_LOOKS_AROUND = re.compile(r"(?<![>+~\s])\s+(?![>+~\s])|:has|~|:nth-|-of-type")


def apply_styles(
    tree: LexborHTMLParser,
    nodes: Mapping[int, Node],
    sources: list[Source],
    linked: Mapping[httpx.URL, Stylesheet],
) -> bool:
    """Set each node's style. Returns False if the limit on matching left some rules out."""
    matcher = Matcher(tree, nodes)
    matches: defaultdict[Node, list[_Match]] = defaultdict(list)
    for order, sheet in enumerate(_in_order(sources, linked)):
        for rule in matcher.candidates(sheet):
            selector, declared = rule.selector, rule.declaration
            rank = (declared.important, min(order, 1), selector.specificity, order, rule.position)
            name = "before:" * selector.is_before + declared.name
            for node in matcher.select(selector):
                matches[node].append((rank, name, declared.value))
    for node in nodes.values():
        if "style" in node.attrs:
            for position, declared in enumerate(parse_style_attribute(node.attrs["style"])):
                rank = (declared.important, 2, (0, 0, 0), 0, position)
                matches[node].append((rank, declared.name, declared.value))
    for node, found in matches.items():
        node.style = _style(found)
    return matcher.is_complete


@cache
def _defaults() -> Stylesheet:
    content = files(__package__).joinpath("defaults.css").read_bytes()
    return parse_stylesheet(content, httpx.URL("file:///defaults.css"))


def _in_order(sources: list[Source], linked: Mapping[httpx.URL, Stylesheet]) -> list[Stylesheet]:
    """Return the sheets as the cascade ranks them: each after those that it imports."""
    pending, unused, sheets = [_defaults(), *sources], dict(linked), []
    while pending:
        source = pending.pop()
        if sheet := source if isinstance(source, Stylesheet) else unused.pop(source, None):
            sheets.append(sheet)
            pending += sheet.imports
    return sheets[::-1]


def _style(matches: list[_Match]) -> Style:
    values = {name: value for _, name, value in sorted(matches)}
    return Style(
        hidden="none" in (values.get("display"), values.get("visibility")),
        opens="opens" in values,
        offscreen="offscreen" in values,
        struck=bool(values.get("struck")),
        block=values.get("display") in _BLOCK_DISPLAYS,
        before=values.get("before:content", ""),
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
        """Yield the rules whose classes and ids are all on the page."""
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
        """Return the nodes that lie inside one of the others, or follow one."""
        step = attrgetter("parent") if combinator in " >" else _previous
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
        """Return the parser's work at worst: `:has()`, `:nth-child()` and the like look around."""
        reaches = len(_LOOKS_AROUND.findall(_LITERALS.sub("", compound)))
        return int(len(self._nodes) * self._reach**reaches) if reaches else len(self._nodes)

    @cached_property
    def _reach(self) -> int:
        """Return how many ancestors and siblings an element has, on average."""
        siblings = Counter(node.parent for node in self._nodes.values()).values()
        ancestors = sum(1 for node in self._nodes.values() for _ in node.ancestors())
        return (ancestors + sum(n * n for n in siblings)) // len(self._nodes)

    def _spend(self, steps: int) -> bool:
        if steps > self._steps:
            self.is_complete = False
            return False
        self._steps -= steps
        return True


def _previous(node: Node) -> Node | None:
    previous = node.prev
    while previous and previous.tag.startswith("#"):
        previous = previous.prev
    return previous
