"""Reading one HTML document: its text, its links and what it says about itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import httpx

from cli_chat.core import limits
from cli_chat.core.text import printable
from cli_chat.crawl.frames import take_frames
from cli_chat.crawl.html import contacts, structured_data
from cli_chat.crawl.html.additions import add_missing
from cli_chat.crawl.html.cards import lead_cards, title_cards
from cli_chat.crawl.html.cascade import apply_styles
from cli_chat.crawl.html.choices import write_choices
from cli_chat.crawl.html.clutter import remove_clutter, remove_controls
from cli_chat.crawl.html.comments import is_forum_thread, remove_comments
from cli_chat.crawl.html.controls import Controls, title_panels
from cli_chat.crawl.html.css import Stylesheet
from cli_chat.crawl.html.ctas import Button
from cli_chat.crawl.html.facts import Fact
from cli_chat.crawl.html.icons import spell_out_marks
from cli_chat.crawl.html.interstitials import interstitial
from cli_chat.crawl.html.links import BOT_NAME, Links, robots_directives
from cli_chat.crawl.html.logos import name_logos
from cli_chat.crawl.html.markdown import to_markdown
from cli_chat.crawl.html.offers import find_products
from cli_chat.crawl.html.parsing import ParsedHtml, attribute, build_tree, parse_html
from cli_chat.crawl.html.prices import label_billing_periods, mark_footnotes, write_prices
from cli_chat.crawl.html.published import publication_date
from cli_chat.crawl.html.scripted import run_loading
from cli_chat.crawl.html.tables import unwrap_layout_tables
from cli_chat.crawl.html.tree import Node
from cli_chat.crawl.html.visibility import main_path, remove_hidden
from cli_chat.crawl.html.words import pattern
from cli_chat.crawl.results import EmptyPageError, UnusableError
from cli_chat.site.config import primary_language
from cli_chat.site.locales import Locales
from cli_chat.site.pages import Page

__all__ = ["Document", "ParsedHtml", "parse_html", "read_document", "read_html"]

_REFRESH = re.compile(r"(\d{1,9})[\d.]*\s*[;,]\s*(?:url\s*=\s*)?['\"]?([^'\"]+)", re.I)
_MAX_REFRESH_SECONDS = 10  # a later one ends a session or turns a slide; it is no redirect
_MAX_PAGE_FACTS = 80
_MIN_SAMPLE = 60  # characters; a word or two looks like any language


@dataclass(frozen=True, slots=True)
class Document:
    title: str
    site_title: str | None
    language: str | None
    published: date | None
    body: str
    links: list[httpx.URL]
    frames: dict[httpx.URL, str]
    """The heading of each frame that a visitor sees."""
    buttons: list[Button]
    canonical: httpx.URL | None
    redirects: bool
    """True if a meta refresh leads away, to `refresh` if that is a web address."""
    refresh: httpx.URL | None
    robots: frozenset[str]
    classes: list[str]
    has_password: bool
    has_scripts: bool
    is_forum_thread: bool
    facts: list[Fact]
    notices: list[str]
    """Whole sentences that name the page."""
    interstitial: str | None
    """The screen that stands in for the page, such as `a bot challenge`."""

    def page(self, name: str, url: str | None) -> Page:
        """Return the page to save. Raises UnusableError if there is none."""
        if self.is_forum_thread:
            raise UnusableError("a forum thread, which readers wrote", permanent=True)
        is_waiting = len(self.body) < 120 and pattern("loading_words").search(self.body)
        if self.has_scripts and (not self.body or is_waiting):
            raise EmptyPageError("empty without JavaScript")
        if not self.body:
            raise EmptyPageError("no text")
        return Page(name, self.title or name, self.body, url, self.language, self.published)


def read_html(content: bytes | str, url: httpx.URL, content_type: str | None = None) -> Document:
    """Parse and read a page without its linked style sheets."""
    return read_document(parse_html(content, url, content_type), {})


def read_document(parsed: ParsedHtml, stylesheets: Mapping[httpx.URL, Stylesheet]) -> Document:
    """Read a page with the sheets that were loaded. Raises UnusableError if it is too deep."""
    return _Reader(parsed).read(stylesheets)


class _Reader:
    def __init__(self, parsed: ParsedHtml) -> None:
        self._parsed = parsed
        self._tree = parsed.tree
        self._links = Links(parsed.base)
        self._source = str(parsed.url) if parsed.url.host else ""
        self._notices: list[str] = []
        self._facts: list[Fact] = []
        self._frames: dict[httpx.URL, str] = {}
        self._items = self._json_ld()
        self._body, self._nodes = build_tree(parsed.tree)

    def read(self, stylesheets: Mapping[httpx.URL, Stylesheet]) -> Document:
        tree, body = self._tree, self._body
        self._load(stylesheets)
        kept = main_path(body)
        in_comments = {each for part in remove_comments(body, kept) for each in part.find_all("a")}
        heading = tree.css_first("title:not(svg *)") or tree.css_first("h1")
        title = printable(" ".join(heading.text().split()))[:300] if heading else ""
        declared = self._meta("html", "lang") or self._meta("meta[http-equiv=content-language i]")
        sample = body.text if body.size > _MIN_SAMPLE else ""
        language = Locales().of_page(sample, primary_language(declared), "en")
        published = publication_date(self._parsed, self._items)
        text, has_password = self._text(kept, language)
        self._facts += [] if published else contacts.shown_hours(text, self._source)
        self._facts += structured_data.facts_in(self._items, self._source, language)
        if site_title := self._meta("meta[property='og:site_name']"):
            self._facts.append(Fact("name", site_title, "", self._source, "frame"))
        links, buttons = self._links.collect(tree, lambda at: self._nodes.get(at) in in_comments)
        canonical = self._meta("link[rel=canonical i]", "href")
        refresh = _REFRESH.match(self._meta("meta[http-equiv=refresh i]:not(noscript *)"))
        redirects = refresh and int(refresh[1]) <= _MAX_REFRESH_SECONDS
        moved = self._links.resolve(refresh[2]) if refresh and redirects else None
        robots = tree.css(f"meta[name=robots i], meta[name={BOT_NAME} i]")
        return Document(
            title=title,
            site_title=site_title or None,
            language=language if declared else None,
            published=published,
            body=text,
            links=links,
            frames=self._frames,
            buttons=buttons,
            canonical=self._links.resolve(canonical) if canonical else None,
            redirects=bool(redirects) and moved != self._parsed.url,
            refresh=moved,
            robots=robots_directives(attribute(meta, "content") for meta in robots),
            classes=self._meta("body", "class").split(),
            has_password=has_password,
            has_scripts=tree.css_first("script, noscript") is not None,
            is_forum_thread=is_forum_thread(self._parsed, self._items),
            facts=[
                replace(fact, value=printable(fact.value), label=printable(fact.label))
                for fact in list(dict.fromkeys(self._facts))[:_MAX_PAGE_FACTS]
            ],
            notices=list(dict.fromkeys(self._notices)),
            interstitial=interstitial(tree, title, text, has_password),
        )

    def _load(self, stylesheets: Mapping[httpx.URL, Stylesheet]) -> None:
        """Apply the style sheets, and what scripts would do as the page loads."""
        for source in self._parsed.styles:
            self._notices += source.notices if isinstance(source, Stylesheet) else ()
        if not apply_styles(self._tree, self._nodes, self._parsed.styles, stylesheets):
            self._notices.append(
                f"The style sheets of {self._parsed.url} take more than "
                f"{limits.STYLE_MATCH_STEPS:,} steps to apply, so some rules were not used."
            )
        scripts = self._tree.css("script:not([src], [type])")
        run_loading(self._body, (script.text() for script in scripts))

    def _text(self, kept: set[Node], language: str) -> tuple[str, bool]:
        """Return the page's own text, and whether that part of the page asks for a password."""
        body, frame, controls = self._body, Node("body"), Controls(self._body)
        remove_hidden(body, controls, kept)
        self._frames = take_frames(body, self._links.resolve)
        can_buy = write_choices(body, language)
        title_panels(body, controls)
        for part in remove_clutter(body, kept):
            part.tag = "div"
            frame.append(part)
        fields = body.find_all("input") if self._tree.css_first("[type=password]") else ()
        has_password = any(each.get("type") == "password" for each in fields)
        in_frame, in_body = contacts.marked_up(frame), contacts.marked_up(body)
        contacts.scope_headings(frame)
        frame_text, text = self._markdown(frame, language), self._markdown(body, language)
        self._facts += contacts.frame_facts(in_frame, frame_text, self._source)
        self._facts += contacts.page_facts(in_body, text, self._source)
        products = find_products(self._tree, self._items)
        text = add_missing(text, self._items, products, language, can_buy=can_buy)
        return printable(text), has_password

    def _markdown(self, root: Node, language: str) -> str:
        if self._tree.css_first("table"):
            unwrap_layout_tables(root)
        mark_footnotes(root)
        if write_prices(root, language):
            label_billing_periods(root, language)
        spell_out_marks(root, language)
        remove_controls(root)
        name_logos(root)
        title_cards(root)
        if root is self._body:
            lead_cards(root)
        return to_markdown(root, self._links.markdown_target)

    def _json_ld(self) -> list[structured_data.Item]:
        scripts = self._tree.css("script[type^='application/ld+json' i]")
        items, problems = structured_data.read_json_ld(script.text() for script in scripts)
        block = f"A JSON-LD block of {self._parsed.url}"
        self._notices += (f"{block} {problem}, so it was not used." for problem in problems)
        return items

    def _meta(self, selector: str, name: str = "content") -> str:
        node = self._tree.css_first(selector)
        return " ".join(printable(attribute(node, name)).split()) if node else ""
