import pytest

from tests.crawl.html.reading import lines, read


@pytest.mark.parametrize(
    ("html", "price"),
    [
        ("<p>$24<sup>50</sup></p>", "$24.50"),
        ("<p><sup>$</sup>24<sup>.50</sup>/mo</p>", "$24.50/mo"),
        ("<p><i>£</i> <span>24</span>\n<span class=cents>50</span></p>", "£24.50"),
        ("<p><span>$</span><span>24<span>.</span></span><span>50</span></p>", "$24.50"),
        ("<p><span>$1,024</span><small>50</small></p>", "$1,024.50"),
        ("<p><span>$24</span><span>50</span></p>", "$24.50"),
        ("<p>Only $24<sup>50</sup> a box</p>", "Only $24.50 a box"),
        ("<html lang=fr><p>24<span>€</span><sup>50</sup></p>", "24,50 €"),
        ("<html lang=de><p><span>24,</span><sup>50</sup> €</p>", "24,50 €"),
        (
            "<div><div>$</div><div>24</div><div><div class=fractional-part>50</div>"
            "<div>per month</div></div></div>",
            "$24.50 per month",
        ),
        ("<p><span>$24</span> <span>50</span> seats</p>", "$24 50 seats"),
        ("<p>$<!-- -->24<sup>1</sup></p>", "$24 (1)"),
        ("<p><span>4 of 5</span> <span><i>$</i>24.50</span></p>", "4 of 5 $24.50"),
    ],
)
def test_a_price_is_one_piece(html, price):
    assert lines(html) == [price]


def test_neighbouring_cells_are_not_one_price():
    assert lines("<table><tr><td>$24<td>50<tr><td>$30<td>90</table>") == ["- $24: 50", "- $30: 90"]


@pytest.mark.parametrize(
    "old",
    [
        "<del>$60</del>",
        "<s><span>$</span>60</s>",
        "<span style='text-decoration: red line-through'>$60</span>",
        "<span class=then>$60</span>",
        "<span class=price--compare>$60</span>",
        "<del aria-hidden=true>$60</del><span class=screen-reader-text>Old price: $60</span>",
    ],
)
def test_a_struck_price_is_the_old_one(old):
    css = ".cost .then { text-decoration-line: line-through }"
    assert lines(f"<p class=cost>{old}<span>$45</span></p>", css) == ["(was $60) $45"]


def test_other_struck_text():
    assert lines(
        "<p>Was <s>$60</s>, now $45.</p><p>Open on <del>Monday</del> Friday.</p>"
        "<ul><li>Tea<li><s>Cake</s></ul>"
    ) == [
        *("Was $60, now $45.", "Open on (no longer valid: Monday) Friday."),
        *("- Tea", "- Not included: Cake"),
    ]


SWITCH = "<label>Monthly <input type=checkbox> Annual</label>"


@pytest.mark.parametrize(
    ("prices", "yearly"),
    [
        ("<p>$7 a month</p><p hidden>$70 a year</p>", "$70 a year"),
        ("<p class=monthly>$7</p><p class='annual hidden'>$70</p>", "$70 (yearly billing)"),
        (
            "<p data-period=month>$7/mo</p><p data-period=year hidden>$6/mo</p>",
            "$6/mo (yearly billing)",
        ),
        ("<p x-show='!annual'>$7</p><p x-show=annual hidden>$70</p>", "$70 (yearly billing)"),
    ],
)
def test_both_sides_of_a_billing_switch(prices, yearly):
    body = read(f"<h1>Plans</h1>{SWITCH}<div><h2>Lite</h2>{prices}</div>").body
    assert "$7" in body.partition(yearly)[0]
    assert yearly in body


def test_without_a_switch_a_hidden_price_is_left_out():
    assert lines("<p>$7 a month</p><p hidden>$5 a month</p>") == ["$7 a month"]


@pytest.mark.parametrize(
    "features",
    [
        "<ul><li><p>Extra seats</p><p>$2</p></li><li><p>Extra disk</p><p>$3</p></li></ul>",
        "<ul><li><h5>Extra seats $2</h5></li><li><h5>Extra disk $3</h5></li></ul>",
        "<div><ul><li>Seats<li>$2 each</ul></div><div><ul><li>Disk<li>$3 each</ul></div>",
    ],
)
def test_a_feature_with_a_price_is_no_heading(features):
    cards = "".join(f"<div><h3>{name}</h3><p>$9</p>{features}</div>" for name in ("Lite", "Max"))
    headings = [line for line in lines(f"<div>{cards}</div>") if line.startswith("#")]
    assert headings == ["### Lite", "### Max"]


def test_text_after_the_cards_is_not_the_last_card_s():
    cards = "<div><h3>Lite</h3><p>$9</p></div><div><h3>Max</h3><p>$19</p></div>"
    assert lines(f"<h2>Plans</h2><div>{cards}</div><p>All include tax.</p>")[-2:] == [
        *("## Plans", "All include tax.")
    ]


@pytest.mark.parametrize("between", ["<h2>Hire</h2>", ""])
@pytest.mark.parametrize(
    ("whole", "row"),
    [
        ("<table><tr><th></th><th>Peak</th></tr>{}</table>", "<tr><td>{}</td><td>{}</td></tr>"),
        ("<figure><table>{}</table></figure>", "<tr><td>{}</td><td>{}</td></tr>"),
        ("<dl>{}</dl>", "<dt>{}</dt><dd>{}</dd>"),
        ("<div>{}</div>", "<div><span>{}</span><span>{}</span></div>"),
        ("<div>{}</div>", "<p>{} – {}</p>"),
    ],
)
def test_two_price_lists_are_no_pricing_cards(whole, row, between):
    entry = whole.format(row.format("Adult", "£13") + row.format("Child", "£9"))
    hire = whole.format(row.format("Shoes", "£4") + row.format("Rope", "£2"))

    read = lines(f"<main><h2>Entry</h2>{entry}{between}{hire}</main>")

    assert {line for line in read if line.startswith("#")} <= {"## Entry", "## Hire"}
    for name, price in [("Adult", "£13"), ("Child", "£9"), ("Shoes", "£4"), ("Rope", "£2")]:
        assert any(name in line and price in line for line in read)


def test_names_and_prices_in_two_columns():
    columns = "<div><p>Cut</p><p>Dye</p><p>Wash</p></div><div><p>£30<br>from £65<br>£8</p></div>"

    assert lines(f"<div>{columns}</div>") == ["Cut: £30", "Dye: from £65", "Wash: £8"]


def grid(*rows):
    cells = ("".join(f"<div>{cell}</div>" for cell in row.split("|")) for row in rows)
    return "<div>" + "".join(f"<div>{row}</div>" for row in cells) + "</div>"


def test_a_day_or_a_name_shares_a_line_with_its_figure():
    assert lines(grid("Monday|Closed", "Tuesday|9 to 5", "Cut|from £9")) == [
        *("Monday: Closed", "Tuesday: 9 to 5", "Cut: from £9")
    ]


@pytest.mark.parametrize("title", ["<th colspan=2>{}</th>", "<td colspan=2><b>{}</b></td>"])
def test_a_row_keeps_the_title_of_its_group(title):
    group = f"<tr>{title}</tr><tr><td>Cut</td><td>{{}}</td></tr>"
    note = "<tr><td colspan=2>With a wash</td></tr>"

    read = lines(f"<table>{group.format('Women', '£40')}{group.format('Men', '£22')}{note}</table>")

    assert read == ["- Women – Cut: £40", "- Men – Cut: £22", "- With a wash"]
