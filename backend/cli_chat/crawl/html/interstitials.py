"""Screens that a server shows in place of a page: challenges, log-ins and maintenance notices."""

import re

from selectolax.lexbor import LexborHTMLParser

from cli_chat.crawl.html.words import pattern
from cli_chat.text.money import has_amount

_MAX_SCREEN = 900
_MAX_NOTICE = 300
_MAX_HEADLINE_REST = 4
_MAX_BARE_TEXT = 30
# What the challenges of bot-protection services have, and the pages that they protect do not.
_CHALLENGE = (
    "#challenge-form, #challenge-running, #challenge-stage, #challenge-error-text, #cf-wrapper,"
    "#cf-please-wait, .cf-browser-verification, #px-captcha, #anubis_challenge,"
    "iframe[src*='captcha-delivery.com'], iframe[src*='_Incapsula_Resource'],"
    "meta[content*='/sgcaptcha/'], form[action*='validateCaptcha'], #challenge-container,"
    "#sec-if-cpt-container"
)
_CAPTCHA = ".g-recaptcha, .h-captcha, .cf-turnstile"
_MAINTENANCE = "body[class*=maintenance-mode], body#error-page, link[href*='/plugins/maintenance/']"


def interstitial(
    tree: LexborHTMLParser, title: str, markdown: str, has_password: bool
) -> str | None:
    """Return the kind of screen that stands in for the page, or None for a real page.

    `has_password` is whether the page's own part, not its header or a dialog, asks for one.
    """
    if len(markdown) > 5 * _MAX_SCREEN:
        return None
    text = re.sub(r"\[[^\[\]]*\]\([^()\s]*\)", "", markdown)
    if len(text) > _MAX_SCREEN or has_amount(text):
        return None
    headings = re.findall(r"(?m)^#+ (.*)", markdown)
    headlines = [*re.split(r" [|–—·-] ", title), *(headings[:1] or text.split("\n")[:1])]
    is_bare = len(re.sub(r"(?m)^#.*|\s", "", text)) < _MAX_BARE_TEXT
    only_captcha = (
        is_bare and tree.css_first(_CAPTCHA) and not tree.css_first("textarea, [type=email]")
    )
    if tree.css_first(_CHALLENGE) or only_captcha or _is_challenge(headlines, text):
        return "a bot challenge"
    names_login = any(_is_about("login_words", headline) for headline in headlines)
    asks_only_that = len(text) < 200 and len(headings) < 2 and pattern("login_words").search(text)
    if (has_password and (names_login or is_bare or asks_only_that)) or (
        names_login and is_bare and tree.css_first("form, button")
    ):
        return "a log-in screen"
    if tree.css_first(_MAINTENANCE) or _is_maintenance(headlines, text, is_bare):
        return "a maintenance screen"
    return None


def _is_challenge(headlines: list[str], text: str) -> bool:
    phrases = _phrases(f"{' '.join(headlines)} {text}", "challenge_words")
    if any(_is_about("challenge_words", headline) for headline in headlines):
        return len(phrases) > 1 or len(text) < _MAX_NOTICE / 2
    return len(phrases) > 1 and len(text) < _MAX_NOTICE


def _is_maintenance(headlines: list[str], text: str, is_bare: bool) -> bool:
    """True for a maintenance notice. A hint such as "Coming soon" is not enough alone."""
    phrases = _phrases(f"{' '.join(headlines)} {text}", "maintenance_words", "outage_hint_words")
    is_short = len(text) < _MAX_NOTICE
    if any(_is_about("maintenance_words", headline) for headline in headlines):
        return is_short or len(phrases) > 1
    if any(_is_about("outage_hint_words", headline) for headline in headlines):
        return is_bare or len(phrases) > 1 or bool(is_short and pattern("site_words").search(text))
    return is_short and (len(phrases) > 2 or bool(phrases and pattern("site_words").search(text)))


def _phrases(text: str, *keys: str) -> set[str]:
    return {phrase.lower() for phrase in pattern(*keys).findall(text)}


def _is_about(key: str, headline: str) -> bool:
    rest, found = pattern(key).subn("", headline)
    return found > 0 and len(re.findall(r"[\w'’.]{2,}", rest)) <= _MAX_HEADLINE_REST
