"""What a page's data says that it sells: from JSON-LD, WooCommerce, Shopify and meta tags."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from cli_chat.core import limits
from cli_chat.crawl.html.parsing import attribute
from cli_chat.crawl.html.structured_data import Item, is_current, items_in, text_of, type_of
from cli_chat.text.numbers import NUMBER, read_number

_STOCK = dict.fromkeys(("instock", "limitedavailability", "onlineonly"), "in_stock")
_STOCK |= dict.fromkeys(("outofstock", "soldout", "oos"), "out_of_stock")
_STOCK |= dict.fromkeys(("preorder", "presale"), "pre_order")
_STOCK |= {"backorder": "back_order", "discontinued": "discontinued"}
_OTHER_PRICE = re.compile(r"Strikethrough|ListPrice|SRP|Invoice|Minimum")
_SHOPIFY_META = re.compile(r'var meta = (?=\{"product")')
_MAX_OFFERS = 100


@dataclass(frozen=True, slots=True)
class Offer:
    variant: str = ""
    """Such as `Large / Blue`; empty for a product that has only one."""
    price: Decimal | None = None
    highest: Decimal | None = None
    """The upper end of a range of prices."""
    is_lowest: bool = False
    currency: str = ""
    unit: str = ""
    """What the price is for: a UN/CEFACT code such as `MON`, or the site's own word."""
    stock: str = ""
    """A key of the locales' `[reading]` table, such as `in_stock`; empty if unknown."""
    identifier: str = ""


@dataclass(frozen=True, slots=True)
class Product:
    name: str
    offers: list[Offer]
    description: str = ""
    drives_page: bool = False
    """True if the page's scripts show this data. JSON-LD is only for search engines."""


def find_products(tree: LexborHTMLParser, items: list[Item]) -> list[Product]:
    """Return each product once. The platform's own data comes before JSON-LD."""
    variants = {id(each) for item in items for each in items_in(item.get("hasVariant"))}
    described = [_from_json_ld(item) for item in items if id(item) not in variants]
    described = [product for product in described if product.offers]
    heading = tree.css_first(".product_title") or tree.css_first("main h1") or tree.css_first("h1")
    title = text_of(heading.text()) if heading else ""
    platform = [*_from_woocommerce(tree, title), *_from_shopify(tree, title, described)]
    tags = tree.css("[itemprop=availability], meta[property$=':availability']")
    stocks = {_stock(attribute(tag, "href") or attribute(tag, "content")) for tag in tags}
    if len(stocks) == 1 and len(described) < 2:
        first, stock = described[0] if described else Product(title, [Offer()]), stocks.pop()
        offers = [replace(each, stock=each.stock or stock) for each in first.offers]
        described = [replace(first, offers=offers)]
    products: dict[object, Product] = {}
    for product in (*platform, *described):
        products.setdefault(product.name.casefold() or id(product), product)
    return list(products.values())


def _from_json_ld(item: Item) -> Product:
    name, offers = text_of(item.get("name")), []
    for variant in items_in(item.get("hasVariant")) or [item]:
        label = text_of(variant.get("name")).removeprefix(name).strip(" -–,:")
        label = label or " / ".join(
            filter(None, (text_of(variant.get(k)) for k in ("color", "size")))
        )
        own = [variant] if type_of(variant) == "Offer" else items_in(variant.get("offers"))
        for offer in (each for outer in own for each in items_in(outer.get("offers")) or [outer]):
            named = text_of(offer.get("name")).removeprefix(name).strip(" -–,:")
            offers.append(_offer(offer, named or label * (variant is not item)))
    known = [offer for offer in offers if offer.price or offer.stock]
    return Product(name, known[:_MAX_OFFERS], text_of(item.get("description")))


def _offer(offer: Item, variant: str) -> Offer:
    """Read a schema.org offer. Its price is the one that is valid today for any buyer."""
    specifications = (
        each
        for each in items_in(offer.get("priceSpecification"))
        if is_current(each) and not _OTHER_PRICE.search(text_of(each.get("priceType")))
        if "validForMemberTier" not in each and not re.search("Charge", type_of(each))
    )
    terms = {**next(specifications, {}), **{k: v for k, v in offer.items() if v is not None}}
    low = _number(terms.get("lowPrice") or terms.get("minPrice"))
    high = _number(terms.get("highPrice") or terms.get("maxPrice"))
    price = low or _number(terms.get("price"))
    stock = _stock(text_of(offer.get("availability")))
    if price == 0 or stock == "discontinued" or not is_current(offer):  # 0 stands for "ask us"
        return Offer(variant, stock=stock if stock != "in_stock" else "")
    per = next(iter(items_in(terms.get("referenceQuantity"))), terms)
    unit = text_of(per.get("unitCode") or per.get("unitText") or terms.get("billingDuration"))
    if (count := _number(per.get("value"))) and count != 1:
        unit = f"{count} {text_of(per.get('unitText')) or unit}"
    currency = text_of(terms.get("priceCurrency"))
    identifier = text_of(offer.get("url")).partition("variant=")[2]
    highest = high if high != price else None
    return Offer(variant, price, highest, bool(low and not high), currency, unit, stock, identifier)


def _from_woocommerce(tree: LexborHTMLParser, title: str) -> Iterator[Product]:
    if not (form := tree.css_first("[data-product_variations]")):
        return
    names = {
        (attribute(select, "name"), attribute(option, "value")): text_of(option.text())
        for select in form.css("select")
        for option in select.css("option")
    }
    offers = []
    for each in items_in(_json(attribute(form, "data-product_variations")))[:_MAX_OFFERS]:
        chosen = (pair for pairs in items_in(each.get("attributes")) for pair in pairs.items())
        label = ", ".join(
            f"{re.sub('^attribute_(pa_)?', '', key)} {names.get((key, text), text)}"
            for key, value in chosen
            if (text := text_of(value))
        )
        stock = "in_stock" if each.get("is_in_stock", True) else "out_of_stock"
        stock = "back_order" if "on-backorder" in str(each.get("availability_html")) else stock
        offers.append(Offer(label, _number(each.get("display_price")) or None, stock=stock))
    if offers:
        yield Product(title, offers, drives_page=True)


def _from_shopify(
    tree: LexborHTMLParser, title: str, described: list[Product]
) -> Iterator[Product]:
    """Read the variants of a theme's JSON, or else those of Shopify's analytics script."""
    blocks = [each.text() for each in tree.css("script[type='application/json']")]
    if tree.css_first("form[action*='/cart/add']"):
        scripts = (each.text() for each in tree.css("script:not([src])"))
        blocks += (rest for text in scripts for rest in _SHOPIFY_META.split(text)[1:])
    known = {offer.identifier: offer for product in described for offer in product.offers}
    for data in (_json(block) for block in blocks if '"price"' in block):
        product = data.get("product", data) if isinstance(data, dict) else {"variants": data}
        variants = [each for one in items_in(product) for each in items_in(one.get("variants"))]
        offers = []
        for each in variants[:_MAX_OFFERS]:
            if (
                type(cents := each.get("price")) is int
                and {"public_title", "option1"} & each.keys()
            ):
                offer = known.get(text_of(each.get("id")) or "?", Offer())
                stock = {"True": "in_stock", "False": "out_of_stock"}.get(
                    str(each.get("available"))
                )
                label = text_of(each.get("public_title", each.get("title")))
                price = Decimal(cents).scaleb(-2) or None
                offers.append(
                    replace(offer, variant=label, price=price, stock=stock or offer.stock)
                )
        if offers:
            name = text_of(variants[0].get("name")).removesuffix(f" - {offers[0].variant}")
            yield Product(text_of(product.get("title")) or name or title, offers, drives_page=True)


def _json(text: str) -> Any:
    """Return the JSON value that a text begins with, or None."""
    try:
        return json.JSONDecoder().raw_decode(text[: limits.JSON_LD_BYTES].lstrip())[0]
    except (ValueError, RecursionError):
        return None


def _number(value: object) -> Decimal | None:
    text = text_of(value)
    if re.fullmatch(r"\d{1,15}(\.\d{1,20})?", text):  # as the standard has it
        return Decimal(text)
    return read_number(text) if re.fullmatch(NUMBER, text) else None


def _stock(availability: str) -> str:
    return _STOCK.get(re.sub(r".*[/:]|[\W_]", "", availability[:100]).lower(), "")
