"""Finding everything that is wrong with a site folder, in one pass."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cli_chat.core.errors import CliChatError, describe, suggest
from cli_chat.core.files import read_text
from cli_chat.core.prompts import Prompt
from cli_chat.site.answers import answer_files, read_answer
from cli_chat.site.code import check_syntax
from cli_chat.site.config import SiteConfig, read_config
from cli_chat.site.conflicts import unsettled
from cli_chat.site.examples import read_examples
from cli_chat.site.locales import locale_files, read_locale
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.site import PACKAGED
from cli_chat.site.skills import Skill, read_skill, read_skills

_WEB_ADDRESS = re.compile(r"https?://[^\s/?#]+\S*", re.I)
_FORM_LABELS = {
    "requests.jsonl": ("person", "callback", "quote", "booking", "cancel"),
    "contacts.jsonl": ("own", "other"),
    "names.jsonl": ("name",),
}
_BUTTON_ADDRESS = re.compile(rf"{_WEB_ADDRESS.pattern}|(mailto|tel|sms):\S+", re.I)


@dataclass(frozen=True, slots=True)
class Problem:
    severity: Literal["error", "warning"]
    file: str
    """The path within the site's folder."""
    message: str
    """One line that names the file, the cause and the remedy."""


def check_site(folder: Path) -> list[Problem]:
    check = _Check(folder)
    config = check.config()
    check.pages()
    skills = check.skills()
    check.tools(config, skills)
    if config.builtin_skills:
        skills = read_skills(PACKAGED / "skills") | skills
    check.intents()
    check.skill_examples(skills)
    check.form_examples()
    check.prompts()
    check.locales_and_answers()
    return check.problems


class _Check:
    def __init__(self, folder: Path) -> None:
        self.problems: list[Problem] = []
        self._folder = folder

    def config(self) -> SiteConfig:
        path, config = self._folder / "site.toml", SiteConfig()
        with self._reading(path):
            config = read_config(path)
        if not re.fullmatch("[a-z]{2,3}", config.language):
            self._error(path, f"{config.language!r} is no language code. Write one like en or fr.")
        addresses = {f"the url of [[cta]] {at}": cta.url for at, cta in enumerate(config.cta, 1)}
        if config.support_url:
            addresses["support_url"] = config.support_url
        for what, url in addresses.items():
            is_path = what != "support_url" and url.startswith(("/", "./", "../", "#"))
            if not (is_path or _BUTTON_ADDRESS.fullmatch(url)):
                self._error(path, f"{what} is not a whole address. Start it with https://.")
        for number, cta in enumerate(config.cta, start=1):
            if not cta.label.strip():
                self._error(path, f"[[cta]] {number} has an empty label. Give it one.")
        return config

    def pages(self) -> None:
        for copy, remedy in unsettled(self._folder).items():
            self._error(copy, remedy)
        folder = self._folder / "pages"
        files = {}
        with self._reading(folder):
            files = {Path(entry.path): name for name, entry in page_files(folder)}
        if not files:
            self._warn(folder, "there is no page, so the bot knows nothing. Add .md files.")
        for path, name in sorted(files.items()):
            with self._reading(path):
                page = read_page(name, path)
                if not page.body:
                    self._warn(path, "the page has no text. Write some, or delete it.")
                if page.url and not _WEB_ADDRESS.fullmatch(page.url):
                    self._warn(path, "its url is not a whole address. Start it with https://.")
        for path in sorted(folder.rglob("[!.]*")):
            if path.suffix.lower() in (
                ".txt",
                ".html",
                ".htm",
                ".markdown",
                ".pdf",
                ".docx",
                ".xlsx",
            ):
                self._warn(path, "only .md files are read. Save it as Markdown.")

    def skills(self) -> dict[str, Skill]:
        skills: dict[str, Skill] = {}
        for folder in sorted(self._folder.glob("skills/[!.]*")):
            files = [path for path in folder.glob("*") if path.name.lower() == "skill.md"]
            if not files:
                self._warn(folder, "this is no skill. Put each in skills/<name>/SKILL.md.")
            for path in files:
                with self._reading(path):
                    skill = read_skill(path)
                    if (first := skills.setdefault(skill.name, skill)) is not skill:
                        other = self._name(first.path)
                        self._error(path, f"{other} has the same name. Rename one.")
                    if skill.enabled and not skill.instructions:
                        self._warn(path, "it instructs nothing. Write below the front matter.")
        return skills

    def tools(self, config: SiteConfig, skills: dict[str, Skill]) -> None:
        """Check the skills' tools without running them, so a stranger's site is safe to check."""
        toml, unused = self._folder / "site.toml", set(config.mcp)
        servers_are_known = not any(problem.file == toml.name for problem in self.problems)
        for skill in skills.values():
            if skill.tools_file:
                with self._reading(skill.tools_file):
                    check_syntax(skill.tools_file)
            for server in (entry.partition("/")[0] for entry in skill.mcp):
                unused.discard(server)
                if servers_are_known and server not in config.mcp:
                    remedy = suggest(server, config.mcp)
                    self._error(skill.path, f"site.toml has no [mcp.{server}]. {remedy}")
        for server in sorted(unused):
            self._warn(
                toml,
                f"no skill uses [mcp.{server}], so only --open offers its tools. "
                f"Add `mcp: {server}` to a SKILL.md.",
            )

    def intents(self) -> None:
        if (path := self._folder / "intents.jsonl").exists():
            with self._reading(path):
                if not any(example.labels for example in read_examples(path)):
                    self._error(path, "no example has a label. Add some, or delete the file.")

    def form_examples(self) -> None:
        for name, known in _FORM_LABELS.items():
            if (path := self._folder / name).exists():
                with self._reading(path):
                    labels = {label for example in read_examples(path) for label in example.labels}
                    for label in sorted(labels - set(known)):
                        self._error(path, f"there is no label {label!r}. Use {', '.join(known)}.")

    def skill_examples(self, skills: dict[str, Skill]) -> None:
        if (path := self._folder / "skills.jsonl").exists():
            with self._reading(path):
                labels = {label for example in read_examples(path) for label in example.labels}
                for label in sorted(labels - skills.keys()):
                    self._error(path, f"there is no skill {label!r}. {suggest(label, skills)}")

    def prompts(self) -> None:
        packaged = {path.stem: path for path in sorted(PACKAGED.glob("prompts/*.md"))}
        for path in sorted(self._folder.glob("prompts/*.[mM][dD]")):
            if (name := path.stem.lower()) not in packaged:
                self._error(path, f"no prompt has this name. {suggest(name, packaged)}")
                continue
            with self._reading(path):
                own, known = _variables(path), _variables(packaged[name])
                for variable in sorted(own - known):
                    remedy = suggest(variable, sorted(known))
                    self._error(path, f"there is no variable {{{{{variable}}}}}. {remedy}")
                if "passages" in known - own:
                    self._warn(path, "the model will see no page. Add {{passages}}.")

    def locales_and_answers(self) -> None:
        for path in locale_files(self._folder):
            with self._reading(path):
                read_locale(path)
        answers = {}
        with self._reading(self._folder / "answers"):
            answers = answer_files(self._folder)
        for name, path in answers.items():
            with self._reading(path):
                read_answer(name, path)

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (CliChatError, OSError) as error:
            message = describe(error).replace(str(path), self._name(path))
            self.problems.append(Problem("error", self._name(path), message))

    def _error(self, path: Path, text: str) -> None:
        self.problems.append(Problem("error", self._name(path), f"{self._name(path)}: {text}"))

    def _warn(self, path: Path, text: str) -> None:
        self.problems.append(Problem("warning", self._name(path), f"{self._name(path)}: {text}"))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._folder).as_posix()


def _variables(path: Path) -> set[str]:
    return Prompt(path.stem, read_text(path), version="", origin=path.name).variables
