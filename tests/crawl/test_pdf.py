from collections import Counter
from io import BytesIO
from textwrap import wrap

from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from reportlab import platypus
from reportlab.lib.styles import getSampleStyleSheet

from cli_chat.app.sites import add_site, sync_site
from cli_chat.core import limits
from cli_chat.crawl.document_worker import extract
from cli_chat.crawl.pdf.layout import Span, page_rows
from cli_chat.crawl.pdf.markdown import to_markdown
from cli_chat.site.pages import read_page
from tests.support.browser import chromium
from tests.support.pdfs import drawn, saying

DEPOSIT = (
    "Parties of more than eight leave a deposit, which we return in full if they cancel at least "
    "two days before the date of their visit."
)
DOGS = "Dogs are welcome on the terrace, where we keep bowls of water, but not in the dining room."


def blocks(content):
    return extract(content)["body"].split("\n\n")


def test_a_menu_that_chromium_printed():
    html = f"""
    <style>td {{ padding: 0 14px }} i {{ float: right }} small {{ display: block }}</style>
    <h1>Nonna</h1><h2 style="position: relative">Mains</h2>
    <div>Risotto<i>14,00 €</i></div><small>With ceps</small><div>Sea bass<i>22,00 €</i></div>
    <h2>Catering</h2><table width=480><tr><th>Package<th>Price<th>Drinks
    <tr><td>A small gathering with cold starters and one main<td>$200<td>
    <tr><td>Wedding<td>$2,400<td>Wine, beer and water are included all night long</table>
    <h2>Terms</h2><div style="columns: 2"><p>{DEPOSIT}</p><p>{DOGS}</p></div>"""
    with chromium() as browser:
        page = browser.new_page()
        page.set_content(html.replace("<p>", "<p style='break-inside: avoid'>"))
        content = page.pdf()

    assert blocks(content) == [
        "# Nonna",
        "## Mains",
        "- Risotto: 14,00 € – With ceps\n- Sea bass: 22,00 €",
        "## Catering",
        "| Package | Price | Drinks |\n| --- | --- | --- |\n"
        "| A small gathering with cold starters and one main | $200 |  |\n"
        "| Wedding | $2,400 | Wine, beer and water are included all night long |",
        "## Terms",
        DEPOSIT,
        DOGS,
    ]


def test_a_document_that_reportlab_laid_out_keeps_its_footer_once():
    def footer(canvas, document):
        canvas.drawString(72, 820, "Nonna Ltd")
        canvas.drawString(290, 30, f"Page {document.page} of 2")

    styles, file = getSampleStyleSheet(), BytesIO()
    story = [
        platypus.Paragraph("Terms", styles["Heading1"]),
        platypus.Paragraph(DEPOSIT),
        platypus.PageBreak(),
        platypus.Table([["Corkage", "$15"], ["Cake cutting", "$2 a guest"]]),
    ]
    platypus.SimpleDocTemplate(file).build(story, onFirstPage=footer, onLaterPages=footer)

    text = "\n".join(blocks(file.getvalue()))
    assert text.endswith(f"# Terms\n{DEPOSIT}\n- Corkage: $15\n- Cake cutting: $2 a guest")
    assert text.count("Nonna Ltd") == 1


def test_prices_in_a_frame_of_their_own_or_after_dots_stay_with_their_rows():
    names = [(72, 700, "Wash"), (72, 685, "Cut and dry"), (72, 670, "Colour")]
    prices = [(400, 700, "£12"), (400, 685, "£38.50"), (400, 670, "£70")]
    expected = ["- Wash: £12\n- Cut and dry: £38.50\n- Colour: £70"]
    dotted = [
        (x, y, f"{a} {'.' * 30} {b}") for (x, y, a), (*_, b) in zip(names, prices, strict=True)
    ]

    assert blocks(drawn(names + prices)) == expected
    assert blocks(drawn(prices + names)) == expected
    assert blocks(drawn(dotted)) == expected


def test_columns_that_were_drawn_across_the_page_are_read_in_turn():
    def across(columns, *rows):
        cells = (
            (x, n, text) for n, row in enumerate(rows) for x, text in zip(columns, row, strict=True)
        )
        return drawn([(x, 700 - 15 * n, text) for x, n, text in cells if text])

    menu = [("Hot", "", "Cold", ""), ("Tea", "$2", "Juice", "$4"), ("Cocoa", "$3", "Milk", "$1")]
    assert blocks(across([72, 250, 320, 500], *menu)) == [
        "Hot",
        "- Tea: $2\n- Cocoa: $3",
        "Cold",
        "- Juice: $4\n- Milk: $1",
    ]
    table = [("Plan", "Month", "Help", "Year"), *menu[1:]]
    assert "| Tea | $2 | Juice | $4 |" in blocks(across([72, 250, 320, 500], *table))[0]
    prose = zip(wrap(DEPOSIT, 36), [*wrap(DOGS, 36), ""], strict=True)
    assert blocks(across([72, 320], *prose)) == [DEPOSIT, DOGS]


def test_a_turned_page_is_read_upright():
    def turned(canvas):
        canvas.rotate(90)
        return [(72, -100, "Day pass"), (300, -100, "$9"), (72, -120, "Towel"), (300, -120, "$2")]

    assert blocks(drawn(turned)) == ["- Day pass: $9\n- Towel: $2"]


def test_what_cannot_be_read_is_named_and_costs_only_itself(workspace, tmp_path):
    def scan(canvas):
        canvas.drawInlineImage(Image.new("L", (8, 8)), 0, 0)

    files = {
        "broken.pdf": (b"%PDF-1.7\nrubbish", "a damaged PDF"),
        "locked.pdf": (saying("Secret", encrypt="key"), "a PDF that is locked with a password"),
        "long.pdf": (drawn(*[[]] * 301), "a PDF of more than 300 pages"),
        "page.pdf": (b"<html>", "not a PDF, Word or Excel file"),
        "scan.pdf": (drawn(scan), "a PDF with no text, such as a scan"),
        "terms.PDF": (drawn([(72, 700, "Returns are free.")], scan), None),
    }
    (folder := tmp_path / "files").mkdir()
    for name, (content, _) in files.items():
        (folder / name).write_bytes(content)

    report = add_site(workspace, str(folder))

    assert [each.reason for each in report.skipped] == [why for _, why in files.values() if why]
    assert report.notices == ["terms.PDF has 1 page with pictures but no text."]
    assert "Returns are free." in (workspace.sites / "files/pages/terms.md").read_text()


def test_a_pdf_that_takes_too_long_is_given_up(workspace, website, monkeypatch):
    monkeypatch.setattr(limits, "DOCUMENT_SECONDS", 0)
    website.page("/", "Home", "/menu.pdf")
    website.serve("/menu.pdf", saying("Soup"))
    [skipped] = add_site(workspace, website.url).skipped
    assert "takes more than 0 s" in skipped.reason


def test_linked_pdfs_become_pages_and_follow_their_links(workspace, website, make_website):
    cdn = make_website()
    cdn.serve("/menu.pdf?v=1", saying("Soup costs $5."), content_type="application/octet-stream")
    cdn.serve("/signed?key=1", saying("Wine costs $8."), content_type="application/pdf")
    website.serve("/wine.pdf", status=302, location=f"{cdn.url}/signed?key=1")
    website.serve("/terms", saying("Returns are free."), content_type="application/pdf")
    website.page("/", "Home", f"{cdn.url}/menu.pdf?v=1", "/wine.pdf", "/terms")
    pages = workspace.sites / "acme/pages"

    report = add_site(workspace, website.url, "acme")
    assert report.added == ["index", "terms", "wine-pdf", "menu-pdf-v-1"]
    wine = read_page("wine", pages / "wine-pdf.md")
    assert (wine.url, wine.body) == (f"{website.url}/wine.pdf", "Wine costs $8.")

    website.page("/", "Home", "/wine.pdf", "/terms")
    assert sync_site(workspace, "acme").removed == ["menu-pdf-v-1"]
    assert website.statuses("/terms") == [200, 304]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["Soup", "tea", "$5", "12", "•", "Long name here"]),
            st.integers(0, 8),
            st.integers(0, 8),
            st.sampled_from([8, 10, 18]),
            st.booleans(),
        ),
        max_size=25,
    )
)
def test_no_layout_loses_or_repeats_a_word(placed):
    words = [
        Span(text, x * 40, x * 40 + 35, y * 12, y * 12 + size, size, bold)
        for text, x, y, size, bold in placed
    ]
    _, body = to_markdown([page_rows(words)])
    for word, times in Counter(" ".join(each.text for each in words).split()).items():
        assert word == "•" or body.count(word) == times
