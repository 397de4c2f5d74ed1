"""The dataset items that concern one site."""

import os
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

from cli_chat.core.errors import CliChatError
from cli_chat.core.names import site_name_from
from cli_chat.core.settings import Settings
from cli_chat.evals.datasets.items import Item
from cli_chat.evals.datasets.reading import names_a_file, read_dataset, require_keys
from cli_chat.langfuse import connect
from cli_chat.site.site import Site

_FOLDERS_DEEP = 3
_NO_DATASETS = ("logs", "node_modules", "pages", "venv")


def items_for(site: Site, dataset: str, settings: Settings) -> list[Item]:
    """An item that names no site may be run on any."""
    require_keys(dataset, settings)
    with nullcontext() if names_a_file(dataset) else connect(settings) as langfuse:
        items = read_dataset(dataset, langfuse)
    name = site_name_from(site.name)
    return [item for item in items if item.site is None or site_name_from(item.site) == name]


def items_nearby(site: Site, settings: Settings) -> Iterator[tuple[str, list[Item]]]:
    """From each .jsonl file of the workspace that reads as a dataset."""
    workspace = settings.workspace
    for folder, inner, files in os.walk(workspace.root):
        is_deepest = len(Path(folder).relative_to(workspace.root).parts) == _FOLDERS_DEEP
        wanted = (each for each in inner if each[0] != "." and each not in _NO_DATASETS)
        inner[:] = [] if is_deepest else sorted(wanted)
        for path in sorted(Path(folder, each) for each in files if each.lower().endswith(".jsonl")):
            with suppress(CliChatError, OSError):
                yield workspace.display(path), items_for(site, str(path), settings)
