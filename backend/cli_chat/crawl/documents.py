"""Read each PDF, Word or Excel file in a process of its own, which may hang or crash alone."""

import asyncio
import os
import sys
from pathlib import PurePosixPath
from subprocess import DEVNULL, PIPE

import orjson

from cli_chat.core import limits
from cli_chat.crawl.results import UnusableError
from cli_chat.site.pages import Page

MAX_PROCESSES = 2

# -P: a folder named like a module, in the user's current folder, must not be imported.
_WORKER = (sys.executable, "-P", "-m", "cli_chat.crawl.document_worker")
_ZIP, _COMPOUND_FILE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_NEWER_FORMATS = {".doc": ".docx", ".odt": ".docx", ".rtf": ".docx"}
_NEWER_FORMATS |= {".xls": ".xlsx", ".xlsb": ".xlsx", ".ods": ".xlsx"}


def has_document_signature(content: bytes) -> bool:
    return content.startswith((_ZIP, _COMPOUND_FILE)) or content[:1024].lstrip()[:5] == b"%PDF-"


def refuse_other_office_format(path: str) -> None:
    """Raise UnusableError, with the remedy, for a text or a workbook that cannot be read."""
    suffix = PurePosixPath(path).suffix.lower()
    if newer := _NEWER_FORMATS.get(suffix):
        raise UnusableError(f"a {suffix} file; save it as {newer}")


class DocumentReader:
    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MAX_PROCESSES)

    async def read(self, content: bytes, name: str, source: str) -> tuple[Page, list[str]]:
        """Return the page and any notices. Raises UnusableError if the file gives no text."""
        if content.startswith(_COMPOUND_FILE):
            raise UnusableError("an Office file that is locked with a password, or of Office 2003")
        if not content.startswith(_ZIP) and b"%PDF-" not in content[:1024]:
            raise UnusableError("not a PDF, Word or Excel file")
        async with self._slots:
            reply = orjson.loads(await _run_worker(content))
        if "error" in reply:
            raise UnusableError(reply["error"])
        page = Page(name, reply["title"] or name.rpartition("/")[2], reply["body"])
        return page, [f"{source} has {gap}." for gap in reply["gaps"]]


async def _run_worker(content: bytes) -> bytes:
    # openpyxl imports numpy, whose buffer for each core would count against the memory limit.
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    process = await asyncio.create_subprocess_exec(
        *_WORKER, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
    )
    try:
        async with asyncio.timeout(limits.DOCUMENT_SECONDS):
            output, _ = await process.communicate(content)
    except TimeoutError as error:
        raise UnusableError(f"takes more than {limits.DOCUMENT_SECONDS} s to read") from error
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()
    if process.returncode:
        raise UnusableError("damaged, or takes too much memory to read")
    return output
