"""The built-in bot, behind the interface that every bot has."""

from collections.abc import Callable, Generator
from contextlib import suppress

from cli_chat.bot.base import BUILTIN_CAPABILITIES, Bot, Events, Request
from cli_chat.bot.builtin.labeller import learn_labels
from cli_chat.bot.builtin.resources import Resources
from cli_chat.core import events
from cli_chat.core.errors import CliChatError
from cli_chat.core.events import Event
from cli_chat.core.settings import Settings
from cli_chat.core.turn import State
from cli_chat.core.turnstile import Turnstile
from cli_chat.models.base import Model
from cli_chat.site.site import Site

_turnstile = Turnstile()


class BuiltinBot(Bot):
    capabilities = BUILTIN_CAPABILITIES
    memory = 100

    def __init__(self, settings: Settings, open_model: Callable[[str], Model | None]) -> None:
        self._resources = Resources(settings, open_model)

    def respond(self, request: Request) -> Events:
        is_first = request.cta is None and self._resources.preload(request.site)
        # Imported late, so that it loads beside the embedding model.
        from cli_chat.bot.builtin import pipeline

        if is_first:
            self._get_ready(request)
        yield from _turnstile.admit(pipeline.respond(request, self._resources))

    def recall(self, request: Request) -> State:
        from cli_chat.bot.builtin.recall import recall

        return recall(request, self._resources)

    def prepare(self, request: Request) -> Events:
        resources = yield from self._resources.for_site(request.site)
        yield from resources.retriever.refresh(request.site)
        yield from learn_labels(request.site, self._resources)
        if self._resources.open_model(request.model) is None:
            yield from resources.reranker.load()
        else:  # so that wrong keys for Langfuse show at start-up
            prompt = self._resources.prompts.get(request.site, "answer")
            yield from (each for each in prompt if isinstance(each, events.Notice))

    def embedding_model(self, site: Site) -> Generator[Event, None, str]:
        embedder = (yield from self._resources.for_site(site)).embedder
        return embedder.name if embedder else "none"

    def close(self) -> None:
        self._resources.close()

    def _get_ready(self, request: Request) -> None:
        """Load what the later stages need, while the embedding model loads beside it."""
        with suppress(CliChatError):  # the stage that needs it will say so
            _ = request.site.skills
            if model := self._resources.open_model(request.model):
                from cli_chat.bot.builtin.gate import prepare_gate

                model.prepare()
                prepare_gate()
