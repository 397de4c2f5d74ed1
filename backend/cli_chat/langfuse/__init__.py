"""Langfuse: traces, datasets, experiments and prompts. Importing this loads no heavy library."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Self

from cli_chat.core.settings import Settings
from cli_chat.langfuse.config import Config, has_keys
from cli_chat.langfuse.connection import Connection
from cli_chat.langfuse.datasets import Datasets
from cli_chat.langfuse.prompts import Prompts
from cli_chat.langfuse.traces import Traces

if TYPE_CHECKING:
    from cli_chat.langfuse.experiment import Experiment

__all__ = ["Langfuse", "connect", "has_keys"]


def connect(settings: Settings, on_wait: Callable[[str], None] = lambda _: None) -> "Langfuse":
    """Check the settings and return a client, without sending anything.

    `on_wait` is told why a call takes long.
    """
    return Langfuse(Connection(Config.from_settings(settings), on_wait))


class Langfuse:
    """A client of one project. It is safe to share among threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.traces = Traces(connection)
        self.datasets = Datasets(connection)
        self.prompts = Prompts(connection)

    def check(self) -> str:
        """Describe the project that the keys open. Raise if the server cannot serve us."""
        connection = self.connection
        project = connection.project
        connection.require_supported_version()
        self.traces.require_readable()
        version = f"version {connection.version or 'unknown'}"
        return f"project {project.name or project.id} at {connection.config.url}, {version}"

    def experiment(
        self, name: str, dataset: str, metadata: Mapping[str, object] | None = None
    ) -> "Experiment":
        """Start an experiment, or add to the one of that name on that dataset.

        It is linked to the dataset if this client has read that. Any other is taken for a file.
        """
        from cli_chat.langfuse.experiment import Experiment

        dataset_id = self.datasets.ids.get(dataset)
        return Experiment(self.connection, name, dataset, dataset_id, metadata or {})

    def close(self) -> None:
        self.connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
