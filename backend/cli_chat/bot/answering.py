"""The last stage: wording the answer, with a model or without."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cli_chat.bot import offline, routing
from cli_chat.bot.base import Events, Request
from cli_chat.bot.calling import call_model
from cli_chat.bot.phrases import phrases_in
from cli_chat.bot.prompting import Composer, skill_instructions
from cli_chat.bot.reply_filter import ReplyFilter
from cli_chat.bot.utterances import Pleasantry, is_question, pleasantry
from cli_chat.core.events import Classified, Notice, Text, Unanswered
from cli_chat.core.messages import Message
from cli_chat.core.prompts import Prompt
from cli_chat.core.turn import Route, Source
from cli_chat.models.base import Model
from cli_chat.site.site import Site

if TYPE_CHECKING:
    from cli_chat.bot.tools.runner import Runner


@dataclass(frozen=True, slots=True)
class Findings:
    """What the earlier stages found."""

    language: str
    sources: list[Source]
    extract: Callable[[], offline.Answer]
    classified: Classified | None
    """None in the legacy system."""
    route: Route

    @property
    def intent(self) -> str | None:
        return self.classified.intent if self.classified else None

    @property
    def skills(self) -> list[str]:
        return self.classified.skills if self.classified else []

    @property
    def prompt_name(self) -> str:
        if self.classified is None:
            return "legacy"
        return "redirect" if self.route == "REDIRECT" else "answer"


def answer_with_model(
    request: Request, findings: Findings, model: Model, prompt: Prompt, tools: "Runner | None"
) -> Events:
    """Calls the model until it calls no tool. The `Runner` bounds the rounds."""
    site = request.site
    skills = [site.skills[name] for name in findings.skills if name in site.skills]
    composer = Composer(
        request,
        model,
        prompt,
        findings.sources,
        language=findings.language,
        intent=findings.intent or "",
        skills=skill_instructions(skills),
        support=site.config.support_url or "the site's contact page",
    )
    specs = tools.specs if tools else []
    exchange: list[Message] = []
    while True:
        composed = yield from composer.compose(specs, exchange)
        reply = ReplyFilter(composed.passage_count)
        said = yield from call_model(model, prompt, composed.messages, specs, show=reply.feed)
        yield Text(reply.flush())
        if not (tools and said.tool_calls):
            break
        if not reply.is_empty:
            yield Text("\n\n")
        exchange.append(Message("assistant", said.text, said.tool_calls))
        exchange += yield from tools.run(said.tool_calls)
    if said.tool_calls:
        yield Notice("The model called a tool, but was offered none. --open offers them all.")
    if reply.is_empty:
        yield Text(phrases_in(findings.language).unknown.format(site=site.title))
    if findings.route == "REDIRECT":
        yield _redirected(findings)
    elif reply.says_unknown or reply.is_empty:
        yield Unanswered("the model found no answer in the passages")


def answer_offline(request: Request, findings: Findings) -> Events:
    site, say = request.site, phrases_in(findings.language)
    if kind := pleasantry(request.message):
        yield Text(_return_pleasantry(kind, site, findings.language))
    elif findings.route == "REDIRECT":
        support = say.support_at if site.config.support_url else say.support
        phrase = support if findings.intent == routing.SUPPORT else say.off_topic
        yield Text(phrase.format(site=site.title, url=site.config.support_url))
        yield _redirected(findings)
    elif findings.extract().text:
        yield Text(findings.extract().text)
    else:
        only_told = findings.intent == routing.CONTEXT and not is_question(request.message)
        yield Text((say.context_noted if only_told else say.unknown).format(site=site.title))
        yield Unanswered(findings.extract().reason or "the site does not say")


def _return_pleasantry(kind: Pleasantry, site: Site, language: str) -> str:
    say = phrases_in(language)
    if kind != "hello":
        return (say.welcome if kind == "thanks" else say.goodbye).format(site=site.title)
    own = (site.config.greeting or "").strip() if language == site.config.language else ""
    greeting = own or say.invitation.format(site=site.title)
    return greeting if pleasantry(greeting.split()[0]) else f"{say.hello} {greeting}"


def _redirected(findings: Findings) -> Unanswered:
    return Unanswered(f"the visitor was redirected: the intent is {findings.intent}")
