"""The built-in bot, behind the interface that every bot has."""

from collections.abc import Callable, Generator
from dataclasses import replace
from pathlib import Path

from cli_chat.bot.base import BUILTIN_CAPABILITIES, Bot, Events, Request
from cli_chat.bot.builtin import pipeline
from cli_chat.bot.builtin.forms import Forms
from cli_chat.bot.builtin.labeller import SUBJECTS, learn_labels
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.step import Evidence
from cli_chat.bot.builtin.understand import classify, features_of, understand
from cli_chat.core import events
from cli_chat.core.events import Event, FilesRead
from cli_chat.core.settings import Settings
from cli_chat.core.threads import result_of
from cli_chat.core.turn import State
from cli_chat.models.base import Model
from cli_chat.site.site import Site

_MESSAGES_REPLAYED = 100


class BuiltinBot(Bot):
    capabilities = BUILTIN_CAPABILITIES
    memory = 100

    def __init__(self, settings: Settings, open_model: Callable[[str], Model | None]) -> None:
        self._resources = Resources(settings, open_model)

    def respond(self, request: Request) -> Events:
        site, is_new = request.site, features_of(request).enable_new_agentic_system
        yield events.Started(system="new" if is_new else "legacy")
        examples = filter(Path.is_file, (site.folder / f"{each}.jsonl" for each in SUBJECTS))
        files = site.folder / "site.toml", *site.locales.own_files, *examples
        yield FilesRead(site.digests(*files), "everything")
        if request.classify_only:
            yield from classify(request, self._resources)
        else:
            yield from pipeline.respond(request, self._resources)

    def recall(self, request: Request) -> State:
        """Run the forms over the latest messages again."""
        state, history = State(), request.history
        for place in range(max(len(history) - _MESSAGES_REPLAYED, 0), len(history)):
            if history[place].role == "user":
                message, earlier = history[place].content, history[:place]
                then = replace(request, message=message, history=earlier, state=state)
                understood = result_of(understand(then, self._resources))
                step = Forms(then, understood).next_step()
                state = step.given(Evidence.NEAR).state
        return state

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
