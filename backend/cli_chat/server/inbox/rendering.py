"""Render the inbox's templates. Only the bot's replies are Markdown; all else stays text."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from starlette.responses import HTMLResponse

from cli_chat.app.report.html import TEMPLATES, environment
from cli_chat.app.review.queue import LABELS, explain
from cli_chat.core.text import CITATION, printable, shorten
from cli_chat.text.markdown import plain_text

_OWN = Path(__file__).with_name("templates")
_MARK = re.compile(rf" ?{CITATION.pattern}(?!\()")
_SCHEMES = ("https://", "http://", "mailto:", "tel:")


def render(template: str, status: int = 200, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(**values), status)


@cache
def security_headers() -> dict[str, str]:
    style = b64encode(sha256(_style().encode()).digest()).decode()
    return {
        "Content-Security-Policy": (
            f"default-src 'none'; style-src 'sha256-{style}'; img-src data:; "
            "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
        ),
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "X-Frame-Options": "DENY",
        "X-Robots-Tag": "noindex",
    }


@cache
def _style() -> str:
    files = (TEMPLATES / "report.css", _OWN / "inbox.css")
    return "\n".join(path.read_text("utf-8") for path in files)


@cache
def _templates() -> Environment:
    templates = environment(_OWN)
    templates.globals.update(style=Markup(_style()), labels=LABELS, explain=explain)
    templates.filters.update(reply=_reply, brief=_brief, quoted=_quoted)
    templates.tests.update(found_by=lambda turn, search: search.finds(turn))
    return templates


class _Replies(MarkdownIt):
    def validateLink(self, url: str) -> bool:  # noqa: N802
        return url.strip().lower().startswith(_SCHEMES)


@cache
def _markdown() -> MarkdownIt:
    options = {"html": False, "breaks": True}
    markdown = _Replies("commonmark", options).enable(["table", "strikethrough"])
    markdown.add_render_rule("image", lambda _self, tokens, at, *_: str(escape(tokens[at].content)))
    return markdown


def _reply(text: str) -> Markup:
    """Return a reply as HTML that loads nothing, and adds no heading to the page's outline."""
    markdown = _markdown()
    tokens = markdown.parse(_unmarked(printable(text)))
    for token in tokens:
        token.attrs.pop("style", None)
        if token.type.startswith("heading"):
            token.tag = "p"
    return Markup(markdown.renderer.render(tokens, markdown.options, {}))


def _brief(text: str, width: int = 260) -> str:
    return shorten(plain_text(_unmarked(text)), width)


def _unmarked(reply: str) -> str:
    """Drop the citation marks, whose numbers mean nothing without the passages."""
    return _MARK.sub("", reply)


def _quoted(contact: str) -> str:
    return quote(contact, safe="@+")
