"""Copy a packaged prompt into a site, and move a site's prompts to and from Langfuse."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from cli_chat.core.errors import LangfuseError, SiteError, suggest
from cli_chat.core.files import digest, write_atomically
from cli_chat.core.settings import Settings
from cli_chat.core.workspace import Workspace
from cli_chat.langfuse import connect
from cli_chat.langfuse.prompts import remote_name
from cli_chat.site.catalog import find_site
from cli_chat.site.site import Site


@dataclass(frozen=True, slots=True)
class PromptChange:
    name: str
    version: int | None
    outcome: str


@dataclass(frozen=True, slots=True)
class PromptTransfer:
    site: str
    labels: list[str]
    prompts: list[PromptChange]


def copy_prompt(workspace: Workspace, site_name: str, name: str) -> Path:
    """Give the site its own copy of a packaged prompt, to edit. Returns the new file."""
    site = _own_site(workspace, site_name)
    files = site.prompt_files()
    if (original := files.get(name.lower().removesuffix(".md"))) is None:
        raise SiteError(f"There is no prompt {name!r}. {suggest(name, files)}")
    if original.is_relative_to(site.folder):
        raise SiteError(f"{workspace.display(original)} exists. Edit it, or delete it first.")
    write_atomically(copy := site.folder / "prompts" / original.name, original.read_bytes())
    return copy


def push_prompts(
    settings: Settings, site_name: str, label: str | None, on_message: Callable[[str], None]
) -> PromptTransfer:
    """Put the label on a version of each prompt that has the text of its file."""
    site, changes = Site.load(find_site(settings.workspace, site_name)), []
    local = [site.prompt(name) for name in sorted(site.prompt_files())]
    with connect(settings.for_site(site.name), on_message) as langfuse:
        label = langfuse.prompts.labels(label)[0]
        for prompt in local:
            remote = remote_name(site.name, prompt.name)
            version, outcome = langfuse.prompts.publish(remote, prompt.text, label)
            changes.append(PromptChange(remote, version, outcome))
    return PromptTransfer(site.name, [label], changes)


def pull_prompts(
    settings: Settings, site_name: str, label: str | None, on_message: Callable[[str], None]
) -> PromptTransfer:
    """Write each of Langfuse's prompts that differs into the site's folder."""
    site, changes = _own_site(settings.workspace, site_name), []
    with connect(settings.for_site(site.name), on_message) as langfuse:
        labels = langfuse.prompts.labels(label)
        found = {
            name: langfuse.prompts.fetch(remote_name(site.name, name), labels).prompt
            for name in sorted(site.prompt_files())
        }
    if not any(found.values()):
        raise LangfuseError(
            f"Langfuse has no prompt of {site.name} with the label {' or '.join(labels)}. "
            f"Give another --label, or run: cli-site prompts push {site.name}"
        )
    for name, prompt in found.items():
        if prompt is None:
            changes.append(PromptChange(remote_name(site.name, name), None, "missing"))
            continue
        if differs := prompt.text.replace("\r\n", "\n") != site.prompt(name).text:
            _replace_prompt(settings.workspace, site, name, prompt.text, on_message)
        outcome = "pulled" if differs else "unchanged"
        changes.append(PromptChange(prompt.name, int(prompt.version), outcome))
    return PromptTransfer(site.name, labels, changes)


def _own_site(workspace: Workspace, name: str) -> Site:
    site = Site.load(find_site(workspace, name))
    if site.folder.parent != workspace.sites:
        raise SiteError(
            f"{site.name} is packaged, so it cannot be changed. "
            f"Copy it first: cli-site init {site.name} --from {site.name}"
        )
    return site


def _replace_prompt(
    workspace: Workspace, site: Site, name: str, text: str, on_message: Callable[[str], None]
) -> None:
    """Write a site's prompt file. The old one is backed up: it may hold edits."""
    path = site.prompt_files()[name]
    if path.is_relative_to(site.folder):
        content = path.read_bytes()
        backup = workspace.folder("replaced-prompts") / f"{site.name}-{name}-{digest(content)}.md"
        write_atomically(backup, content)
        on_message(f"The earlier {workspace.display(path)} is kept as {workspace.display(backup)}.")
    else:
        path = site.folder / "prompts" / path.name
    write_atomically(path, text.encode())
