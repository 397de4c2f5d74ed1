"""Dataset items from tables and flat rows, as spreadsheets and other tools save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from cli_chat.core import limits
from cli_chat.core.decoding import convert, normal_keys, parse_json, refuse_deep_nesting
from cli_chat.core.errors import FileError, UsageError
from cli_chat.core.features import parse_truth
from cli_chat.core.files import EXCEL, read_text
from cli_chat.core.text import some_of
from cli_chat.evals.datasets.item import PROMPTFOO_LABEL, Item, item_from_fields, parse_item
from cli_chat.evals.datasets.shapes import EXPECTED_NAMES, QUERY_NAMES, RESPONSE_NAMES
from cli_chat.evals.datasets.xlsx import read_sheets

_DELIMITERS = ",;\t|"
# Excel saves a CSV file's TRUE and FALSE in its own language.
_EXCEL_TRUTHS = dict.fromkeys(("vrai", "wahr", "verdadero", "vero", "waar", "verdadeiro"), True)
_EXCEL_TRUTHS |= dict.fromkeys(("faux", "falsch", "falso", "onwaar"), False)
_ROWS_TO_HEADER = 50
_CHARACTERS_TO_HEADER = 50_000
_OTHER_NAMES = {
    "id": "item_id",
    "query": QUERY_NAMES,
    "expected_output": EXPECTED_NAMES,
    "response": RESPONSE_NAMES,
    "intent": "",
    "skills": "skill",
    "site": "site_name",
    "pages": "page must_cite",
    "contains": "contain must_contain should_contain",
    "not_contains": "not_contain must_not_contain should_not_contain",
    **dict.fromkeys(("answerable", "history", "features", "state", "cta", "open_tools"), ""),
    **dict.fromkeys(("session_id", "metadata", "assertions", "persona", "goal", "max_turns"), ""),
    **dict.fromkeys(("grounded", "page_says"), ""),
}
_FIELDS = {name: field for field, names in _OTHER_NAMES.items() for name in (field, *names.split())}
# Beside one of these, a `response` or an `answer` is what a bot once said.
_REFERENCE = re.compile(r"expected|reference|ground_truth|ideal")
_ASSERTION = re.compile(r"\s*__expected\d*\s*", re.IGNORECASE)
_ROLES = {"human": "user", "ai": "assistant"}
_PART = re.compile(r"(?:expected_output|expected|metadata)_(.+)")
# A name holds no comma, but a phrase such as "$1,200" may.
_SEPARATORS = {"skills": "[,;|\n]", "pages": "[,;|\n]", "contains": "[;|\n]"}
_SEPARATORS["not_contains"] = _SEPARATORS["contains"]
_MAY_HOLD_PARTS = ("query", "metadata", "response", "intent", "skills")
_JSON_OBJECT = re.compile(r'\{\s*["}]')
_JSON_PART = re.compile(r'\[?\s*\{\s*["}]')
_LANGFUSE_PARTS = ("input", "expectedOutput", "metadata")
_JSON_LIST = re.compile(r'\[\s*["\]]')


Rows = Iterator[tuple[str, list[str]]]
"""The cells of each row, after its place."""


def read_table(path: Path, expected: str) -> Iterator[tuple[str, Item]]:
    """Yield each item after its place. A column called `expected` fills the field `expected`."""
    if path.stat().st_size > limits.TABLE_BYTES:
        raise FileError(f"{path} is larger than {limits.TABLE_BYTES:,} bytes. Shorten or split it.")
    rows = _workbook_rows(path) if path.suffix.lower() == ".xlsx" else _text_rows(path)
    where, header = next(rows)
    columns = _columns(header, expected, where)
    for where, cells in rows:
        if _is_from_langfuse(export := dict(zip(header, cells, strict=False))):
            if not is_archived(export):
                parts = {name: _exported(export.get(name, ""), where) for name in _LANGFUSE_PARTS}
                yield where, parse_item(parts | {"id": export.get("id")}, where, expected)
        elif any(cells) and cells != header:
            row = list(zip(columns, [*cells, *[""] * len(columns)], strict=False))
            fields = _fields({name: cell for name, cell in row if name != "assertions"}, where)
            if assertions := [cell for name, cell in row if name == "assertions" and cell]:
                fields["assertions"] = assertions
            if not is_archived(fields):
                item = item_from_fields(_with_affixes(fields), where)
                # A first column with no heading numbers the rows, as pandas writes them.
                unnamed = zip(header[1:], cells[1:], strict=False)
                if not item.types and any(cell and not name for name, cell in unnamed):
                    raise FileError(f"{where} has a cell with no heading. Name its column.")
                yield where, item


def _is_from_langfuse(row: dict[str, str]) -> bool:
    """True for a row of Langfuse's export whose input is JSON, such as a list of messages."""
    if not row.keys() >= set(_LANGFUSE_PARTS):
        return False
    return bool(_JSON_PART.match(row["input"])) or "output_digest" in row["metadata"]


def _exported(cell: str, where: str) -> object:
    is_json = _JSON_PART.match(cell) or _JSON_LIST.match(cell)
    return _json(cell, where) if is_json else cell or None


def is_archived(row: object) -> bool:
    """True if the row is marked as not to run, as in Langfuse's exports."""
    return isinstance(row, dict) and str(row.get("status")).upper() == "ARCHIVED"


def with_our_names(row: object, expected: str, where: str) -> object:
    """Rename the keys of a flat JSON object, as a table's columns are renamed."""
    if not isinstance(row, dict):
        return row
    nested = {key: value for key, value in row.items() if isinstance(value, dict)}
    if any(_field_of(key) == "query" for key in nested):
        return row
    flat = {key: value for key, value in row.items() if key not in nested and value is not None}
    if any(row.get(key, "") is None for key in ("reference", "ground_truth")):
        flat = {key: value for key, value in flat.items() if key not in ("response", "answer")}
    names = _columns(list(flat), expected, where)
    fields = {name: value for name, value in zip(names, flat.values(), strict=True) if name}
    match fields.get("response"):
        case [str(only)]:
            fields["response"] = only
    match fields.get("query"):
        case [*earlier, {"type": "human", "content": query}]:  # a conversation of Ragas
            fields["query"] = query
            fields["history"] = [
                {"role": _ROLES.get(each.get("type", "")), "content": each.get("content")}
                for each in convert(earlier, list[dict[str, Any]], where)
                if each.get("type") != "tool"
            ]
    return nested | fields


def _text_rows(path: Path) -> Rows:
    """Yield the header of a text file, and then each row below it."""
    text = _decode(path)
    csv.field_size_limit(limits.LINE_BYTES)
    if not (header := _find_header(text)):
        yield from _list_rows(text, path)
        return
    delimiter, above = header
    width = None
    for where, cells in islice(_rows(text, delimiter, path), above, None):
        width = width or len(cells)
        if any(cells[width:]):
            raise FileError(
                f"{where} has more cells than the header. Put quotes around text that holds "
                f"{delimiter!r}."
            )
        yield where, cells


def _list_rows(text: str, path: Path) -> Rows:
    """Yield a list of questions, one to a line, as if it had the header `query`."""
    if path.suffix.lower() == ".txt":
        lines = enumerate(text.splitlines(), start=1)
        rows = [(f"{path}, line {number}", line.strip().split("\t")) for number, line in lines]
    else:
        rows = list(_rows(text, ",", path))
    is_table = any(each in text.partition("\n")[0] for each in ";\t|")
    if is_table or not text.strip() or any(any(cells[1:]) for _, cells in rows):
        raise _no_header(path)
    yield from [(str(path), ["query"]), *rows]


def _decode(path: Path) -> str:
    text = read_text(path, limits.TABLE_BYTES, EXCEL)
    if "\0" in text:
        raise FileError(f"{path} is not text that can be read. Save it as CSV UTF-8.")
    return text


def _workbook_rows(path: Path) -> Rows:
    """Yield the header and the rows below it, from the one sheet that has a header."""
    tables = []
    for title, rows in read_sheets(path):
        scores = [_header_score(cells) for cells in rows[:_ROWS_TO_HEADER]]
        if any(scores):
            tables.append((title, rows, scores.index(max(scores))))
    if not tables:
        raise _no_header(path)
    if tables[1:]:
        titles = some_of([repr(title) for title, _, _ in tables])
        raise FileError(f"{path} has tests in the sheets {titles}. Save each as a file of its own.")
    [(_, rows, above)] = tables
    for number, cells in enumerate(rows[above:], start=above + 1):
        if any(cells[len(rows[above]) :]):
            raise FileError(f"{path}, row {number} has a cell with no heading. Name its column.")
        yield f"{path}, row {number}", cells


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[str, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield f"{path}, line {line}", [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise FileError(
            f"{path}, line {line} cannot be read ({error}). Check its quotes."
        ) from error


def _find_header(text: str) -> tuple[str, int] | None:
    """Return the delimiter and the number of the row that names the most fields, if any does."""
    candidates = []
    for delimiter in _DELIMITERS:
        top = io.StringIO(text[:_CHARACTERS_TO_HEADER])
        rows = csv.reader(top, delimiter=delimiter, skipinitialspace=True)
        for number, cells in enumerate(islice(rows, _ROWS_TO_HEADER)):
            if score := _header_score(cells):
                candidates.append((score, -number, delimiter))
    if not candidates:
        return None
    _, place, delimiter = max(candidates, key=lambda each: each[:2])
    return delimiter, -place


def _header_score(cells: list[str]) -> int:
    """Return how many of an item's fields the cells name, or 0 if none is the message."""
    known = set(_fields_of(cells)) & _OTHER_NAMES.keys()
    return 0 if known.isdisjoint({"query", "goal"}) else len(known)


def _no_header(path: Path) -> FileError:
    return FileError(f"{path} has no column called query. Name the columns in its first row.")


def _fields_of(header: list[str]) -> list[str]:
    """Return the field for each heading. In promptfoo's CSV, the only variable is the message."""
    fields = list(map(_field_of, header))
    variables = [at for at, name in enumerate(header) if name and not name.startswith("__")]
    if len(variables) == 1 and any(map(_ASSERTION.fullmatch, header)):
        fields[variables[0]] = "query"
    return fields


def _with_affixes(fields: dict[str, Any]) -> dict[str, Any]:
    """Put promptfoo's `__prefix` and `__suffix` around the message."""
    parts = [fields.pop(name, "") for name in ("__prefix", "query", "__suffix")]
    return fields | {"query": " ".join(filter(None, map(str, parts))) if parts[1] else ""}


def _plain(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", heading.lower()))


def _field_of(heading: str) -> str:
    if _ASSERTION.fullmatch(heading):
        return "assertions"
    if heading in ("__prefix", "__suffix") or heading.lower().startswith(PROMPTFOO_LABEL):
        return heading
    name = _plain(heading)
    if name not in _FIELDS and (part := _PART.fullmatch(name)):
        return _FIELDS.get(part[1], name)
    return _FIELDS.get(name, name)


def _columns(header: list[str], expected: str, where: str) -> list[str]:
    """Return the field for each column, or "" for one to ignore.

    Of two columns for one field, such as `answer` and `expected answer`, the closer name wins.
    """
    fields = [expected if name == "expected_output" else name for name in _fields_of(header)]
    names = list(map(_plain, header))
    if "provideroutput" in names:
        raise FileError(
            f"{where}: __providerOutput stands in for the bot's reply, and cli-eval always asks "
            "the bot. Remove that column."
        )
    if "retrieved_contexts" in names and "response" in names:  # Ragas, perhaps with no reference
        fields[names.index("response")] = ""
    closeness = [
        (
            name.startswith("expected") and field == _field_of(name),
            bool(_REFERENCE.match(name)),
            name == field,
        )
        for name, field in zip(names, fields, strict=True)
    ]
    chosen: dict[str, int] = {}
    for place in sorted(range(len(header)), key=closeness.__getitem__, reverse=True):
        rival = chosen.setdefault(fields[place], place)
        is_single = fields[place] not in ("", "assertions")
        if is_single and rival != place and closeness[rival] == closeness[place]:
            raise FileError(
                f"{where}: both {header[rival]!r} and {header[place]!r} could be the column "
                f"{fields[place]}. Rename one."
            )
    return [
        field if chosen[field] == place or field == "assertions" else ""
        for place, field in enumerate(fields)
    ]


def _fields(row: dict[str, str], where: str) -> dict[str, Any]:
    """Read a row's cells. An empty one expects nothing, except under skills: no skill."""
    fields: dict[str, Any] = {}
    for name, cell in row.items():
        if name in _MAY_HOLD_PARTS and _JSON_OBJECT.match(cell):
            # Langfuse exports each part of an item as JSON in one cell.
            fields |= normal_keys(_json(cell, where), where)
        elif name and (cell or name == "skills"):
            fields[name] = _value(name, cell, where)
    return fields


def _value(name: str, cell: str, where: str) -> object:
    if name in ("history", "features", "state") or (name in _SEPARATORS and _JSON_LIST.match(cell)):
        return _json(cell, f"{where}: {name}")
    if name in _SEPARATORS:
        return [part.strip() for part in re.split(_SEPARATORS[name], cell)]
    if name in ("answerable", "open_tools", "grounded"):
        try:
            return parse_truth(_EXCEL_TRUTHS.get(cell.lower(), cell), name)
        except UsageError as error:
            raise FileError(f"{where}: {error}") from error
    return cell


def _json(cell: str, where: str) -> object:
    data = parse_json(cell, where)
    refuse_deep_nesting(data, where)
    return data
