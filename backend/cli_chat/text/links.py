"""Web addresses, written out or as Markdown links."""

import re
from urllib.parse import unquote

from msgspec import Struct

from cli_chat.core.patterns import lazy
from cli_chat.text.found import Found, blanked

MARKDOWN_LINK = lazy(
    r"""!?\[(?P<label>(?:[^\[\]\n]|\[[^\[\]\n]{0,200}\]){0,2000})\]
    \([ ]*<?(?P<target>(?:[^()<>\n"]|\([^()\n]{0,200}\)){0,2000}?)>?
    (?:[ ]+"[^"\n]{0,200}")?[ ]*\)""",
    re.VERBOSE,
)
# Without a scheme, only these endings tell a host from a file's name, such as `setup.py`.
_ENDINGS = (
    "com|org|net|edu|gov|info|biz|io|co|ai|app|dev|shop|store|online|site|me|ly|eu|uk|us|ca|au|nz"
    "|ie|de|at|ch|fr|be|es|it|nl|pt|br|mx|se|dk|fi|example|test"
)
_REST = r"(?:[^\s<>()\[\]\"`|\0]|\([^\s()]{0,200}\))"
_ADDRESS = lazy(
    rf"""(?:(?i:(?:https?|ftp)://|\bwww\.){_REST}{{1,2000}}
    |(?<![\w@./-])(?:[\w-]{{1,63}}\.){{1,6}}(?:(?:{_ENDINGS})(?![\w@-]|\.\w)|[a-z]{{2,12}}(?=/\w))
        (?:[/?\#]{_REST}{{0,2000}})?)(?<![.,;:!?*_'’”»])""",
    re.VERBOSE,
)
_PARTS = lazy(r"(?:(?:[a-z]+:)?//)?(?:www\.)?([^/?#]*)([^?#]*)(?:\?([^#]*))?", re.IGNORECASE)


class Link(Struct, frozen=True):
    """Equal whatever its scheme, `www.`, fragment, escapes or last slash."""

    host: str
    """Empty for a relative link."""
    path: str = ""
    query: str = ""


def find_links(text: str) -> list[Found[Link]]:
    """Return the web addresses in a text. For a Markdown link, that is its target."""
    found = [
        Found.at("link", match, read_link(match["target"], may_be_relative=True), group="target")
        for match in (MARKDOWN_LINK.finditer(text) if "](" in text else ())
        if match["target"] and not match["target"].lower().startswith(("tel:", "mailto:", "sms:"))
    ]
    rest = blanked(text, found)
    found += (Found.at("link", match, read_link(match[0])) for match in _ADDRESS.finditer(rest))
    return sorted(found, key=lambda each: each.start)


def read_link(address: str, *, may_be_relative: bool = False) -> Link:
    """Return the value of an address. With `may_be_relative`, it has a host only after `//`."""
    if may_be_relative and "//" not in address[:8] and not _ADDRESS.fullmatch(address):
        address = f"///{address.lstrip('./')}"
    parts = _PARTS.match(address.replace("&amp;", "&").replace("\\", ""))
    assert parts  # every part may be empty
    host, path, query = (unquote(each or "") for each in parts.groups())
    return Link(host.lower(), path.removesuffix("/index.html").rstrip("/"), query)


def markdown_link(label: str, address: str) -> str:
    """Return a link that stays one, whatever brackets or spaces its parts have."""
    target = address.replace(" ", "%20").replace("(", "%28").replace(")", "%29")
    return f"[{label.replace('[', '').replace(']', '')}]({target})"
