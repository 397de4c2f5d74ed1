"""Writing the messages that a model is sent."""

import html
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass

from cli_chat.bot.base import Request
from cli_chat.bot.booking import awaits_email
from cli_chat.bot.budget import fit
from cli_chat.core.events import Event, Notice, Trimmed
from cli_chat.core.messages import Message
from cli_chat.core.prompts import Prompt
from cli_chat.core.text import count
from cli_chat.core.turn import Source
from cli_chat.models.base import Model
from cli_chat.site.skills import Skill


@dataclass(frozen=True, slots=True)
class Composed:
    messages: list[Message]
    passage_count: int


def compose(
    request: Request, model: Model, prompt: Prompt, sources: Sequence[Source], **variables: str
) -> Generator[Event, None, Composed]:
    """Instructions, as much history as fits, and the message. Says what it leaves out."""
    variables |= {"site_title": request.site.title, "booking": _booking_note(request)}
    quotable = sources if "passages" in prompt.variables else []
    passages = [_quote(number, source) for number, source in enumerate(quotable, start=1)]
    required = [prompt.render(**variables, passages=""), request.message]
    fitted = fit(model, required, passages, request.history)

    dropped = request.history[: len(request.history) - len(fitted.history)]
    left_out = {
        "oldest turn": request.turns_left_out + sum(each.role == "user" for each in dropped),
        "lowest-ranked passage": len(passages) - len(fitted.passages),
    }
    if parts := [count(number, noun) for noun, number in left_out.items() if number]:
        yield from map(Trimmed, parts)
        yield Notice(
            f"Dropped {' and '.join(parts)} from the prompt to fit the context budget "
            f"({model.context_window:,} tokens; see CLI_CHAT_CONTEXT_WINDOW)."
        )

    system = prompt.render(**variables, passages="\n".join(fitted.passages))
    messages = [Message("system", system), *fitted.history, Message("user", request.message)]
    return Composed(messages, len(fitted.passages))


def skill_instructions(skills: Iterable[Skill]) -> str:
    return "\n\n".join(f"## Skill: {skill.name}\n\n{skill.instructions}" for skill in skills)


def _quote(number: int, source: Source) -> str:
    """With `<` escaped, a page cannot close its own quotation."""
    title = html.escape(source.title)
    text = "\n".join(filter(None, [source.heading, source.text])).replace("<", "&lt;")
    return f'<passage number="{number}" title="{title}">\n{text}\n</passage>'


def _booking_note(request: Request) -> str:
    if awaits_email(request):
        return (
            "A booking is under way and awaits the visitor's email address. Answer this message "
            "only: the request for the address is added after your answer."
        )
    if booking := request.state.booking:
        return f"The visitor has completed a booking as {booking.email}. Do not offer another."
    if request.site.config.cta:
        return 'The visitor can start a booking by saying "book a demo".'
    return "You cannot book anything for the visitor."
