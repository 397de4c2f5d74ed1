"""Ticks and crosses become words: in a table Yes or No, in a list "Not included"."""

import re
from collections import defaultdict
from functools import lru_cache
from itertools import islice

from cli_chat.crawl.html.tree import CELLS, HEADINGS, TEXT, Node, text_node
from cli_chat.crawl.html.words import pattern, words

_GLYPHS = (
    dict.fromkeys("✓✔✅☑🗸\uf00c\uf058\uf14a", "tick")  # the last three are Font Awesome's
    | dict.fromkeys("✗✘✕✖❌❎×\u2a2f☒🚫⛔\uf00d\uf057\uf05e", "cross")
    | dict.fromkeys("-–—\u2212\u2796", "dash")
)
_ICON_NAMES = (
    dict.fromkeys(("check", "checkmark", "tick", "yes", "done", "ok", "included"), "tick")
    | dict.fromkeys(("x", "xmark", "times", "cross", "close", "cancel", "clear", "no"), "cross")
    | dict.fromkeys(("ban", "remove", "multiply", "excluded", "unavailable"), "cross")
    | dict.fromkeys(("minus", "dash"), "dash")
)
# The names of icon sets, and the variants in which they draw one icon.
_AROUND_A_NAME = re.compile(
    r"fa|bi|bxs?|la|ri|ph|ti|mdi|uil|lni|pi|ion|ios|md|i|ic|ico|e?icons?|lucide|feather|tabler|svg"
    r"|hero(icons?)?|(glyph|dash|oct)icons?|circled?|square|round(ed)?|fill(ed)?|solid|outlined?"
    r"|line|bold|light|regular|mark|alt|o|lg|sm|small|red|green|gr[ae]y|white|black|blue|\d+(px)?"
    r"|feature|list|pricing|[0-9a-f]{8,}|"
)
_NAMING_ATTRIBUTES = ("data-icon", "data-lucide", "data-feather", "icon", "name", "src", "data-src")
_ICON_FONT = re.compile(r"material-(icons|symbols)|\b(mat|md)-icon\b")
_EXCLUDED_ITEM = re.compile(
    r"(^| |-)(disabled|unavailable|excluded|not-(included|available)|unchecked|crossed)( |$)"
    r"|(^| |--|\b(is|feature|item)-)(no|na|off|cross|inactive|missing)( |$)"
)
_EXCLUDING = {("aria-disabled", "true"), ("data-included", "false"), ("data-available", "false")}
_DRAWN_NAME = re.compile(r"icon|\b(dot|bullet|circle|rounded-full)\b")
_GREY = re.compile(r"gr[ae]y|muted|slate|zinc|neutral")
_COLOURS = {"tick": re.compile(r"green|success|emerald"), "cross": re.compile(r"\bred\b|danger")}
_MAX_FEATURE = 200

_STEP = re.compile(r"([a-df-z])|([-+]?(?:\d+\.?\d*|\.\d+))", re.I)


def spell_out_marks(body: Node, language: str) -> None:
    nodes = [node for node in body.descendants() if node.names or node.tag == "table"]
    for node in (each for each in nodes if each.size < 40 and each.is_named(_ICON_FONT)):
        node.attrs["data-icon"] = node.text  # the font draws this word as a picture
        node.set_text("")
    for table in (each for each in nodes if each.tag == "table"):
        _spell_out_table(table, language)
    lines: dict[Node, list[tuple[Node, str]]] = defaultdict(list)
    _find_marks(body, lines)
    ticked = {line.wrapper().parent for line, marks in lines.items() if marks[0][1] == "tick"}
    for line, marks in lines.items():
        (node, mark), *others = marks
        if any(other != mark for _, other in others):
            continue
        if node.tag == TEXT and mark != "dash":
            node.set_text(_without_glyph(node.data))
        if mark == "cross" or (mark == "dash" and line.wrapper().parent in ticked):
            _mark_excluded(line, language)


def is_icon(node: Node) -> bool:
    if node.tag in ("svg", "img"):
        return True
    return bool(node.attrs) and not node.size and node.tag not in ("br", "input", "a", "button")


def icon_label(node: Node) -> str:
    return " ".join((node.get("alt") or node.get("aria-label") or node.get("title")).split())


def mark_of(icon: Node) -> str | None:
    """Return `tick`, `cross` or `dash`, by an icon's label, name, style or strokes."""
    if mark := _mark_of_text(re.sub(r"(?i)\bicon\b", "", icon_label(icon))):
        return mark
    use = icon.find("use", within=3) if icon.tag == "svg" else None
    names = [icon.get(name) for name in _NAMING_ATTRIBUTES]
    names += (name for name in icon.get("class").split() if name != "clear")  # that ends floats
    names += [use.get("href") or use.get("xlink:href")] if use else []
    mark = next(filter(None, (_mark_of_name(name[-100:]) for name in names if name)), None)
    mark = mark or _GLYPHS.get(icon.style.before)
    return mark or (_mark_of_path(_path(icon)) if icon.tag == "svg" else None)


def _mark_of_text(text: str) -> str | None:
    text = text.strip(" :.()\ufe0f")
    if not text or len(text) > 20:
        return None
    if pattern("no_words").fullmatch(text):
        return "cross"
    return "tick" if pattern("yes_words").fullmatch(text) else _GLYPHS.get(text)


@lru_cache(maxsize=1_024)
def _mark_of_name(name: str) -> str | None:
    """Return the mark that a name such as `fa-circle-xmark` or `tick-green.svg` stands for."""
    stem = re.sub(r"\.\w{3,4}(\?.*)?$", "", re.split(r"[/#]", name.strip("\"' "))[-1])
    parts = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "-", stem).lower())
    core = [part for part in parts if not _AROUND_A_NAME.fullmatch(part)]
    return _ICON_NAMES.get(core[0]) if len(core) == 1 else None


def _spell_out_table(table: Node, language: str) -> None:
    cells = [] if table.find("table") else table.find_all(*CELLS)
    marks = {cell: mark for cell in cells if (mark := _mark_of_cell(cell))}
    known = set(marks.values()) & {"tick", "cross"}
    unknown = set(marks.values()) - {"tick", "cross", "dash"}
    for cell, mark in marks.items():
        if mark in unknown:
            # One icon, where other cells are empty or crossed, can only mean yes.
            is_yes = len(unknown) == 1 and "tick" not in known
            is_no = len(unknown) == 1 and known == {"tick"} and _GREY.search(mark)
            cell.set_text(words(language)["yes" if is_yes else "no" if is_no else "unnamed_icon"])
        elif mark != "dash" or known or unknown:
            cell.set_text(words(language)["yes" if mark == "tick" else "no"])


def _mark_of_cell(cell: Node) -> str | None:
    """Return a cell's mark or, for an unknown icon, a text that tells it from other icons."""
    if cell.size:
        return _GLYPHS.get(cell.text.strip("\ufe0f"))
    icons = [node for node in islice(cell.descendants(), 10) if is_icon(node)]
    if mark := next(filter(None, map(mark_of, [*icons, cell])), None):
        return mark
    if label := next(filter(None, map(icon_label, [*icons, cell])), None):
        cell.set_text(label)
        return None
    drawn = [
        each for each in icons if each.tag in ("svg", "img", "i") or each.is_named(_DRAWN_NAME)
    ]
    if not drawn or cell.sibling(before=True) is None or cell.tag == "th":
        return None
    names = " ".join(each.names for each in (cell, *icons))
    by_colour = next((mark for mark, colour in _COLOURS.items() if colour.search(names)), None)
    return by_colour or f"{drawn[0].names} {drawn[0].get('src')} {_path(drawn[0])}"


def _find_marks(parent: Node, lines: dict[Node, list[tuple[Node, str]]]) -> None:
    """Collect each short line that has a mark before or after its text."""
    for node in parent.children():
        if (node.tag == TEXT and node.data.isascii()) or node.tag in ("pre", "code", "button"):
            continue
        if node.tag == "a" and node.size < 2:
            continue
        if mark := node.size < _MAX_FEATURE and _mark_beside_text(node):
            own = node.size if node.text.strip("\ufe0f") in _GLYPHS else 0
            line = next((each for each in (node, *node.ancestors()) if each.size > own), parent)
            line = line.block() if line.block().size == line.size or line.tag == TEXT else line
            if line.size < _MAX_FEATURE and line.tag not in HEADINGS and line.tag != "body":
                lines[line].append((node, mark))
        if node.first and node.tag != "svg" and (node.size or not mark):
            _find_marks(node, lines)


def _mark_beside_text(node: Node) -> str | None:
    if node.tag == TEXT:
        text = node.text.rstrip("\ufe0f")
        mark = _GLYPHS.get(text[:1]) or _GLYPHS.get(text[-1:])
        if mark and text[1:].lstrip("\ufe0f ").startswith(("- ", "– ", "=", ":")):
            return None  # a legend, which explains the mark
        if "×" in (text[:1], text[-1:]):  # also a sign of multiplication, and a button to close
            is_first = node.block().text.startswith("×") and node.inside("li")
            return mark if is_first and not text[1:].strip()[:1].isdigit() else None
        return mark if mark != "dash" else None
    if is_icon(node):
        return None if "close" in node.names and not node.inside("li") else mark_of(node)
    if node.tag == "li" and (node.is_named(_EXCLUDED_ITEM) or _EXCLUDING & node.attrs.items()):
        return "cross"
    is_spoken = node.style.offscreen and node.block().size > node.size
    label = icon_label(node) if node.text in _GLYPHS else node.text * is_spoken
    if mark := _mark_of_text(label):
        node.set_text("")
        return mark
    mark = _GLYPHS.get(node.style.before.strip(" \xa0\ufe0f"))
    return mark if mark != "dash" else None


def _without_glyph(text: str) -> str:
    marks = "".join(glyph for glyph, mark in _GLYPHS.items() if mark != "dash") + "\ufe0f"
    return re.sub(rf"^\s*[{marks}]+|[{marks}]+\s*$", " ", text)


def _mark_excluded(line: Node, language: str) -> None:
    opening = words(language)["not_included"].partition("{}")[0]
    # "No setup fee" behind a cross says it already.
    is_negative = pattern("negation_words").fullmatch(line.text.partition(" ")[0])
    first = next(line.pieces(), None)
    if first and not is_negative and not line.text.startswith(opening.strip()):
        first.insert_before(text_node(opening))


def _path(svg: Node) -> str:
    """Return all that an icon draws, as one path."""
    ends = ("x1", "y1", "x2", "y2")
    return " ".join(
        f"M0 0 {node.get('d')} M{node.get('points')} {' '.join(map(node.get, ends))}"
        for node in islice(svg.descendants(), 10)
    )[:300]


@lru_cache(maxsize=512)
def _mark_of_path(path: str) -> str | None:
    """Return the mark that two diagonal strokes make. Those of a cross share their middle."""
    strokes, pen, command = [], 0j, "M"
    numbers: list[float] = []
    for letter, number in _STEP.findall(path):
        command, numbers = (letter, []) if letter else (command, [*numbers, float(number)])
        if len(numbers) == 2 and command in "MmLl":
            start, pen = pen, complex(*numbers) + pen * command.islower()
            step = pen - start
            if command in "Ll" and step.real and 0.6 < abs(step.imag / step.real) < 1.6:
                strokes.append(sorted((start, pen), key=lambda point: point.real))
            command, numbers = "l" if command.islower() else "L", []
    if len(strokes) != 2:
        return None
    (a, b), (c, d) = sorted(strokes, key=lambda stroke: stroke[0].real)
    if abs(a + b - c - d) < abs(b - a) / 5:
        return "cross"
    is_tick = abs(b - c) < abs(b - a) / 5 and a.imag < b.imag and abs(d - c) > 1.3 * abs(b - a)
    return "tick" if is_tick and d.imag < c.imag else None
