"""What a run ran on: each site's content, and the embedding model that really served."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from cli_chat.core.files import digest
from cli_chat.site.site import Site

NO_EMBEDDINGS = "none"

# Not every file: a dataset, a lock or a report may be kept in the site's folder.
_TOP_FILES = ("site.toml", "intents.jsonl", "skills.jsonl", "*.py")
_FOLDERS = ("pages", "answers", "prompts", "skills", "locales")
_SUFFIXES = (".md", ".toml", ".jsonl", ".py")
_CRLF, _LF = b"\r\n", b"\n"


@dataclass(frozen=True, slots=True)
class SiteVersion:
    fingerprint: str
    embeddings: str | None = None
    """`none` when keywords served alone. None for a bot that does not use our index."""

    def __str__(self) -> str:
        if self.embeddings is None:
            return self.fingerprint
        search = "keywords alone" if self.embeddings == NO_EMBEDDINGS else self.embeddings
        return f"{self.fingerprint}, {search}"


def fingerprint(site: Site) -> str:
    """Return a digest of the files that the bot reads. It is the same in any checkout."""
    paths = [path for pattern in _TOP_FILES for path in site.folder.glob(pattern)]
    paths += [path for name in _FOLDERS for path in (site.folder / name).rglob("[!.]*")]
    lines = [
        f"{site.label(path)} {digest(path.read_bytes().replace(_CRLF, _LF))}"
        for path in paths
        if path.suffix.lower() in _SUFFIXES and path.is_file()
    ]
    return digest("\n".join(sorted(lines)))[:12]


def changes(before: Mapping[str, SiteVersion], after: Mapping[str, SiteVersion]) -> Iterator[str]:
    """Yield a clause for each way in which a site that both runs have differs."""
    for name in sorted(before.keys() & after.keys()):
        old, new = before[name], after[name]
        if old.fingerprint != new.fingerprint:
            yield f"the site {name} was edited ({old.fingerprint}, then {new.fingerprint})"
        if old.embeddings != new.embeddings:
            yield f"the embedding model of {name} was {old.embeddings}, then {new.embeddings}"


def describe_sites(sites: Mapping[str, SiteVersion]) -> str:
    return "; ".join(f"{name} ({version})" for name, version in sorted(sites.items()))
