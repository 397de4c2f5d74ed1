"""Choose the button for a booking, and find where it leads."""

from urllib.parse import quote, unquote, urlsplit

from cli_chat.bot.builtin.language import Language
from cli_chat.core.turn import Booking
from cli_chat.site.config import Cta
from cli_chat.site.site import Site
from cli_chat.text.links import markdown_link

_OPENS_AN_APP = ("tel:", "mailto:", "sms:")


def booking_button(site: Site, language: Language, wish: str) -> int | None:
    """Return the number of the button that books what is wished. Any will do for a demo."""
    labels = [button.label for button in site.config.cta]
    is_demo = language.finds("demo", wish)
    for kind in ("demo", "booking_button") if is_demo else ("booking_button", "demo"):
        for number, label in enumerate(labels, start=1):
            if language.finds(kind, label):
                return number
    return 1 if labels and is_demo else None


def direct_link(button: Cta) -> str | None:
    """Return a Markdown link for a button that calls or writes, and so needs no form."""
    if not button.url.lower().startswith(_OPENS_AN_APP):
        return None
    return markdown_link(unquote(urlsplit(button.url).path) or button.label, button.url)


def url_of(booking: Booking, site: Site) -> str | None:
    """Return where the booking's button leads now, or led before it was renamed or removed."""
    buttons = site.buttons
    if booking.button is None:  # an earlier release kept only the number
        return buttons[booking.cta - 1].url if 0 < booking.cta <= len(buttons) else None
    pressed = Cta(*booking.button)
    named = [each for each in buttons if each.label == pressed.label]
    return pressed.url if pressed in named or not named else named[0].url


def with_email(url: str, email: str | None) -> str:
    if not email or url.lower().startswith(_OPENS_AN_APP):
        return url
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0] != "email"]
    return parts._replace(query="&".join([*kept, f"email={quote(email, safe='')}"])).geturl()
