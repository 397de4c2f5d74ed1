import pytest

from tests.crawl.html.reading import lines


def svg(drawing):
    return f"<svg viewBox='0 0 20 20'>{drawing}</svg>"


TICK = svg("<path d='M3 11l5 5 9-11'/>")
CROSS = svg("<path d='M4 4l12 12M16 4 4 16'/>")
PAIRS = {
    "font awesome": ("<i class='fa-solid fa-check'></i>", "<i class='fa-solid fa-xmark'></i>"),
    "material": ("<i class=material-icons>done</i>", "<i class=material-icons>close</i>"),
    "lucide": ("<i data-lucide=circle-check></i>", "<svg class='lucide lucide-circle-x'></svg>"),
    "sprite": (svg("<use href=#icon-tick />"), svg("<use xlink:href='s.svg#icon-cross' />")),
    "image": ("<img src=/0a1b2c3d4e_check-green.svg>", "<img src=/i/cross.png alt=''>"),
    "label": ("<img alt=Included src=a.png>", svg("<title>Not included</title>")),
    "characters": ("✔️", "<span>❌</span>"),
    "lines": (TICK, CROSS),
    "separate lines": (
        svg("<polyline points='17 5 8 15 3 10'/>"),
        svg("<circle r=9 /><line x1=7 y1=7 x2=13 y2=13 /><line x1=13 y1=7 x2=7 y2=13 />"),
    ),
    "screen reader": (
        "<svg></svg><span class=sr-only>Yes</span>",
        "<svg></svg><span class=sr-only>No</span>",
    ),
    "style sheet": ("<span class=a></span>", "<span class=b></span>"),
}
CSS = r".a::before { content: '\2713' } .b:before { content: '\f00d' }"


@pytest.mark.parametrize(("yes", "no"), PAIRS.values(), ids=PAIRS)
def test_marks_in_lists_and_tables(yes, no):
    assert lines(f"<ul><li>{yes} Email<li>{no} Phone</ul>", CSS) == [
        *("- Email", "- Not included: Phone")
    ]
    table = f"<table><tr><th><th>Lite<th>Max<tr><td>Phone<td>{no}<td>{yes}</table>"
    assert lines(table, CSS)[-1] == "| Phone | No | Yes |"


@pytest.mark.parametrize(
    "item",
    [
        "<li class=disabled>Phone</li>",
        "<li aria-disabled=true>Phone</li>",
        "<li><span aria-label='Not included'>—</span> Phone</li>",
        "<li><span>×</span> Phone</li>",
        "<li class=b>Phone</li>",
        f"<li><span>Phone</span>{CROSS}</li>",
        f"<li><div>{CROSS}</div><div><p>Phone</p></div></li>",
        f"<div>{CROSS}<span>Phone</span></div>",
    ],
)
def test_other_ways_to_exclude_a_feature(item):
    assert lines(f"<ul><li>Email</li>{item}</ul>", CSS) == ["- Email", "- Not included: Phone"]


@pytest.mark.parametrize(
    ("item", "text"),
    [
        ("<i class='fa fa-star gap-x-2 no-shrink'></i> Phone", "Phone"),
        ("<i class='bi bi-twitter-x'></i> Phone", "Phone"),
        (svg("<path d='M10 3v14M3 10h14'/>") + "Phone", "Phone"),
        (svg("<path d='M4 10h12'/>") + "Phone", "Phone"),
        ("Phone<div class=clear></div>", "Phone"),
        (svg("<path d='M4 7l6 6 6-6'/>") + "Phone", "Phone"),
        (f"{CROSS} No setup fee", "No setup fee"),
        (f"Phone <button>{CROSS}</button>", "Phone"),
        ("<b>2</b> × <b>4</b> metres", "**2** × **4** metres"),
    ],
)
def test_what_excludes_nothing(item, text):
    assert lines(f"<ul><li>{item}</ul>") == [f"- {text}"]


def test_an_unknown_icon_is_yes_only_if_it_is_the_only_kind():
    def row(*cells):
        return lines(f"<table><tr><th><th>A<th>B<tr><td>SSO<td>{'<td>'.join(cells)}</table>")[-1]

    assert row("", "<img src=1.png>") == "| SSO |  | Yes |"
    assert row("—", "<img src=1.png>") == "| SSO | No | Yes |"
    assert row("<img src=2.png>", "<img src=1.png>") == "| SSO | (icon) | (icon) |"


def test_marks_are_in_the_page_s_language():
    assert lines(f"<html lang=de><ul><li>{CROSS} Telefon</ul>") == ["- Nicht enthalten: Telefon"]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<div><img alt='Fenwick logo'><img alt='Logo of Oxbow'></div>", "Fenwick, Oxbow"),
        (
            "<div><div><a href=/f><img alt=Fenwick></a></div><div><svg><title>Oxbow</title></svg>"
            "</div><div><img alt=Tarn></div><div><img alt=Tarn></div></div>",
            "Fenwick, Oxbow, Tarn",
        ),
        ("<ul><li><img alt=Fenwick><li><img alt=Oxbow></ul>", "- Fenwick, Oxbow"),
        ("<p>Hi</p><div><img alt='Slide 1'><img alt=IMG_1.jpg><img alt='Slide 3'></div>", "Hi"),
        ("<div><img alt='A dog'><p>Hi</p></div>", "Hi"),
    ],
)
def test_logos_become_names(html, text):
    assert lines(html) == [text]
