import pytest

from tests.crawl.html.reading import lines, read

A, B = "<p>Take the tram.</p>", "<p>Park in the yard.</p>"
TABS = {
    "aria": "<div role=tablist><button role=tab aria-controls=a>Rail</button><button role=tab "
    f"aria-controls=b>Car</button></div><div role=tabpanel id=a>{A}</div>"
    f"<div role=tabpanel id=b hidden>{B}</div>",
    "by order": "<div><div><ul role=tablist><li role=tab>Rail<li role=tab>Car</ul></div>"
    f"<div><div role=tabpanel>{A}</div><div role=tabpanel hidden>{B}</div></div></div>",
    "bootstrap": "<ul class='nav nav-tabs'><li><a data-toggle=tab href=#a>Rail</a><li>"
    "<a data-toggle=tab href=#b>Car</a></ul><div class=tab-content>"
    f"<div class=tab-pane id=a>{A}</div><div class=tab-pane id=b>{B}</div></div>",
    "mkdocs": "<style>.tabbed-block{display:none}</style><div class=tabbed-set><input type=radio>"
    "<div class=tabbed-labels><label>Rail</label><label>Car</label></div><div class=tabbed-content>"
    f"<div class=tabbed-block>{A}</div><div class=tabbed-block>{B}</div></div></div>",
    "sphinx": f"<div><input type=radio><label>Rail</label><div class=sd-tab-content>{A}</div>"
    f"<input type=radio><label>Car</label><div class=sd-tab-content>{B}</div></div>",
    "webflow": "<div class=w-tab-menu><a data-w-tab=1>Rail</a><a data-w-tab=2>Car</a></div><div>"
    f"<div class=w-tab-pane data-w-tab=1>{A}</div>"
    f"<div class=w-tab-pane data-w-tab=2>{B}</div></div>",
    "onclick": "<div class=tab><button onclick=\"show('a')\">Rail</button>"
    "<button onclick=\"show('b')\">Car"
    f"</button></div><div id=a>{A}</div><div id=b style=display:none>{B}</div>",
    "labels twice": "<div role=tablist><div role=tab aria-controls=a>Rail</div>"
    "<div role=tab aria-controls=b>Car</div></div><div><div role=tab aria-controls=a>Rail</div>"
    f"<div role=tabpanel id=a>{A}</div><div role=tab aria-controls=b>Car</div>"
    f"<div role=tabpanel id=b hidden>{B}</div></div>",
    "woocommerce": "<ul class=tabs><li><a href=#a>Rail</a><li><a href=#b>Car</a></ul>"
    f"<div id=a><h2>Rail</h2>{A}</div><div id=b style=display:none>{B}</div>",
    "details": f"<details><summary>Rail</summary>{A}</details>"
    f"<details><summary>Car <span>+</span></summary>{B}</details>",
    "accordion": f"<div><h3><button aria-expanded=true>Rail</button></h3><div>{A}</div></div>"
    f"<div><h3><button aria-expanded=false>Car</button></h3><div hidden>{B}</div></div>",
    "named titles": f"<div><div class=item-title>Rail</div>{A}</div>"
    f"<div><div class=item-title>Car</div>{B}</div>",
    "attributes": f"<div><div class=tab-item data-title=Rail>{A}</div>"
    f"<div class=tab-item data-title=Car hidden>{B}</div></div>",
}


@pytest.mark.parametrize("tabs", TABS.values(), ids=TABS)
def test_a_panel_stands_under_its_label(tabs):
    assert lines(f"<h2>Travel</h2>{tabs}<p>Or walk.</p>") == [
        *("## Travel", "### Rail", "Take the tram.", "### Car", "Park in the yard."),
        *("## Travel", "Or walk."),
    ]


@pytest.mark.parametrize(
    "question",
    [
        "<p><strong>Dogs?</strong></p><p>Welcome.</p>",
        "<dl><dt>Dogs?<dd>Welcome.</dl>",
        "<ul><li><button>Dogs?</button><div hidden>Welcome.</div></ul>",
        "<div class=faq-question>Dogs?</div><div style=display:none>Welcome.</div>",
    ],
)
def test_a_question_is_a_heading(question):
    assert lines(f"<h1>Help</h1>{question}") == ["# Help", "## Dogs?", "Welcome."]


def test_a_panel_in_a_step_does_not_cover_the_next_step():
    html = "<ol><li>Open it.<details><summary>Example</summary>Thus.</details><li>Shut it.</ol>"
    assert lines(html) == ["1. Open it. **Example** Thus.", "2. Shut it."]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td>Monday<td>Closed<tr><td>Friday<td>9–5", ["- Monday: Closed", "- Friday: 9–5"]),
        ("<tr><th>Height<td>2 m<tr><th>Width<td>1 m", ["- Height: 2 m", "- Width: 1 m"]),
        (
            "<tr><td>Cut<td>30 min<td>$20<tr><td>Dye<td>1 h<td>$50",
            ["- Cut: 30 min; $20", "- Dye: 1 h; $50"],
        ),
        (
            "<tr><td><b>Job</b><td><b>Fee</b><tr><td>Cut<td>$20",
            ["| Job | Fee |", "| --- | --- |", "| Cut | $20 |"],
        ),
        (
            "<thead><tr><th rowspan=2>Job<th colspan=2>Fee<tr><th>Child<th>Adult</thead>"
            "<tr><td>Cut<td>$9<td>$20",
            ["| Job | Fee Child | Fee Adult |", "| --- | --- | --- |", "| Cut | $9 | $20 |"],
        ),
    ],
)
def test_tables_with_and_without_a_header(rows, expected):
    assert lines(f"<table>{rows}</table>") == expected


def test_a_streamed_block_is_read():
    html = "<h1>Shop</h1><template id=B:0></template><p>Loading...</p>"
    html += '<div hidden id=S:0><p>Open</p></div><script>$RC("B:0","S:0")</script>'
    assert lines(html) == ["# Shop", "Open"]


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<span data-from=0 data-to=480 data-speed=900>0</span> bikes", "480 bikes"),
        ("<span class=counter data-target=480>0+</span> bikes", "480+ bikes"),
        ("<span data-count=480><b>0</b></span> bikes", "**480** bikes"),
        ("<span class=purecounter data-purecounter-end=480></span> bikes", "480 bikes"),
        ("<span class=stat data-number-value=480>0</span> bikes", "480 bikes"),
        ("<span data-id=480 data-index=3>0</span> bikes", "0 bikes"),
    ],
)
def test_a_counter_has_its_last_value(html, text):
    assert lines(f"<p>{html}</p>") == [text]


def test_a_figure_stays_with_its_caption():
    assert lines("<div><h2 class=counter data-to=480>0</h2><p>Bikes</p></div>") == ["480 Bikes"]


def test_a_protected_email_address():
    coded = bytes([7, *(byte ^ 7 for byte in b"desk@acme.example")]).hex()
    document = read(
        f"<p><a href=/cdn-cgi/l/email-protection#{coded}><span data-cfemail={coded}>"
        "[email protected]</span></a> or <span data-cfemail=zz>post</span></p>"
    )
    assert document.body == "[desk@acme.example](mailto:desk@acme.example) or post"
    assert document.links == []
