"""The built-in bot, behind the interface that every bot has."""

from collections.abc import Callable, Generator

from cli_chat.bot.base import BUILTIN_CAPABILITIES, Bot, Events, Request
from cli_chat.bot.builtin import pipeline
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.understand import classify, features_of
from cli_chat.core import events
from cli_chat.core.events import Event, FilesRead
from cli_chat.core.settings import Settings
from cli_chat.models.base import Model
from cli_chat.site.site import Site


class BuiltinBot(Bot):
    capabilities = BUILTIN_CAPABILITIES
    memory = 100

    def __init__(self, settings: Settings, open_model: Callable[[str], Model | None]) -> None:
        self._resources = Resources(settings, open_model)

    def respond(self, request: Request) -> Events:
        site, is_new = request.site, features_of(request).enable_new_agentic_system
        yield events.Started(system="new" if is_new else "legacy")
        yield FilesRead(
            site.digests(site.folder / "site.toml", *site.locales.own_files), "everything"
        )
        if request.classify_only:
            yield from classify(request, self._resources)
        else:
            yield from pipeline.respond(request, self._resources)

    def prepare(self, request: Request) -> Events:
        resources = yield from self._resources.for_site(request.site)
        yield from resources.retriever.refresh(request.site)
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
