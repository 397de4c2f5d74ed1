"""Unlisted pages: those that are marked `noindex`, and that no public page links to.

No visitor finds such a page without being given its address. `noindex` alone does not mean
private, since legal pages often have it, and a staging site has it everywhere.
"""

from collections.abc import Collection
from pathlib import PurePosixPath
from urllib.parse import unquote

from cli_chat.crawl.html.parsing import ParsedHtml, attribute

UNLISTED = "marked noindex, and no page links to it"


class FolderLinks:
    """Finds a folder's unlisted pages. Links are matched by name, as its address is unknown."""

    def __init__(self) -> None:
        self._linked: set[str] = set()
        self._noindex: dict[str, set[str]] = {}

    def add(self, key: str, parsed: ParsedHtml, *, noindex: bool) -> None:
        nodes = parsed.tree.css("a[href], area[href], iframe[src], frame[src]")
        names = {_name(attribute(node, "href") or attribute(node, "src")) for node in nodes}
        if noindex:
            self._noindex[key] = names
        else:
            self._linked |= names

    def unlisted(self, pages: Collection[str]) -> list[str]:
        """Return the keys of the pages that are unlisted. A staging site has none."""
        waiting, linked = dict(self._noindex), self._linked
        if all(key in waiting for key in pages) or not all(map(_name, waiting)):
            return []
        while listed := [key for key in waiting if _name(key) in linked]:
            linked = {name for key in listed for name in waiting.pop(key)}
        return [key for key in waiting if key in pages]


def _name(reference: str) -> str:
    """Return `fees` for `/fees/`, `../fees.html` and `fees/index.html`. A home page has none."""
    path = PurePosixPath(unquote(reference.partition("#")[0].partition("?")[0]))
    return (path.parent if path.stem == "index" else path).stem
