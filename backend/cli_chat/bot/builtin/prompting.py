"""Build the messages that a model is sent, and fit them into its context window."""

import html
import operator
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

import orjson
from msgspec import Struct

from cli_chat.bot.base import Request
from cli_chat.core import limits
from cli_chat.core.errors import ModelError
from cli_chat.core.events import Event, Notice, Trimmed
from cli_chat.core.messages import CacheHint, Message, ToolSpec
from cli_chat.core.prompts import Prompt
from cli_chat.core.text import count
from cli_chat.core.turn import Source
from cli_chat.models.base import Model
from cli_chat.site.skills import Skill

# English prose takes about four bytes a token. French, numbers and URLs take fewer.
_BYTES_PER_TOKEN = 3.5
_TOKENS_PER_MESSAGE = 5
# When history and passages do not both fit, passages may take this much of the room.
_PASSAGES_SHARE = 0.6
# Before them come this turn's tool results, which may take this much.
_RESULTS_SHARE = 0.7
# Less than that, since headings and tags are added to the text.
_WHOLE_SITE_SHARE = 0.35
_FIXED_VARIABLES = ("site_title", "support")
_CUT = "\n[Cut to fit the context window.]"


class Composed(Struct, frozen=True):
    messages: list[Message]
    source_numbers: list[int]
    """For each passage of the prompt, its number among the Turn's sources."""


class Fitted(Struct, frozen=True):
    passages: Sequence[str]
    history: Sequence[Message]
    exchange: Sequence[Message]


class PromptBuilder:
    """Writes the messages for each of a turn's calls, and says once what it leaves out."""

    def __init__(
        self,
        request: Request,
        model: Model,
        prompt: Prompt,
        sources: Sequence[Source],
        site_order: Sequence[int] = (),
        /,
        **variables: str,
    ) -> None:
        """Take `sources` best first. Given `site_order`, they are quoted in it if they all fit."""
        self._site_order = site_order
        self._request, self._model, self._prompt = request, model, prompt
        self._variables = variables | {
            "site_title": request.site.title,
            "booking": _booking_note(request),
        }
        self._sources = sources if "passages" in prompt.variables else []
        self._passages = _quote_all(self._sources)
        self._said: set[str] = set()

    def compose(
        self, tools: Sequence[ToolSpec] = (), exchange: Sequence[Message] = ()
    ) -> Generator[Event, None, Composed]:
        """Return the instructions, as much history as fits, the message and what followed it."""
        request = self._request
        required = [self.instructions(), request.message]
        fitted = fit(self._model, required, self._passages, request.history, tools, exchange)
        yield from self._report(fitted, exchange)
        order: Sequence[int] = range(len(fitted.passages))
        if is_whole := len(self._site_order) == len(order):
            order = self._site_order
        passages = _quote_all(self._sources[place] for place in order)
        values = self._variables | {"passages": "\n".join(passages)}
        fixed = [*_FIXED_VARIABLES, "passages"] if is_whole else _FIXED_VARIABLES
        cache = CacheHint(self._prompt.fixed_length(fixed, values), whole_site=is_whole)
        messages = [
            Message("system", self._prompt.render(**values), cache=cache),
            *fitted.history,
            Message("user", request.message),
            *fitted.exchange,
        ]
        return Composed(messages, [place + 1 for place in order])

    def instructions(self, **changed: str) -> str:
        """Return the system message without its passages."""
        return self._prompt.render(**self._variables | changed, passages="")

    def _report(self, fitted: Fitted, exchange: Sequence[Message]) -> Iterator[Event]:
        request = self._request
        dropped = request.history[: len(request.history) - len(fitted.history)]
        left_out = {
            "oldest turn": request.turns_left_out + sum(each.role == "user" for each in dropped),
            "lowest-ranked passage": len(self._passages) - len(fitted.passages),
        }
        parts = [count(number, noun) for noun, number in left_out.items() if number]
        if cut := sum(map(operator.ne, exchange, fitted.exchange)):
            parts.append(f"the end of {count(cut, 'tool result')}")
        if news := [part for part in parts if part not in self._said]:
            self._said.update(news)
            yield from map(Trimmed, news)
            yield Notice(
                f"Dropped {' and '.join(news)} from the prompt to fit the context budget "
                f"({self._model.context_window:,} tokens; see CLI_CHAT_CONTEXT_WINDOW)."
            )


def skill_instructions(skills: Iterable[Skill]) -> str:
    return "\n\n".join(f"## Skill: {skill.name}\n\n{skill.instructions}" for skill in skills)


def _quote_all(sources: Iterable[Source]) -> list[str]:
    return [_quote(number, source) for number, source in enumerate(sources, start=1)]


def _quote(number: int, source: Source) -> str:
    """Return a passage's element. With `<` escaped, a page cannot close its own quotation."""
    url = source.url if (source.url or "").lower().startswith(("http://", "https://")) else None
    given = {"title": source.title, "url": url, "date": source.date}
    attributes = "".join(f' {name}="{html.escape(v)}"' for name, v in given.items() if v)
    approved = ' approved="true"' if source.approved else ""
    text = "\n".join(filter(None, [source.heading, source.text])).replace("<", "&lt;")
    return f'<passage number="{number}"{attributes}{approved}>\n{text}\n</passage>'


def _booking_note(request: Request) -> str:
    """Tell the model where the forms stand, and how it can open one."""
    booking, handoff = request.state.booking, request.state.handoff
    if booking and booking.step == "awaiting_email":
        return (
            "A booking is under way and awaits the visitor's email address. Answer this message "
            "only: the request for the address is added after your answer."
        )
    notes = [
        "You cannot book, take details or pass a message on yourself, so never say that you have. "
        "If the visitor asks for a person, a call back or a quote, end with [handoff]; if they ask "
        "to book, end with [booking]. A form then asks for their details."
    ]
    if booking:
        name = f" as {booking.email}" if booking.email else ""
        notes.append(f"The visitor has completed a booking{name}. Do not offer another.")
    elif labels := [f'"{button.label}"' for button in request.site.config.cta]:
        notes.append(f"The chat has these buttons: {', '.join(labels)}.")
    if handoff and handoff.step == "complete":
        notes.append("The team already has the visitor's details.")
    return " ".join(notes)


def estimate_tokens(texts: Iterable[str]) -> int:
    return sum(int(len(text.encode()) / _BYTES_PER_TOKEN) + _TOKENS_PER_MESSAGE for text in texts)


def whole_site_characters(model: Model) -> int:
    """Return the size up to which a site goes into the prompt whole."""
    room = (model.context_window - model.reply_tokens) * _BYTES_PER_TOKEN
    return int(min(limits.WHOLE_SITE_CHARACTERS, room * _WHOLE_SITE_SHARE))


def fit(
    model: Model,
    required: Sequence[str],
    passages: Sequence[str],
    history: Sequence[Message],
    tools: Sequence[ToolSpec] = (),
    exchange: Sequence[Message] = (),
) -> Fitted:
    """Return the best passages and the latest whole turns that fit beside the required texts.

    `exchange` is this turn's tool calls and their results. Long results are cut, never dropped.
    """
    calls = [each for each in exchange if each.role != "tool"]
    required = [*required, *(orjson.dumps(each).decode() for each in (*tools, *calls))]
    room = model.context_window - model.reply_tokens - estimate_tokens(required)
    if room < 0:
        what = (
            "The message, the instructions and the tools"
            if tools
            else "The message and the instructions"
        )
        raise ModelError(
            f"{what} do not fit the {model.context_window:,}-token "
            f"window of {model.name}. Shorten them, or set CLI_CHAT_CONTEXT_WINDOW if it is larger."
        )
    newest_first = [message.content for message in reversed(history)]
    for_results = max(room - estimate_tokens([*passages, *newest_first]), room * _RESULTS_SHARE)
    exchange = _with_results_cut(exchange, for_results)
    room -= estimate_tokens(each.content for each in exchange if each.role == "tool")
    for_passages = max(room - estimate_tokens(newest_first), room * _PASSAGES_SHARE)
    passages = passages[: _how_many_fit(passages, for_passages)]
    start = len(history) - _how_many_fit(newest_first, room - estimate_tokens(passages))
    while start < len(history) and history[start].role != "user":
        start += 1
    return Fitted(passages, history[start:], exchange)


def _with_results_cut(exchange: Sequence[Message], room: float) -> Sequence[Message]:
    """Cut the long tool results, so that they share equally the room that the short ones leave."""
    sizes = sorted(estimate_tokens([each.content]) for each in exchange if each.role == "tool")
    while sizes and sizes[0] <= room / len(sizes):
        room -= sizes.pop(0)
    if not sizes:
        return exchange
    share = room / len(sizes)
    length = max(int((share - _TOKENS_PER_MESSAGE) * _BYTES_PER_TOKEN) - len(_CUT), 0)
    return [
        replace(each, content=each.content.encode()[:length].decode(errors="ignore") + _CUT)
        if each.role == "tool" and estimate_tokens([each.content]) > share
        else each
        for each in exchange
    ]


def _how_many_fit(texts: Sequence[str], room: float) -> int:
    return sum(total <= room for total in accumulate(estimate_tokens([text]) for text in texts))
