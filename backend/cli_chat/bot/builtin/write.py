"""The write stage: choose the route, and have the model or the offline reply word the answer."""

from collections.abc import Generator
from typing import TYPE_CHECKING

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin import routing
from cli_chat.bot.builtin.draft import Draft
from cli_chat.bot.builtin.findings import Findings
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.offline import answer_offline, give_approved, small_talk
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.context import secret_values
from cli_chat.core.events import Classified, Event, Notice, Routed, StageStarted
from cli_chat.core.secrets import Redactor
from cli_chat.site.site import Site, tool_sources

if TYPE_CHECKING:
    from cli_chat.bot.tools.runner import ToolRunner


def write(
    request: Request,
    language: Language,
    found: Found,
    classified: Classified | None,
    resources: Resources,
) -> Generator[Event, None, Draft | Events]:
    """Return the answer, still unwritten: a model's draft, or the events of one that needs none."""
    if found.approved:
        yield StageStarted("answer")
        return give_approved(found.approved)
    tools = yield from _open_tools(request, classified.skills if classified else [], resources)

    yield StageStarted("route")
    routed = Routed("ANSWER", "the legacy system never redirects")
    if classified:
        routed = routing.choose_route(
            classified.intent,
            is_pleasantry=bool(small_talk(request.message, request.site, language)),
            nearness=found.retrieval.nearness,
            has_tools=bool(tools),
            always_redirected=request.site.config.redirect,
        )
    yield routed

    yield StageStarted("answer")
    findings = Findings(language, found, classified, routed.route)
    if (model := resources.open_model(request.model)) is None:
        return _without_model(request, findings)
    name = _prompt_name(request.site, findings)
    prompt = yield from resources.prompts.get(request.site, name, is_served=request.is_served)
    redact = Redactor([*resources.secrets, *secret_values(request.context)])
    return Draft(request, findings, model, prompt, tools, redact)


def _without_model(request: Request, findings: Findings) -> Events:
    yield from answer_offline(request, findings)
    if findings.route == "REDIRECT":
        yield findings.redirected


def _prompt_name(site: Site, findings: Findings) -> str:
    """Choose the prompt. `redirect` has no passages, so it is used only if the site asks for it."""
    if findings.classified is None:
        return "legacy"
    if findings.route != "REDIRECT":
        return "answer"
    has_own_prompt = site.prompt_files()["redirect"].is_relative_to(site.folder)
    is_listed = routing.is_among(findings.intent, site.config.redirect)
    return "redirect" if has_own_prompt or is_listed else "answer"


def _open_tools(
    request: Request, skills: list[str], resources: Resources
) -> Generator[Event, None, "ToolRunner | None"]:
    if not (sources := tool_sources(request.site, skills, everything=request.tools.offer_all)):
        return None
    if resources.open_model(request.model) is None:
        names = ", ".join([*sources.files, *sources.servers])
        yield Notice(f"Tools need a model, so those of {names} were not used. Add --model.")
        return None
    yield StageStarted("tools")
    return (yield from resources.toolbox().open(request, sources))
