"""A small document tree that is cheap to inspect and to rearrange.

Every access to the parser's own nodes builds Python objects anew, and moving one copies it.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

TEXT = "#text"
TITLE = "#title"
"""A heading that the markup lacks. It stands one level below the heading before it."""
SECTION = "#section"
"""A card or a panel: its first heading covers it, and nothing after it."""

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6", TITLE})
CELLS = frozenset({"td", "th"})
BLOCKS = frozenset(
    {
        *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "div"),
        *("details", "dialog", "dl", "dt", "fieldset", "figcaption", "figure", "footer", "form"),
        *("header", "hgroup", "hr", "legend", "li", "main", "menu", "nav", "ol", "p", "pre"),
        *("section", "summary", "table", "tbody", "tfoot", "thead", "tr", "ul", SECTION),
        *HEADINGS,
        *CELLS,
    }
)
MAX_TEXT = 1_000

_WORD_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])|_+")


@dataclass(frozen=True, slots=True)
class Style:
    """What the style sheets make of an element."""

    hidden: bool = False
    """True if a wide screen does not show it before the visitor does anything."""
    opens: bool = False
    offscreen: bool = False
    """True if it is there only for screen readers."""
    struck: bool = False
    block: bool = False
    before: str = ""


_PLAIN = Style()


class Node:
    """An element, or a piece of text in `data`."""

    __slots__ = (
        *("tag", "attrs", "data", "names", "style", "size", "_text"),
        *("parent", "prev", "next", "first", "last"),
    )

    def __init__(self, tag: str, attrs: dict[str, str] | None = None, data: str = "") -> None:
        self.tag = tag
        self.attrs = attrs or {}
        self.data = data
        self.names = _names(tag, attrs.get("id", ""), attrs.get("class", "")) if attrs else ""
        """Its id and classes, in lower case, with hyphens between words."""
        self.style = _PLAIN
        text = " ".join(data.split()) if tag == TEXT else ""
        self.size = len(text)
        """The length of all its text."""
        self._text: str | None = text[:MAX_TEXT]
        self.parent: Node | None = None
        self.prev: Node | None = None
        self.next: Node | None = None
        self.first: Node | None = None
        self.last: Node | None = None

    def get(self, attribute: str) -> str:
        return self.attrs.get(attribute, "")

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return bool(self.names) and _is_in(pattern.search, self.names)

    @property
    def text(self) -> str:
        """Return the first MAX_TEXT characters, with a space between any two pieces."""
        if self._text is None:
            text, child = "", self.first
            while child and len(text) <= MAX_TEXT:
                text += f" {child.text}" if child.size else ""
                child = child.next
            self._text = text[1 : MAX_TEXT + 1]
        return self._text

    def children(self) -> Iterator["Node"]:
        """Yield each child. The caller may remove or replace the one that it is given."""
        child = self.first
        while child:
            following = child.next
            yield child
            child = following

    def elements(self) -> list["Node"]:
        found, child = [], self.first
        while child:
            if child.tag != TEXT:
                found.append(child)
            child = child.next
        return found

    def descendants(self) -> Iterator["Node"]:
        """Yield all nodes below this one, in order. List them before changing the tree."""
        node = self.first
        while node:
            yield node
            if node.first:
                node = node.first
                continue
            while not node.next:
                node = node.parent
                if node is self or node is None:
                    return
            node = node.next

    def find_all(self, *tags: str) -> list["Node"]:
        return [node for node in self.descendants() if node.tag in tags]

    def find(self, *tags: str, within: int = 500) -> "Node | None":
        """Return the first element with one of the tags, among the first `within` descendants."""
        return next((node for node in islice(self.descendants(), within) if node.tag in tags), None)

    def pieces(self) -> Iterator["Node"]:
        """Yield the text nodes that are not blank."""
        return (node for node in self.descendants() if node.size and node.tag == TEXT)

    def ancestors(self) -> Iterator["Node"]:
        node = self.parent
        while node:
            yield node
            node = node.parent

    def inside(self, *tags: str) -> bool:
        return any(node.tag in tags for node in self.ancestors())

    def block(self) -> "Node":
        """Return the nearest block around this node, or the node if it is one."""
        node = self
        while node.tag not in BLOCKS and node.parent:
            node = node.parent
        return node

    def wrapper(self) -> "Node":
        """Return the outermost element that holds only this text, short of a cell or the body."""
        node = self
        while node.tag not in CELLS and (parent := node.parent):
            if parent.size != self.size or parent.tag == "body":
                break
            node = parent
        return node

    def sibling(self, *, before: bool = False) -> "Node | None":
        """Return the next or the previous node that is not blank text."""
        node = self.prev if before else self.next
        while node and node.tag == TEXT and not node.size:
            node = node.prev if before else node.next
        return node

    def beside(self, *, before: bool = False) -> Iterator["Node"]:
        """Yield the siblings after or before it that have text, nearest first."""
        node: Node | None = self
        while node and (node := node.prev if before else node.next):
            if node.size:
                yield node

    def append(self, child: "Node") -> None:
        if child.parent:
            child.remove()
        self._link(child, self.last, None)

    def prepend(self, child: "Node") -> None:
        child.remove()
        self._link(child, None, self.first)

    def insert_before(self, other: "Node") -> None:
        other.remove()
        if self.parent:
            self.parent._link(other, self.prev, self)

    def remove(self) -> None:
        if not (parent := self.parent):
            return
        if self.prev:
            self.prev.next = self.next
        else:
            parent.first = self.next
        if self.next:
            self.next.prev = self.prev
        else:
            parent.last = self.prev
        self.parent = self.prev = self.next = None
        parent._grow(-self.size)

    def set_text(self, text: str) -> None:
        """Replace the node's children with this text."""
        if self.tag == TEXT:
            if self.parent:
                self.parent._grow(-self.size)
            shown = " ".join(text.split())
            self.data, self.size, self._text = text, len(shown), shown[:MAX_TEXT]
            if self.parent:
                self.parent._grow(self.size)
            return
        for child in self.children():
            child.remove()
        self.append(text_node(text))

    def _link(self, child: "Node", before: "Node | None", after: "Node | None") -> None:
        child.parent, child.prev, child.next = self, before, after
        if before:
            before.next = child
        else:
            self.first = child
        if after:
            after.prev = child
        else:
            self.last = child
        self._grow(child.size)

    def _grow(self, characters: int) -> None:
        node: Node | None = self
        while node and characters:
            node.size += characters
            node._text = None
            node = node.parent


def text_node(text: str) -> Node:
    return Node(TEXT, data=text)


def element(tag: str, text: str) -> Node:
    node = Node(tag)
    node.set_text(text)
    return node


@lru_cache(maxsize=16_384)  # a site has few class lists, on many elements
def _is_in(search: Callable[[str], object], names: str) -> bool:
    return search(names) is not None


@lru_cache(maxsize=4_096)
def _names(tag: str, identifier: str, classes: str) -> str:
    # Tailwind's `hover:...` and `[&_nav]:...` say nothing of what the element is.
    names = [name for name in classes[:MAX_TEXT].split() if ":" not in name and "[" not in name]
    names += filter(None, [identifier[:MAX_TEXT], tag if "-" in tag else ""])
    return _WORD_BOUNDARY.sub("-", " ".join(names)).lower()
