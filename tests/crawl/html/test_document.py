import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.crawl.html.ctas import propose
from cli_chat.crawl.html.document import read_html
from cli_chat.crawl.html.links import robots_directives
from cli_chat.crawl.html.words import words
from cli_chat.crawl.results import UnusableError
from tests.crawl.html.reading import URL, lines, read

CARDS = {
    "plain divs": "<div><div><div>{name}</div><div><p><span>$</span><span>{price}</span></p>"
    "<ul><li>{feature}</li></ul></div></div></div>",
    "bootstrap": '<div class="col"><div class="card"><div class="card-header"><h3>{name}</h3>'
    '</div><div class="card-body"><h1>${price}</h1><ul><li>{feature}</li></ul>'
    "<button>Buy</button></div></div></div>",
    "spans": '<div class="flex"><span class="text-lg">{name}</span><span>${price}</span>'
    "<ul><li><svg><title>tick</title></svg>{feature}</li></ul></div>",
    "price first": "<div><div>${price}</div><div>{name}</div><ul><li>{feature}</li></ul></div>",
    "price as heading": "<div><h2>${price}</h2><h3>{name}</h3><ul><li>{feature}</li></ul></div>",
    "list items": "<li><p><b>{name}</b></p><p>${price}</p><ul><li>{feature}</li></ul></li>",
    "own header": "<div><header>{name}</header><p>${price}</p><ul><li>{feature}</li></ul></div>",
}


@pytest.mark.parametrize("card", CARDS.values(), ids=CARDS)
def test_a_pricing_card_is_a_heading_then_its_price_and_features(card):
    plans = [("Solo", 9, "One seat"), ("Team", 29, "Ten seats")]
    cards = "".join(card.format(name=n, price=p, feature=f) for n, p, f in plans)
    holder = "ul" if card.startswith("<li>") else "div"
    assert lines(f"<h2>Plans</h2><{holder}>{cards}</{holder}>") == [
        *("## Plans", "### Solo", "$9", "- One seat", "### Team", "$29", "- Ten seats")
    ]


def test_a_badge_is_no_plan_and_a_plan_needs_no_price():
    assert lines(
        "<h1>Plans</h1><div><div><span>Most popular</span><div>Pro</div>"
        "<p><span>$9<sup>99</sup></span><span>per month</span></p><ul><li>Sync</li></ul></div>"
        "<div><div>Enterprise</div><p>Ask us</p><ul><li>SSO</li></ul></div></div>"
    ) == [
        *("# Plans", "## Pro", "Most popular", "$9.99 per month", "- Sync"),
        *("## Enterprise", "Ask us", "- SSO"),
    ]


def test_prices_in_sentences_make_no_cards():
    items = "<li><p>$5 buys <b>a tree</b>.</p></li><li><p>$9 buys <b>a hedge</b>.</p></li>"
    assert lines(f"<ol>{items}</ol>") == ["1. $5 buys **a tree**.", "2. $9 buys **a hedge**."]


@pytest.mark.parametrize(
    "clutter",
    [
        "<nav>x</nav>",
        "<footer><a href=/a>x</a></footer>",
        "<div class='site-footer'>x</div>",
        "<header><a href=/>x</a></header>",
        "<ul class='main-menu'><li><a href=/a>x</a></ul>",
        "<div id='cookie-notice'>We use cookies <button>Accept</button></div>",
        "<div class='cookie-banner'>We use cookies</div>",
        "<div class='fixed bottom-0'>Cookies! <button>Fine</button></div>",
        "<p hidden>x</p><p style='display: none'>x</p><p class=d-none>x</p><!-- x -->",
        "<form><label>x</label><select><option>x</select><button>x</button></form>",
        "<div><p>This site stores cookies to count visits.</p><button>Got it</button></div>",
        "<div><h4>Privacy</h4><p>We and our partners use cookies</p><a href=#>Accept</a></div>",
        "<div class=cmplz-banner><p>Wir nutzen Dienste.</p></div>",
        "<a href=#main>Skip to content</a><a href=#m>Aller au contenu</a>",
        "<ol class=breadcrumb><li><a href=/>Home</a><li>A page with a long name</ol>",
        "<div id=CartDrawer><h2>My cart (0)</h2><p>It is empty</p></div>",
        "<script>x</script><img alt=x src=x.png>",
    ],
)
def test_clutter_goes(clutter):
    assert lines(f"{clutter}<main><h1>Title</h1></main>") == ["# Title"]


@pytest.mark.parametrize(
    "content",
    [
        "<header><nav>x</nav><h1>Hero</h1><p>Kept</p></header>",
        "<div class='cookie-policy'><section id='cookies'><p>Kept</p></section></div>",
        "<ul class='menu'><p>Kept</p></ul>",
        "<form><p>Kept</p></form>",
        "<div class=cookie-card><p>Kept</p><p>Oat cookies</p><button>Order</button></div>",
        "<div><p>Our cookies are baked daily.</p><p>Kept</p><a href=/p>Cards we accept</a></div>",
        "<div class=card><h2>Solo</h2><div class=card-footer>Kept</div></div>",
        "<p class='hidden md:block'>Kept</p>",
        "<h3><button aria-controls=a>Why?</button></h3><div id=a hidden>Kept</div>",
    ],
)
def test_content_that_looks_like_clutter_stays(content):
    assert "Kept" in lines(content)


def test_questions_and_terms():
    assert lines(
        "<h2>FAQ</h2><details><summary>Why?</summary>Because.</details>"
        "<details><summary>How?</summary>So.</details><dl><dt>Seat<dd>One user</dl>"
    ) == ["## FAQ", "### Why?", "Because.", "### How?", "So.", "## FAQ", "**Seat:** One user"]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("€120<sup>1)</sup> a month", "€120 (1) a month"),
        ("120 €<sup>2</sup>", "120 € (2)"),
        ("€120¹", "€120 (¹)"),
        ("$10<sup>3</sup>", "$10 (3)"),
        ("$120<sup><a href=#n>12</a></sup>.", "$120 (12)."),
        ("$120<a href=#n class=footnote-ref>[1]</a>", "$120 (1)"),
        ("$120<span class=up>1</span>", "$120 (1)"),
        ("Within 30<sup>1,2</sup> days", "Within 30 (1,2) days"),
        ("10<sup>12</sup> bytes on 40 m<sup>2</sup>", "10^12 bytes on 40 m2"),
    ],
)
def test_a_footnote_is_no_digit(html, text):
    assert lines(f"<p>{html}</p>") == [text]


@pytest.mark.parametrize(
    "card",
    [
        "<div><span>{}</span><h3>{}</h3><p>Since May</p></div>",
        "<article><div><img><p>{}</p></div><div><h3>{}</h3><p>Since May</p></div></article>",
        "<p class=eyebrow>{}</p><h3>{}</h3><p>Since May</p>",
    ],
)
def test_a_card_keeps_what_stands_above_its_heading(card):
    cards = card.format("Baker", "Ann") + card.format("Miller", "Bo")
    assert lines(f"<main><h1>Staff</h1>{cards}</main>") == [
        *("# Staff", "### Ann", "Baker", "Since May", "### Bo", "Miller", "Since May")
    ]


def test_the_end_of_a_section_is_not_the_next_one_s_badge():
    html = "<h1>Hours</h1><div><p>Daily, 9 to 5</p><h2>Parking</h2><p>Free</p></div>"
    assert lines(html) == ["# Hours", "Daily, 9 to 5", "## Parking", "Free"]


def test_each_table_row_is_whole():
    assert lines(
        "<table><tr><td>Area<td>Solo<td>Team<tr><td rowspan=2>A|B<td colspan=2>All"
        "<tr><td><i class='fa fa-times'></i><td><img alt=Yes></table>"
    ) == [
        "| Area | Solo | Team |",
        "| --- | --- | --- |",
        r"| A\|B | All | All |",
        r"| A\|B | No | Yes |",
    ]


def test_text_is_plain_and_links_are_absolute():
    assert lines(
        "<p>snake_case\n  2*3 <a href='../a (1)'>one</a> <a href='javascript:x()'>two</a>\x1b[2J"
        "<br>\n next</p><pre>a\n  b</pre><ul><li>x<ul><li>y</ul>z</ul>"
    ) == [
        r"snake_case 2*3 [one](https://acme.example/a%20%281%29) two\x1b[2J",
        *("next", "```", "a", "  b", "```", "- x", "  - y", "  z"),
    ]


@pytest.mark.parametrize(
    ("text", "codec", "head", "charset"),
    [
        ("café 9 €", "cp1252", b"<meta charset=iso-8859-1>", None),
        ("café 9 €", "cp1252", b"<meta charset=utf-8>", "latin1"),
        ("café 9 €", "cp1252", b"", "us-ascii"),
        ("£5 a day", "cp1252", b"", None),
        ("café 9 €", "utf-8", b"", None),
        ("café 9 €", "utf-8", b"\xef\xbb\xbf", "latin1"),
        ("①番", "cp932", b"", "shift_jis"),
        ("镕", "gbk", b"<meta charset=gb2312>", None),
        ("똠", "cp949", b"", "euc-kr"),
        ("ราคา", "cp874", b"", "windows-874"),
    ],
)
def test_a_page_is_decoded_as_a_browser_does(text, codec, head, charset):
    content_type = f"text/html; charset={charset}" if charset else "text/html"
    assert read_html(head + f"<p>{text}</p>".encode(codec), URL, content_type).body == text


@pytest.mark.parametrize(
    ("values", "follows"),
    [
        (["index, max-image-preview:none"], True),
        (["max-image-preview: none"], True),
        (["otherbot: noindex, nofollow"], True),
        (["unavailable_after: 1 Jan 2030 10:00:00 GMT"], True),
        (["NOINDEX,NOFOLLOW"], False),
        (["None"], False),
        (["otherbot: noindex", "nofollow"], False),
        (["otherbot: noindex, cli-chat: nofollow"], False),
    ],
)
def test_robots_directives_are_read_whole(values, follows):
    assert ("nofollow" not in robots_directives(values)) == follows


def test_every_robots_tag_for_us_counts():
    tags = {"robots": "noindex", "otherbot": "nosnippet", "CLI-Chat": "nofollow"}
    html = "".join(f"<meta name={name} content={value}>" for name, value in tags.items())
    assert read(html).robots == {"noindex", "nofollow"}


@pytest.mark.parametrize("language", ["en", "fr", "de", "es"])
def test_each_language_has_every_word(language):
    assert words(language).keys() == words("en").keys()


@pytest.mark.parametrize("depth", [300, 900_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(UnusableError, match="nested more than"):
        read_html(b"<div>" * depth, URL)


def test_a_tag_may_be_long_but_not_have_endless_attributes():
    assert lines(f'<p data-points="{"1 " * 20_000}">Text') == ["Text"]
    with pytest.raises(UnusableError, match="10,000 attributes"):
        read_html(b"<p " + b"a=1 " * 10_001, URL)


def test_nesting_below_the_limit_is_read():
    assert lines("<div>" * 195 + "Deep") == ["Deep"]


def test_the_best_button_of_each_kind_is_proposed():
    document = read_html(
        b"<a href=/contact>Contact</a><a href=/v>Watch the demo</a><a href=/tour>Demo</a>"
        b"<a class=btn href=/try>Start free trial</a><a href=/book>Book a demo</a>"
        b"<a href=/b>Blog</a>",
        URL,
    )
    assert [cta.url.rpartition("/")[2] for cta in propose(document.buttons)] == [
        *("book", "try", "contact")
    ]


TAGS = ["div", "p", "ul", "li", "table", "tr", "td colspan=2", "td rowspan=x", "h2", "a href=//["]
TAGS += ["summary", "button", "sup", "span", "pre", "dt", "caption", "frameset", "header", "br"]
TAGS += [
    "s",
    "dd",
    "footer",
    "svg",
    "img alt=A",
    "i class=fa-times",
    "p role=tab",
    "p role=tabpanel",
]
TAGS += ["select", "option", "blockquote", "details", "p hidden", "b class=yearly", "address"]
PIECES = [f"<{tag}>" for tag in TAGS] + [f"</{tag.split()[0]}>" for tag in TAGS]


@given(
    st.lists(
        st.sampled_from([*PIECES, "$9", "Pro", "12", "$", "✗", "Why?", " ", "\x1b"]), max_size=60
    )
)
def test_any_markup_gives_printable_text(pieces):
    assert "\x1b" not in read_html("".join(pieces).encode(), URL).body
