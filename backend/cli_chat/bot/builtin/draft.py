"""A model's draft of an answer: its prompt, its calls and the tools that it runs on the way."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin.contact import cached_contact, find_contact
from cli_chat.bot.builtin.findings import Findings
from cli_chat.bot.builtin.model_call import call_model
from cli_chat.bot.builtin.prompting import PromptBuilder, skill_instructions
from cli_chat.core.errors import FileError
from cli_chat.core.events import Event, ModelReplied, Notice
from cli_chat.core.messages import Message
from cli_chat.core.prompts import Prompt
from cli_chat.core.secrets import Redactor
from cli_chat.core.turn import Source
from cli_chat.models.base import Model
from cli_chat.site.pages import FACTS_PAGE, page_files, read_page

if TYPE_CHECKING:
    from cli_chat.bot.tools.runner import ToolRunner
    from cli_chat.text.grounding import Grounds

_MESSAGES_RECALLED = 40


class Draft:
    """One turn's exchange with the model. `verify` drives it, and decides what is shown."""

    def __init__(
        self,
        request: Request,
        findings: Findings,
        model: Model,
        prompt: Prompt,
        tools: "ToolRunner | None",
        redact: Redactor,
    ) -> None:
        self.redact = redact
        self.request, self.findings = request, findings
        self._model, self._prompt, self._tools = model, prompt, tools
        site, language = request.site, findings.language
        self._today = model.today(site.today())
        listing = findings.retrieval.listing
        contact = "support" in prompt.variables and cached_contact(site, language, listing)
        skills = [site.skills[name] for name in findings.skills if name in site.skills]
        self._builder = PromptBuilder(
            request,
            model,
            prompt,
            findings.retrieval.sources,
            findings.retrieval.site_order,
            language=language.code,
            intent=findings.intent or "",
            skills=skill_instructions(skills),
            support=contact or "the site's contact page",
            today=f"{self._today:%A}, {self._today.day} {self._today:%B %Y}",
        )
        self._specs = tools.specs if tools else []
        self._messages: list[Message] = []
        self._exchange: list[Message] = []
        self._reply = ModelReplied("")

    @property
    def is_cut_off(self) -> bool:
        return self._reply.details.cut_off

    def grounds(self) -> "Grounds":
        """Return what the model is told, as the check reads it."""
        from cli_chat.text.grounding import Grounds

        request = self.request
        earlier = request.history[-_MESSAGES_RECALLED:]
        return Grounds(
            passages=list(map(passage_text, self.findings.retrieval.sources)),
            # The day of the month is no figure of the site's.
            instructions=[self._builder.instructions(today=str(self._today.year))],
            asked=[*(each.content for each in earlier if each.role == "user"), request.message],
            answered=[each.content for each in earlier if each.role == "assistant"],
            today=self._today,
            read_directory=self._directory,
        )

    def compose(self) -> Generator[Event, None, Sequence[int]]:
        """Prepare the next call. Return each passage's number among the Turn's sources."""
        composed = yield from self._builder.compose(self._specs, self._exchange)
        self._messages = composed.messages
        return composed.source_numbers

    def ask(self) -> Events:
        """Make the call. Its `Text` is not checked yet."""
        self._reply = yield from call_model(
            self._model,
            self._prompt,
            self._messages,
            self._specs,
            is_served=self.request.is_served,
            streams=True,
        )

    def run_tools(self) -> Generator[Event, None, list[str]]:
        """Run the tools that the last reply called, if any, and return their results."""
        reply = self._reply
        if not reply.tool_calls:
            return []
        if not self._tools:
            yield Notice("The model called a tool, but was offered none. --open offers them all.")
            return []
        results = yield from self._tools.run(reply.tool_calls)
        reasoning = reply.details.reasoning
        called = Message("assistant", reply.text, reply.tool_calls, reasoning=reasoning)
        self._exchange += [called, *results]
        # An error may only repeat what the model passed in.
        return ["" if each.is_error else each.content for each in results]

    def correct(self, unsupported: Sequence[str], shown: str) -> None:
        """Tell the model, before its next call, which values of its reply nothing supports."""
        correction = self.request.site.prompt("correct").render(
            unsupported="; ".join(unsupported), shown=shown or "(nothing)"
        )
        reply = self._reply
        said = Message(
            "assistant", self.redact(reply.text) or "…", reasoning=reply.details.reasoning
        )
        self._exchange += [said, Message("user", correction)]

    def _directory(self) -> Iterator[str]:
        """Yield the site's contacts, its buttons' addresses and those of its pages."""
        site = self.request.site
        yield find_contact(site, self.findings.language) or ""
        yield "\n".join(f"[]({button.url})" for button in site.config.cta)
        urls = []
        for name, file in page_files(site.pages_folder):
            with suppress(FileError, OSError):  # indexing has named it
                page = read_page(name, Path(file))
                urls.append(page.body if name == FACTS_PAGE else f"[]({page.url or ''})")
        yield "\n".join(urls)


def passage_text(source: Source) -> str:
    """Return all that a prompt tells of a passage."""
    parts = [source.title, source.url, source.date, source.heading, source.text]
    return "\n".join(filter(None, parts))
