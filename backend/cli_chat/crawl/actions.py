"""Addresses that act when they are fetched: they fill a cart, change a list or log out."""

import re
from urllib.parse import parse_qsl, unquote

import httpx
from selectolax.lexbor import LexborNode

from cli_chat.crawl.html.words import pattern

ACTS = "a link that acts"

# Addresses are compared without their hyphens and underscores, in which platforms differ.
_LIST = r"(shopping)?(cart|basket|bag|wishlists?|compare|favou?rites?|warenkorb|panier|carrito)"
_VERB = r"(add|remove|delete|clear|empty|update|change)(item|product)?"
_ACTION = re.compile(
    rf"{_VERB}(to|from){_LIST}|(remove|undo)item|(customer|user)?(log|sign)(out|off)"
    r"|unsubscribe|ausloggen|d[eé]connexion|cerrarsesi[oó]n"
)
_STEP = re.compile(
    rf"/((product)?{_LIST}/(index/)?({_VERB}|\d+:\d+[\d:,]*)|{_ACTION.pattern})(\.\w+)?(/|$)"
)
_COMMAND_KEYS = ("action", "act", "do", "task", "cmd", "op", "route", "wcajax", "eddaction")
_COMMAND = re.compile(rf".*({_ACTION.pattern}|{_LIST}\W?{_VERB}|{_VERB}{_LIST}).*|{_VERB}|buynow")
# A token against forged requests, a reply form, or a command of WooCommerce's.
_ACTING_KEY = re.compile(
    rf"{_ACTION.pattern}|{_VERB}{_LIST}|(wp|ajax)?nonce|csrf(token)?|replytocom|(apply|remove)coupon"
)
_ARTICLES = re.compile(
    r"/(docs?|documentation|reference|manual|help|support|faqs?|guides?|kb|wiki|blogs?|news"
    r"|articles?|posts?|products?|hilfe|aide|ayuda)/",
    re.I,
)


def acts(key: str) -> bool:
    """True if fetching an address would do something, where a page only shows something."""
    path, _, query = re.sub("[-_]", "", key.lower()).partition("?")
    for name, value in parse_qsl(query, keep_blank_values=True):
        if _ACTING_KEY.fullmatch(name) or (name in _COMMAND_KEYS and _COMMAND.fullmatch(value)):
            return True
    step = _STEP.search(path := unquote(path))
    return step is not None and not is_article(path[: step.start() + 1])


def is_action_link(link: LexborNode, label: str, target: httpx.URL) -> bool:
    """True if a link's markup or its label says that it acts, whatever its address."""
    method = link.attrs.get("data-method") or link.attrs.get("data-turbo-method") or "get"
    if method.lower() != "get":
        return True
    is_labelled = pattern("action_words").fullmatch(label) is not None
    return is_labelled and (bool(target.query) or not is_article(target.path))


def is_article(path: str) -> bool:
    """True for a path such as `/help/log-out`, whose page only tells of what its name says."""
    return _ARTICLES.search(path) is not None
