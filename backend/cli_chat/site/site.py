"""A site folder, read as it is now."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Self
from urllib.parse import urljoin

from msgspec import Struct

from cli_chat.core.errors import FileError, UsageError
from cli_chat.core.files import digest, read_text
from cli_chat.core.prompts import Prompt
from cli_chat.core.settings import Settings
from cli_chat.core.turn import OFFLINE
from cli_chat.site.config import Cta, SiteConfig, read_config
from cli_chat.site.examples import Example, read_examples
from cli_chat.site.locales import Locales
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.skills import Skill, read_skills

PACKAGED = Path(__file__).parent / "packaged"


@dataclass(frozen=True)
class Site:
    """A site's folder and settings. It is loaded for each turn, so edits take effect at once."""

    folder: Path
    config: SiteConfig

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(folder, read_config(folder / "site.toml"))

    def reopened(self) -> Self:
        """Return a copy that keeps the settings, locales and skills, and reads the rest anew."""
        copy = replace(self)
        vars(copy).update(locales=self.locales, all_skills=self.all_skills)
        return copy

    def model(self, settings: Settings) -> str:
        """Return the name of the model that answers where none is asked for."""
        variable = settings.get("CLI_CHAT_MODEL")
        if "CLI_CHAT_MODEL" in settings.site_variables:
            return variable or self.config.model or OFFLINE
        return self.config.model or variable or OFFLINE

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def title(self) -> str:
        return self.config.title or self.name

    @property
    def pages_folder(self) -> Path:
        return self.folder / "pages"

    def today(self) -> date:
        """Return the date in the site's time zone, or in this machine's if it has none."""
        if not self.config.timezone:
            return datetime.now().astimezone().date()
        from zoneinfo import ZoneInfo

        return datetime.now(ZoneInfo(self.config.timezone)).date()

    @cached_property
    def locales(self) -> Locales:
        return Locales(self.folder)

    @cached_property
    def all_skills(self) -> dict[str, Skill]:
        """Return the skills, enabled or not. The site's own replace packaged ones."""
        packaged = _packaged_skills() if self.config.builtin_skills else {}
        return packaged | read_skills(self.folder / "skills")

    @cached_property
    def skills(self) -> dict[str, Skill]:
        """Return the enabled skills."""
        return {name: skill for name, skill in self.all_skills.items() if skill.enabled}

    @property
    def has_own_intents(self) -> bool:
        return (self.folder / "intents.jsonl").is_file()

    @property
    def intents_file(self) -> Path:
        return (self.folder if self.has_own_intents else PACKAGED) / "intents.jsonl"

    @property
    def skill_example_files(self) -> list[Path]:
        folders = [PACKAGED, self.folder] if self.config.builtin_skills else [self.folder]
        return [path for folder in folders if (path := folder / "skills.jsonl").is_file()]

    def intent_examples(self) -> list[Example]:
        return read_examples(self.intents_file)

    def skill_examples(self) -> list[Example]:
        """Return the rows of skills.jsonl. Each skill also has its `trigger_examples`."""
        return [example for path in self.skill_example_files for example in read_examples(path)]

    def prompt_files(self) -> dict[str, Path]:
        """Return each prompt's file by name. The site's own replace packaged ones."""
        return _packaged_prompts() | _prompts_in(self.folder)

    def prompt(self, name: str) -> Prompt:
        path = self.prompt_files()[name]
        text = read_text(path)
        return Prompt(name, text, version=digest(text), origin=self.label(path))

    @cached_property
    def buttons(self) -> list[Cta]:
        """The calls to action. A relative address is resolved against the home page's."""
        if all(re.match(r"[a-zA-Z]+:", button.url) for button in self.config.cta):
            return self.config.cta
        return [Cta(each.label, urljoin(self._home_url(), each.url)) for each in self.config.cta]

    def _home_url(self) -> str:
        """Return the address of the home page, or the root of another page's; empty if none."""
        for name, file in sorted(page_files(self.pages_folder), key=lambda x: x[0] != "index"):
            with suppress(FileError, OSError):  # indexing has named it
                if url := read_page(name, Path(file), cached=True).url:
                    return url if name == "index" else urljoin(url, "/")
        return ""

    def button(self, number: int) -> Cta:
        """Return the call to action with this number, counting from 1."""
        buttons = self.buttons
        if not 1 <= number <= len(buttons):
            known = ", ".join(f"{n} ({button.label})" for n, button in enumerate(buttons, start=1))
            remedy = f"Choose from: {known}." if buttons else "Add a [[cta]] to its site.toml."
            raise UsageError(f"The site {self.name} has no call to action {number}. {remedy}")
        return buttons[number - 1]

    def digests(self, *paths: Path) -> dict[str, str]:
        """Return a fingerprint of each file, by its label."""
        return {self.label(path): file_digest(path) for path in paths}

    def selector_digests(self) -> dict[str, str]:
        """Return fingerprints of what selects the skills."""
        skills = {self.label(skill.path): skill.selector_digest for skill in self.skills.values()}
        return self.digests(*self.skill_example_files) | skills

    def instruction_digests(self, skill_names: Iterable[str]) -> dict[str, str]:
        skills = (self.skills[name] for name in skill_names if name in self.skills)
        return {self.label(skill.path): digest(skill.instructions) for skill in skills}

    def label(self, path: Path) -> str:
        """Return a file's name as a Turn records it, which is the same on every machine."""
        return _label(self.folder, path)


@lru_cache(maxsize=1_024)
def _label(folder: Path, path: Path) -> str:
    if path.is_relative_to(folder):
        return path.relative_to(folder).as_posix()
    return f"(packaged) {path.relative_to(PACKAGED).as_posix()}"


def file_digest(path: Path) -> str:
    """Return the digest of a file of the site's, or of a packaged one."""
    return _packaged_digest(path) if path in packaged_files() else digest(path.read_bytes())


@cache
def packaged_files() -> set[Path]:
    """Return the packaged examples and skills."""
    return {*PACKAGED.glob("*.jsonl"), *PACKAGED.glob("skills/*/*")}


@cache
def _packaged_digest(path: Path) -> str:
    return digest(path.read_bytes())


def _prompts_in(folder: Path) -> dict[str, Path]:
    return {path.stem.lower(): path for path in sorted(folder.glob("prompts/*.[mM][dD]"))}


@cache
def _packaged_prompts() -> dict[str, Path]:
    return _prompts_in(PACKAGED)


@cache
def _packaged_skills() -> dict[str, Skill]:
    return read_skills(PACKAGED / "skills")


class ToolSources(Struct, frozen=True):
    files: dict[str, Path]
    """Each tools.py, by its skill."""
    servers: dict[str, list[str]]
    """Patterns for the names of the wanted tools, by their MCP server."""

    def __bool__(self) -> bool:
        return bool(self.files or self.servers)


def tool_sources(site: Site, skill_names: Iterable[str], *, everything: bool) -> ToolSources:
    """Return the skills' tools in the site's order, so that equal turns send equal requests."""
    selected = set(skill_names)
    skills = [each for name, each in site.skills.items() if everything or name in selected]
    servers = {name: ["*"] for name in site.config.mcp} if everything else {}
    for skill in skills:
        for server, _, pattern in (entry.partition("/") for entry in skill.mcp):
            servers.setdefault(server, []).append(pattern or "*")
    return ToolSources({each.name: file for each in skills if (file := each.tools_file)}, servers)
