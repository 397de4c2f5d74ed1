"""The process that reads one document from standard input, and writes its text as JSON."""

import sys
from io import BytesIO
from typing import Any
from zipfile import ZipFile

import orjson

from cli_chat.core import limits


def extract(content: bytes) -> dict[str, Any]:
    """Return `title`, `body` and `gaps`, which name what could not be read; or else `error`."""
    if content.startswith(b"PK"):
        reply = _extract_office(content)
    else:
        from cli_chat.crawl.pdf.extraction import extract_pdf

        reply = extract_pdf(content)
    if "error" in reply:
        return reply
    if len(reply["body"].encode()) > limits.PAGE_BYTES * 0.99:  # leaves room for the front matter
        return {"error": f"more than {limits.PAGE_BYTES:,} bytes of text"}
    return reply | {"title": reply["title"][:300]} if reply["body"] else {"error": "no text"}


def _extract_office(content: bytes) -> dict[str, Any]:
    # No part is ever read past the size that the archive declares for it.
    archive = ZipFile(BytesIO(content))
    if sum(part.file_size for part in archive.infolist()) > limits.UNPACKED_DOCUMENT_BYTES:
        return {"error": f"unpacks to more than {limits.UNPACKED_DOCUMENT_BYTES:,} bytes"}
    folders = {name.partition("/")[0] for name in archive.namelist()}
    if "word" in folders:
        from cli_chat.crawl.office.word import extract_word

        return extract_word(archive)
    if "xl" in folders:
        from cli_chat.crawl.office.excel import extract_excel

        return extract_excel(content)
    return {"error": "not a PDF, Word or Excel file"}


def main() -> None:
    if sys.platform == "linux":  # other systems lack the limit, or do not enforce it
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (limits.DOCUMENT_MEMORY_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (limits.DOCUMENT_SECONDS + 1,) * 2)  # if orphaned
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    sys.stdout.buffer.write(orjson.dumps(extract(sys.stdin.buffer.read())))


if __name__ == "__main__":
    main()
