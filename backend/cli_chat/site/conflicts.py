"""The user's versions of pages, which a sync keeps beside a page when it cannot merge them."""

from itertools import count
from pathlib import Path

from cli_chat.core.files import write_atomically

_SUFFIX = ".yours"


def keep_version(page: Path) -> None:
    """Copy a page's file to a name that is not served. No earlier copy is overwritten."""
    content = page.read_bytes()
    names = (f"{page.name}{_SUFFIX}{f'-{n}' if n > 1 else ''}" for n in count(1))
    copy = next(
        path for path in map(page.with_name, names) if not path.exists() or _holds(path, content)
    )
    write_atomically(copy, content)


def unsettled(site_folder: Path) -> dict[Path, str]:
    """Return each kept version, with a sentence that says how to settle it."""
    copies = sorted(site_folder.glob(f"pages/**/*.[mM][dD]{_SUFFIX}*"))
    return {copy: _remedy(copy.with_suffix("")) for copy in copies}


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _remedy(page: Path) -> str:
    if page.exists():
        return (
            "your edit could not be merged with the source's text, which is served now. "
            f"Copy what you still want into {page.name}, and delete this file."
        )
    return (
        "you edited this page, but the source no longer offers it, so it is not served. "
        f"Delete this file, or rename it to {page.name} to serve it as your own page."
    )
