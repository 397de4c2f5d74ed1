"""A row of logos becomes a list of their names. All other images are removed."""

import re
from collections import defaultdict
from functools import cache

from cli_chat.crawl.html.icons import icon_label, mark_of
from cli_chat.crawl.html.tree import Node, element
from cli_chat.crawl.html.words import any_of, pattern

_NO_NAME = re.compile(r"\.(png|jpe?g|svg|webp|gif|avif)\b|\d{4}|_| \d+$", re.I)
_MAX_NAME_WORDS = 5


def name_logos(body: Node) -> None:
    rows: defaultdict[Node, dict[str, Node]] = defaultdict(dict)
    holds_several = cache(_holds_several_images)
    for image in body.find_all("img", "svg"):
        name = _name(image)
        image.set_text("")
        row = next((each for each in image.ancestors() if each.size or holds_several(each)), None)
        if name and row and holds_several(row):
            rows[row].setdefault(name, image)
    for row, named in rows.items():
        first = next(iter(named.values()))
        are_names = all(name[0].isupper() and name.count(" ") < 2 for name in named)
        if len(named) > 2 or (len(named) > 1 and are_names):
            place = next(each for each in (first, *first.ancestors()) if each.parent is row)
            place.insert_before(element("li" if row.tag in ("ul", "ol") else "p", ", ".join(named)))


def _name(image: Node) -> str:
    """Return `Acme` for the label `Acme logo`, and nothing for `Slide 2` or `Photo of a dog`."""
    label = icon_label(image)
    if not label or len(label) > 60 or mark_of(image) or _NO_NAME.search(label):
        return ""
    name = re.sub(rf"(?i)({any_of('image_words')}( (of|for|de|von)\b)?)", "", label).strip(" -–:|")
    rest, placeholders = pattern("placeholder_words", "control_words").subn("", name)
    is_name = not placeholders or (name.istitle() and any(map(str.isalpha, rest)))
    return name if is_name and len(name.split()) <= _MAX_NAME_WORDS and not name.isdigit() else ""


def _holds_several_images(node: Node) -> bool:
    is_one_image = node.tag in ("a", "picture", "button", "svg")  # such as a light and a dark one
    return not is_one_image and sum(not child.size for child in node.elements()) > 1
