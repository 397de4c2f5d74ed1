"""Find a site's folder by name, or make a new one."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from cli_chat.core.errors import SiteError, UnknownSiteError
from cli_chat.core.names import check_site_name, site_name_from
from cli_chat.core.workspace import Workspace
from cli_chat.site.site import PACKAGED

PACKAGED_SITES = Path(__file__).parent / "packaged" / "sites"
REMOTE_SITE = "remote"
"""The empty site of a deployed bot or an imported log, where no other is named."""

_SCRATCH = re.compile(r"\.(new|removed)-[0-9a-f]{8}")
_LOCK = ".lock"


def site_folders(workspace: Workspace) -> dict[str, Path]:
    """Return each site's folder by name. A workspace's site hides a packaged one."""
    return {
        config.parent.name: config.parent
        for root in (PACKAGED_SITES, workspace.sites)
        for config in sorted(root.glob("*/site.toml"))
    }


def find_site(workspace: Workspace, name_or_url: str) -> Path:
    """Return the folder of the site with that name, in any letter case, or at that address."""
    folders = site_folders(workspace)
    by_host = {site_name_from(name): folder for name, folder in folders.items()}
    if folder := folders.get(name_or_url) or by_host.get(site_name_from(name_or_url)):
        check_site_name(folder.name)
        return folder
    if name_or_url == REMOTE_SITE:
        return PACKAGED / REMOTE_SITE
    address = address_of(name_or_url)
    add = shlex.quote(address) if address else f"URL_OR_FOLDER --name {shlex.quote(name_or_url)}"
    raise UnknownSiteError(
        f"There is no site {name_or_url!r}. Known sites: {', '.join(sorted(folders))}. "
        f"Add it with: cli-site add {add}"
    )


def address_of(name_or_url: str) -> str | None:
    """Return the URL that a name stands for, if it looks like one."""
    if "://" in name_or_url:
        return name_or_url
    return f"https://{name_or_url}" if "." in name_or_url.partition("/")[0].strip(".") else None


def init_site(workspace: Workspace, name: str, original: str | None = None) -> Path:
    """Make a commented starter site, or a copy of the site named `original`."""
    source = find_site(workspace, original) if original else PACKAGED / "starter"
    with new_site_folder(workspace, name) as folder:
        for path in filter(Path.is_file, source.rglob("*")):
            if path.name.startswith(".env"):
                continue  # a copy is for another client, with other keys and receivers
            # Contents alone: an installed package may be read-only, and the copy is for editing.
            copy = folder / path.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
    return workspace.sites / name


@contextmanager
def new_site_folder(workspace: Workspace, name: str) -> Iterator[Path]:
    """Yield an empty folder that becomes the site if the block succeeds, and else vanishes."""
    _refuse_taken(workspace, check_site_name(name))
    # Beside the sites, to be on their file system; a level deeper, so as not to count as one.
    with scratch_folder(workspace, "new") as staging:
        (staging / name).mkdir()
        yield staging / name
        _refuse_taken(workspace, name)
        (staging / name).rename(workspace.sites / name)
        workspace.update_gitignore()


@contextmanager
def scratch_folder(workspace: Workspace, purpose: Literal["new", "removed"]) -> Iterator[Path]:
    """Yield an empty hidden folder among the sites, and delete it afterwards."""
    from filelock import FileLock

    delete_abandoned_folders(workspace)
    folder = workspace.sites / f".{purpose}-{os.urandom(4).hex()}"
    try:
        folder.mkdir(parents=True)
        with FileLock(folder / _LOCK):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def delete_abandoned_folders(workspace: Workspace) -> None:
    """Delete the scratch folders of killed commands. One that is in use is locked, and stays."""
    from filelock import FileLock

    # A folder is locked before anything is put into it.
    for folder in {content.parent for content in workspace.sites.glob(".*/[!.]*")}:
        if _SCRATCH.fullmatch(folder.name):
            with suppress(OSError):  # a time-out is one too
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)


def _refuse_taken(workspace: Workspace, name: str) -> None:
    for path in workspace.sites.glob("*"):
        if path.name.lower() == name.lower():
            raise SiteError(
                f"{workspace.display(path)} exists already. Choose another name, "
                f"or update it with: cli-site sync {path.name}"
            )
