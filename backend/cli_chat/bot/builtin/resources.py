"""What the built-in bot loads once and shares among turns."""

import threading
import time
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from cli_chat.bot.builtin.classifier import Classifier
from cli_chat.bot.prompt_source import PromptSource
from cli_chat.core import limits
from cli_chat.core.events import Event
from cli_chat.core.settings import Settings
from cli_chat.core.threads import run_ahead
from cli_chat.knowledge.embeddings import Embedder, load_embedder
from cli_chat.knowledge.reranker import Reranker
from cli_chat.knowledge.retriever import Retriever
from cli_chat.models.base import Model
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.bot.tools.toolbox import Toolbox


class SiteResources(Struct, frozen=True):
    embedder: Embedder | None
    retriever: Retriever
    reranker: Reranker
    classifier: Classifier


class Resources:
    """Holds the models, indexes, prompts and tools. It is safe to share among threads."""

    def __init__(self, settings: Settings, open_model: Callable[[str], Model | None]) -> None:
        self.open_model = open_model
        self.prompts = PromptSource(settings)
        self.word_classifier = Classifier(settings.workspace, None)
        """It judges by words alone, and so needs no model."""
        self.secrets = settings.redact.secrets
        self._settings = settings
        self._opening_tools = threading.Lock()
        self._toolbox: Toolbox | None = None
        self._loading = threading.Lock()
        self._embedders: dict[str, Embedder | None] = {}
        self._retry_at: dict[str, float] = {}
        self._by_site: dict[tuple[Path, str, bool], SiteResources] = {}

    def for_site(self, site: Site) -> Generator[Event, None, SiteResources]:
        language, workspace = site.config.language, self._settings.workspace
        if self._needs_loading(language):
            yield from run_ahead(self._load_embedder(language))
        embedder = self._embedders[language]
        key = site.folder, language, embedder is None
        return self._by_site.get(key) or self._by_site.setdefault(
            key,
            SiteResources(
                embedder,
                Retriever(workspace, site.folder, embedder),
                Reranker(self._settings, language),
                Classifier(workspace, embedder),
            ),
        )

    def toolbox(self) -> "Toolbox":
        from cli_chat.bot.tools.toolbox import Toolbox

        with self._opening_tools:
            self._toolbox = self._toolbox or Toolbox(self._settings)
        return self._toolbox

    def _needs_loading(self, language: str) -> bool:
        if language not in self._embedders:
            return True
        return self._embedders[language] is None and time.monotonic() >= self._retry_at[language]

    def _load_embedder(self, language: str) -> Generator[Event, None, None]:
        with self._loading:
            if self._needs_loading(language):
                # Set first: during a retry, other turns go on with keywords and do not wait.
                self._retry_at[language] = time.monotonic() + limits.MODEL_RETRY_SECONDS
                self._embedders[language] = yield from load_embedder(self._settings, language)
                self._retry_at[language] = time.monotonic() + limits.MODEL_RETRY_SECONDS

    def close(self) -> None:
        if self._toolbox:
            self._toolbox.close()
        for resources in self._by_site.values():
            resources.retriever.close()
        self.prompts.close()
