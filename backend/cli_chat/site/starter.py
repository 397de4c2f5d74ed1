"""Making a new site's folder."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cli_chat.core.errors import SiteError
from cli_chat.core.names import check_site_name
from cli_chat.core.workspace import Workspace
from cli_chat.site.catalog import find_site
from cli_chat.site.site import PACKAGED


def init_site(workspace: Workspace, name: str, original: str | None = None) -> Path:
    """A commented starter site, or a copy of the site named `original`."""
    source = find_site(workspace, original) if original else PACKAGED / "starter"
    with new_site_folder(workspace, name) as folder:
        for path in filter(Path.is_file, source.rglob("*")):
            # Contents alone: an installed package may be read-only, and the copy is for editing.
            copy = folder / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return workspace.sites / name


@contextmanager
def new_site_folder(workspace: Workspace, name: str) -> Iterator[Path]:
    """An empty folder that becomes the site when the block ends well, and otherwise vanishes."""
    _refuse_taken(workspace, check_site_name(name))
    # Beside the sites, to be on their file system; a level deeper, so as not to count as one.
    staging = workspace.sites / f".new-{os.urandom(4).hex()}"
    try:
        (staging / name).mkdir(parents=True)
        yield staging / name
        _refuse_taken(workspace, name)
        (staging / name).rename(workspace.sites / name)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _refuse_taken(workspace: Workspace, name: str) -> None:
    for path in workspace.sites.glob("*"):
        if path.name.lower() == name.lower():
            raise SiteError(
                f"{workspace.display(path)} exists already. Choose another name, "
                f"or update it with: cli-site sync {path.name}"
            )
