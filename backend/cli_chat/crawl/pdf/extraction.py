"""Extract a PDF's words with their places, and turn them into Markdown."""

import math
import re
import sys
import unicodedata
from collections.abc import Iterator
from ctypes import create_string_buffer
from dataclasses import replace
from typing import Any

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from cli_chat.core import limits
from cli_chat.core.text import count, printable
from cli_chat.crawl.pdf.layout import Span, page_rows
from cli_chat.crawl.pdf.markdown import to_markdown

_BOLD = re.compile(rb"bold|black|heavy|demi", re.I)
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_LINE_END_HYPHEN = "\x02\ufffe"  # as PDFium marks it
_MAX_UNREADABLE_SHARE = 0.3
_MAX_ADDED_SPACE_SHARE = 0.8


def extract_pdf(content: bytes) -> dict[str, Any]:
    """Return `title`, `body` and `gaps`, or else `error`."""
    try:
        document = pdfium.PdfDocument(content)
        if len(document) > limits.PDF_PAGES:
            return {"error": f"a PDF of more than {limits.PDF_PAGES} pages"}
        pages, scanned, unreadable, total = [], 0, 0, 0
        for page in document:
            text_page = page.get_textpage()
            characters = _characters(text_page)
            total += sum(not each.isspace() for each in characters)
            unreadable += sum(map(_is_unreadable, characters))
            pages.append(page_rows(list(_words(text_page, characters))))
            scanned += not pages[-1] and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
            page.close()
    except pdfium.PdfiumError as error:
        locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        return {"error": "a PDF that is locked with a password" if locked else "a damaged PDF"}

    heading, body = to_markdown(pages)
    if unreadable > total * _MAX_UNREADABLE_SHARE:
        return {"error": "a PDF whose fonts do not say which letters they draw"}
    if not body:
        return {"error": "a PDF with no text, such as a scan"}
    # The heading comes first: a title in the metadata is often a file's or a template's name.
    title = heading or " ".join(printable(document.get_metadata_value("Title")).split())
    gaps = [f"{count(scanned, 'page')} with pictures but no text"] if scanned else []
    return {"title": title, "body": body, "gaps": gaps}


def _characters(text_page: pdfium.PdfTextPage) -> list[str]:
    codes = (raw.FPDFText_GetUnicode(text_page, n) for n in range(text_page.count_chars()))
    return [chr(code) if code <= sys.maxunicode else "\ufffd" for code in codes]


def _is_unreadable(character: str) -> bool:
    if character.isspace() or character in _LINE_END_HYPHEN:
        return False
    return character == "\ufffd" or unicodedata.category(character) in ("Cc", "Co", "Cn")


def _words(text_page: pdfium.PdfTextPage, characters: list[str]) -> Iterator[Span]:
    """Yield a page's words in the order in which they were drawn."""
    pattern = f"[^\\s{_LINE_END_HYPHEN}]+[{_LINE_END_HYPHEN}]?"
    # PDFium adds a space at each gap. Some programs, such as TeX, type none of their own.
    spaces = [n for n, character in enumerate(characters) if character == " "]
    added = {n for n in spaces if raw.FPDFText_IsGenerated(text_page, n)}
    untyped = added if len(added) < len(spaces) * _MAX_ADDED_SPACE_SHARE else set()
    for match in re.finditer(pattern, "".join(characters)):
        if text := _clean(match[0]):
            word = _placed(text_page, text, match.start(), match.end() - 1)
            yield replace(word, untyped_gap=True) if match.start() - 1 in untyped else word


def _clean(word: str) -> str:
    if word.isascii() and word.isprintable():
        return word
    if len(word) == 1 and unicodedata.category(word) == "Co":
        return "•"  # from a font of symbols
    word = "".join(
        "-" if each in _LINE_END_HYPHEN else each for each in word if not _is_unreadable(each)
    )
    word = word.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")
    return printable(_LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), word))


def _placed(text_page: pdfium.PdfTextPage, text: str, first: int, last: int) -> Span:
    """Return a word's box, turned so that its text is upright, with y running down the page."""
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(text_page, first, matrix)
    turn = 1j ** round(math.atan2(matrix.b, matrix.a) / (math.pi / 2))
    corners = [
        complex(x, y) / turn
        for left, bottom, right, top in (
            text_page.get_charbox(n, loose=True) for n in (first, last)
        )
        for x, y in ((left, bottom), (right, top))
    ]
    font = create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text_page, first, font, len(font), None)
    size = abs(raw.FPDFText_GetFontSize(text_page, first)) * math.hypot(matrix.c, matrix.d)
    return Span(
        text,
        left=min(corner.real for corner in corners),
        right=max(corner.real for corner in corners),
        top=-max(corner.imag for corner in corners),
        bottom=-min(corner.imag for corner in corners),
        size=round(size, 1) or 1,
        bold=bool(_BOLD.search(font.value)),
    )
