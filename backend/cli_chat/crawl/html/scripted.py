"""What a page's scripts would put in place while it loads, worked out from the markup alone."""

import re
from collections.abc import Iterable
from itertools import islice

from cli_chat.crawl.html.tree import Node, Style
from cli_chat.crawl.html.words import pattern

_STREAMED_ID = re.compile(r'\$R(?:[CR]\("[^"]{1,40}", ?|S\()"([^"]{1,40})"')
_PROTECTED_LINK = "/cdn-cgi/l/email-protection#"
_COUNTER_NAME = re.compile(r"count|odometer|\bstat|\bnum|ticker|timer|data-(speed|duration)")
_FINAL_VALUE = re.compile(r"data-(\w+-)*(to|end|target|count\w*|stop|final)(-(val\w*|num\w*|to))?")
_ANY_VALUE = re.compile(r"data-(\w+-)*(num|number|value|val|max|percent\w*)")
_NOT_FINAL = re.compile(r"from|start|duration|speed|delay|decimal|step|initial")
_NUMBER = re.compile(r"\d[\d.,]{0,20}\w?[+%]?")
_ZERO = re.compile(r"(?<![\d.,])0+(?:[.,]0+)?(?![\d.,])")


def run_loading(body: Node, scripts: Iterable[str]) -> None:
    """Show the blocks that React streams, decode e-mail addresses, and finish counters."""
    streamed = {name for script in scripts for name in _STREAMED_ID.findall(script)}
    for node in [each for each in body.descendants() if each.attrs]:
        if node.get("id") in streamed:
            node.style = Style()
        fallback = node.sibling() if streamed and node.tag == "template" else None
        if fallback and fallback.size < 60 and pattern("loading_words").search(fallback.text):
            fallback.remove()
        if "/cdn-cgi/" in node.get("href") or "data-" in " ".join(node.attrs):
            _decode_email(node)
            _finish_counter(node)


def _decode_email(node: Node) -> None:
    """Decode an address that Cloudflare wrote in hexadecimal, XORed with its first byte."""
    shown, linked = node.get("data-cfemail"), node.get("href").partition(_PROTECTED_LINK)[2]
    if not shown and not linked:
        return
    try:
        key, *coded = bytes.fromhex(linked or shown)
    except ValueError:
        return
    address = bytes(byte ^ key for byte in coded).decode(errors="replace")
    if node.tag == "a":
        node.attrs["href"] = f"mailto:{address}"
    if shown or "protected]" in node.text:
        node.set_text(address.partition("?")[0])


def _finish_counter(node: Node) -> None:
    """Give a number that counts up from zero its last value, which is in an attribute."""
    values = [
        (name, value)
        for name, value in node.attrs.items()
        if name.startswith("data-") and _NUMBER.fullmatch(value) and not _NOT_FINAL.search(name)
    ]
    if not values or node.size > 60 or node.tag in ("button", "a", "option"):
        return
    is_counter = _COUNTER_NAME.search(f"{node.names} {' '.join(node.attrs)}")
    final = next((value for name, value in values if _FINAL_VALUE.fullmatch(name)), None)
    if is_counter and not final:
        final = next((value for name, value in values if _ANY_VALUE.fullmatch(name)), None)
    if not final:
        return
    for piece in node.pieces():
        if len(piece.text) < 8 and _ZERO.search(piece.text):
            piece.set_text(_ZERO.sub(final, piece.data, count=1))
            return
    empty = (each for each in (node, *islice(node.descendants(), 5)) if not each.first)
    place = next((each for each in empty if each.tag in ("span", "div", "p", "b", "strong")), None)
    if is_counter and place and not any(map(str.isdigit, node.text)):
        place.set_text(final)
