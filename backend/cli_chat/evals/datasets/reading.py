"""Reading a dataset by the name that a user gives: a file, or else a dataset in Langfuse."""

from pathlib import Path

from cli_chat.core.errors import DatasetError
from cli_chat.core.settings import Settings
from cli_chat.evals.datasets.files import read_items, with_unique_ids
from cli_chat.evals.datasets.items import Item, parse_item
from cli_chat.langfuse import Langfuse, has_keys

_FILE_ENDINGS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods")


def names_a_file(dataset: str) -> bool:
    return dataset.lower().endswith(_FILE_ENDINGS) or Path(dataset).is_file()


def require_keys(dataset: str, settings: Settings) -> None:
    """With no Langfuse set up, the likelier mistake is in a file's name."""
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
