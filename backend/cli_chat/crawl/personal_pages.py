"""Pages that speak to one visitor: a cart, an account, or the thanks after an order or a form.

A name alone proves nothing, since `/cart` may hire out golf carts and `/thanks` may list sponsors.
The text must also speak of the visitor's own cart, session or order.
"""

import re
from urllib.parse import unquote

from cli_chat.crawl.actions import is_article
from cli_chat.crawl.html.document import Document
from cli_chat.crawl.html.words import pattern
from cli_chat.site.pages import Page
from cli_chat.text.links import MARKDOWN_LINK
from cli_chat.text.money import has_amount

CART = "a cart or checkout page"
ACCOUNT = "an account page"
THANKS = "a thank-you page"

_MAX_SHORT_PAGE = 1_000
_OPENING = 400
_MAX_ONE_LINE = 150
_MAX_BARE_TEXT = 40
_MAX_OTHER_WORDS = 3

# The classes that WooCommerce, Shopify, Magento and Easy Digital Downloads give to <body>.
_PLATFORM_CLASSES = {
    THANKS: r"woocommerce-order-received|checkout-onepage-success|edd-success",
    CART: r"woocommerce-(cart|checkout|wishlist)|template-cart|checkout-\w+-index|edd-checkout",
    ACCOUNT: r"woocommerce-account|template-customers-[\w-]+|customer-account-\w+",
}
# A product's page may also hold a cart or a checkout.
_OTHER_CLASSES = {"home", "single", "archive", "template-product", "template-collection"}
_HEADING = re.compile(r"^#+ (.*)", re.M)
_MAIN_HEADING = re.compile(r"^# (.*)", re.M)
_EXPLAINS = re.compile(r"^#+ .*\?$|^1\. ", re.M)


def personal_kind(path: str, page: Page | Document) -> str | None:
    """Return which kind of personal page this is, as the reason to skip it, or None."""
    path = "/" + unquote(path).strip("/")
    if re.fullmatch(r"/(index\.\w+)?", path):
        return None
    if isinstance(page, Page):
        is_post, has_password = bool(page.date), False
    elif not _OTHER_CLASSES.isdisjoint(page.classes):
        return None
    elif kind := _marked_by_platform(page.classes):
        return kind
    else:
        is_post, has_password = bool(page.published), page.has_password
    if is_post or is_article(path):
        return None
    return _Signs(path, page.title, page.body).kind(has_password)


def _marked_by_platform(classes: list[str]) -> str | None:
    marks = ((kind, each) for kind in _PLATFORM_CLASSES for each in classes)
    return next((kind for kind, each in marks if re.fullmatch(_PLATFORM_CLASSES[kind], each)), None)


class _Signs:
    def __init__(self, path: str, title: str, markdown: str) -> None:
        self._steps = [_words(step.partition(".")[0]) for step in re.split("[/?=&]", path)]
        heading = _MAIN_HEADING.search(markdown) or _HEADING.search(markdown, 0, _OPENING)
        self._headlines = [*re.split(r" [|–—·-] ", title), *(heading.groups() if heading else ())]
        self._text = MARKDOWN_LINK.sub(r"\1", markdown[: 20 * _MAX_SHORT_PAGE])

    def kind(self, has_password: bool) -> str | None:
        if self._is_thanks():
            return THANKS
        if self._is_page_of("cart_page_words", "cart_state_words"):
            return CART
        asks_for_password = has_password and not has_amount(self._text)
        is_account = self._is_page_of(
            "account_page_words", "account_state_words", asks_for_password
        )
        return ACCOUNT if is_account and not _EXPLAINS.search(self._text) else None

    def _is_page_of(self, names: str, states: str, has_form: bool = False) -> bool:
        in_path = any(map(pattern(names).fullmatch, self._steps))
        in_headline = any(pattern(names).fullmatch(_words(each)) for each in self._headlines)
        if has_amount(self._text) and not (in_path and in_headline):
            return False  # something is for sale, beside a cart that the theme always shows
        text = self._telling_part(in_path, in_headline)
        rest = _HEADING.sub("", self._text).strip()
        is_bare = in_path and in_headline and len(rest) < _MAX_BARE_TEXT and not has_amount(rest)
        is_short_form = has_form and text == self._text
        return is_bare or is_short_form or pattern(states).search(text) is not None

    def _is_thanks(self) -> bool:
        names = pattern("thanks_page_words", "cart_page_words")
        in_path = any(
            names.fullmatch(s) or pattern("thank_you_words").search(s) for s in self._steps
        )
        in_headline = any(map(_announces, self._headlines))
        text = self._telling_part(in_path, in_headline)
        is_bare = in_path and in_headline and len(_HEADING.sub("", text).strip()) < _MAX_BARE_TEXT
        # "We have successfully placed 90 pupils" confirms nothing to the visitor.
        is_to_visitor = len(text) < _MAX_ONE_LINE or pattern("you_words").search(text)
        confirms = pattern("confirmation_words", "outcome_words").search(text)
        return is_bare or bool(is_to_visitor and confirms)

    def _telling_part(self, in_path: bool, in_headline: bool) -> str:
        """Return all of a short page that is named once, or the opening of one named twice."""
        if (in_path or in_headline) and len(self._text) <= _MAX_SHORT_PAGE:
            return self._text
        return self._text[:_OPENING] if in_path and in_headline else ""


def _announces(headline: str) -> bool:
    """True for "Thank you!" or "Your order is confirmed", but not for a question about that."""
    words = _words(headline)
    if pattern("thank_you_words").match(words) or pattern("thanks_page_words").fullmatch(words):
        return True
    rest, found = pattern("confirmation_words").subn("", words)
    return found > 0 and len(rest.split()) < _MAX_OTHER_WORDS and not headline.endswith("?")


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", text))
