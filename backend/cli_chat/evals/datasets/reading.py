"""Load a dataset by name: a JSON Lines file, a table, or a dataset in Langfuse."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from cli_chat.core import limits
from cli_chat.core.decoding import read_json_rows
from cli_chat.core.errors import DatasetError
from cli_chat.core.settings import Settings
from cli_chat.evals.datasets.item import Item, parse_item
from cli_chat.evals.datasets.spreadsheets import is_archived, read_table, with_our_names
from cli_chat.langfuse import Langfuse, has_keys

_FILE_ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")
_OTHER_WORKBOOKS = (".xls", ".ods")


def names_a_file(dataset: str) -> bool:
    return dataset.lower().endswith(_FILE_ENDINGS) or Path(dataset).is_file()


def require_keys(dataset: str, settings: Settings) -> None:
    """Raise if the dataset is no file and Langfuse has no keys: the path is probably mistyped."""
    if not names_a_file(dataset) and not has_keys(settings):
        raise DatasetError(
            f"There is no file {dataset}. Check the path; or for a dataset in Langfuse, "
            "set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY."
        )


def read_dataset(dataset: str, langfuse: Langfuse | None, expected: str = "response") -> list[Item]:
    if langfuse is None or names_a_file(dataset):
        return read_items(Path(dataset), expected)
    placed = ((f"{dataset}, item {data['id']}", data) for data in langfuse.datasets.read(dataset))
    return with_unique_ids((where, parse_item(data, where, expected)) for where, data in placed)


def read_items(path: Path, expected: str = "response") -> list[Item]:
    """Read a dataset's file. An expected output that names no field goes into `expected`."""
    if not path.is_file():
        raise DatasetError(f"There is no file {path}. Check the dataset's path.")
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise DatasetError(f"{path} is a workbook of another kind. Save it as .xlsx or CSV.")
    read = read_table if path.suffix.lower() in _TABLES else _read_lines
    return with_unique_ids(read(path, expected))


def with_unique_ids(placed: Iterable[tuple[str, Item]]) -> list[Item]:
    """Return the items, refusing two with one id: runs are resumed and compared by id."""
    items: dict[str, Item] = {}
    times: Counter[str] = Counter()
    for where, item in placed:
        times[item.id] += 1
        if item.id in items and item.id == item.case_id:
            item = replace(item, id=f"{item.id}-{times[item.id]}")
        if item.id in items:
            raise DatasetError(f"{where}: an earlier item has the id {item.id!r}. Change one.")
        if len(items) == limits.DATASET_ITEMS:
            raise DatasetError(f"{where}: more than {limits.DATASET_ITEMS:,} items. Split them up.")
        items[item.id] = item
    return list(items.values())


def _read_lines(path: Path, expected: str) -> Iterator[tuple[str, Item]]:
    for where, data in read_json_rows(path):
        if not is_archived(data):
            yield where, parse_row(data, expected, where)


def parse_row(data: object, expected: str, where: str) -> Item:
    """Parse a row of a JSON file: an item, its fields side by side, or just a question."""
    if isinstance(data, str):
        return parse_item({"query": data}, where)
    return parse_item(with_our_names(data, expected, where), where, expected)
