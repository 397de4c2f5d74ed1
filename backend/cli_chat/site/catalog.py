"""Finding sites by name."""

import shlex
from pathlib import Path

from cli_chat.core.errors import UnknownSiteError
from cli_chat.core.names import check_site_name, site_name_from
from cli_chat.core.workspace import Workspace

PACKAGED_SITES = Path(__file__).parent / "packaged" / "sites"


def site_folders(workspace: Workspace) -> dict[str, Path]:
    """By name. A site in the workspace hides a packaged one of the same name."""
    return {
        config.parent.name: config.parent
        for root in (PACKAGED_SITES, workspace.sites)
        for config in sorted(root.glob("*/site.toml"))
    }


def find_site(workspace: Workspace, name_or_url: str) -> Path:
    """The folder of the site with that name, in any letter case, or at that address."""
    folders = site_folders(workspace)
    by_host = {site_name_from(name): folder for name, folder in folders.items()}
    if folder := folders.get(name_or_url) or by_host.get(site_name_from(name_or_url)):
        check_site_name(folder.name)
        return folder
    address = address_of(name_or_url)
    add = shlex.quote(address) if address else f"URL_OR_FOLDER --name {shlex.quote(name_or_url)}"
    raise UnknownSiteError(
        f"There is no site {name_or_url!r}. Known sites: {', '.join(sorted(folders))}. "
        f"Add it with: cli-site add {add}"
    )


def address_of(name_or_url: str) -> str | None:
    """The URL that a name stands for, if it looks like one."""
    if "://" in name_or_url:
        return name_or_url
    return f"https://{name_or_url}" if "." in name_or_url.partition("/")[0].strip(".") else None
