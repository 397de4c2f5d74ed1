"""Each library, as a function from a saved site to the texts that it would save."""

import io

import trafilatura
from markitdown import MarkItDown, StreamInfo

from benchmarks.reading.corpus import Site, texts_of

_MARKITDOWN = MarkItDown()


def with_cli_chat(site: Site) -> list[str]:
    return texts_of([site.read_page(url) for url in site.files])


def with_trafilatura(site: Site) -> list[str]:
    return [
        trafilatura.extract(html, url=url, output_format="markdown") or ""
        for url, html in site.files.items()
    ]


def with_markitdown(site: Site) -> list[str]:
    kind = StreamInfo(mimetype="text/html", extension=".html", charset="utf-8")
    return [
        _MARKITDOWN.convert_stream(io.BytesIO(html), stream_info=kind).markdown
        for html in site.files.values()
    ]


READERS = {
    "cli-chat": with_cli_chat,
    "trafilatura": with_trafilatura,
    "markitdown": with_markitdown,
}
