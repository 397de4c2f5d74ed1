"""Adding to a page what only its data says. Where the two differ, what the visitor sees wins."""

import re
from collections import defaultdict
from dataclasses import replace
from decimal import Decimal

from cli_chat.core.text import fold
from cli_chat.crawl.html.offers import Offer, Product
from cli_chat.crawl.html.structured_data import Item, items_in, text_of
from cli_chat.crawl.html.words import pattern, words
from cli_chat.text.money import find_amounts, has_amount
from cli_chat.text.numbers import NUMBER

_SYMBOLS = {"USD": "$", "EUR": "€", "GBP": "£"}
_MAX_SECTION = 40  # blocks


def add_missing(
    markdown: str, items: list[Item], products: list[Product], language: str, *, can_buy: bool
) -> str:
    """Return the page with the answers, prices, variants and stock that its text lacks.

    `can_buy` is True if the page shows a button to buy with, which is not disabled.
    """
    questions = [item for item in items if "acceptedAnswer" in item]
    if not questions and not products:
        return markdown
    page = _Page(markdown, language)
    for question in questions:
        page.add_answer(question)
    for product in products:
        page.add_product(product, is_alone=len(products) == 1, can_buy=can_buy)
    return page.markdown()


class _Page:
    def __init__(self, markdown: str, language: str) -> None:
        self._blocks = markdown.split("\n\n") if markdown else []
        self._keys = [_key(block) for block in self._blocks]
        self._text = "".join(self._keys)
        self._numbers = {each.value.number for each in find_amounts(markdown)}
        self._words = words(language)
        self._added: defaultdict[int, list[str]] = defaultdict(list)

    def markdown(self) -> str:
        blocks = enumerate([*self._blocks, ""])
        merged = (each for at, block in blocks for each in (block, *self._added[at]))
        return "\n\n".join(filter(None, merged))

    def add_answer(self, question: Item) -> None:
        name = text_of(question.get("name"))
        place = self._keys.index(_key(name)) if name and _key(name) in self._keys else None
        following = self._blocks[place + 1 : place + 2] if place is not None else []
        if any(block[0] != "#" and not block.rstrip("*").endswith("?") for block in following):
            return
        answers = (text_of(each.get("text")) for each in items_in(question["acceptedAnswer"]))
        self._add(place, name, [text for text in answers if _key(text)[:80] not in self._text])

    def add_product(self, product: Product, *, is_alone: bool, can_buy: bool) -> None:
        place = self._place(product.name, is_alone)
        prices = {offer.price for offer in product.offers}
        if place is None and (product.drives_page or prices & self._numbers):
            return  # the cart suggests it, or the page has it under another name
        section = [] if place is None else self._section(place)
        shown = find_amounts("\n".join(section))
        agrees = any(each.value.number in prices for each in shown)
        is_stale, sample = bool(shown) and not agrees, shown[0].text if shown else ""
        refuted = set() if product.drives_page else _refuted(product, section, is_stale, can_buy)
        offers = []
        for offer in product.offers:
            is_bare = product.drives_page and not (sample or offer.currency)
            price = None if is_stale or is_bare else offer.price
            stock = "" if offer.stock in refuted else offer.stock
            offers.append(replace(offer, price=price, stock=stock))
        offset = next((at for at, block in enumerate(section) if has_amount(block)), 0)
        lines = self._lines(replace(product, offers=offers), sample, section)
        self._add(place if place is None else place + offset, product.name, lines)

    def _lines(self, product: Product, sample: str, section: list[str]) -> list[str]:
        """Return a line for each variant if they differ; or else the price, or the stock."""
        offers = product.offers
        terms = [self._terms(offer, sample) for offer in offers]
        is_known = len(set(terms)) == 1 and _key(offers[-1].variant.split(" / ")[0]) in self._text
        if len(offers) > 1 and all(offer.variant for offer in offers) and not is_known:
            pairs = zip(offers, terms, strict=True)
            return ["\n".join(f"- {product.name}, {a.variant}: {b}".rstrip(": ") for a, b in pairs)]
        if not sample and all(offer.price for offer in offers):
            is_new = _key(product.description)[:80] not in self._text
            prices = (f"{self._words['price']}: {each}" for each in dict.fromkeys(terms))
            return [product.description * is_new, *prices]
        stock, *others = {offer.stock for offer in offers}
        says_stock = pattern("sold_out_words", "in_stock_words").search
        if others or not stock or any(len(block) < 80 and says_stock(block) for block in section):
            return []
        return [f"{self._words['availability']}: {self._words[stock]}"]

    def _add(self, place: int | None, name: str, lines: list[str]) -> None:
        if any(lines):
            heading = [f"## {name}"] if place is None and name else []
            self._added[len(self._blocks) if place is None else place] += [*heading, *lines]

    def _place(self, name: str, is_alone: bool) -> int | None:
        """Return the block that names a product: its heading, or else its line of a price list."""
        key = _key(name)

        def merit(at: int) -> tuple[bool, bool, bool, bool]:
            block, other = self._blocks[at], self._keys[at]
            is_title, is_named = block.startswith("# "), bool(key) and key in other
            return (
                is_title and (is_named or other in key),
                other == key,
                is_named and (block[0] == "#" or has_amount(block)),
                is_title and is_alone and bool({*fold(name).split()} & {*fold(block).split()}),
            )

        titles = [at for at, block in enumerate(self._blocks) if block.startswith("# ")]
        naming = [at for at, other in enumerate(self._keys) if key and key in other][:20]
        best = max(naming + titles * is_alone, key=merit, default=None)
        return best if best is not None and any(merit(best)) else None

    def _section(self, place: int) -> list[str]:
        """Return a product's blocks: up to a heading that is its equal, or follows its price."""
        first, *rest = self._blocks[place : place + _MAX_SECTION]
        section, ends = [first], tuple(f"{'#' * n} " for n in range(2, first.count("#", 0, 6) + 1))
        for block in rest:
            is_priced = block[0] == "#" and (first[0] != "#" or any(map(has_amount, section)))
            if is_priced or block.startswith(ends):
                break
            section.append(block)
        return section

    def _terms(self, offer: Offer, sample: str) -> str:
        """Return an offer's price, its unit and its stock, such as `from $9 a month (in stock)`."""
        stock = self._words.get(offer.stock, "")
        if not offer.price:
            return str(stock)
        numbers = filter(None, (offer.price, offer.highest))
        prices = (self._price(number, offer.currency, sample) for number in numbers)
        text = " – ".join(prices) + f" {offer.currency}".rstrip() * (not sample)
        text = self._words["from_price"].format(text) if offer.is_lowest else text
        if offer.unit:
            text += f" {self._words['per_unit'].get(offer.unit.upper(), f'/ {offer.unit}')}"
        return f"{text} ({stock})" if stock else text

    def _price(self, number: Decimal, currency: str, sample: str) -> str:
        """Write a number as the sample price is written, or else after its currency's sign."""
        digits = f"{number:.2f}".removesuffix(".00")
        if not sample or not re.sub(NUMBER, "", sample):
            return f"{_SYMBOLS.get(currency, '')}{digits}"
        return re.sub(NUMBER, digits.replace(".", self._words["decimal_mark"]), sample, count=1)


def _refuted(product: Product, section: list[str], is_stale: bool, can_buy: bool) -> set[str]:
    """Return the states of stock that the page itself gives reason to doubt."""
    is_sold_out = pattern("sold_out_words").fullmatch
    if is_stale or any(is_sold_out(block.rpartition(": ")[2]) for block in section):
        return {"in_stock"}
    stocks = {offer.stock for offer in product.offers}
    return stocks if can_buy and stocks == {"out_of_stock"} else set()


def _key(text: str) -> str:
    """Return only a text's letters and digits, for comparing."""
    return re.sub(r"\]\([^()\s]*\)|[\W_]", "", fold(text))
