"""From the tree of a page's own text to Markdown that reads well in passages."""

import re
from collections.abc import Callable

from cli_chat.crawl.html.tables import table_to_markdown
from cli_chat.crawl.html.tree import BLOCKS, HEADINGS, SECTION, TEXT, TITLE, Node
from cli_chat.text.money import SYMBOLS

LinkTarget = Callable[[str], str]
"""From an `href` to where it leads; to nothing if that is of no use outside the page."""

_EMPHASIS = {"b": "**", "strong": "**", "i": "*", "em": "*"}
_CODE = {"code", "kbd", "samp", "tt"}
_SPACES = re.compile(r"[ \xa0\u202f]{2,}")
_SPACE_BEFORE_STOP = re.compile(r" (?<=[\w)] )(?=[,.]( |$))")
_PRIVATE_USE = re.compile("[\ue000-\uf8ff]")  # the glyphs of icon fonts
_RAISED = re.compile(r"([¹²³⁴-⁹])(?<=[\d€].)⁾?(?![⁰-⁹])")  # a footnote, typed as a character
# Two characters on each side, since single letters are set apart only for effect.
_WORD_END = re.compile(rf".[\w:.,!?)%{SYMBOLS}]")
_WORD_START = re.compile(rf"[\w{SYMBOLS}(].")
_LOOKS_LIKE_MARKUP = re.compile(r"^(?=#{1,6} |```|~~~)", re.M)
_MAX_INDENTED_LISTS = 8


def to_markdown(root: Node, link_target: LinkTarget) -> str:
    writer = _Writer(link_target)
    writer.write(root)
    return "\n\n".join(writer.blocks)


class _Writer:
    """Collects blocks of Markdown. A list item or a quotation has a writer of its own."""

    def __init__(self, link_target: LinkTarget, depth: int = 0) -> None:
        self.blocks: list[str] = []
        self._link_target = link_target
        self._depth = depth
        self._heading = ""  # the one that covers what comes next
        self._level = 1  # of the last heading that added headings go below
        self._floor = 0  # the level of the section's own heading
        self._opens_section = False
        self._heading_lapsed = False

    def write(self, parent: Node) -> None:
        run: list[Node] = []
        for node in parent.children():
            if node.tag == TEXT or not _holds_blocks(node):
                run.append(node)
                continue
            if run:
                self._paragraph(run)
                run = []
            if node.size:
                self._block(node)
        self._paragraph(run)

    def _block(self, node: Node) -> None:
        if node.tag in HEADINGS:
            self._write_heading(node)
        elif node.tag == SECTION:
            self._section(node)
        elif node.tag in ("ul", "ol", "menu"):
            self._list(node)
        elif node.tag == "table":
            if caption := node.find("caption", within=3):
                self._add(self._line(caption))
            self._add(table_to_markdown(node, self._line))
        elif node.tag == "pre":
            self._add(_fenced(node))
        elif node.tag == "blockquote" and self._depth < _MAX_INDENTED_LISTS:
            lines = "\n\n".join(self._nested(node)).splitlines()
            self._add("\n".join(f"> {line}".rstrip() for line in lines))
        elif node.tag == "dt" and not node.find(*HEADINGS):
            self._definition(node)
        else:
            self.write(node)

    def _add(self, block: str) -> None:
        if not block:
            return
        # What follows a card or a panel belongs under the heading from before it.
        if self._heading_lapsed and self._heading:
            self.blocks.append(self._heading)
        self._heading_lapsed = self._opens_section = False
        self.blocks.append(block)

    def _paragraph(self, run: list[Node]) -> None:
        text = _tidy(self._inline(run)).strip() if run else ""
        if "\n" in text:
            text = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.strip, text.split("\n"))))
        if any(map(str.isalnum, text)):
            may_mislead = "# " in text or "```" in text or "~~~" in text
            self._add(_LOOKS_LIKE_MARKUP.sub(r"\\", text) if may_mislead else text)

    def _write_heading(self, node: Node) -> None:
        title = self._line(node, plain=True)
        if not title or self._depth:  # in a list, a heading would cover the items after it
            self._add(title and f"**{title}**")
            return
        level = self._level + 1 if node.tag == TITLE else int(node.tag[1])
        level = min(max(level, self._floor + 1), 6)
        if self._opens_section:
            self._floor = level
        if self._opens_section or node.tag != TITLE:
            self._level = level
        self._heading = f"{'#' * level} {title}"
        self._heading_lapsed = self._opens_section = False
        self.blocks.append(self._heading)

    def _section(self, node: Node) -> None:
        outer = self._heading, self._level, self._floor
        self._opens_section = True
        self.write(node)
        self._heading_lapsed |= self._heading != outer[0]
        self._heading, self._level, self._floor = outer

    def _list(self, node: Node) -> None:
        start = node.get("start")
        number = int(start) if start.isdecimal() and len(start) < 9 else 1
        items: list[str] = []
        for item in node.children():
            if not item.size:
                continue
            if item.tag == "p" or (not self._depth and _opens_with_heading(item)):
                self._add("\n".join(items))
                items = []
                self._section(item)
                continue
            blocks = self._nested(item)
            if item.tag in ("ul", "ol") and items:  # a sublist outside its item
                items += (_indented(block, "  ", "  ") for block in blocks)
            elif blocks:
                marker = f"{number}. " if node.tag == "ol" else "- "
                indent = " " * len(marker) * (self._depth < _MAX_INDENTED_LISTS)
                items.append(_indented(_joined(blocks), marker, indent))
                number += 1
        self._add("\n".join(items))

    def _nested(self, node: Node) -> list[str]:
        writer = _Writer(self._link_target, self._depth + 1)
        if node.tag == TEXT or not _holds_blocks(node):
            writer._paragraph([node])
        elif node.tag == "blockquote":
            writer.write(node)
        else:
            writer._block(node)
        return writer.blocks

    def _definition(self, term: Node) -> None:
        """Write a term and its first definition as one paragraph, so that they stay together."""
        name = self._line(term, plain=True).rstrip(": ")
        definition = term.sibling()
        if definition and definition.tag == "dd" and not definition.find("ul", "ol", "pre", "dl"):
            self._add(f"**{name}:** {self._line(definition)}".rstrip())
            definition.set_text("")
        else:
            self._add(f"**{name}:**")

    def _line(self, node: Node, *, plain: bool = False) -> str:
        """Return all of an element on one line; if `plain`, without links or emphasis."""
        text = self._inline(list(node.children()), plain=plain)
        return _tidy(text.replace("\n", " ")).strip().removesuffix(";")

    def _inline(self, nodes: list[Node], *, plain: bool = False) -> str:
        if len(nodes) == 1:
            return self._inline_node(nodes[0], plain)
        parts = []
        before: Node | None = None
        for node in nodes:
            if before and _are_set_apart(before, node):
                parts.append(" ")
            parts.append(self._inline_node(node, plain))
            before = node if node.size or node.tag == TEXT else before
        return "".join(parts)

    def _inline_node(self, node: Node, plain: bool) -> str:
        tag = node.tag
        if tag == TEXT:
            return node.data.replace("\n", " ").replace("\t", " ")
        if tag == "br":
            return "\n"
        if not node.first:
            return ""
        text = self._inline(list(node.children()), plain=plain or tag in _CODE)
        if not node.size:
            return text
        if tag in BLOCKS or node.style.block:
            return f" {text.strip()}{';' * (tag == 'li')} "
        if tag == "sup" and node.text.isdigit() and node.prev and node.prev.text[-1:].isdigit():
            return f"^{text}"
        if tag in _CODE:
            return _between("`", text, "`") if "`" not in text else text
        if plain:
            return text
        if tag in _EMPHASIS:
            mark = _EMPHASIS[tag]
            lines = text.replace(mark, "").split("\n") if mark == "**" else text.split("\n")
            return "\n".join(_between(mark, line, mark) for line in lines)
        target = self._link_target(node.get("href")) if tag == "a" else ""
        return _between("[", text.replace("\n", " "), f"]({target})") if target else text


def _holds_blocks(node: Node) -> bool:
    """True for a block, and for a link or a custom element around whole blocks."""
    if node.tag in BLOCKS:
        return True
    if node.tag == "a" and (first := next(node.pieces(), None)):
        line = first.block()
        if line.size >= node.size and line.tag in ("p", "div"):  # around one line only
            return False
    child = node.first
    while child:
        if child.tag != TEXT and child.size and _holds_blocks(child):
            return True
        child = child.next
    return False


def _opens_with_heading(item: Node) -> bool:
    """True for a list item with a heading and more, such as a card or a question."""
    first = next(item.pieces(), None)
    heading = first.block() if first else item
    return heading.tag in HEADINGS and heading.size < item.size


def _are_set_apart(before: Node, node: Node) -> bool:
    """True if two neighbours need a space, which on the page comes from a style sheet."""
    if node.tag in ("sup", "sub") or not node.size or not before.size:
        return False
    end, start = before.text[-2:], node.text[:2]
    if TEXT in (before.tag, node.tag):
        changes_case = end[-1].islower() and (start[0].isupper() or start[0] in SYMBOLS)
        icon_between = before.tag != TEXT and before.next is not node and start[0].isalnum()
        return icon_between or (len(end) > 1 and changes_case)
    if node.inside(*_CODE):
        return False
    return bool(_WORD_END.fullmatch(end) and _WORD_START.fullmatch(start))


def _between(opening: str, text: str, closing: str) -> str:
    """Put marks around a text, inside any spaces at its ends."""
    if not (core := text.strip()):
        return text
    return f"{' ' * text[0].isspace()}{opening}{core}{closing}{' ' * text[-1].isspace()}"


def _tidy(text: str) -> str:
    text = text if text.isascii() else _RAISED.sub(r" (\1)", _PRIVATE_USE.sub("", text))
    text = text.replace("****", "")
    text = _SPACES.sub(" ", text) if "  " in text or not text.isascii() else text
    return _SPACE_BEFORE_STOP.sub("", text) if " ," in text or " ." in text else text


def _joined(blocks: list[str]) -> str:
    """Join the blocks of a list item. Short ones, such as a dish and its price, share a line."""
    if all(len(block) < 100 and not re.search(r"\n|^(-|\d+\.|>) ", block) for block in blocks):
        return " ".join(blocks)
    return "\n".join(blocks)


def _indented(text: str, first: str, others: str) -> str:
    return first + re.sub(r"\n(?=.)", f"\n{others}", text)


def _fenced(pre: Node) -> str:
    lines = "".join(node.data for node in pre.descendants()).split("\n")
    code = "\n".join(map(str.rstrip, lines)).strip("\n")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}\n{code}\n{fence}"
