"""Read a Word file with mammoth, which leaves out its comments and tracked deletions."""

import re
from io import BytesIO
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

import httpx
import mammoth

from cli_chat.crawl.html.document import read_html
from cli_chat.crawl.results import UnusableError

_STYLE_MAP = "p[style-name='Title'] => h1:fresh\n" + "".join(
    f"p[style-name='toc {level}'] => !\n" for level in range(1, 10)
)
_BACK_TO_THE_TEXT = re.compile(r' <a href="#(?:foot|end)note-ref-[^"]*">↑</a>')
_HEADING = re.compile(r"#+ (.+)")


def extract_word(archive: ZipFile) -> dict[str, Any]:
    """Return the text as Markdown, with its opening heading as the title."""
    html = mammoth.convert_to_html(
        _without_hidden_text(archive),
        style_map=_STYLE_MAP,
        include_embedded_style_map=False,  # the file's own map could bring the comments back
        convert_image=lambda _image: [],
    ).value
    try:
        html = f"<main>{_BACK_TO_THE_TEXT.sub('', html)}</main>"
        body = read_html(html, httpx.URL("file:///")).body
    except UnusableError as error:
        return {"error": str(error)}
    heading = _HEADING.match(body)
    return {"title": heading[1] if heading else "", "body": body, "gaps": []}


def _without_hidden_text(archive: ZipFile) -> BytesIO:
    """Return a copy of the file without its hidden text, which mammoth would show."""
    parts = {name: archive.read(name) for name in archive.namelist() if "/media/" not in name}
    styles = _hidden_styles(parts.get("word/styles.xml", b"<styles/>"))
    with ZipFile(copy := BytesIO(), "w") as cleaned:
        for name, content in parts.items():
            if re.fullmatch(r"word/(document|footnotes|endnotes)\d*\.xml", name):
                root = ElementTree.fromstring(content)
                _clear_hidden_runs(root, styles)
                content = ElementTree.tostring(root)
            cleaned.writestr(name, content)
    return copy


def _clear_hidden_runs(element: Element, styles: set[str], in_hidden_style: bool = False) -> None:
    for child in element:
        tag = child.tag.rpartition("}")[2]
        if tag == "p":
            _clear_hidden_runs(child, styles, _value(child, "pPr", "pStyle") in styles)
        elif tag == "r" and _is_hidden(
            child, inherited=in_hidden_style or _value(child, "rPr", "rStyle") in styles
        ):
            child[:] = child.findall("{*}fldChar")  # a field's start and end must stay in pairs
        else:
            _clear_hidden_runs(child, styles, in_hidden_style)


def _hidden_styles(xml: bytes) -> set[str]:
    """Return the ids of the styles that hide their text, or are based on one that does."""
    elements = ElementTree.fromstring(xml).findall("{*}style")
    styles = {_attribute(style, "styleId"): style for style in elements}

    def hides(name: str | None, seen: set[str]) -> bool:
        if name is None or name in seen or name not in styles:
            return False
        parent = _value(styles[name], "basedOn")
        return _is_hidden(styles[name], inherited=hides(parent, seen | {name}))

    return {name for name in styles if hides(name, set())}


def _is_hidden(element: Element, *, inherited: bool) -> bool:
    own = _value(element, "rPr", "vanish")
    return inherited if own is None else own not in ("0", "false", "off")


def _value(element: Element, *path: str) -> str | None:
    """Return a property's value, which may be empty, or None if the property is not set."""
    found = element.find("/".join(f"{{*}}{tag}" for tag in path))
    return None if found is None else _attribute(found, "val")


def _attribute(element: Element, name: str) -> str:
    return element.get(f"{element.tag.rpartition('}')[0]}}}{name}", "")
