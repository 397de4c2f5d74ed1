"""Tables, with each row complete in itself."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice, zip_longest

from cli_chat.crawl.html.tree import CELLS, Node
from cli_chat.crawl.html.words import pattern

_MAX_SPAN = 30
_MAX_REPEAT = 200
_MAX_LABEL = 45


@dataclass(frozen=True, slots=True)
class _Row:
    texts: list[str]
    is_header: bool
    is_one_cell: bool


def unwrap_layout_tables(body: Node) -> None:
    """Make blocks of the tables that only lay a page out."""
    for table in filter(_is_layout, body.find_all("table")):
        parts = [table]
        for part in parts:  # grows
            inner = () if part.tag in CELLS else part.elements()
            part.tag = "div"
            parts += (each for each in inner if each.tag in ("thead", "tbody", "tr", *CELLS))


def table_to_markdown(table: Node, convert: Callable[[Node], str]) -> str:
    """Return a table with spanning cells repeated, or a list if it has no header."""
    rows = list(_with_group_titles(_rows(table, convert)))
    if not rows:
        return ""
    headers = next((number for number, row in enumerate(rows) if not row.is_header), 1)
    headers = min(headers, 3) or int(_first_row_names_columns(rows))
    body = [row.texts for row in rows[headers:]]
    if not headers or not body:
        return "\n".join(f"- {_as_line(row.texts)}" for row in rows)
    width = max(len(row.texts) for row in rows)
    padded = [row.texts + [""] * (width - len(row.texts)) for row in rows[:headers]]
    header = [" ".join(dict.fromkeys(filter(None, each))) for each in zip(*padded, strict=True)]
    lines = ([name.replace("**", "") for name in header], ["---"] * width, *body)
    escaped = ([text.replace("|", r"\|") for text in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in escaped)


def _is_layout(table: Node) -> bool:
    if table.get("role") in ("presentation", "none") or table.find("table", "pre", within=5_000):
        return True
    cells = [node for node in islice(table.descendants(), 5_000) if node.tag in CELLS]
    if any(cell.tag == "th" for cell in cells):
        return False
    holds_page = table.find("h1", "h2", "h3") or any(cell.size > 600 for cell in cells)
    return len(cells) < 2 or bool(holds_page)


def _rows(table: Node, convert: Callable[[Node], str]) -> list[_Row]:
    rows: list[_Row] = []
    from_above: dict[int, tuple[str, int]] = {}
    for row in table.find_all("tr"):
        texts = {column: text for column, (text, _) in from_above.items()}
        from_above = {at: (text, left - 1) for at, (text, left) in from_above.items() if left > 1}
        cells = [each for each in row.elements() if each.tag in CELLS or each.size]
        column = 0
        for cell in cells:
            text = convert(cell)
            repeat = text[:_MAX_REPEAT]
            wide = _span(cell, "colspan") if column < _MAX_SPAN else 1
            for offset in range(wide):
                while column in texts:
                    column += 1
                # A cell that fills its row titles a group of rows: once is enough.
                texts[column] = text if offset == 0 else repeat if len(cells) > 1 else ""
                if (below := _span(cell, "rowspan") - 1) > 0:
                    from_above[column] = (repeat, below)
        if any(texts.values()):
            in_head = row.parent is not None and row.parent.tag == "thead"
            is_header = in_head or all(cell.tag == "th" or not cell.size for cell in cells)
            is_header &= not rows or in_head or len(cells) > 1
            filled = [texts.get(at, "") for at in range(max(texts) + 1)]
            rows.append(_Row(filled, is_header, len(cells) == 1 and not any(filled[1:])))
    return rows


def _with_group_titles(rows: list[_Row]) -> Iterator[_Row]:
    """Yield the rows, each with the title of its group before its name."""
    title = ""
    for row, following in zip_longest(rows, rows[1:]):
        name, *values = row.texts
        if not row.is_one_cell:
            yield replace(row, texts=[f"{title} – {name}", *values]) if title and name else row
            continue
        label = name.replace("**", "")
        has_rows = following is not None and not following.is_header and not following.is_one_cell
        is_title = has_rows and len(label) <= _MAX_LABEL and not label.endswith((".", "!"))
        title = label.rstrip(": ") if is_title else ""
        if not is_title:
            yield row


def _first_row_names_columns(rows: list[_Row]) -> bool:
    """True if the first row is bold, has an empty corner, or is words above values."""
    first, below = rows[0].texts, [row.texts for row in rows[1:20]]
    if not below or len(first) < 2:
        return False
    if (not first[0] and below[0][0]) or (_is_bold(first) and not _is_bold(below[0])):
        return True
    if len(first) < 3 or len(set(first)) < len(first) or any(map(_is_value, first[1:])):
        return False
    return any(
        2 * sum(_is_value(row[at]) for row in below if at < len(row)) >= len(below)
        for at in range(1, len(first))
    )


def _is_bold(texts: list[str]) -> bool:
    return all(text.startswith("**") and text.endswith("**") for text in texts if text)


def _is_value(text: str) -> bool:
    has_number = any(map(str.isdigit, text.partition("](")[0]))
    return has_number or bool(pattern("yes_words", "no_words").fullmatch(text))


def _as_line(texts: list[str]) -> str:
    """Return a row as a line, such as `Monday: 9 to 12; 2 to 5`."""
    name, *values = [text for text in texts if text]
    gap = " " if name.rstrip("*").endswith(":") else ": "
    return f"{name}{gap}{'; '.join(values)}" if values else name


def _span(cell: Node, name: str) -> int:
    value = cell.get(name)[:4]
    return min(max(int(value), 1), _MAX_SPAN) if value.isdecimal() else 1
