"""Ticks and crosses become words: in a table Yes or No, in a list "Not included"."""

import math
import re
from collections import defaultdict
from functools import lru_cache
from itertools import islice, pairwise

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

Point = tuple[float, float]
Line = tuple[Point, Point]

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d\d?)?"
_COMMAND = re.compile(r"([mlhvcsqtaz])([^mlhvcsqtaz]*)", re.I)
_ARC = re.compile(r"[\s,]*".join([f"(?>{_NUMBER})"] * 3 + ["[01]"] * 2 + [f"((?>{_NUMBER}))"] * 2))
_ARGUMENTS = {"m": 2, "l": 2, "t": 2, "a": 2, "h": 1, "v": 1, "s": 4, "q": 4, "c": 6}
_MAX_DRAWING = 3_000
_MAX_STROKES = 5

# In a square from 0 to 1, with y downwards.
_TICK: list[Line] = [((0, 0.55), (0.35, 1)), ((0.35, 1), (1, 0))]
_CROSS: list[Line] = [((0, 0), (1, 1)), ((1, 0), (0, 1))]
_TOLERANCE = 0.2


def spell_out_marks(body: Node, language: str) -> None:
    for node in list(body.descendants()):
        if node.size < 40 and node.is_named(_ICON_FONT):
            node.attrs["data-icon"] = node.text  # the font draws this word as a picture
            node.set_text("")
    for table in body.find_all("table"):
        _spell_out_table(table, language)
    lines: dict[Node, list[tuple[Node, str]]] = defaultdict(list)
    _find_marks(body, lines)
    ticked = {_holder(line) for line, marks in lines.items() if marks[0][1] == "tick"}
    for line, marks in lines.items():
        (node, mark), *others = marks
        if any(other != mark for _, other in others):
            continue
        if node.tag == TEXT and mark != "dash":
            node.set_text(_without_glyph(node.data))
        if mark == "cross" or (mark == "dash" and _holder(line) in ticked):
            _mark_excluded(line, language)


def is_icon(node: Node) -> bool:
    if node.tag in ("svg", "img"):
        return True
    return bool(node.attrs) and not node.size and node.tag not in ("br", "input", "a", "button")


def icon_label(node: Node) -> str:
    return " ".join((node.get("alt") or node.get("aria-label") or node.get("title")).split())


def mark_of(icon: Node) -> str | None:
    """`tick`, `cross` or `dash`: by the icon's label, its name, its style or its lines."""
    if mark := _mark_of_text(re.sub(r"(?i)\bicon\b", "", icon_label(icon))):
        return mark
    use = icon.find("use", within=3) if icon.tag == "svg" else None
    names = [
        icon.get(name) for name in ("data-icon", "data-lucide", "data-feather", "icon", "name")
    ]
    names += [
        icon.get("data-testid"),
        icon.get("src"),
        icon.get("data-src"),
        *icon.get("class").split(),
    ]
    names += [use.get("href") or use.get("xlink:href")] if use else []
    mark = next(filter(None, (_mark_of_name(name[-100:]) for name in names if name)), None)
    return mark or _mark_of_style(icon) or (shape_of(icon) if icon.tag == "svg" else None)


def _mark_of_text(text: str) -> str | None:
    text = text.strip(" :.()\ufe0f")
    if not text or len(text) > 20:
        return None
    if pattern("no_words").fullmatch(text):
        return "cross"
    return "tick" if pattern("yes_words").fullmatch(text) else _GLYPHS.get(text)


@lru_cache(maxsize=1_024)
def _mark_of_name(name: str) -> str | None:
    """From `fa-circle-xmark`, `CheckIcon` or `/img/tick-green.svg`; not from `gap-x-2`."""
    stem = re.sub(r"\.\w{3,4}(\?.*)?$", "", re.split(r"[/#]", name.strip("\"' "))[-1])
    parts = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z\d])", "-", stem).lower())
    core = [
        part for part in re.split(r"[\W_]+", stem.lower()) if not _AROUND_A_NAME.fullmatch(part)
    ]
    if len(core) == 1 and core[0] not in _ICON_NAMES:
        core = [part for part in parts if not _AROUND_A_NAME.fullmatch(part)]
    return _ICON_NAMES.get(core[0]) if len(core) == 1 else None


def _mark_of_style(node: Node) -> str | None:
    return _GLYPHS.get((node.style.before or node.style.after).strip(" \xa0\ufe0f"))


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
    """Its mark or, for an icon that is not understood, something to tell it from others by."""
    if cell.size:
        return _GLYPHS.get(cell.text.strip("\ufe0f"))
    if (box := cell.find("input", within=5)) and box.get("type") == "checkbox":
        return "tick" if "checked" in box.attrs else "dash"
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
    return by_colour or f"{drawn[0].names} {drawn[0].get('src')} {path_data(drawn[0])}"


def _find_marks(parent: Node, lines: dict[Node, list[tuple[Node, str]]]) -> None:
    """Collect each short line that has a mark before or after its text."""
    for node in parent.children():
        if node.tag == TEXT and node.data.isascii():
            continue
        if node.tag in ("pre", "code", "button") or (node.tag == "a" and node.size < 2):
            continue
        if mark := _mark_beside_text(node):
            own = node.size if node.text.strip("\ufe0f") in _GLYPHS else 0
            line = next((each for each in (node, *node.ancestors()) if each.size > own), parent)
            line = line.block() if line.block().size == line.size or line.tag == TEXT else line
            if line.size < _MAX_FEATURE and line.tag not in HEADINGS and line.tag != "body":
                lines[line].append((node, mark))
        if node.first and (node.size or not mark) and node.tag != "svg":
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
    if node.text in _GLYPHS and (mark := _mark_of_text(icon_label(node))):
        node.set_text("")
        return mark
    if (
        node.style.offscreen
        and node.block().size > node.size
        and (mark := _mark_of_text(node.text))
    ):
        node.set_text("")
        return mark
    mark = _mark_of_style(node) if node.style.before else None
    return mark if mark != "dash" else None


def _holder(line: Node) -> Node | None:
    """The list that a line is an item of."""
    return line.wrapper().parent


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


def path_data(svg: Node) -> str:
    """All that an icon draws, as one path."""
    paths = []
    for node in islice(svg.descendants(), 30):
        if node.tag == "path":
            paths.append(f"M0 0 {node.get('d')}")  # each path starts from the origin
        elif node.tag in ("polyline", "polygon"):
            paths.append(f"M{node.get('points')}")
        elif node.tag == "line":
            paths.append("M" + " ".join(node.get(name) or "0" for name in ("x1", "y1", "x2", "y2")))
    return " ".join(paths)


def shape_of(svg: Node) -> str | None:
    """`tick`, `cross` or `dash`, in the middle of the icon, alone or inside an outline."""
    box = re.findall(
        _NUMBER, svg.get("viewBox")[:100] or f"0 0 {svg.get('width')} {svg.get('height')}"
    )
    left, top, width, height = map(float, box) if len(box) == 4 else (0, 0, 0, 0)
    path = path_data(svg)
    return (
        _shape_in(path, (left + width / 2, top + height / 2), width)
        if len(path) < _MAX_DRAWING
        else None
    )


@lru_cache(maxsize=512)
def _shape_in(path: str, centre: Point, width: float) -> str | None:
    strokes = _strokes(path)
    if not 0 < len(strokes) <= _MAX_STROKES:
        return None
    for group in [[stroke] for stroke in strokes] + [list(pair) for pair in pairwise(strokes)]:
        points = [point for stroke in group for point in stroke]
        xs, ys = zip(*points, strict=True)
        middle = ((min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2)
        is_central = not width or math.dist(middle, centre) < width / 10
        others = [stroke for stroke in strokes if stroke not in group]
        is_enclosed = all(_extent(other) > _extent(points) for other in others)
        shape = _shape(group) if is_central and is_enclosed else None
        if shape and (shape != "dash" or len(others) < 2):
            return shape
    return None


def _strokes(path: str) -> list[list[Point]]:
    """The points where each line or curve ends, by subpath."""
    strokes: list[list[Point]] = [[(0, 0)]]
    x = y = 0.0
    for letter, text in _COMMAND.findall(path):
        command = letter.lower()
        if command == "z":
            x, y = strokes[-1][0]
            strokes[-1].append((x, y))
            continue
        found = [n for end in _ARC.findall(text) for n in end] if command == "a" else None
        numbers = list(map(float, re.findall(_NUMBER, text) if found is None else found))
        step = _ARGUMENTS[command]
        for end in range(step, len(numbers) + 1, step):
            from_x, from_y = (x, y) if letter.islower() else (0, 0)
            if command != "v":
                x = from_x + numbers[end - min(step, 2)]
            if command != "h":
                y = from_y + numbers[end - 1]
            if command == "m" and end == step:
                strokes.append([])
            strokes[-1].append((x, y))
    return [stroke for stroke in strokes if _extent(stroke) > 0]


def _extent(points: list[Point]) -> float:
    xs, ys = [x for x, _ in points], [y for _, y in points]
    return max(max(xs) - min(xs), max(ys) - min(ys))


def _shape(strokes: list[list[Point]]) -> str | None:
    xs, ys = zip(*(point for stroke in strokes for point in stroke), strict=True)
    left, top, width, height = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    if height < width / 4:
        return "dash" if len(strokes) == 1 else None
    if not 0.7 < width / height < 2:
        return None
    scaled = [[((x - left) / width, (y - top) / height) for x, y in each] for each in strokes]
    lines = [line for stroke in scaled for line in pairwise(stroke)]
    if 0.85 < width / height < 1.18 and _follows(lines, _CROSS):
        return "cross"
    return "tick" if _follows(lines, _TICK) else None


def _follows(lines: list[Line], model: list[Line]) -> bool:
    """Whether each drawing stays near the other, at the ends and the middle of every line."""
    return all(
        min(_distance(point, line) for line in other) < _TOLERANCE
        for one, other in ((lines, model), (model, lines))
        for start, end in one
        for point in (start, end, ((start[0] + end[0]) / 2, (start[1] + end[1]) / 2))
    )


def _distance(point: Point, line: Line) -> float:
    (x, y), ((x1, y1), (x2, y2)) = point, line
    length = (x2 - x1) ** 2 + (y2 - y1) ** 2
    along = min(max(((x - x1) * (x2 - x1) + (y - y1) * (y2 - y1)) / length, 0), 1) if length else 0
    return math.dist(point, (x1 + along * (x2 - x1), y1 + along * (y2 - y1)))
