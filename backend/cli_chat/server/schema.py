"""The bodies of requests and replies. A visitor sees these fields of a Turn, and no others."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import msgspec
from msgspec import Meta, Struct
from starlette.responses import Response

from cli_chat.bot.builtin.buttons import direct_link
from cli_chat.bot.builtin.language import Language
from cli_chat.core.turn import Turn
from cli_chat.server.citations import Citation, Citations
from cli_chat.server.contacts import Link, phone_links
from cli_chat.site.locales import FALLBACK
from cli_chat.site.site import Site

_LABEL = "widget_"


class PublicButton(Struct, omit_defaults=True):
    label: str
    url: Annotated[str | None, Meta(description="If given, open it, and send nothing.")] = None


class SiteInfo(Struct):
    """What a chat window needs before the first message."""

    greeting: str
    buttons: list[PublicButton]
    language: str
    title: str
    colour: str | None
    labels: Annotated[dict[str, str], Meta(description="The widget's words, in that language.")]
    contacts: Annotated[list[Link], Meta(description="To offer when there is no answer.")]

    @classmethod
    def of(cls, site: Site, contacts: list[Link], **more: str) -> Self:
        config = site.config
        say = Language(site, config.language).say
        names = [name for name in site.locales[FALLBACK].say if name.startswith(_LABEL)]
        return cls(
            greeting=config.greeting or say("invitation"),
            buttons=_buttons(site),
            language=config.language,
            title=site.title,
            colour=config.colour,
            labels={name.removeprefix(_LABEL): say(name) for name in names},
            contacts=contacts,
            **more,
        )


class NewConversation(SiteInfo):
    id: Annotated[str, Meta(description="The visitor's token. Whoever has it can read along.")]


class NewMessage(Struct, forbid_unknown_fields=True):
    """A message has either text, or the number of a button, counted from 1."""

    text: str | None = None
    button: int | None = None


class StopRequest(Struct, forbid_unknown_fields=True):
    key: Annotated[str, Meta(description="The Idempotency-Key of the message.")]


class NewRating(Struct, forbid_unknown_fields=True):
    value: Literal["up", "down"]


class PublicTurn(Struct, omit_defaults=True):
    number: int
    query: str
    response: Annotated[str, Meta(description="Markdown. Never render it as HTML.")]
    answered: bool
    sources: list[Citation]
    buttons: list[PublicButton]
    awaiting: Literal["email"] | None
    redirect_url: str | None
    phones: Annotated[list[Link], Meta(description="The numbers in the response, if any.")] = []

    @classmethod
    def of(cls, turn: Turn, site: Site) -> Self:
        booking, handoff = turn.state.booking, turn.state.handoff
        asking = [booking, handoff if turn.route == "HANDOFF" else None]
        url = booking.redirect_url if booking else None
        reply = Citations(approved_title(site)).whole(turn)
        return cls(
            number=turn.number,
            query=turn.query,
            response=reply.text,
            answered=turn.answered,
            sources=reply.sources,
            buttons=_buttons(site),
            awaiting="email" if any(x and x.step == "awaiting_email" for x in asking) else None,
            redirect_url=url if url and (turn.route == "BOOKING" or url in turn.response) else None,
            phones=phone_links(reply.text, site),
        )


class Transcript(Struct):
    turns: list[PublicTurn]


class ErrorDetail(Struct):
    message: str


class Failure(Struct):
    error: ErrorDetail


class ContentPart(Struct):
    """One part of a message. Parts other than text, such as images, are skipped."""

    type: str
    text: str = ""


class ChatMessage(Struct):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.type == "text")
        return self.content or ""


class StreamOptions(Struct):
    include_usage: bool | None = False


class CompletionRequest(Struct):
    """OpenAI's request. Other fields, and roles other than user and assistant, are ignored."""

    model: Annotated[str, Meta(description="The site's name.")]
    messages: list[ChatMessage]
    stream: bool | None = False
    stream_options: StreamOptions | None = None

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)


def approved_title(site: Site) -> str:
    """Return what the site's language calls an approved answer among a reply's sources."""
    return Language(site, site.config.language).say("widget_approved")


def _buttons(site: Site) -> list[PublicButton]:
    return [PublicButton(x.label, x.url if direct_link(x) else None) for x in site.buttons]


def json_response(
    body: object, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **(headers or {})}
    return Response(msgspec.json.encode(body), status, headers, "application/json")


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(Failure(ErrorDetail(message)), status, headers)
