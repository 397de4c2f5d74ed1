"""Find the site's own way to reach a person."""

import re
from contextlib import suppress
from pathlib import Path

from cli_chat.bot.builtin.language import Language
from cli_chat.core.errors import FileError
from cli_chat.site.pages import Page, page_files, read_page
from cli_chat.site.site import Site

_FACTS_PAGE = "site-facts"
_PHONE = re.compile(r"\[([^\[\]\n]{5,40})\]\(tel:")
_EMAIL = re.compile(r"\b[\w.+-]{1,64}@[\w-]{1,64}(?:\.[\w-]{1,64})+")


def contact_line(site: Site, language: Language) -> str:
    """A sentence with the site's way to reach a person; empty if it has none."""
    contact = find_contact(site, language)
    return language.say("contact", contact=contact) if contact else ""


def find_contact(site: Site, language: Language) -> str | None:
    """`support_url`; or a phone number and an address from the facts or contact page; or a link."""
    if site.config.support_url:
        return site.config.support_url
    pages = _contact_pages(site, language)
    for page in pages:
        phone, email = _PHONE.search(page.body), _EMAIL.search(page.body)
        if phone or email:
            return ", ".join(filter(None, [phone and phone[1], email and email[0]]))
    buttons = (each.url for each in site.config.cta if language.finds("contact", each.label))
    links = (page.url for page in pages if page.name != _FACTS_PAGE)
    return next(filter(None, [*buttons, *links]), None)


def _contact_pages(site: Site, language: Language) -> list[Page]:
    files = dict(page_files(site.pages_folder))
    names = [name for name in files if name == _FACTS_PAGE or language.finds("contact", name)]
    pages = []
    for name in sorted(names, key=lambda name: (name != _FACTS_PAGE, len(name), name))[:3]:
        with suppress(FileError, OSError):  # indexing has named it
            pages.append(read_page(name, Path(files[name])))
    return pages
