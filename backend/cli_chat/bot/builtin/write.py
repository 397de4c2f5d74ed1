"""The write stage: choose the route, and have the model or the offline reply word the answer."""

from collections.abc import Generator
from typing import TYPE_CHECKING

from cli_chat.bot.base import Request
from cli_chat.bot.builtin import routing
from cli_chat.bot.builtin.draft import Draft, draft_with_model
from cli_chat.bot.builtin.findings import Findings
from cli_chat.bot.builtin.language import Language
from cli_chat.bot.builtin.offline import answer_offline, give_approved
from cli_chat.bot.builtin.resources import Resources
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.events import Classified, Event, Notice, Routed, StageStarted, Unanswered
from cli_chat.site.site import tool_sources

if TYPE_CHECKING:
    from cli_chat.bot.tools.runner import ToolRunner


def write(
    request: Request,
    language: Language,
    found: Found,
    classified: Classified | None,
    resources: Resources,
) -> Draft:
    """Yield the answer as it is written. Nothing is shown until `verify` passes it on."""
    if found.approved:
        yield StageStarted("answer")
        yield from give_approved(found.approved)
        return
    tools = yield from _open_tools(request, classified.skills if classified else [], resources)

    yield StageStarted("route")
    routed = Routed("ANSWER", "the legacy system never redirects")
    if classified:
        routed = routing.choose_route(
            classified.intent,
            is_pleasantry=bool(language.pleasantry(request.message)),
            nearness=found.retrieval.nearness,
            has_tools=bool(tools),
        )
    yield routed

    yield StageStarted("answer")
    findings = Findings(language, found, classified, routed.route)
    if model := resources.open_model(request.model):
        prompt = yield from resources.prompts.get(
            request.site, findings.prompt_name, is_served=request.is_served
        )
        yield from draft_with_model(request, findings, model, prompt, tools)
    else:
        yield from answer_offline(request, findings)
    if routed.route == "REDIRECT":
        yield Unanswered(f"the visitor was redirected: the intent is {findings.intent}")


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
