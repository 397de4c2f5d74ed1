"""Reading one HTML document: its text, its links and what it says about itself."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date

import httpx

from cli_chat.core import limits
from cli_chat.core.text import printable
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
from cli_chat.crawl.html.tables import find_tables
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
    buttons: list[Button]
    canonical: httpx.URL | None
    redirects: bool
    """By a meta refresh, to `refresh` if that is a web address."""
    refresh: httpx.URL | None
    robots: frozenset[str]
    has_scripts: bool
    is_forum_thread: bool
    facts: list[Fact]
    notices: list[str]
    """Each a whole sentence that names the page."""
    interstitial: str | None
    """If a screen stands in for the page: `a bot challenge`, `a log-in screen` or the like."""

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
    """Both steps at once, without the linked style sheets."""
    return read_document(parse_html(content, url, content_type), {})


def read_document(parsed: ParsedHtml, stylesheets: Mapping[httpx.URL, Stylesheet]) -> Document:
    """`stylesheets` holds those that could be had, with their imports.

    Raises UnusableError for a page that is nested past the limit.
    """
    return _Reader(parsed).read(stylesheets)


class _Reader:
    def __init__(self, parsed: ParsedHtml) -> None:
        self._parsed = parsed
        self._tree = parsed.tree
        self._links = Links(parsed.base)
        self._source = str(parsed.url) if parsed.url.host else ""
        self._notices: list[str] = []
        self._facts: list[Fact] = []

    def read(self, stylesheets: Mapping[httpx.URL, Stylesheet]) -> Document:
        tree, url = self._tree, self._parsed.url
        body, nodes = self._styled_body(stylesheets)
        kept = main_path(body)
        comments = {each for part in remove_comments(body, kept) for each in part.find_all("a")}
        heading = tree.css_first("title:not(svg *)") or tree.css_first("h1")
        title = printable(" ".join(heading.text().split()))[:300] if heading else ""
        declared = self._meta("html", "lang") or self._meta("meta[http-equiv=content-language i]")
        sample = body.text if body.size > _MIN_SAMPLE else ""
        wording = Locales().of_page(sample, primary_language(declared), "en")
        language = declared and wording
        items = self._json_ld()
        published = publication_date(self._parsed, items)
        text, has_password = self._text(body, kept, items, wording)
        self._facts += [] if published else contacts.shown_hours(text, self._source)
        self._facts += structured_data.facts_in(items, self._source, wording)
        site_title = self._meta("meta[property='og:site_name']")
        if site_title:
            self._facts.append(Fact("name", site_title, "", self._source, "frame"))
        links, buttons = self._links.collect(tree, lambda link: nodes.get(link.mem_id) in comments)
        canonical = self._meta("link[rel=canonical i]", "href")
        refresh = _REFRESH.match(self._meta("meta[http-equiv=refresh i]:not(noscript *)"))
        redirects = refresh and int(refresh[1]) <= _MAX_REFRESH_SECONDS
        moved = self._links.resolve(refresh[2]) if refresh and redirects else None
        robots = tree.css(f"meta[name=robots i], meta[name={BOT_NAME} i]")
        return Document(
            title=title,
            site_title=site_title or None,
            language=language or None,
            published=published,
            body=text,
            links=links,
            buttons=buttons,
            canonical=self._links.resolve(canonical) if canonical else None,
            redirects=bool(redirects) and moved != url,
            refresh=moved,
            robots=robots_directives(attribute(meta, "content") for meta in robots),
            has_scripts=tree.css_first("script, noscript") is not None,
            is_forum_thread=is_forum_thread(self._parsed, items),
            facts=[
                replace(fact, value=printable(fact.value), label=printable(fact.label))
                for fact in list(dict.fromkeys(self._facts))[:_MAX_PAGE_FACTS]
            ],
            notices=list(dict.fromkeys(self._notices)),
            interstitial=interstitial(tree, title, text, has_password),
        )

    def _styled_body(
        self, stylesheets: Mapping[httpx.URL, Stylesheet]
    ) -> tuple[Node, dict[int, Node]]:
        root, styles = self._tree.root, self._parsed.styles
        body, nodes = build_tree(root) if root else (Node("body"), {})
        for source in styles:
            self._notices += source.notices if isinstance(source, Stylesheet) else ()
        if not apply_styles(self._tree, nodes, styles, stylesheets):
            self._notices.append(
                f"The style sheets of {self._parsed.url} take more than "
                f"{limits.STYLE_MATCH_STEPS:,} steps to apply, so some rules were not used."
            )
        run_loading(body, (script.text() for script in self._tree.css("script:not([src], [type])")))
        return body, nodes

    def _text(
        self, body: Node, kept: set[Node], items: list[structured_data.Item], language: str
    ) -> tuple[str, bool]:
        """The page's own text, and whether that part of the page asks for a password."""
        controls = Controls(body)
        remove_hidden(body, controls, kept)
        can_buy = write_choices(body, language)
        title_panels(body, controls)
        frame = Node("body")
        for part in remove_clutter(body, kept):
            part.tag = "div"
            frame.append(part)
        has_password = any(each.get("type") == "password" for each in body.find_all("input"))
        marked = contacts.marked_up(frame)
        contacts.scope_headings(frame)
        self._facts += contacts.frame_facts(
            marked, self._markdown(frame, language, is_frame=True), self._source
        )
        marked = contacts.marked_up(body)
        text = self._markdown(body, language)
        self._facts += contacts.page_facts(marked, text, self._source)
        products = find_products(self._tree, items)
        return printable(
            add_missing(text, items, products, language, can_buy=can_buy)
        ), has_password

    def _markdown(self, root: Node, language: str, *, is_frame: bool = False) -> str:
        find_tables(root)
        mark_footnotes(root)
        if write_prices(root, language):
            label_billing_periods(root, language)
        spell_out_marks(root, language)
        remove_controls(root)
        name_logos(root)
        title_cards(root)
        if not is_frame:
            lead_cards(root)
        return to_markdown(root, self._links.markdown_target)

    def _json_ld(self) -> list[structured_data.Item]:
        scripts = self._tree.css("script[type^='application/ld+json' i]")
        items, problems = structured_data.read_json_ld(script.text() for script in scripts)
        for problem in problems:
            self._notices.append(
                f"A JSON-LD block of {self._parsed.url} {problem}, so it was not used."
            )
        return items

    def _meta(self, selector: str, name: str = "content") -> str:
        node = self._tree.css_first(selector)
        return " ".join(printable(attribute(node, name)).split()) if node else ""
