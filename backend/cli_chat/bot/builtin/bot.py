"""The built-in bot, behind the interface that every bot has.

Its parts are imported late, so that they load while another thread loads the embedding model.
"""

import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import TYPE_CHECKING

from cli_chat.bot.base import BUILTIN_CAPABILITIES, Bot, Events, Request
from cli_chat.core import events
from cli_chat.core.errors import CliChatError
from cli_chat.core.events import Event
from cli_chat.core.settings import Settings
from cli_chat.core.turn import State
from cli_chat.knowledge.embeddings import preload_embedder
from cli_chat.models.base import Model
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.bot.builtin.resources import Resources


class BuiltinBot(Bot):
    capabilities = BUILTIN_CAPABILITIES
    memory = 100

    def __init__(self, settings: Settings, open_model: Callable[[str], Model | None]) -> None:
        self._settings, self._open_model = settings, open_model
        self._opening = threading.Lock()
        self._opened: Resources | None = None

    def respond(self, request: Request) -> Events:
        if self._opened is None and request.cta is None:
            self._warm_up(request)
        from cli_chat.bot.builtin import pipeline

        yield from pipeline.respond(request, self._resources)

    def recall(self, request: Request) -> State:
        from cli_chat.bot.builtin.recall import recall

        return recall(request, self._resources)

    def prepare(self, request: Request) -> Events:
        self._warm_up(request)
        from cli_chat.bot.builtin.labeller import learn_labels

        resources = yield from self._resources.for_site(request.site)
        yield from resources.retriever.refresh(request.site)
        yield from learn_labels(request.site, self._resources)
        if self._open_model(request.model) is None:
            yield from resources.reranker.load()
        else:  # so that wrong keys for Langfuse show at start-up
            prompt = self._resources.prompts.get(request.site, "answer")
            yield from (each for each in prompt if isinstance(each, events.Notice))

    def embedding_model(self, site: Site) -> Generator[Event, None, str]:
        embedder = (yield from self._resources.for_site(site)).embedder
        return embedder.name if embedder else "none"

    def close(self) -> None:
        if self._opened:
            self._opened.close()

    @property
    def _resources(self) -> "Resources":
        from cli_chat.bot.builtin.resources import Resources

        with self._opening:
            self._opened = self._opened or Resources(self._settings, self._open_model)
            return self._opened

    def _warm_up(self, request: Request) -> None:
        """Start the embedding model on a thread, and meanwhile load what the last stages need."""
        preload_embedder(self._settings, request.site.config.language)
        with suppress(CliChatError):  # the stage that needs it will say so
            _ = request.site.skills
            if model := self._open_model(request.model):
                from cli_chat.bot.builtin.gate import prepare_gate

                model.prepare()
                prepare_gate()
