"""Datasets in Langfuse. An item is plain data, as a line of a .jsonl file holds it."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import orjson

from cli_chat.core import limits
from cli_chat.core.decoding import refuse_deep_nesting
from cli_chat.core.errors import DatasetError, UsageError
from cli_chat.core.files import digest
from cli_chat.core.turn import Turn
from cli_chat.langfuse.connection import Connection, unless_missing
from cli_chat.langfuse.observations import observation_id, trace_id

if TYPE_CHECKING:
    from langfuse.api import DatasetItem

# The SDK's own size. Langfuse allows 100, but Cloud also limits a reply's bytes.
_PAGE_SIZE = 50


def check_dataset_name(name: str) -> str:
    name = name.strip()
    has_odd_part = any(part in ("", ".", "..") for part in name.split("/"))
    if has_odd_part or re.search("<.*>", name) or not name.isprintable():
        raise UsageError(
            f"{name[:60]!r} cannot be a Langfuse dataset's name. Give one with no <tags> and "
            "no / at its ends, or a file that ends in .jsonl."
        )
    return name


def remote_id(dataset: str, id: str) -> str:
    """Return the id that an item gets in Langfuse, where ids are unique across datasets."""
    return f"{id}-{digest(dataset)[:8]}"


def local_id(dataset: str, id: str) -> str:
    """Undo `remote_id`. An id that Langfuse made stays as it is."""
    return id.removesuffix(remote_id(dataset, "")) or id


class MissingDatasetError(DatasetError):
    """Langfuse has no dataset of that name."""


class Datasets:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.ids: dict[str, str] = {}
        """Langfuse's ids for the datasets that have been read, by name."""
        self._existing: set[str] = set()

    def read(self, name: str) -> list[dict[str, Any]]:
        """Return the active items, oldest first."""
        check_dataset_name(name)
        items: dict[str, dict[str, Any]] = {}  # an item added meanwhile makes pages overlap
        for number in count(1):
            rows, pages = self._page(name, number)
            for row in rows:
                self.ids[name] = row.dataset_id
                if row.status == "ACTIVE":
                    items[row.id] = _as_dict(row)
            if not rows or number >= pages:
                break
            self._connection.on_wait(f"Reading {name} from Langfuse")
        return list(reversed(items.values()))

    def item(self, name: str, id: str) -> dict[str, Any] | None:
        """Return the dataset's item with that id, if any. An archived one has `archived` set."""
        with self._connection.api() as api:
            row = unless_missing(lambda: api.dataset_items.get(quote(id, safe="")))
        if row is None or row.dataset_name != name:
            return None
        return {**_as_dict(row), "archived": row.status != "ACTIVE"}

    def write(self, name: str, item: Mapping[str, Any], source: Turn | None = None) -> None:
        """Add the item, or replace the one with its id. A missing dataset is made."""
        if (size := len(orjson.dumps(item))) > limits.LANGFUSE_REQUEST_BYTES:
            raise DatasetError(
                f"The item has {size:,} bytes, and Langfuse takes "
                f"{limits.LANGFUSE_REQUEST_BYTES:,}. Keep it in a .jsonl file."
            )
        from cli_chat.langfuse.sdk import ValidationError

        # The SDK checks only a reply that reports success, and we need nothing from these.
        odd_reply = suppress(ValidationError)
        with self._connection.api() as api:
            with odd_reply:
                is_known = name in self._existing
                if not (is_known or unless_missing(lambda: api.datasets.get(quote(name, safe="")))):
                    # The name alone: a null schema would erase that of a dataset made meanwhile.
                    api.datasets.create(name=name)
            self._existing.add(name)
            with odd_reply:
                api.dataset_items.create(
                    dataset_name=name,
                    id=item["id"],
                    input=item["input"],
                    expected_output=item["expected_output"],
                    metadata=item["metadata"],
                    source_trace_id=trace_id(source) if source else None,
                    source_observation_id=observation_id(source) if source else None,
                )

    def _page(self, name: str, number: int) -> "tuple[list[DatasetItem], int]":
        with self._connection.api() as api:
            page = unless_missing(
                lambda: api.dataset_items.list(
                    dataset_name=name.strip(), page=number, limit=_PAGE_SIZE
                )
            )
        if page is None:
            raise MissingDatasetError(
                f"Langfuse at {self._connection.config.url} has no dataset {name!r}. "
                "Check the name, or give a file."
            )
        if max(page.meta.total_items, (number - 1) * _PAGE_SIZE) > limits.DATASET_ITEMS:
            raise DatasetError(f"{name} has more than {limits.DATASET_ITEMS:,} items. Split it up.")
        return page.data, page.meta.total_pages


def _as_dict(row: "DatasetItem") -> dict[str, Any]:
    item = {
        "id": row.id,
        "input": row.input,
        "expected_output": row.expected_output,
        "metadata": row.metadata,
    }
    refuse_deep_nesting(item, f"{row.dataset_name}, item {row.id}")
    return item
