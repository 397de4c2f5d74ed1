"""Which edited pages explain a change in retrieval.

A Turn has digests only of the pages that it retrieved. For any other page the evidence is the
time at which it was saved, unless a copy or a checkout has given new times to all.
"""

from datetime import datetime
from pathlib import Path

from cli_chat.core.files import digest
from cli_chat.core.turn import Turn
from cli_chat.site.pages import page_files
from cli_chat.site.site import Site


def edited_pages(site: Site, before: Turn, after: Turn) -> tuple[list[str], list[str]]:
    """Those that either turn retrieved; and suspects, for a change that nothing else explains."""
    then, now = before.files.get("retrieval"), after.files.get("retrieval")
    if then is None or now is None:  # an outside bot's sources need not be our pages
        return [], []
    files = {f"pages/{name}.md": Path(entry) for name, entry in page_files(site.pages_folder)}
    same = {page for page in then.keys() & files if digest(files[page].read_bytes()) == then[page]}
    edited, newcomers = then.keys() - same, now.keys() - then.keys()

    asked_at = datetime.fromisoformat(before.created_at).timestamp()
    saved_since = {page for page, path in files.items() if path.stat().st_mtime > asked_at}
    if saved_since & same or saved_since == files.keys():
        return sorted(edited), sorted(newcomers)
    return sorted(edited | (newcomers & saved_since)), sorted(saved_since)
