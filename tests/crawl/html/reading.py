"""Reading a piece of markup, for the tests of this folder."""

import json

import httpx

from cli_chat.crawl.html.css import parse_stylesheet
from cli_chat.crawl.html.document import parse_html, read_document

URL = httpx.URL("https://acme.example/en/page")


def read(html, css="", url=URL):
    sheet = url.join("/site.css")
    parsed = parse_html(f'<!doctype html><link rel=stylesheet href="{sheet}">{html}'.encode(), url)
    return read_document(parsed, {sheet: parse_stylesheet(css.encode(), sheet)})


def json_ld(data):
    text = data if isinstance(data, str) else json.dumps(data)
    return f"<script type=application/ld+json>{text}</script>"


def lines(html, css=""):
    return [line for line in read(html, css).body.split("\n") if line]
