"""Reading a folder of Markdown, HTML, PDF, Word, Excel and text files."""

import asyncio
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import httpx

from cli_chat.core import limits
from cli_chat.core.errors import FileError, describe
from cli_chat.core.files import decode, read_text
from cli_chat.core.text import well_formed
from cli_chat.crawl.documents import DocumentReader, refuse_other_office_format
from cli_chat.crawl.fetch import refuse_above
from cli_chat.crawl.html.document import Document, parse_html
from cli_chat.crawl.html.mdx import read_markdown
from cli_chat.crawl.personal_pages import personal_kind
from cli_chat.crawl.private import Mark, PrivateFiles
from cli_chat.crawl.results import (
    CrawlResult,
    LeftOutError,
    OnProgress,
    Skipped,
    SourcePage,
    UnusableError,
    Visit,
    text_fingerprint,
)
from cli_chat.crawl.stylesheets import StylesheetLoader
from cli_chat.crawl.unlisted import UNLISTED, FolderLinks
from cli_chat.crawl.urls import DOCUMENT_SUFFIXES, PathFilter, fixed_part
from cli_chat.site.frontmatter import split_source_front_matter
from cli_chat.site.pages import Page

_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm", ".xhtml")
_READABLE = (*_MARKDOWN, *_HTML, *DOCUMENT_SUFFIXES, ".txt")


def read_folder(
    folder: Path, known: Collection[str], paths: PathFilter, ignored: Path, progress: OnProgress
) -> CrawlResult:
    """Read each public document in the folder, but none under `ignored`, where the sites are."""
    files = list(_files(folder, ignored))
    result = asyncio.run(_FolderReader(folder, paths).read_all(files, progress))
    result.gone.update(
        key
        for key in set(known) - result.pages.keys()
        # A key that starts at the root is of a website that was the source before.
        if key.startswith("/") or not os.path.lexists(folder / key)
    )
    return result


def names_private(folder: Path, glob: str) -> bool:
    """True if a glob spells out a file or folder that is marked as not for the public."""
    path = fixed_part(glob.strip()).removeprefix("./").strip("/")
    with suppress(FileError, OSError, RuntimeError):
        if path and ".." not in Path(path).parts and (folder / path).exists():
            return any(PrivateFiles(folder).marks(path))
    return False


def _files(folder: Path, ignored: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and name != "node_modules" and Path(parent, name) != ignored
        )
        # Office keeps a `~$` file beside each one that is open.
        yield from (
            Path(parent, name) for name in sorted(files) if not name.startswith((".", "~$"))
        )


class _FolderReader:
    def __init__(self, folder: Path, paths: PathFilter) -> None:
        self._folder = folder
        self._paths = paths
        self._private = PrivateFiles(folder)
        self._links = FolderLinks()
        self._documents = DocumentReader()
        self._stylesheets = StylesheetLoader(self._read_stylesheet)

    async def read_all(self, files: list[Path], progress: OnProgress) -> CrawlResult:
        result = CrawlResult()
        for done, path in enumerate(files, start=1):
            key = well_formed(path.relative_to(self._folder).as_posix())
            try:
                if mark := self._private_mark(path, key):
                    result.skipped[mark.path] = Skipped(mark.path, mark.reason)
                    result.private.add(key)
                else:
                    result.add(key, await self._read(path, key))
            except UnusableError as error:
                result.skip(key, key, error)
            except (FileError, OSError, RuntimeError) as error:  # the last is a loop of links
                reason = describe(error).replace(str(path), "the file")
                result.skip(key, key, UnusableError(reason))
            progress(done, len(files))
            await asyncio.sleep(0)  # where Ctrl-C takes effect
        for key in self._links.unlisted(result.pages.keys()):
            if not self._paths.names_page(key):
                del result.pages[key]
                result.skip(key, key, LeftOutError(UNLISTED))
        result.gone |= result.private
        result.notices += self._stylesheets.notices()
        return result

    def _private_mark(self, path: Path, key: str) -> Mark | None:
        """Return the first mark on a document that `include` does not overrule."""
        if path.suffix.lower() not in _READABLE or self._paths.reason_to_skip(key):
            return None
        marks = self._private.marks(key)
        return next((mark for mark in marks if not self._paths.names(key, mark.path)), None)

    async def _read(self, path: Path, key: str) -> SourcePage:
        name, suffix = key.removesuffix(path.suffix), path.suffix.lower()
        if reason := self._paths.reason_to_skip(key):
            raise UnusableError(reason, permanent=True)
        refuse_other_office_format(key)
        if suffix not in _READABLE or key == "robots.txt":
            raise UnusableError("not Markdown, HTML, PDF, Word, Excel or text")
        self._check(
            path, limits.DOCUMENT_BYTES if suffix in DOCUMENT_SUFFIXES else limits.PAGE_BYTES
        )
        if suffix in _HTML:
            return await self._read_html(path, key, name.removesuffix("/index"))
        notices: list[str] = []
        if suffix in DOCUMENT_SUFFIXES:
            page, notices = await self._documents.read(path.read_bytes(), name, key)
        elif suffix in _MARKDOWN:
            text = read_text(path, limits.PAGE_BYTES)
            page = read_markdown(name, text, path, mdx=suffix == ".mdx")
        else:
            keys, body = split_source_front_matter(read_text(path, limits.PAGE_BYTES), path)
            page = Page(name, str(keys.get("title") or name.rpartition("/")[2]), body)
        if suffix not in DOCUMENT_SUFFIXES:
            self._refuse_personal(key, page)
        if not page.body:
            raise UnusableError("no text", permanent=True)
        return SourcePage(page, Visit(fingerprints=[text_fingerprint(page)]), notices=notices)

    async def _read_html(self, path: Path, key: str, name: str) -> SourcePage:
        content = path.read_bytes()
        keys, body = split_source_front_matter(decode(content, errors="replace"), path)
        # The folder is the root, so `/css/site.css` is found, and `..` cannot leave it.
        parsed = parse_html(body if keys else content, httpx.URL(f"file:///{quote(key)}"))
        document, _ = await self._stylesheets.read_page(parsed)
        self._links.add(key, parsed, noindex="noindex" in document.robots)
        if document.redirects:
            raise UnusableError("only a redirect", permanent=True)
        if document.interstitial:
            raise UnusableError(document.interstitial)
        self._refuse_personal(key, document)
        page = document.page(name, str(document.canonical) if document.canonical else None)
        visit = Visit(fingerprints=[text_fingerprint(page)], facts=document.facts)
        return SourcePage(page, visit, document.buttons, document.site_title, document.notices)

    def _refuse_personal(self, key: str, page: Page | Document) -> None:
        if (kind := personal_kind(key, page)) and not self._paths.names_page(key):
            raise LeftOutError(kind)

    async def _read_stylesheet(self, url: httpx.URL) -> tuple[bytes, httpx.URL]:
        if url.scheme != "file" or url.host:
            raise UnusableError("not in the folder")
        path = self._folder / url.path.lstrip("/")
        try:
            self._check(path, limits.STYLESHEET_BYTES)
            return path.read_bytes(), url
        except (OSError, RuntimeError, ValueError) as error:
            raise UnusableError("the file cannot be opened") from error

    def _check(self, path: Path, max_bytes: int) -> None:
        if not path.resolve().is_relative_to(self._folder):
            raise UnusableError("a link out of the folder")
        if not path.is_file():
            raise UnusableError("no such file")
        refuse_above(max_bytes, path.stat().st_size)
