"""Booking: ask for an e-mail address, then send the visitor to the button's URL with it."""

from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from cli_chat.bot import utterances
from cli_chat.bot.addresses import attempts_address, offered_address, volunteered_address
from cli_chat.bot.base import Request
from cli_chat.bot.phrases import Phrases
from cli_chat.core.text import fold
from cli_chat.core.turn import Booking


@dataclass(frozen=True, slots=True)
class Step:
    """A turn that the booking answers by itself."""

    booking: Booking | None
    reply: str
    reason: str


def awaits_email(request: Request) -> bool:
    booking = request.state.booking
    return booking is not None and booking.step == "awaiting_email"


def next_step(request: Request, say: Phrases) -> Step | None:
    """None when the message is for the rest of the bot, even in the middle of a booking."""
    booking = request.state.booking
    if request.cta is not None:
        return _begin(request, request.cta, say, f"the visitor pressed button {request.cta}")
    if booking and awaits_email(request):
        return _resume(request, booking, say)
    if request.site.config.cta and wants_demo(request):
        return _begin(request, _demo_button(request), say, "the visitor asked for a demo")
    if booking and _corrects_address(request, booking):
        return _begin(request, booking.cta, say, "the visitor corrected their address")
    return None


def wants_demo(request: Request) -> bool:
    return utterances.asks_for_demo(request.message) or utterances.accepts_demo(
        request.message, offer=_last_answer(request)
    )


def with_email(url: str, email: str) -> str:
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0] != "email"]
    return parts._replace(query="&".join([*kept, f"email={quote(email, safe='')}"])).geturl()


def _begin(request: Request, cta: int, say: Phrases, reason: str) -> Step:
    earlier = request.state.booking
    email = (
        offered_address(request.message)
        or (earlier.email if earlier else None)
        or volunteered_address(request.history)
    )
    if email:
        return _complete(request, cta, email, say, f"{reason}, and their address is known")
    return Step(Booking("awaiting_email", cta=cta), say.ask_email, reason)


def _resume(request: Request, booking: Booking, say: Phrases) -> Step | None:
    message = request.message
    if email := offered_address(message):
        return _complete(request, booking.cta, email, say, "the visitor gave their address")
    if utterances.backs_out(message):
        return Step(None, say.drop_booking, "the visitor backed out")
    if utterances.asks_for_demo(message) or utterances.pleasantry(message):
        return Step(booking, say.resume_booking, "the address is still wanted")
    if attempts_address(message):
        return Step(booking, say.ask_email_again, "the message holds no valid address")
    return None


def _complete(request: Request, cta: int, email: str, say: Phrases, reason: str) -> Step:
    url = with_email(request.site.button(cta).url, email)
    reply = say.confirm_booking.format(email=email, url=url)
    return Step(Booking("complete", email, url, cta), reply, reason)


def _corrects_address(request: Request, booking: Booking) -> bool:
    just_confirmed = booking.redirect_url and booking.redirect_url in _last_answer(request)
    return bool(just_confirmed) and offered_address(request.message) not in (None, booking.email)


def _demo_button(request: Request) -> int:
    buttons = enumerate(request.site.config.cta, start=1)
    return next((number for number, button in buttons if "demo" in fold(button.label)), 1)


def _last_answer(request: Request) -> str:
    return request.history[-1].content if request.history else ""
