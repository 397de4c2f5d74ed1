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
_OTHER_PRICE = re.compile(r"Strikethrough|ListPrice|SRP|Invoice|Minimum|Charge|validForMemberTier")
_UNITS = {"MONTH": "MON", "P1M": "MON", "YEAR": "ANN", "P1Y": "ANN", "C62": "", "H87": ""}
_UNITS |= {"KGM": "kg", "GRM": "g", "LTR": "l", "MLT": "ml", "MTR": "m", "MTK": "m²"}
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
    by_id = {each.identifier: each for one in described for each in one.offers if each.identifier}
    platform = [*_from_woocommerce(tree, title), *_from_shopify(tree, title, by_id)]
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
        own = [variant] if type_of(variant) == "Offer" else items_in(variant.get("offers"))
        for offer in (each for outer in own for each in _named_offers(outer) or [outer]):
            offers.append(_offer(offer, _variant_name(offer, name) or _variant_name(variant, name)))
    known = [offer for offer in offers if offer.price or offer.stock]
    return Product(name, known[:_MAX_OFFERS], text_of(item.get("description")))


def _named_offers(aggregate: Item) -> list[Item]:
    currency = {"priceCurrency": aggregate.get("priceCurrency")}
    return [currency | each for each in items_in(aggregate.get("offers")) if "name" in each]


def _variant_name(item: Item, product: str) -> str:
    traits = filter(None, (text_of(item.get(key)) for key in ("color", "size")))
    return text_of(item.get("name")).removeprefix(product).strip(" -–,:") or " / ".join(traits)


def _offer(offer: Item, variant: str) -> Offer:
    """Read a schema.org offer. Its price is the one that is valid today for any buyer."""
    specifications = filter(_is_asked_today, items_in(offer.get("priceSpecification")))
    terms = {**next(specifications, {}), **{k: v for k, v in offer.items() if v is not None}}
    low = _number(terms.get("lowPrice") or terms.get("minPrice"))
    high = _number(terms.get("highPrice") or terms.get("maxPrice"))
    price = low or _number(terms.get("price"))
    stock = _stock(text_of(offer.get("availability")))
    if price == 0 or stock == "discontinued" or not is_current(offer):  # 0 stands for "ask us"
        return Offer(variant, stock=stock if stock != "in_stock" else "")
    per = next(iter(items_in(terms.get("referenceQuantity"))), terms)
    unit = text_of(per.get("unitCode") or per.get("unitText") or terms.get("billingDuration"))
    unit = _UNITS.get(unit.upper(), unit)
    if (count := _number(per.get("value"))) and count != 1:
        unit = f"{count} {'months' if unit == 'MON' else unit}"
    currency = text_of(terms.get("priceCurrency"))
    identifier = text_of(offer.get("url")).partition("variant=")[2]
    highest = high if high != price else None
    return Offer(variant, price, highest, bool(low and not high), currency, unit, stock, identifier)


def _is_asked_today(price: Item) -> bool:
    kind = f"{text_of(price.get('priceType'))} {type_of(price)} {' '.join(price)}"
    return is_current(price) and not _OTHER_PRICE.search(kind)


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


def _from_shopify(tree: LexborHTMLParser, title: str, known: dict[str, Offer]) -> Iterator[Product]:
    """Read the variants of a theme's JSON, and those of Shopify's analytics script."""
    blocks = [each.text() for each in tree.css("script[type='application/json']")]
    for script in tree.css("script:not([src], [type*=json])"):
        blocks += _SHOPIFY_META.split(script.text())[1:]
    for data in (_json(block) for block in blocks if '"price"' in block):
        product = data.get("product", data) if isinstance(data, dict) else {"variants": data}
        variants = [each for one in items_in(product) for each in items_in(one.get("variants"))]
        variants = [each for each in variants if "public_title" in each or "option1" in each]
        if offers := [_shopify_offer(each, known) for each in variants[:_MAX_OFFERS]]:
            name = text_of(variants[0].get("name")).removesuffix(f" - {offers[0].variant}")
            yield Product(text_of(product.get("title")) or name or title, offers, drives_page=True)


def _shopify_offer(variant: Item, known: dict[str, Offer]) -> Offer:
    """Read a variant, whose price is in cents. JSON-LD gives its currency, and maybe its stock."""
    offer, cents = known.get(text_of(variant.get("id")), Offer()), variant.get("price")
    if isinstance(available := variant.get("available"), bool):
        offer = replace(offer, stock="in_stock" if available else "out_of_stock")
    price = Decimal(cents).scaleb(-2) if type(cents) is int and cents > 0 else offer.price
    label = text_of(variant.get("public_title", variant.get("title")))
    return replace(offer, variant=label, price=price)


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
