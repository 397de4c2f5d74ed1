"""Links by which a visitor reaches a person: a reply's phone numbers, and the site's contacts."""

import re
import time

from msgspec import Struct

from cli_chat.bot.builtin.contact import find_contact
from cli_chat.bot.builtin.language import Language
from cli_chat.site.config import SiteConfig
from cli_chat.site.site import Site
from cli_chat.text.contacts import find_emails, find_phones

_RESCAN_SECONDS = 10


class Link(Struct):
    label: str
    url: str


def phone_links(text: str, site: Site) -> list[Link]:
    """Return a `tel:` link for each phone number, longest first as one may hold another."""
    numbers = dict.fromkeys(each.text for each in find_phones(text, site.config.region))
    return [
        Link(number, f"tel:{re.sub(r'[^0-9+]', '', number.replace('(0)', ''))}")
        for number in sorted(numbers, key=len, reverse=True)
    ]


class Contacts:
    """Keeps a site's contacts for some seconds: every page view asks, and it takes a scan."""

    def __init__(self) -> None:
        self._kept: tuple[SiteConfig | None, float, list[Link]] = None, 0, []

    def of(self, site: Site) -> list[Link]:
        config, expires_at, links = self._kept
        if config is not site.config or time.monotonic() >= expires_at:
            links = _contact_links(site)
            self._kept = site.config, time.monotonic() + _RESCAN_SECONDS, links
        return links


def _contact_links(site: Site) -> list[Link]:
    """Return the site's own way to reach a person, or else the target of its first button."""
    contact = find_contact(site, Language(site, site.config.language)) or ""
    if contact.lower().startswith(("http://", "https://")):
        return [Link(contact.partition("://")[2].rstrip("/"), contact)]
    emails = [Link(each.text, f"mailto:{each.text}") for each in find_emails(contact)]
    buttons = [Link(each.label, each.url) for each in site.buttons[:1]]
    return phone_links(contact, site) + emails or buttons
