"""Word and Excel files."""

from datetime import time
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
from openpyxl.comments import Comment
from openpyxl.styles import Font

from cli_chat.app.sites import add_site, sync_site
from cli_chat.core import limits
from cli_chat.crawl.document_worker import extract
from cli_chat.site.pages import read_page

NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
WORKBOOK = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


def packed(parts):
    with ZipFile(content := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    return content.getvalue()


def word(body, others=None, **parts):
    parts["document"] = f"<w:body>{body}</w:body>"
    xml = {f"word/{k}.xml": f"<w:{k} {NAMESPACE}>{text}</w:{k}>" for k, text in parts.items()}
    return packed(xml | (others or {}))


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(*runs, style="Normal"):
    return f'<w:p><w:pPr><w:pStyle w:val="{style}"/></w:pPr>{"".join(runs)}</w:p>'


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book):
    book.save(content := BytesIO())
    return content.getvalue()


def test_a_word_file_keeps_its_headings_tables_and_notes():
    rows = [("Room", "Day", "Evening"), ("Hall", "$90", "$120")]
    cells = ("".join(f"<w:tc>{paragraph(run(text))}</w:tc>" for text in row) for row in rows)
    note = '<w:r><w:footnoteReference w:id="2"/></w:r>'
    content = word(
        paragraph(run("Terms of hire"), style="Heading1")
        + paragraph(run("The deposit is "), run("$300", "<w:strike/>"), run(" $2"), run("50"), note)
        + f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in cells)}</w:tbl>",
        footnotes=f'<w:footnote w:id="2">{paragraph(run("Paid when you book."))}</w:footnote>',
    )
    reply = extract(content)
    assert reply["title"] == "Terms of hire"
    assert "(was $300)" in reply["body"]
    assert "$250" in reply["body"]
    assert "$2501" not in reply["body"]
    assert reply["body"].endswith("| Hall | $90 | $120 |\n\n1. Paid when you book.")


def test_what_word_does_not_show_is_not_read():
    body = paragraph(
        run("Open "),
        f"<w:del>{run('deleted')}</w:del><w:moveFrom>{run('moved')}</w:moveFrom>",
        f"<w:ins>{run('daily')}</w:ins>",
        run("hidden", "<w:vanish/>"),
        run("styled", '<w:rStyle w:val="Aside"/>'),
        '<w:r><w:commentReference w:id="1"/></w:r>',
    ) + paragraph(run("inherited"), run("Welcome", '<w:vanish w:val="0"/>'), style="Staff")
    styles = (
        '<w:style w:type="character" w:styleId="Aside"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:type="paragraph" w:styleId="Note"><w:rPr><w:vanish/></w:rPr></w:style>'
        '<w:style w:type="paragraph" w:styleId="Staff"><w:basedOn w:val="Note"/></w:style>'
    )
    comments = f'<w:comment w:id="1">{paragraph(run("Too cheap"))}</w:comment>'
    own_map = {"mammoth/style-map": "comment-reference => sup"}
    content = word(body, own_map, styles=styles, comments=comments)
    assert extract(content)["body"] == "Open daily\n\nWelcome"


def test_a_sheet_becomes_tables_whose_rows_keep_their_header():
    book = workbook(
        ["Price list"],
        [],
        ["Timber", "Per metre"],
        ["Larch | pine", 7.4],
        [],
        ["Hardwood"],
        ["Oak beam", 63],
        ["Ash", 41],
        ["Elm", "=B7*2"],
        ["Prices include tax."],
    )
    sheet, hours = book.active, book.create_sheet("Opening hours")
    sheet["B4"].number_format, sheet["B8"].font = '0.00 "€"', Font(strike=True)
    sheet["XFD1048576"].font = Font(bold=True)
    for row in [["Sunday", "closed"], ["Monday", time(9)], ["Tuesday"]]:
        hours.append(row)
    hours.merge_cells("B2:B3")

    reply = extract(saved(book))

    header = "| Timber | Per metre |\n| --- | --- |"
    assert reply["body"].split("\n\n") == [
        "## Price list",
        f"{header}\n| Larch \\| pine | 7.40 € |",
        "## Hardwood",
        f"{header}\n| Oak beam | 63 |\n| Ash | (no longer valid: 41) |",
        "Elm",
        "Prices include tax.",
        "# Opening hours",
        "- Sunday: closed\n- Monday: 09:00\n- Tuesday: 09:00",
    ]
    assert reply["gaps"][0].startswith("1 formula without a result")


def test_a_year_may_name_a_column():
    body = extract(saved(workbook(["Timber", 2027], ["Oak", 63])))["body"]
    assert body == "| Timber | 2027 |\n| --- | --- |\n| Oak | 63 |"


def test_what_excel_does_not_show_is_not_read():
    book = workbook(
        ["Item", "Cost", "Margin", "Price"], ["Stool", 11, 12, 40], ["Trade stool", 11, 9, 20]
    )
    sheet = book.active
    sheet.column_dimensions.group("B", "C", hidden=True)
    sheet.row_dimensions[3].hidden = True
    sheet["D2"].comment = Comment("Go down to 30", "Ann")
    sheet["E2"], sheet["E2"].number_format = "supplier", ";;;"
    for state in ("hidden", "veryHidden"):
        book.create_sheet(state).append(["Wages", 900])
        book[state].sheet_state = state
    assert extract(saved(book))["body"] == "| Item | Price |\n| --- | --- |\n| Stool | 40 |"


def test_a_file_that_cannot_be_read_is_named_with_the_reason(workspace, tmp_path):
    large = word(" " * (limits.UNPACKED_DOCUMENT_BYTES + 1))
    files = {
        "cut.xlsx": (saved(workbook(["a"]))[:900], "damaged"),
        "large.docx": (large, "unpacks to more than 50,000,000 bytes"),
        "locked.xlsx": (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "locked with a password"),
        "old.xls": (b"", "save it as .xlsx"),
        "other.docx": (packed({"ppt/slide.xml": ""}), "not a PDF, Word or Excel file"),
        "terms.DOCX": (word(paragraph(run("Returns are free."))), None),
        "~$terms.docx": (b"Ann", None),
    }
    (folder := tmp_path / "files").mkdir()
    for name, (content, _) in files.items():
        (folder / name).write_bytes(content)

    report = add_site(workspace, str(folder))

    assert report.added == ["terms"]
    for skipped, why in zip(
        report.skipped, filter(None, dict(files.values()).values()), strict=True
    ):
        assert why in skipped.reason


def test_linked_files_are_read_on_any_host_and_by_their_type(workspace, website, make_website):
    cdn = make_website()
    cdn.serve("/terms.docx", word(paragraph(run("No pets."))), content_type="binary/octet-stream")
    website.serve("/download?id=3", saved(workbook(["Oak", 63])), content_type=WORKBOOK)
    website.page("/", "Home", f"{cdn.url}/terms.docx", "/download?id=3")

    assert add_site(workspace, website.url, "mill").added == [
        "index",
        "download-id-3",
        "terms-docx",
    ]
    page = read_page("prices", workspace.sites / "mill/pages/download-id-3.md")
    assert (page.url, page.body) == (f"{website.url}/download?id=3", "- Oak: 63")

    website.page("/", "Home", "/download?id=3")
    assert sync_site(workspace, "mill").removed == ["terms-docx"]
