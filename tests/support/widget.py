"""A small site with the widget, and a visitor who uses it in a browser."""

from http.server import BaseHTTPRequestHandler

import httpx
from axe_playwright_python.sync_playwright import Axe

SITE = """
title = "Crumb & <Co>"
greeting = "Welcome to the **bakery**."
support_url = "https://crumb.example/help"

[[cta]]
label = "Book a tasting"
url = "https://crumb.example/tasting"

[[cta]]
label = "Call us"
url = "tel:+14155552671"
"""
# The site goes into the prompt whole and in order, so a scripted model cites the bread as [2].
FILES = {
    "site.toml": SITE,
    "pages/bread.md": "---\nurl: https://crumb.example/bread\ntitle: Our <i>bread</i>\n---\n"
    "A rye loaf costs $6.",
    "pages/contact.md": "# Contact\n\nCall [+1 415 555 2671](tel:+14155552671).",
    "answers/cards.md": "---\nquestion: Do you take cards?\n---\nYes, all of them.",
}
QUESTION = "What does a rye loaf cost?"
DESKTOP, PHONE = {"width": 800, "height": 700}, {"width": 320, "height": 568}

HOST_PAGE = """<!doctype html><html lang="en"><title>Crumb</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="/icon"><link rel="stylesheet" href="/page.css">
<main><h1>Crumb</h1><a href="/other">Another page</a></main>
<script src="{server}/widget.js" async></script>"""
HOST_STYLES = """html { font-size: 4px } h1, a { font-size: 30px }
body > :not(main), button, dialog, p { display: none !important; color: red !important }
body { text-transform: uppercase; letter-spacing: 5px }"""
HOST_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self'; script-src {server}; "
    "connect-src {server}; require-trusted-types-for 'script'"
)


class HostPage(BaseHTTPRequestHandler):
    """A company's site, with a strict policy and styles that would wreck the widget."""

    def do_GET(self):
        is_css = self.path.endswith(".css")
        body = HOST_STYLES if is_css else HOST_PAGE.format(server=self.server.chat_url)
        self.send_response(200)
        self.send_header("Content-Type", "text/css" if is_css else "text/html")
        self.send_header("Content-Security-Policy", HOST_POLICY.format(server=self.server.chat_url))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class Visitor:
    def __init__(self, page):
        self.page = page
        self.launcher = page.locator(".launcher")
        self.panel = page.get_by_role("dialog")
        self.field = page.get_by_role("textbox")
        self.status = page.get_by_role("status")
        self.questions = page.locator(".visitor .bubble")
        self.replies = page.locator(".bot:has(.thumbs)")
        """Those that have ended."""

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def send(self, text):
        self.field.fill(text)
        self.field.press("Enter")

    def ask(self, text):
        """Sends a message, and gives its reply."""
        reply = self.replies.nth(self.replies.count())
        self.send(text)
        reply.wait_for()
        return reply

    @property
    def token(self):
        return self.page.evaluate("JSON.parse(Object.values(localStorage)[0]).token")

    def violations(self):
        found = Axe().run(self.page).response["violations"]
        return [(rule["id"], node["html"]) for rule in found for node in rule["nodes"]]


def stored_queries(servers, visitor):
    turns = httpx.get(f"{servers.url}/api/conversations/{visitor.token}").json()["turns"]
    return [turn["query"] for turn in turns]


def links(locator):
    return locator.locator("a").evaluate_all("all => all.map((a) => [a.textContent, a.href])")
