"""Run one dataset item and score the reply. Nothing is stored."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from typing import Any

import msgspec

from cli_chat.bot.base import (
    Events,
    Permissions,
    Request,
    ToolOptions,
    capabilities_of,
    is_openai_compatible,
)
from cli_chat.bot.prompt_source import PromptSource
from cli_chat.chat.service import Service
from cli_chat.core.errors import (
    BotError,
    CliChatError,
    ModelAccessError,
    UnknownSiteError,
    UsageError,
    describe,
)
from cli_chat.core.events import Event, Notice
from cli_chat.core.names import new_session_id
from cli_chat.core.turn import OFFLINE, Turn
from cli_chat.evals.asking import ModelUse
from cli_chat.evals.datasets.item import EXPECTED_FIELD, Item
from cli_chat.evals.grading.grader import Grade, Grader
from cli_chat.evals.grading.judge import Judge
from cli_chat.evals.grading.site_text import SiteText
from cli_chat.evals.runs.planning import Trial
from cli_chat.evals.runs.provenance import NO_EMBEDDINGS, SiteVersion, fingerprint
from cli_chat.evals.runs.results import Result, Setup
from cli_chat.evals.runs.scenarios import Conversation
from cli_chat.models.base import Model
from cli_chat.site.catalog import REMOTE_SITE
from cli_chat.site.site import Site


class Evaluator:
    """Puts items to the bot and grades its turns. It is thread-safe."""

    def __init__(
        self,
        service: Service,
        setup: Setup,
        context: Mapping[str, str],
        permissions: Permissions | None,
        *,
        has_cassette: bool = False,
    ) -> None:
        self._service = service
        self._setup = setup
        self._context = context
        self._permissions = permissions
        self._redact = service.redactor(context)
        self._prompts = PromptSource(service.settings)
        self._site = cache(self._load_site)
        self._site_text = cache(lambda name: SiteText(self._site(name)))
        self._has_cassette = has_cassette
        # A verdict that came from the cache would be missing from the cassette.
        self._judge = Judge(service, setup.judge, caches=not has_cassette) if setup.judge else None
        self._field = EXPECTED_FIELD[setup.type]
        self.sites: dict[str, SiteVersion] = {}
        """What `prepare` found, by the site's name."""

    def prepare(self, items: Sequence[Item]) -> Events:
        """Refuse now what would break every item, and index and learn before any is timed."""
        setup, service = self._setup, self._service
        # A judge that nobody chose may never be needed, and a cassette may have no call to one.
        if setup.judge and setup.judge != setup.model and not self._has_cassette:
            service.model(setup.judge)
        if any(item.goal for item in items):
            self._model(setup.judge)
            self._model(setup.visitor or setup.judge)
        if setup.site:
            self._site(setup.site)
        elif items and not (is_openai_compatible(setup.bot) or any(item.site for item in items)):
            raise UsageError("The items name no site. Add --site NAME.")
        for item in {item.site: item for item in items}.values():
            try:
                request = self._request(item)
            except CliChatError:
                continue  # only that site's items are errors
            if setup.grounded or item.grounded:
                self._site_text(item.site or setup.site).require_pages()
            bot, version = service.bot_for(request), fingerprint(request.site)
            if bot.capabilities.uses_settings:
                service.for_site(request.site.name).model(setup.model)
                if not request.classify_only:
                    yield from bot.prepare(request)
                local = {**request.features, "model_classifier": False}
                yield from bot.respond(replace(request, features=local, classify_only=True))
            else:
                yield from map(self._redact, bot.prepare(request))
                yield from map(self._redact, bot.leave(request.session_id))
            embeddings = yield from bot.embedding_model(request.site)
            self.sites[request.site.name] = SiteVersion(version, self._redact(embeddings))

    def evaluate(self, trial: Trial) -> Generator[Event, None, Result]:
        """Run and grade one try. Any failure but a `ModelAccessError` gives an error result."""
        item, turn, started = trial.item, None, time.perf_counter()
        conversation, judging = None, ModelUse()
        try:
            request = self._request(item)
            yield from map(Notice, self._redact(list(self._origin_notices(item, request))))
            site_text = self._site_text(item.site or self._setup.site)
            grader = Grader(site_text, self._judge, self._prompts, self._setup.grounded, judging)
            if item.is_conversation:
                conversation = Conversation(self._service, request)
                grade = yield from self._converse(conversation, item, grader)
                turn = conversation.turns[-1]
            else:
                turn = yield from self._ask(request)
                self._require_outcome(turn)
                grade = yield from grader.grade(self._redact(item), turn, self._field)
        except ModelAccessError:
            raise
        except (CliChatError, OSError) as error:
            outcome: dict[str, Any] = {"status": "error", "score": 0, "reasons": [describe(error)]}
            checks_met = False
        else:
            outcome = {
                "status": "fail" if grade.reasons else "pass",
                "score": round(grade.score, 6),
                "reasons": grade.reasons,
                "changed": grade.is_changed,
                "mismatches": grade.mismatches,
                "verdicts": grader.verdicts,
                "actual_output": {self._field: getattr(turn, self._field)},
            }
            checks_met = grade.checks_met
        data = self._redact(item.to_data())
        turns = conversation.turns if conversation else [turn] if turn else []
        usages = [each.usage for each in turns if each.usage]
        costs = [each.cost for each in turns if each.cost is not None]
        if conversation:
            data["metadata"]["turns"] = data.get("turns", [])
            data["metadata"]["transcript"] = conversation.transcript()
        elapsed_ms = round((time.perf_counter() - started) * 1000, 2)
        return Result(
            id=item.id,
            repeat=trial.repeat,
            position=trial.position,
            conversation=item.conversation,
            query=data["input"]["query"],
            expected_output=data["expected_output"],
            metadata=data["metadata"],
            checks_met=checks_met if self._has_checks(item) else None,
            duration_ms=sum(each.timings_ms["total"] for each in turns) if turn else elapsed_ms,
            tokens=sum(each.input + each.output for each in usages) if usages else None,
            cost=sum(costs) if costs else None,
            judging=judging if judging.calls or judging.reused else None,
            turn_json=msgspec.Raw(turn.to_json() if turn else b"null"),
            **self._redact(outcome),
        )

    def close(self) -> None:
        self._prompts.close()

    def _has_checks(self, item: Item) -> bool:
        """True if the item expects anything besides the field that the run's type scores."""
        others = (getattr(item, name) for name in EXPECTED_FIELD.values() if name != self._field)
        return item.has_checks or self._setup.grounded or any(each is not None for each in others)

    def _load_site(self, name: str | None) -> Site:
        if is_openai_compatible(self._setup.bot) and not (name and name == self._setup.site):
            with suppress(UnknownSiteError):
                return self._service.site(name or REMOTE_SITE)
            name = REMOTE_SITE
        if not name:
            raise UsageError("The item names no site. Add --site NAME.")
        return self._service.site(name)

    def _request(self, item: Item) -> Request:
        setup = self._setup
        site = self._site(item.site or setup.site)
        return self._service.request(
            site,
            item.query,
            session_id=new_session_id(site.name),
            history=item.history,
            state=item.state,
            features=item.features | setup.features,
            cta=item.cta,
            model=setup.model,
            bot=setup.bot,
            context=self._context,
            tools=ToolOptions(offer_all=item.open_tools, permissions=self._permissions),
            classify_only=setup.type != "e2e" and "e2e" not in item.types,
        )

    def _origin_notices(self, item: Item, request: Request) -> Iterator[str]:
        """Yield a notice if the item was saved from another bot or model than this run uses."""
        setup, bot = self._setup, request.bot_name
        if not setup.bot and (kept := item.notes.get("bot", bot)) != self._redact(bot):
            yield f"Items that were kept from the bot {kept} are put to {bot}. Choose with --bot."
        uses_settings = capabilities_of(bot).uses_settings
        if not uses_settings and (setup.features or setup.model not in (OFFLINE, setup.judge)):
            yield f"The model and the flags are for the built-in bot. They have no effect on {bot}."
        if uses_settings and setup.model == OFFLINE != (kept := item.notes.get("model", OFFLINE)):
            yield f"Items that were kept from {kept} are put to {OFFLINE}. Choose with --model."

    def _ask(self, request: Request) -> Generator[Event, None, Turn]:
        bot = self._service.bot_for(request)
        session = None
        for each in [request] if bot.memory != 0 else _one_message_at_a_time(request):
            if each.number < request.number:
                yield Notice("This bot takes no history, so earlier messages are sent to it again.")
            pending = self._service.begin(replace(each, bot_session=session))
            with closing(pending.events):
                yield from pending.events
            pending.raise_if_access_lost()
            session = pending.turn.bot_session
            if pending.turn.status != "ok":
                break
        with suppress(CliChatError):
            yield from map(self._redact, bot.leave(request.session_id))
        yield from self._require_same_embeddings(request, pending.turn)
        return pending.turn

    def _converse(
        self, conversation: Conversation, item: Item, grader: Grader
    ) -> Generator[Event, None, Grade]:
        """Play or simulate a conversation, and grade each turn and then its goal."""
        if item.turns:
            yield from conversation.play(item)
        else:
            visitor = self._model(self._setup.visitor or self._setup.judge)
            yield from conversation.simulate(item, visitor)
        yield from conversation.leave()
        reasons, mismatches = [], []
        for number, (request, step, turn) in enumerate(conversation.steps(item), start=1):
            yield from self._require_same_embeddings(request, turn)
            grade = yield from grader.grade(self._redact(step), turn, "response")
            reasons += [f"Turn {number}: {reason}" for reason in grade.reasons]
            mismatches += [replace(each, turn=number) for each in grade.mismatches]
        if item.goal and self._judge:
            reasons += yield from conversation.judge(item.goal, self._judge, grader)
        return Grade(float(not reasons), reasons, mismatches, checks_met=not reasons)

    def _model(self, name: str | None) -> Model:
        if not (model := self._service.model(name or OFFLINE)):
            raise UsageError("A goal needs a model to play and judge it. Add --judge MODEL.")
        return model

    def _require_same_embeddings(self, request: Request, turn: Turn) -> Events:
        """Raise if the turn fell back to keywords: that is not the bot that the run tests."""
        if turn.status != "ok":
            return
        used = yield from self._service.bot_for(request).embedding_model(request.site)
        ranks = {source.embedding_rank for source in turn.sources if source.keyword_rank}
        used = NO_EMBEDDINGS if used and ranks == {None} else self._redact(used)
        if (site := self.sites.get(request.site.name)) and used != site.embeddings:
            raise BotError(
                f"The run began with the embedding model {site.embeddings}, and this item had "
                f"{used}. Check CLI_CHAT_EMBEDDINGS and its server."
            )

    def _require_outcome(self, turn: Turn) -> None:
        if turn.status != "ok":
            raise BotError(turn.error or "The turn was cancelled.")
        if self._setup.type != "e2e" and turn.intent is None and not turn.skills:
            if turn.system == "legacy":
                raise BotError("The legacy system does not classify. Add --agentic-system new.")
            raise BotError(f"The bot {turn.bot} reports no intent or skills. Use --type e2e.")


def _one_message_at_a_time(request: Request) -> list[Request]:
    """Return a request for each earlier message and for this one, for a bot with its own memory."""
    earlier = [each.content for each in request.history if each.role == "user"]
    alone = replace(request, history=())
    return [
        *(
            replace(alone, message=text, number=number, cta=None)
            for number, text in enumerate(earlier, start=1)
        ),
        alone,
    ]
