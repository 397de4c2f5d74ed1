"""Find the site's own way to reach a person."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from cli_chat.bot.builtin.buttons import direct_link
from cli_chat.bot.builtin.language import Language
from cli_chat.core.errors import FileError
from cli_chat.core.files import read_text
from cli_chat.site.pages import FACTS_PAGE, Page, page_files, read_page
from cli_chat.site.site import Site
from cli_chat.text.contacts import find_emails, find_phones
from cli_chat.text.found import Found
from cli_chat.text.links import MARKDOWN_LINK

_known: dict[tuple[Path, str], tuple[object, str | None]] = {}


def contact_line(site: Site, language: Language) -> str:
    """Return a sentence with the site's way to reach a person; empty if it has none."""
    contact = find_contact(site, language)
    return language.say("contact", contact=contact) if contact else ""


def find_contact(site: Site, language: Language) -> str | None:
    """Return `support_url`, or the number and address of a contact page or button, or a link."""
    if site.config.support_url:
        return site.config.support_url
    pages = _contact_pages(site, language)
    for page in pages:
        links = MARKDOWN_LINK.finditer(page.body)
        phones = [link["label"] for link in links if link["target"].lower().startswith("tel:")]
        if found := [*phones[:1], *(each.text for each in find_emails(page.body)[:1])]:
            return ", ".join(found)
    buttons = (each.url for each in site.buttons if language.finds("contact", each.label))
    urls = (page.url for page in pages if page.name != FACTS_PAGE)
    direct = (unquote(urlsplit(each.url).path) for each in site.buttons if direct_link(each))
    return next(filter(None, [*buttons, *urls, ", ".join(direct)]), None)


def cached_contact(site: Site, language: Language, listing: str | None) -> str | None:
    """Return `find_contact`, anew only if the settings or the index's `listing` changed."""
    key, inputs = (site.folder, language.code), (site.config, listing)
    if listing is None or (known := _known.get(key)) is None or known[0] != inputs:
        known = _known[key] = inputs, find_contact(site, language)
    return known[1]


def is_sites_own(found: Found[object], site: Site, language: Language) -> bool:
    """True for an address on any page, a number on a contact page, and either in site.toml."""
    texts = [
        unquote(url) for url in (site.config.support_url or "", *(x.url for x in site.config.cta))
    ]
    if found.kind == "phone":
        texts += (page.body for page in _contact_pages(site, language))
        published = (each for text in texts for each in find_phones(text, site.config.region))
        return any(each.value == found.value for each in published)
    for _, file in page_files(site.pages_folder):
        with suppress(FileError, OSError):  # indexing has named it
            if str(found.value) in (text := read_text(Path(file))).casefold():
                texts.append(text)
    return any(each.value == found.value for text in texts for each in find_emails(text))


def _contact_pages(site: Site, language: Language) -> list[Page]:
    files = dict(page_files(site.pages_folder))
    names = [name for name in files if name == FACTS_PAGE or language.finds("contact", name)]
    pages = []
    for name in sorted(names, key=lambda name: (name != FACTS_PAGE, len(name), name))[:3]:
        with suppress(FileError, OSError):  # indexing has named it
            pages.append(read_page(name, Path(files[name]), cached=True))
    return pages
