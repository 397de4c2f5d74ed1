import json
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.crawl.html.reading import json_ld, lines, read

BUY = "<form action=/cart/add><button>Add to cart</button></form>"


def product(offers, **keys):
    return json_ld({"@type": "Product", "name": "Mug", "offers": offers, **keys})


def woocommerce(variations):
    return (
        f'<form class=cart data-product_variations="{escape(json.dumps(variations))}"><table><tr>'
        "<th><label for=s>Size</label><td><select id=s name=attribute_pa_size><option value=''>Pick"
        "<option value=s>Small<option value=l>Large</select><a href=#>Clear</a></table></form>"
    )


def test_woocommerce_s_variations_have_their_prices_and_stock():
    small = {"attributes": {"attribute_pa_size": "s"}, "display_price": 9.5, "is_in_stock": True}
    large = {"attributes": {"attribute_pa_size": "l"}, "display_price": 14, "is_in_stock": False}
    assert lines(f"<h1>Mug</h1><p>£9.50 – £14.00</p>{woocommerce([small, large])}") == [
        *("# Mug", "£9.50 – £14.00", "- Mug, size Small: £9.50 (in stock)"),
        *("- Mug, size Large: £14 (out of stock)", "Size: Small, Large"),
    ]


VARIANTS = [
    {"id": 1, "public_title": "Blue", "name": "Mug - Blue", "price": 950, "available": True},
    {"id": 2, "public_title": "Red", "name": "Mug - Red", "price": 1200, "available": False},
]
OFFERS = [
    {"price": 9.5, "priceCurrency": "EUR", "availability": "InStock", "url": "/m?variant=1"},
    {"price": 12, "priceCurrency": "EUR", "availability": "OutOfStock", "url": "/m?variant=2"},
]
ANALYTICS = {"product": {"variants": [{**each, "available": None} for each in VARIANTS]}}
GROUP = [{"name": a["name"], "offers": b} for a, b in zip(VARIANTS, OFFERS, strict=True)]


@pytest.mark.parametrize(
    "data",
    [
        f"<script type=application/json>{json.dumps(VARIANTS)}</script>",
        f"<script type=application/json>{json.dumps({'variants': VARIANTS})}</script>",
        f"<script>var meta = {json.dumps(ANALYTICS)}; go();</script>{product(OFFERS)}",
        json_ld({"@type": "ProductGroup", "name": "Mug", "hasVariant": GROUP}),
    ],
    ids=["dawn", "debut", "analytics", "product group"],
)
def test_shopify_s_variants_are_priced_as_the_page_writes_prices(data):
    assert lines(f"<html lang=de><h1>Mug</h1><p>9,50 €</p>{BUY}{data}")[2:] == [
        *("- Mug, Blue: 9,50 € (auf Lager)", "- Mug, Red: 12 € (ausverkauft)")
    ]


@pytest.mark.parametrize(
    "choices",
    [
        "<label for=c>Glaze</label><select id=c><option>Choose one<option>Ash"
        "<option disabled>Teal</select>",
        "<label>Glaze <select><option>Ash<option disabled>Teal</select></label>",
        "<fieldset><legend>Glaze: Ash</legend><input type=radio name=c id=a class=sr-only>"
        "<label for=a>Ash</label><input type=radio name=c id=b class=disabled>"
        "<label for=b>Teal<span class=sr-only>Gone</span></label></fieldset>",
        "<fieldset><legend>Glaze</legend><label><input type=radio name=c value=Ash></label>"
        "<label class=sold-out><input type=radio name=c value=Teal></label></fieldset>",
        "<div class=swatch aria-label=Glaze><button>Ash<button disabled>Teal</button></div>",
    ],
)
def test_a_product_s_choices(choices):
    others = "<label>Quantity<select><option>1</select></label>"
    others += "<form><select><option>Peru</select></form>"
    assert lines(f"<main><h1>Mug</h1>{choices}{others}{BUY}</main>") == [
        *("# Mug", "Glaze: Ash, Teal (out of stock)")
    ]


def test_a_size_is_sold_out_only_in_the_chosen_colour():
    radio = "<label><input type=radio name={} value={} {}></label>"
    fields = [("c", "Ash", "checked"), ("c", "Teal", ""), ("s", "S", ""), ("s", "L", "disabled")]
    html = "".join(radio.format(*field) for field in fields)
    assert lines(f"<div>{html}{BUY}</div>") == ["Ash, Teal", "S, L (Ash: out of stock)"]


def test_choices_with_prices_are_a_list():
    assert lines("<select><option>Half day – $40<option>Full day – $70</select>") == [
        *("- Half day – $40", "- Full day – $70")
    ]


@pytest.mark.parametrize(
    ("markup", "data", "said"),
    [
        ("<button disabled>Sold out</button>", "InStock", ["Availability: out of stock"]),
        ("<button disabled>Add to cart</button>", "OutOfStock", ["Availability: out of stock"]),
        ("<p>Sold out</p>", "InStock", ["Sold out"]),
        (BUY, "OutOfStock", []),
        (BUY, "InStock", ["Availability: in stock"]),
        (BUY, "PreOrder", ["Availability: pre-order"]),
        (
            "<link itemprop=availability href=//schema.org/SoldOut>",
            "",
            ["Availability: out of stock"],
        ),
    ],
)
def test_stock_is_what_the_page_shows_or_else_what_its_data_says(markup, data, said):
    offer = {"price": 9, "priceCurrency": "USD", "availability": data}
    assert lines(f"<h1>Mug</h1><p>$9</p>{markup}{product(offer)}") == ["# Mug", "$9", *said]


def test_a_sold_out_product_in_woocommerce_s_list():
    card = (
        "<li class='product {}'><a href=/p><span class=onsale>Sale</span><h2>{}</h2></a><p>$9</p>"
    )
    cards = card.format("outofstock", "Mug") + card.format("instock", "Jug")
    assert "".join(lines(f"<ul>{cards}</ul>")).index("out of stock## Jug") > 0


@pytest.mark.parametrize(
    ("offer", "line"),
    [
        (
            {
                "priceSpecification": [
                    {"priceType": "StrikethroughPrice", "price": 80},
                    {"price": 60},
                ]
            },
            "Price: $60 USD",
        ),
        (
            {"lowPrice": "40.00", "highPrice": 90, "priceSpecification": [{"price": "40.00"}]},
            "Price: $40 – $90 USD",
        ),
        ({"priceSpecification": {"price": 30, "unitCode": "MON"}}, "Price: $30 USD a month"),
        (
            {
                "price": 3,
                "priceSpecification": {"referenceQuantity": {"value": 100, "unitText": "g"}},
            },
            "Price: $3 USD / 100 g",
        ),
        ({"lowPrice": "1,400"}, "Price: from $1400 USD"),
        (
            {"price": 4.5, "availability": "https://schema.org/InStock"},
            "Price: $4.50 USD (in stock)",
        ),
        ({"price": 19, "availability": "Discontinued"}, "Availability: no longer available"),
        ({"price": 19, "priceValidUntil": "2024-01-31"}, None),
        ({"price": 0, "availability": "InStock"}, None),
    ],
)
def test_the_price_of_an_offer(offer, line):
    assert lines("<h1>Mug</h1>" + product({"priceCurrency": "USD", **offer}))[1:] == [line] * bool(
        line
    )


@pytest.mark.parametrize(
    "page",
    [
        "<h1>Mug</h1><p>$12</p>",
        "<h1>Mug, glazed</h1><h2>Details</h2><p>It costs $12 and holds a pint.</p>",
        "<h1>Prices</h1><ul><li>Jug: $20<li>Mug: $12</ul>",
    ],
)
def test_a_price_that_the_page_shows_wins(page):
    assert lines(page + product({"price": 9, "priceCurrency": "USD"})) == lines(page)


def test_a_related_product_s_price_is_not_this_one_s():
    page = "<h1>Shop</h1><h2>Mug</h2><h2>Jug</h2><p>$20</p>"
    data = product({"price": 9, "priceCurrency": "USD"}, description="Glazed.")
    assert lines(page + data) == ["# Shop", "## Mug", "Glazed.", "Price: $9 USD", "## Jug", "$20"]


KEYS = ["attributes", "display_price", "price", "variants", "product", "public_title", "name"]
KEYS += ["offers", "hasVariant", "priceSpecification", "lowPrice", "referenceQuantity", "value"]
VALUES = st.recursive(
    st.sampled_from(["Mug", "\\1", "\x1b", "9" * 40, 900, 10**40, 1e300, -1, None, True]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@given(VALUES)
def test_any_shop_data_leaves_the_page_whole(data):
    script = f"<script type=application/json>{json.dumps(data)}</script>"
    body = read(f"<h1>Mug</h1><p>$9</p>{woocommerce(data)}{script}{product(data)}").body
    assert body.startswith("# Mug\n\n$9")
    assert "\x1b" not in body
