import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.core import limits
from cli_chat.crawl.html.css import parse_stylesheet
from cli_chat.crawl.html.document import parse_html, read_document
from tests.crawl.html.reading import URL, lines, read

PAGE = '<h1>Mug</h1><div class=box id=b><p>Glazed.</p><p class="tag w-1/2" data-k=v>Gone</p></div>'


@pytest.mark.parametrize(
    "css",
    [
        ".tag{display:none}",
        ".box > .tag { VISIBILITY: Hidden }",
        "p + [data-k=v] { display: none }",
        "html body #b p:last-child { display: none }",
        r".w-1\/2 { display: none }",
        ".box .tag { display: none } .tag { display: block }",
        ".tag { display: none !important } #b .tag { display: block }",
        ".tag { display: block } .tag { color: red; /* } */ display: none }",
        ".tag { display: none } .box--gone .tag { display: block }",
        ".tag { display: none } @media print { .tag { display: block } }",
        ".tag { display: none } @media (prefers-color-scheme: dark) { .tag { display: block } }",
        "@supports (display: grid) { @media screen { .tag { display: none } } }",
        "@layer a, b; @layer b { .tag { display: none } }",
        ".tag { display: none } :where(#b) p { display: block }",
        ".x::after { content: '}' } .y { background: url(data:a;b}c) } .tag { display: none }",
        ".tag { position: absolute; left: -9999px }",
        "@media (min-width: 600px) { .tag { display: none } }",
        ".tag { display: none } .active { display: block }",
    ],
)
def test_a_style_sheet_hides(css):
    assert lines(PAGE, css) == ["# Mug", "Glazed."]


@pytest.mark.parametrize(
    "css",
    [
        ".other .tag, .tag::before, .box > .box { display: none }",
        ".tag { display: none } .box .tag { display: inline }",
        "@media print { .tag { display: none } }",
        "@media (max-width: 600px) { .tag { display: none } }",
        ".tag { display: none } @media (min-width: 64em) { .tag { display: flex } }",
        ".tag { display: none; @media (width >= 48rem) { display: block } }",
        ".tag { display: none } .tag.is-open { display: block }",
        "body { display: none }",
        "@keyframes x { to { visibility: hidden } } /* .tag { display: none } */",
        ".tag:unknown(1) { display: none }",
    ],
)
def test_what_a_screen_or_a_control_shows_stays(css):
    assert lines(PAGE, css) == ["# Mug", "Glazed.", "Gone"]


@pytest.mark.parametrize(
    "html",
    [
        "<style>.a{display:none}</style><p class=a style='display:block'>Kept</p>",
        "<style media=print>p{display:none}</style><p>Kept</p>",
        "<noscript><style>p{display:none}</style></noscript><p>Kept</p>",
        "<p class='d-none d-lg-block'>Kept</p>",
        "<p class=wow style='visibility:hidden'>Kept</p>",
        "<p x-show=open style='display:none'>Kept</p>",
        "<button>Read more</button><p hidden>Kept</p>",
        "<a href=#m>Terms</a><div id=m role=dialog hidden><p>Kept</p></div>",
        "<x-card><template shadowrootmode=open><p>Kept</p></template></x-card>",
        "<div aria-hidden=true><p>Kept</p></div>",
    ],
)
def test_markup_that_is_revealed(html):
    assert "Kept" in lines(f"<h1>Mug</h1>{html}")


@pytest.mark.parametrize(
    "html",
    [
        "<style>.a{display:none}</style><p class=a>Secret</p>",
        "<button>Add to basket</button><p hidden>Secret</p>",
        "<style>.form-error{display:none}.form-error.show{display:block}</style>"
        "<p class=form-error>Secret</p>",
        "<div class=w-form-done>Secret</div>",
        "<div role=dialog><p>Secret</p></div>",
        "<template><p>Secret</p></template>",
        "<p>A <a href=/a>link<span class=sr-only>Secret</span></a></p>",
        "<div hidden id=S:0>Secret</div>",
    ],
)
def test_markup_that_stays_hidden(html):
    assert "Secret" not in read(f"<h1>Mug</h1>{html}").body


def test_only_the_wide_layout_is_read():
    assert lines("<p class='hidden md:block'>Wide</p><p class=md:hidden>Narrow</p>") == ["Wide"]


def test_imports_come_before_the_sheet_that_names_them_and_may_loop():
    first, second = URL.join("/a.css"), URL.join("/b.css")
    parsed = parse_html("<style>@import '/a.css';</style><p class=a>A<p class=b>B", URL)
    sheets = {
        first: parse_stylesheet(b"@import url(b.css); .b { display: block }", first),
        second: parse_stylesheet(b"@import 'a.css'; .a, .b { display: none }", second),
    }
    assert (parsed.stylesheets, sheets[first].imports) == ([first], (second,))
    assert read_document(parsed, sheets).body == "B"


def test_only_a_file_may_name_a_file():
    html = "<link rel=stylesheet href=a.css?v=1><link rel=stylesheet href=file:///etc/a.css>"
    assert parse_html(html, URL).stylesheets == [URL.join("a.css?v=1")]
    assert [url.path for url in parse_html(html, httpx.URL("file:///d/p.html")).stylesheets] == [
        "/d/a.css"
    ]


@pytest.mark.parametrize(
    ("css", "problem"),
    [
        ("@media all{" * 2_000, "nested too deeply"),
        (f"{'a,' * 999}a {{display:none}}" * 52, "more than 50,000 rules"),
        (" " * (limits.STYLESHEET_BYTES + 1), "larger than 5,000,000 bytes"),
    ],
    ids=["deep", "many", "large"],
)
def test_a_broken_sheet_gives_a_notice(css, problem):
    [notice] = parse_stylesheet(css.encode(), URL).notices
    assert problem in notice
    assert str(URL) in notice


def test_a_broken_sheet_keeps_its_good_rules():
    document = read("<style>.a{display:none} .b{color:red</style><p class=a>A<p>B")
    assert document.body == "B"


def test_a_costly_selector_is_skipped_and_a_long_one_is_not():
    html = "<div>" * 150 + "<p>Deep</p><b>Gone</b>"
    document = read(
        html, f"p:is(a {'div ' * 9} p) {{display:none}} {'div ' * 30} b {{display:none}}"
    )
    assert document.body == "Deep"
    assert "some rules were not used" in document.notices[0]


CSS = [*"{};:,()[]\"'\\&>+~* ", "/*", "*/", "@media ", "@import ", "@layer ", "url(", ".tag", "#b"]
CSS += ["display:none", "content:", "!important", ":not(", ":hover", "::before", "min-width:9", "p"]


@given(st.lists(st.sampled_from(CSS), max_size=40).map("".join) | st.text(max_size=30))
def test_any_style_sheet_costs_at_most_itself(css):
    html = f"<style>.own {{ display: none !important }}</style>{PAGE}<p class=own>Secret"
    body = read(html, css).body
    assert "# Mug" in body
    assert "Secret" not in body
