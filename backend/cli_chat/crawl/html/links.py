"""A page's links: where each leads, which are calls to action, and whether robots may follow."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from urllib.parse import quote, urljoin

import httpx
from selectolax.lexbor import LexborHTMLParser

from cli_chat.core.text import printable
from cli_chat.crawl.actions import is_action_link
from cli_chat.crawl.html.ctas import Button, is_call_to_action
from cli_chat.crawl.html.parsing import attribute
from cli_chat.crawl.urls import resolve

_LINKS = "a[href], area[href], link[rel=alternate][hreflang], frame[src]"
_PROTECTED_EMAIL = "/cdn-cgi/l/email-protection"
_BUTTON = re.compile(r"btn|button|\bcta\b|\brounded", re.I)
_ENDS_A_TARGET = re.compile(r"[()\s]")
_PLAIN_ADDRESS = re.compile(r"https?://[a-z0-9][a-z0-9.-]{0,200}(:\d{1,4})?(/[!-~]{0,1000})?")

BOT_NAME = "cli-chat"

# Before a colon, any other name is that of a bot.
_WITH_VALUE = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}


class Links:
    def __init__(self, base: httpx.URL) -> None:
        self._base = str(base)
        self._origin = urljoin(self._base, "/")

    def resolve(self, reference: str) -> httpx.URL | None:
        """Return the web address that a reference stands for, if it is one."""
        reference = reference.strip()
        # What does not depend on the page's own path is found in the cache from other pages.
        is_absolute = reference.startswith(("/", "http://", "https://"))
        return _join(self._origin if is_absolute else self._base, reference)

    def markdown_target(self, href: str) -> str:
        """Return where a link leads, or nothing if it is of no use outside the page."""
        href = href.strip()
        if href.lower().startswith(("mailto:", "tel:")):
            target = href.partition("?")[0]
        else:
            target = str(self.resolve(href) or "") if href and not href.startswith("#") else ""
        return _ENDS_A_TARGET.sub(lambda match: quote(match[0]), target)

    def collect(
        self, tree: LexborHTMLParser, is_in_comment: Callable[[int], bool]
    ) -> tuple[list[httpx.URL], list[Button]]:
        """Return the links that the site itself made, and the calls to action among them."""
        targets, buttons = [], []
        for node in tree.css(_LINKS):
            reference = attribute(node, "href") or attribute(node, "src")
            if _PROTECTED_EMAIL in reference or not (target := self.resolve(reference)):
                continue
            if is_in_comment(node.mem_id) or "ugc" in attribute(node, "rel"):
                continue
            label = " ".join(node.text().split()).strip(" →›»>")
            if is_action_link(node, label, target):
                continue
            targets.append(target)
            if reference != "#" and len(label) < 100 and is_call_to_action(label):
                styled = _BUTTON.search(attribute(node, "class") + attribute(node, "role"))
                buttons.append(Button(printable(label), str(target), bool(styled)))
        return targets, buttons


@lru_cache(maxsize=2_048)
def _join(base: str, reference: str) -> httpx.URL | None:
    try:
        whole = base[:-1] + reference if re.match("/[^/]", reference) else reference
        is_plain = _PLAIN_ADDRESS.fullmatch(whole) and "/." not in whole  # else the slower way
        return _parse(whole if is_plain else urljoin(base, reference))
    except (httpx.InvalidURL, ValueError):
        return None


@lru_cache(maxsize=2_048)
def _parse(address: str) -> httpx.URL | None:
    # `resolve` parses four times, and most addresses have nothing for it to refuse or remove.
    return httpx.URL(address) if _PLAIN_ADDRESS.fullmatch(address) else resolve("", address)


def robots_directives(values: Iterable[str]) -> frozenset[str]:
    """Return the directives for all bots or for ours, in lower case, with `none` spelt out.

    Each value is one tag's content or one header line. `otherbot:` addresses the rest of its line.
    """
    directives: set[str] = set()
    for value in values:
        applies = True
        for part in value.lower().split(","):
            name, colon, rest = (each.strip() for each in part.partition(":"))
            if colon and name not in _WITH_VALUE and " " not in name:
                applies = name in (BOT_NAME, "*", "robots")
                name, colon, rest = (each.strip() for each in rest.partition(":"))
            if applies:
                # Search engines also accept `noindex nofollow`, without the comma.
                directives.update([f"{name}:{rest}"] if colon else name.split())
    return frozenset(directives | ({"noindex", "nofollow"} if "none" in directives else set()))
