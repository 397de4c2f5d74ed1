"""The pages and files that a page shows in frames."""

import re
from collections.abc import Callable

import httpx

from cli_chat.core.text import printable
from cli_chat.crawl.html.tree import HEADINGS, Node

FRAME_TAGS = ("iframe", "embed", "object")
_NO_SIZE = re.compile(r"[01](px)?")
_LAZY_SOURCES = ("data-src", "data-lazy-src")
_IMAGE_OR_FILM = re.compile(r"\.(svg|swf|png|jpe?g|gif|mp[34]|webm)([?#]|$)", re.I)


def take_frames(body: Node, resolve: Callable[[str], httpx.URL | None]) -> dict[httpx.URL, str]:
    """Remove a tree's frames. Return each one's address, with the heading above it or its title."""
    frames: dict[httpx.URL, str] = {}
    heading = ""
    for node in body.find_all(*FRAME_TAGS, *HEADINGS):
        if node.tag in HEADINGS:
            heading = node.text
            continue
        reference = next(filter(None, map(node.get, (*_LAZY_SOURCES, "src", "data"))), "")
        has_size = not any(_NO_SIZE.fullmatch(node.get(side)) for side in ("width", "height"))
        is_text = reference and not _IMAGE_OR_FILM.search(reference)
        if has_size and is_text and (url := resolve(reference)):
            above = "" if node.inside("header", "footer", "aside") else heading
            frames.setdefault(url, printable(" ".join((above or node.get("title")).split()))[:200])
        node.remove()
    return frames
