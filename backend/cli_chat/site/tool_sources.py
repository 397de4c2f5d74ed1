"""Where a turn's tools would come from. Finding that out loads and starts nothing."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cli_chat.site.site import Site


@dataclass(frozen=True, slots=True)
class ToolSources:
    files: dict[str, Path]
    """Each tools.py, by its skill."""
    servers: dict[str, list[str]]
    """Patterns for the names of the wanted tools, by their MCP server."""

    def __bool__(self) -> bool:
        return bool(self.files or self.servers)


def tool_sources(site: Site, skill_names: Iterable[str], *, everything: bool) -> ToolSources:
    """In the site's order, not that of the scores, so that equal turns send equal requests."""
    selected = set(skill_names)
    skills = [each for name, each in site.skills.items() if everything or name in selected]
    servers = {name: ["*"] for name in site.config.mcp} if everything else {}
    for skill in skills:
        for server, _, pattern in (entry.partition("/") for entry in skill.mcp):
            servers.setdefault(server, []).append(pattern or "*")
    return ToolSources({each.name: each.tools_file for each in skills if each.tools_file}, servers)
