import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.core import limits
from cli_chat.crawl.html.facts import facts_page
from cli_chat.crawl.html.hours import days_in
from tests.crawl.html.reading import URL, json_ld, lines, read

MAIN = "<main><h1>Bakery</h1><p>Bread, daily.</p></main>"


def facts(html):
    return {(fact.kind, fact.value) for fact in read(html).facts}


@pytest.mark.parametrize(
    ("footer", "expected"),
    [
        ("<a href='tel:+1-202-555-0117'>Ring us</a>", {("phone", "+1-202-555-0117")}),
        ("<a href=mailto:a@b.example?subject=x><svg></svg></a>", {("email", "a@b.example")}),
        (
            "<p>(202) 555-0117 · a@b.example</p>",
            {("phone", "(202) 555-0117"), ("email", "a@b.example")},
        ),
        ("<h4>Teléfono</h4><p>912 000 117</p>", {("phone", "912 000 117")}),
        ("<p><i class='fa fa-phone'></i> 555 0117</p>", {("phone", "555 0117")}),
        ("<h4>Visit</h4><p>Old Mill<br>Tarn</p>", {("address", "Old Mill, Tarn")}),
        (
            "<div><h4>Hours</h4><p>Until the bread is gone</p></div><p>Baked on the premises</p>",
            {("hours", "Until the bread is gone"), ("note", "Baked on the premises")},
        ),
        ("<a href=#>Terms of use</a> <a href=#>202-555-0117</a>", {("phone", "202-555-0117")}),
        (
            "<p>7 Mill Lane, Tarn TN1 2AB | Tel 555-0117</p>",
            {("address", "7 Mill Lane, Tarn TN1 2AB"), ("phone", "555-0117")},
        ),
        ("<a href=/terms>Our terms of use and of sale</a> " * 20, set()),
        ("<a href=/a>Terms</a> <a href=/b>Jobs</a> © 2024 Crumb", {("note", "© 2024 Crumb")}),
        ("<p>Tél. 01 99 00 01 17</p>", {("phone", "01 99 00 01 17")}),
        ("<p>Fax: 202-555-0118</p>", {("note", "Fax: 202-555-0118")}),
        ("<p>VAT 0123 456 789</p>", {("note", "VAT 0123 456 789")}),
        ("<p>© 2019-2024 Crumb</p>", {("note", "© 2019-2024 Crumb")}),
        ("<address>Old Mill<br>Unit 4, Tarn</address>", {("address", "Old Mill, Unit 4, Tarn")}),
        ("<p>7 Mill Lane<br>Tarn TN1 2AB</p>", {("address", "7 Mill Lane, Tarn TN1 2AB")}),
        ("<p>On 900 square metres</p>", {("note", "On 900 square metres")}),
        ("<p>7 rue de la Paix</p>", {("address", "7 rue de la Paix")}),
        ("<p>ann (at) mill [dot] example</p>", {("email", "ann@mill.example")}),
        ("<p>Dr. med. dent. Ann Lee</p>", {("note", "Dr. med. dent. Ann Lee")}),
        ("<p>Mühlweg 7</p><p>12345 Tarn</p>", {("address", "Mühlweg 7, 12345 Tarn")}),
        ("<p>7 rue du Moulin, 12345 Tarn</p>", {("address", "7 rue du Moulin, 12345 Tarn")}),
        (
            "<p>Mon–Fri 7am–2pm<br>Sunday closed</p>",
            {("hours", "Mon–Fri 7am–2pm"), ("hours", "Sunday closed")},
        ),
        ("<table><tr><td>Mo–Fr<td>7–14 Uhr</table>", {("hours", "Mo–Fr: 7–14 Uhr")}),
        ("<div>Friday</div><div>7:00–14:00</div>", {("hours", "Friday: 7:00–14:00")}),
        ("<h4>Shop</h4><a href=/a>All our breads and cakes</a><p>Powered by Some Theme</p>", set()),
    ],
)
def test_what_a_footer_says(footer, expected):
    assert facts(f"{MAIN}<footer>{footer}</footer>") == expected


@pytest.mark.parametrize(
    "frame",
    [
        "<div class=top-bar>{}</div>",
        "<header><nav><a href=/>Home</a>{}</nav></header>",
        "<div id=SITE_FOOTER>{}</div>",
        "<div role=contentinfo>{}</div>",
        "<section class='elementor elementor-location-footer'>{}</section>",
    ],
)
def test_the_frame_leaves_the_page_and_gives_its_facts(frame):
    document = read(MAIN + frame.format("<p>Call 202-555-0117</p>"))
    assert document.body == "# Bakery\n\nBread, daily."
    assert [(fact.value, fact.origin) for fact in document.facts] == [("202-555-0117", "frame")]


def test_facts_from_json_ld():
    bakery = {
        "@type": "Bakery",
        "name": "Crumb &amp; Co",
        "contactPoint": [{"telephone": "+12025550117", "email": "mailto:hi@crumb.example"}],
        "address": {"streetAddress": "7 Mill Lane", "addressLocality": "Tarn"},
        "openingHours": "Th-Fr 07:00-14:00",
        "openingHoursSpecification": {
            "dayOfWeek": "https://schema.org/Saturday",
            "opens": "08:00:00",
            "closes": "12:00:00",
        },
    }
    author = {"@type": "Person", "telephone": "+12025550199"}
    assert facts(MAIN + json_ld({"@graph": [bakery, author]})) == {
        *(("name", "Crumb & Co"), ("phone", "+12025550117"), ("email", "hi@crumb.example")),
        *(("address", "7 Mill Lane, Tarn"), ("hours", "Thursday: 07:00-14:00")),
        ("hours", "Friday: 07:00-14:00"),
        ("hours", "Saturday: 08:00–12:00"),
    }


def test_the_page_has_each_fact_once_and_the_site_s_own_first():
    footer = "<footer><p>Orders: <a href=tel:+12025550117>(202) 555-0117</a></p></footer>"
    staff = "".join(
        f"<p><a href=mailto:baker{n}@crumb.example>Baker {n}</a></p>" for n in range(20)
    )
    pages = {
        "/": MAIN + footer + json_ld({"@type": "Store", "telephone": "+1 202 555 0117"}),
        "/contact": f"<h1>Contact</h1>{staff}<p>Or write to info@crumb.example.</p>{footer}",
        "/news": "<h1>News</h1><p>Our miller is on <a href=tel:2025550199>202-555-0199</a></p>",
    }
    found = [fact for path, html in pages.items() for fact in read(html, url=URL.join(path)).facts]
    page = facts_page(found, "Crumb", "fr")
    assert (page.name, page.title) == ("site-facts", "Contacter Crumb")
    assert page.body.split("\n\n")[1::2] == [
        "Orders: [(202) 555-0117](tel:2025550117) ([source](https://acme.example/))",
        "[info@crumb.example](mailto:info@crumb.example) ([source](https://acme.example/contact))",
    ]


@pytest.mark.parametrize(
    ("period", "hours"),
    [
        ({"validFrom": "2020-01-01", "validThrough": "2999-01-01"}, "09:00–17:00"),
        ({"validThrough": None}, "09:00–17:00"),
        ({"validFrom": "2999-01-01"}, None),
        ({"validThrough": "2020-01-01"}, None),
        ({"opens": None, "closes": None}, "closed"),
        ({"opens": "00:00", "closes": "00:00"}, "closed"),
        ({"opens": "9:00:00", "closes": "5:30 PM"}, "09:00–17:30"),
    ],
)
def test_hours_in_json_ld(period, hours):
    period = {"dayOfWeek": "Monday", "opens": "09:00", "closes": "17:00", **period}
    found = facts(json_ld({"@type": "Florist", "openingHoursSpecification": period}))
    assert found == ({("hours", f"Monday: {hours}")} if hours else set())


@pytest.mark.parametrize(
    "shown",
    [
        "<footer>Sundays 12 to 4</footer>",
        "<h2>Opening hours</h2><table><tr><td>Sunday<td>12 to 4</table>",
        "<div><h3>Sunday</h3><p>12 to 4</p></div>",
        "<p>We are open on Sundays from 12 to 4.</p>",
    ],
)
def test_the_hours_that_a_page_shows_win_for_their_days(shown):
    data = json_ld({"@type": "Store", "openingHours": "Sa-Su 08:00-20:00"})
    class_ = "<h1>Classes</h1><p>Kneading for children, Saturday 10:00–11:00</p>"
    pages = (read(MAIN + data), read(MAIN + shown, url=URL.join("/visit")), read(class_))
    body = facts_page([fact for page in pages for fact in page.facts], "Crumb", "en").body
    assert "12 to 4" in body
    assert "Saturday: 08:00-20:00" in body
    assert "Sunday: 08:00" not in body


@pytest.mark.parametrize(
    ("text", "days"),
    [
        ("Mo, We 9-5", {0, 2}),
        ("We are open Fri–Mon", {4, 5, 6, 0}),
        ("Di bis Do, so lange es Brot gibt", {1, 2, 3}),
        ("du lundi au mercredi", {0, 1, 2}),
        ("Mon 9 - Fri 5; weekends", {0, 4, 5, 6}),
    ],
)
def test_the_days_that_a_line_names(text, days):
    assert days_in(text) == days


def test_the_contacts_that_a_page_shows_win():
    data = {
        "@type": "Store",
        "telephone": "202-555-0100",
        "address": "1 Old Road",
        "email": "a@b.de",
    }
    html = f"{MAIN}<footer><p>7 Mill Lane</p><p>Call 202-555-0117</p></footer>{json_ld(data)}"
    body = facts_page(read(html).facts, "Crumb", "en").body
    assert all(text in body for text in ("0117", "Mill Lane", "a@b.de"))
    assert not any(text in body for text in ("0100", "Old Road"))


def test_a_legal_notice_gives_the_owner_and_not_the_host():
    assert facts(
        "<h1>Legal notice</h1><h2>Hosting</h2><p>Racks Ltd<br>9 Cable Road<br>Tel 202-555-0199</p>"
        "<h2>Owner</h2><p>7 Mill Lane</p>"
    ) == {("address", "7 Mill Lane")}


def test_a_site_that_says_nothing_of_itself_has_no_page():
    assert facts_page(read(MAIN).facts, "Crumb", "en") is None


def faq(*pairs):
    questions = [{"@type": "Question", "name": q, "acceptedAnswer": {"text": a}} for q, a in pairs]
    return json_ld({"@type": "FAQPage", "mainEntity": questions})


def test_answers_go_under_their_questions_unless_the_page_answers():
    html = "<h1>Help</h1><h2>Rye?</h2><h2>Spelt?</h2><p>On <b>Fridays</b>.</p>"
    data = faq(("Rye?", "<p>Daily.</p><p>Ask.</p>"), ("Spelt?", "On Mondays."), ("Oat?", "Never."))
    assert lines(html + data) == [
        *("# Help", "## Rye?", "Daily. Ask.", "## Spelt?", "On **Fridays**.", "## Oat?", "Never.")
    ]


@pytest.mark.parametrize(
    ("block", "problem"),
    [
        ('{"name": ', "is not valid JSON"),
        ("[" * 5_000, "is not valid JSON"),
        (f'"{"a" * limits.JSON_LD_BYTES}"', "is larger than 1,000,000 bytes"),
    ],
    ids=["cut", "deep", "large"],
)
def test_a_broken_block_costs_only_itself(block, problem):
    document = read(MAIN + json_ld(block) + faq(("Oat?", "Never.")))
    assert document.body.endswith("Never.")
    assert document.notices == [f"A JSON-LD block of {URL} {problem}, so it was not used."]


KEYS = ["@type", "@graph", "name", "mainEntity", "acceptedAnswer", "text", "offers", "price"]
KEYS += ["address", "telephone", "openingHours", "openingHoursSpecification", "dayOfWeek", "opens"]
LEAVES = st.sampled_from(["Offer", "Store", "9.5", "<b>x", "\x1b", "\ud800", "Mo", 3, None, True])
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=12,
)


@given(VALUES)
def test_any_json_ld_leaves_the_page_whole_and_printable(data):
    document = read(MAIN + json_ld(data))
    page = facts_page(document.facts, "Crumb", "en")
    assert document.body.startswith("# Bakery\n\nBread, daily.")
    assert (document.body + (page.body if page else "")).replace("\n", "").isprintable()
