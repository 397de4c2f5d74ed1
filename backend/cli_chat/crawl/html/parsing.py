"""Parse a page within the limits, find its style sheets, and copy it into our own tree."""

import re
from collections import Counter
from dataclasses import dataclass

import httpx
from selectolax.lexbor import LexborHTMLParser, LexborNode
from w3lib.encoding import html_to_unicode

from cli_chat.core import limits
from cli_chat.crawl.frames import FRAME_TAGS
from cli_chat.crawl.html.cascade import Source
from cli_chat.crawl.html.css import Stylesheet, parse_stylesheet, stylesheet_url
from cli_chat.crawl.html.selectors import matches_media
from cli_chat.crawl.html.tree import (
    BLOCKS,
    MAX_TEXT,
    TEXT,
    Node,
    text_node,
)
from cli_chat.crawl.results import UnusableError
from cli_chat.crawl.urls import resolve
from cli_chat.text.contacts import EMAIL, PHONE_SHAPE

_TAG = re.compile(r"<(/?)([a-zA-Z][\w-]*)")
_LONG_TAG = re.compile(rf"<[a-zA-Z][^<>]{{{limits.HTML_ATTRIBUTES},}}+")
_QUOTED = re.compile(r"\"[^\"]*\"|'[^']*'")
_NEEDS_NO_END = {
    *("area", "br", "col", "hr", "img", "input", "link", "meta", "source", "track", "wbr"),
    *("a", "p", "li", "dd", "dt", "td", "th", "tr", "option"),
    *("path", "circle", "rect", "line", "polygon", "polyline", "ellipse", "stop", "use"),
}
_MAX_UNCLOSED = 5_000
_STYLES = "style, link[rel~=stylesheet i][href], link[rel=preload i][as=style i][onload][href]"

_SKIPPED = {
    *("head", "script", "style", "noscript", "title", "link", "meta", "canvas"),
    *("video", "audio", "map", "datalist", "source", "noframes", "rt", "rp", "annotation"),
}
_SHOWN_TEMPLATES = {"shadowrootmode", "shadowroot", "x-if"}
_NOT_CODE = "button, script, style, [hidden], .linenos, .lineno, .line-numbers-rows"
_MORE_THAN_A_MENU = (
    "main, h1, button:not([aria-expanded]) + button, [role=tab], [class*=tabs i] [href^='#'],"
    "[data-toggle=tab], [data-bs-toggle=tab], [href^='tel:'], [href^='mailto:'], [data-cfemail]"
)
_SEVEN_DIGITS = re.compile(r"\d(?:\D{0,3}\d){6}")
_INVISIBLE = re.compile("[\u00ad\u200b\ufeff]")


@dataclass(frozen=True, slots=True)
class ParsedHtml:
    tree: LexborHTMLParser
    url: httpx.URL
    base: httpx.URL
    """What its relative addresses start from."""
    styles: list[Source]

    @property
    def stylesheets(self) -> list[httpx.URL]:
        """Return the addresses of the sheets that the page links to or imports."""
        named = (each.imports if isinstance(each, Stylesheet) else [each] for each in self.styles)
        return list(dict.fromkeys(url for urls in named for url in urls))


def parse_html(content: bytes | str, url: httpx.URL, content_type: str | None = None) -> ParsedHtml:
    """Decode and parse a page. Raises UnusableError if it is past a limit."""
    if isinstance(content, bytes):
        encoding, text = html_to_unicode(content_type, content, url=str(url))
        # An undeclared English page is guessed to be Polish if `£` is its only special character.
        has_pounds = encoding == "cp1250" and re.search(r"Ł\d", text)
        content = content.decode("cp1252", "replace") if has_pounds else text
    _refuse_costly(content)
    tree = LexborHTMLParser(content)
    declared = tree.css_first("base[href]")
    base = (resolve(url, attribute(declared, "href")) if declared else None) or url
    styles = (_style_source(node, base) for node in tree.css(_STYLES))
    return ParsedHtml(tree, url, base, list(filter(None, styles)))


def attribute(node: LexborNode, name: str) -> str:
    return node.attrs.get(name) or ""


def _style_source(node: LexborNode, base: httpx.URL) -> Source | None:
    # `media="print" onload="this.media='all'"` loads a sheet without holding the page up.
    media = "" if "onload" in node.attrs else attribute(node, "media")
    unused = "alternate" in attribute(node, "rel") or "disabled" in node.attrs
    without_scripts = node.parent is not None and node.parent.tag == "noscript"
    if unused or without_scripts or not matches_media(media):
        return None
    if node.tag == "style":
        return parse_stylesheet(node.text(), base)
    return stylesheet_url(base, attribute(node, "href"))


def _refuse_deep(depth: int) -> None:
    if depth > limits.HTML_DEPTH:
        raise UnusableError(f"nested more than {limits.HTML_DEPTH} deep")


def _refuse_costly(content: str) -> None:
    """Refuse a page so deep, or a tag so long, that parsing would take quadratic time."""
    for tag in _LONG_TAG.findall(content):
        if len(_QUOTED.sub(" ", tag).split()) > limits.HTML_ATTRIBUTES:
            raise UnusableError(f"a tag with more than {limits.HTML_ATTRIBUTES:,} attributes")
    if content.count("<") <= _MAX_UNCLOSED:
        return
    unclosed: Counter[str] = Counter()
    tags = depth = 0
    for match in _TAG.finditer(content):
        step, name = -1 if match[1] else 1, match[2].lower()
        tags += step > 0
        if unclosed[name] + step >= 0 and name not in _NEEDS_NO_END:
            unclosed[name] += step
            depth += step
        if depth > _MAX_UNCLOSED:
            _refuse_deep(depth)
        if tags > limits.HTML_TAGS:
            raise UnusableError(f"more than {limits.HTML_TAGS:,} tags")


def build_tree(tree: LexborHTMLParser) -> tuple[Node, dict[int, Node]]:
    """Copy the body, less what is never text. Return it, and its elements by `mem_id`."""
    copies: dict[int, Node] = {}

    def copy(source: LexborNode, tag: str, depth: int) -> Node:
        attrs = {name: value or "" for name, value in source.attributes.items()}
        node = copies[source.mem_id] = Node(tag, attrs)
        if "-" in tag and not attrs:
            node.names = tag
        if tag == "svg" and (title := source.css_first("title")):
            node.attrs.setdefault("aria-label", title.text())
        # Menus and highlighted code have most of the elements of a documentation page.
        if tag == "pre":
            node.append(text_node(_code_in(source)))
        elif tag not in FRAME_TAGS and (tag != "nav" or not _is_only_menu(source)):
            fill(node, source, depth)
        return node

    def fill(node: Node, source: LexborNode, depth: int) -> None:
        _refuse_deep(depth)
        for child in source.iter(include_text=True):
            tag = child.tag or ""
            if tag == "-text":
                _add_text(node, child.text_content or "")
            elif tag == "template" and not _SHOWN_TEMPLATES.isdisjoint(child.attributes):
                for fragment in child.template_fragments():
                    fill(node, fragment, depth + 1)
            elif tag not in _SKIPPED and tag != "-comment":
                node.append(copy(child, tag, depth + 1))

    html = copy(tree.root, "html", 1) if tree.root else Node("html")
    return next((node for node in html.elements() if node.tag == "body"), Node("body")), copies


def _add_text(node: Node, text: str) -> None:
    last = node.last
    if (last or node).tag in BLOCKS and text.isspace():
        return
    text = text if text.isascii() else _INVISIBLE.sub("", text)
    # React parts a sentence by comments. Past a length, joining would cost more than it helps.
    if last and last.tag == TEXT and len(last.data) < MAX_TEXT:
        last.set_text(last.data + text)
    else:
        node.append(text_node(text))


def _code_in(pre: LexborNode) -> str:
    for node in reversed(pre.css(_NOT_CODE)):
        if node.mem_id != pre.mem_id:
            node.decompose()
    for node in pre.css("br, div + div, .line + .line"):
        if not (node.prev and node.prev.text().endswith("\n")) or node.tag == "br":
            node.insert_before("\n")
    return pre.text()


def _is_only_menu(nav: LexborNode) -> bool:
    return not nav.css_first(_MORE_THAN_A_MENU) and not may_hold_contact(nav.text(separator=" "))


def may_hold_contact(text: str) -> bool:
    has_phone = _SEVEN_DIGITS.search(text) and PHONE_SHAPE.search(text)  # the first is faster
    return bool(has_phone or ("@" in text and EMAIL.search(text)))
