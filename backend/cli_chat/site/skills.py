"""skills/<name>/SKILL.md."""

from functools import cached_property
from pathlib import Path

from msgspec import Struct

from cli_chat.core.decoding import convert
from cli_chat.core.errors import FileError, UsageError
from cli_chat.core.features import parse_truth
from cli_chat.core.files import digest, parsed_once, read_text
from cli_chat.site.frontmatter import split_front_matter


class Skill(Struct, frozen=True, dict=True):
    name: str
    description: str
    trigger_examples: list[str]
    always_on: bool
    enabled: bool
    instructions: str
    path: Path
    mcp: list[str] = []
    """What it takes from the site's MCP servers: each `SERVER` or `SERVER/TOOL`."""

    @cached_property
    def selector_digest(self) -> str:
        """A fingerprint of what selects the skill. Its instructions are not among it."""
        return digest(repr((self.name, self.description, self.trigger_examples, self.always_on)))

    @property
    def tools_file(self) -> Path | None:
        files = (path for path in self.path.parent.iterdir() if path.name.lower() == "tools.py")
        return next(files, None)


def read_skills(folder: Path) -> dict[str, Skill]:
    files = (path for path in sorted(folder.glob("*/*")) if path.name.lower() == "skill.md")
    skills: dict[str, Skill] = {}
    for skill in map(read_skill, files):
        if (first := skills.setdefault(skill.name, skill)) is not skill:
            raise FileError(f"{first.path} and {skill.path} have the same name. Rename one.")
    return skills


@parsed_once
def read_skill(path: Path) -> Skill:
    """Read a SKILL.md. Unknown keys are ignored, since other tools add their own."""
    keys, body = split_front_matter(read_text(path), path, cached=True)
    if not keys and body.startswith("---"):
        raise FileError(
            f"{path}: the front matter cannot be read. "
            "Write `key: value` lines, each with that space, and end them with a line of ---."
        )
    examples = keys.get("trigger_examples") or []
    if isinstance(examples, str):
        examples = examples.strip().split("\n")
    servers = keys.get("mcp") or []
    if isinstance(servers, str):
        servers = servers.replace(",", " ").split()

    def text(key: str, default: str = "") -> str:
        return convert(keys.get(key) or default, str, f"{path}, {key}").strip()

    try:
        always_on = parse_truth(text("always_on", "false"), "always_on")
        enabled = parse_truth(text("enabled", "true"), "enabled")
    except UsageError as error:
        raise FileError(f"{path}: {error}") from error
    return Skill(
        name=text("name", path.parent.name),
        description=text("description"),
        trigger_examples=convert(examples, list[str], f"{path}, trigger_examples"),
        always_on=always_on,
        enabled=enabled,
        instructions=body,
        path=path,
        mcp=convert(servers, list[str], f"{path}, mcp"),
    )
