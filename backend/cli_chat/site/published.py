"""What a site's files say of the business itself: its contacts, and so its country."""

from collections import Counter
from functools import partial
from pathlib import Path

from cli_chat.site.pages import page_files
from cli_chat.site.site import Site
from cli_chat.text.contacts import Phone, region_of
from cli_chat.text.personal_data import Anonymizer, Published, find_personal_details

_FOLDERS = ("pages", "answers", "skills", "prompts")


def read_published(site: Site) -> Published:
    """Read the site's details. Its region is that of site.toml, or else of its phone numbers."""
    paths = [site.folder / "site.toml"]
    paths += (Path(file) for part in _FOLDERS for _, file in page_files(site.folder / part))
    texts = (path.read_text("utf-8", "replace") for path in sorted(paths))
    details = [found for text in texts for found in find_personal_details(text)]
    phones = (found.value for found in details if isinstance(found.value, Phone))
    regions = Counter(filter(None, map(region_of, phones)))
    commonest = max(regions, key=regions.__getitem__, default=None)
    return Published(site.config.region or commonest, details)


def anonymizer_of(site: Site) -> Anonymizer:
    """Return an anonymizer that leaves the site's own contacts as they are."""
    return Anonymizer(partial(read_published, site))
