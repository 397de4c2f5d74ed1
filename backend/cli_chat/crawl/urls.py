"""Addresses: make them absolute, tell which belong to a site, and name a page after one."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import count
from urllib.parse import unquote

import httpx

_TRACKING = re.compile(r"(utm_\w+|gclid|fbclid|msclkid|mc_[ce]id|_ga|_gl|phpsessid)=", re.I)
_ESCAPE = re.compile(r"%[0-9a-f]{2}", re.I)
MAX_URL_LENGTH = 2_000
DOCUMENT_SUFFIXES = (".pdf", ".docx", ".docm", ".xlsx", ".xlsm")

_ORIGIN = re.compile(r"^https?://[^/]*")
_WILDCARD = re.compile(r"[*?\[]")

_EXTENSION = re.compile(r"\.(x?html?|php|aspx?|jsp)$")
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|(com|lpt)\d")
MAX_FOLDERS = 8
MAX_PART_LENGTH = 60  # characters of up to four bytes, within a file name's 255


def resolve(base: httpx.URL | str, reference: str) -> httpx.URL | None:
    """Return the web address that a reference stands for, without credentials, or None."""
    try:
        url = httpx.URL(base).join(reference.strip())
        usable = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
        return url.copy_with(userinfo=b"") if usable and len(str(url)) <= MAX_URL_LENGTH else None
    except (httpx.InvalidURL, ValueError):
        return None


def path_of(url: httpx.URL) -> str:
    """Return the path and query in one spelling, without tracking parameters."""
    path, _, query = url.raw_path.decode().partition("?")
    query = "&".join(pair for pair in query.split("&") if pair and not _TRACKING.match(pair))
    return _ESCAPE.sub(lambda match: match[0].upper(), f"{path}?{query}" if query else path)


def is_document(url: httpx.URL) -> bool:
    """True if an address names a PDF, Word or Excel file."""
    return url.path.lower().endswith(DOCUMENT_SUFFIXES)


def is_off_site(key: str) -> bool:
    """True if a page's key is that of a document on another host."""
    return key.startswith(("http://", "https://"))


@dataclass(frozen=True, slots=True)
class Scope:
    """A host and a port. `www.` and the step from http to https stay inside it."""

    host: str
    port: int | None

    @classmethod
    def of(cls, url: httpx.URL) -> "Scope":
        return cls(url.host.removeprefix("www."), url.port)

    def path(self, url: httpx.URL | None) -> str | None:
        """Return the path of an address on this site, or None for any other."""
        return path_of(url) if url is not None and Scope.of(url) == self else None

    def key(self, url: httpx.URL) -> str | None:
        """Return a link's key: a path on this site, the URL of a document elsewhere, or None."""
        if path := self.path(url):
            return path
        return f"{url.scheme}://{url.netloc.decode()}{path_of(url)}" if is_document(url) else None


class PathFilter:
    """Applies the `include` and `exclude` globs to keys.

    `*` also matches `/`, and a path matches with or without its query and its last slash.
    A glob that is a whole URL stands for its path if it is on `site`, and otherwise matches the
    documents of that other host.
    """

    def __init__(
        self, include: Iterable[str] = (), exclude: Iterable[str] = (), site: Scope | None = None
    ) -> None:
        self._include = [_normalised(glob.strip(), site) for glob in include]
        self._exclude = [_normalised(glob.strip(), site) for glob in exclude]

    def reason_to_skip(self, key: str) -> str | None:
        if glob := _first_match(self._exclude, key):
            return f"excluded by {glob}"
        if self._include and not _first_match(self._include, key):
            return "not included"
        return None

    def names(self, key: str, path: str) -> bool:
        """True if an included glob matches `key` and spells out `path`, the file or a folder of it.

        So `drafts/*` names `drafts`, while `*.md` and `/docs/*` name nothing that they cover.
        """
        name = path.rpartition("/")[2]
        return any(
            glob.endswith(f"/{name}") or f"{fixed_part(glob)}/".startswith(f"/{path}/")
            for glob in self._include
            if _first_match([glob], key)
        )

    def names_page(self, key: str) -> bool:
        """True if an included glob spells out this very page."""
        return self.names(key, _path(key).strip("/"))

    def leads_to_included(self, key: str) -> bool:
        """True if a page is worth reading for its links, as `/docs/` is for `/docs/api/*`."""
        if is_off_site(key) or _first_match(self._exclude, key):
            return False
        folder = re.sub(r"(/index\.\w+|\.\w+|/)$", "", _path(key).partition("?")[0]) + "/"
        prefixes = [fixed_part(glob) for glob in self._include]
        return any(prefix.startswith(folder) or prefix in ("", "/") for prefix in prefixes)


def fixed_part(glob: str) -> str:
    """Return the start of a glob, up to its first wildcard."""
    return _WILDCARD.split(glob, maxsplit=1)[0]


def _normalised(glob: str, site: Scope | None) -> str:
    is_elsewhere = is_off_site(glob) and not (site and site.path(resolve("", glob)))
    return unquote(glob) if is_elsewhere else _path(glob)


def _first_match(globs: list[str], key: str) -> str | None:
    if not globs:
        return None
    whole = _path(key)
    path = whole.partition("?")[0].rstrip("/")
    forms = (whole, path, f"{path}/", unquote(key) if is_off_site(key) else whole)
    return next((glob for glob in globs if any(fnmatchcase(form, glob) for form in forms)), None)


def _path(text: str) -> str:
    """Return a key or a glob as a decoded path from the root."""
    path = unquote(_ORIGIN.sub("", text)).removeprefix("./")
    return path if path.startswith(("/", "*")) else f"/{path}"


def name_for_path(path_and_query: str) -> str:
    """Return a page's name: `en/fees` for `/en/fees/`, and `item-id-3` for `/item?id=3`."""
    path, _, query = path_and_query.lower().partition("?")
    parts = [slug for part in _EXTENSION.sub("", path).split("/") if (slug := _slug(part))]
    if parts[-1:] == ["index"]:
        parts.pop()
    *folders, last = parts or ["index"]
    return "/".join([*folders[:MAX_FOLDERS], _slug(f"{last} {query}")])


def alternatives(name: str) -> Iterator[str]:
    """Yield the name, and then the names to try if it is taken."""
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _slug(text: str) -> str:
    words = re.findall(r"\w+", unicodedata.normalize("NFC", unquote(text)).lower())
    slug = "-".join(words)[:MAX_PART_LENGTH]
    return f"{slug}_" if _RESERVED_ON_WINDOWS.fullmatch(slug) else slug
