"""The model's draft of an answer, with the tool calls that it makes on the way."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.contact import find_contact
from cli_chat.bot.builtin.findings import Findings
from cli_chat.bot.builtin.model_call import call_model
from cli_chat.bot.builtin.prompting import PromptBuilder, skill_instructions
from cli_chat.core.events import Event, Notice
from cli_chat.core.messages import Message
from cli_chat.core.prompts import Prompt
from cli_chat.models.base import Model

if TYPE_CHECKING:
    from cli_chat.bot.tools.runner import ToolRunner


@dataclass(frozen=True, slots=True)
class ReplyStarted:
    """The `Text` from here to `ReplyEnded` is a model's, and must be checked."""

    source_numbers: Sequence[int]
    """For each passage of the prompt, its number among the Turn's sources."""


@dataclass(frozen=True, slots=True)
class ReplyEnded:
    is_last: bool


Draft = Generator[Event | ReplyStarted | ReplyEnded, None, None]


def draft_with_model(
    request: Request, findings: Findings, model: Model, prompt: Prompt, tools: "ToolRunner | None"
) -> Draft:
    """Call the model until it calls no tool. The `ToolRunner` bounds the rounds."""
    site, language = request.site, findings.language
    needs_contact = "support" in prompt.variables
    skills = [site.skills[name] for name in findings.skills if name in site.skills]
    builder = PromptBuilder(
        request,
        model,
        prompt,
        findings.retrieval.sources,
        findings.retrieval.site_order,
        language=language.code,
        intent=findings.intent or "",
        skills=skill_instructions(skills),
        support=(needs_contact and find_contact(site, language)) or "the site's contact page",
    )
    specs = tools.specs if tools else []
    exchange: list[Message] = []
    while True:
        composed = yield from builder.compose(specs, exchange)
        yield ReplyStarted(composed.source_numbers)
        said = yield from call_model(model, prompt, composed.messages, specs, streams=True)
        yield ReplyEnded(is_last=not (tools and said.tool_calls))
        if not (tools and said.tool_calls):
            break
        reasoning = said.details.reasoning
        exchange.append(Message("assistant", said.text, said.tool_calls, reasoning=reasoning))
        exchange += yield from tools.run(said.tool_calls)
    if said.tool_calls:
        yield Notice("The model called a tool, but was offered none. --open offers them all.")
