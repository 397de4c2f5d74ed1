"""Variables from the process environment and the .env files of the workspace and a site."""

import io
import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from cli_chat.core import limits
from cli_chat.core.errors import FileError, UsageError, suggest
from cli_chat.core.features import parse_truth
from cli_chat.core.files import read_text
from cli_chat.core.names import check_site_name
from cli_chat.core.secrets import Redactor, names_a_secret
from cli_chat.core.workspace import Workspace

ENVIRONMENTS = ("development", "staging", "production", "test")

_LOCAL_DEFAULTS = {"IX_PROMPT_SOURCE": "local", "IX_IS_LOCAL": "true"}
KEY_VARIABLES = (
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
    "AZURE_OPENAI_AD_TOKEN",
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "LANGFUSE_SECRET_KEY",
    "HF_TOKEN",
    "CLI_CHAT_BOT_KEY",
    "CLI_CHAT_SERVER_KEY",
    "CLI_CHAT_OWNER_KEY",
    "CLI_CHAT_NOTIFY_URL",
    "CLI_CHAT_WEBHOOK_SECRET",
    "CLI_CHAT_WEBHOOK_URL",
)
_URL_VARIABLES = ("REDIS_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "AZURE_OPENAI_ENDPOINT")
# Commands list, export and erase the conversations of all sites at once.
_STORE_VARIABLES = ("REDIS_URL", "CLI_CHAT_HISTORY_TTL")
_PREFIXES = "CLI_CHAT|REDIS|OPENAI|AZURE_OPENAI|ANTHROPIC|LANGFUSE|IX"
# A line that tries to set one of our variables. The file may also serve other programs.
_MISTYPED = rf"\s*(?:\w+ +)?((?:{_PREFIXES})_\w+)(?:[:=]| +[^\s#])"


@dataclass(frozen=True)
class Settings:
    """A snapshot. Loading it never changes `os.environ`."""

    workspace: Workspace
    environment: str = "development"
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    site_variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    """Those of `variables` that a site's own files have set."""
    options: Mapping[str, str] = field(default_factory=dict)
    """Those that a command's options have set. Not even a site overrides them."""
    parent: "Settings | None" = field(default=None, repr=False)
    """The workspace's settings, if these are a site's."""

    @classmethod
    def load(cls, environment: str | None = None, workspace: Workspace | None = None) -> Self:
        """Read the process environment, then `.env.<environment>`, then `.env`. The first wins."""
        environment = environment or "development"
        if environment not in ENVIRONMENTS:
            remedy = suggest(environment, ENVIRONMENTS)
            raise UsageError(f"There is no environment {environment!r}. {remedy}")
        workspace = workspace or Workspace.find()
        variables = {
            **(_LOCAL_DEFAULTS if environment in ("development", "test") else {}),
            **_read_env_files(workspace.root, environment, os.environ, os.environ),
            **os.environ,
        }
        return cls(workspace, environment, variables)

    def for_site(self, site_name: str) -> "Settings":
        """Return the workspace's settings, overridden by the .env files in a site's folder.

        These win over the process environment too: all sites of a server share that.
        """
        base, folder = self.parent or self, self.workspace.sites / check_site_name(site_name)
        own = _read_env_files(folder, base.environment, base.variables, {})
        if not own:
            return base
        for name in _STORE_VARIABLES:
            if name in own and (own[name].strip() or None) != base.get(name):
                raise FileError(
                    f"{folder / '.env'} sets {name}, but a workspace's sites share one store. "
                    "Move the line to the workspace's .env."
                )
        settings = replace(base, variables={**base.variables, **own, **base.options})
        named = (value.strip() for name, value in own.items() if names_a_secret(name))
        base.redact.add([*settings.redact.secrets, *filter(_stands_out, named)])
        return replace(settings, site_variables=own, parent=base)

    def with_option(self, name: str, value: str) -> Self:
        options = {**self.options, name: value}
        return replace(self, variables={**self.variables, **options}, options=options)

    def get(self, name: str) -> str | None:
        """Return a variable's value. An empty one counts as unset."""
        return self.variables.get(name, "").strip() or None

    def flag(self, name: str) -> bool:
        return parse_truth(self.get(name) or False, name)

    def number(self, name: str, default: float) -> float:
        value = self.get(name)
        try:
            number = default if value is None else float(value)
        except ValueError:
            number = math.nan
        if not 0 <= number < math.inf:
            raise UsageError(f"{name} cannot be {value!r}. Set it to a number, 0 or more.")
        return number

    @cached_property
    def redact(self) -> Redactor:
        """Masks every key and password that these settings hold, and those of opened sites."""
        if self.parent:
            return self.parent.redact
        keys = [self.get(name) or "" for name in KEY_VARIABLES]
        passwords = [_password_in(self.get(name) or "") for name in _URL_VARIABLES]
        passwords += re.findall(r"[?&]\w*password=([^&]+)", self.get("REDIS_URL") or "")
        notified = (self.get("CLI_CHAT_NOTIFY_URL") or "").split()
        keys, passwords = keys + notified, [*passwords, *map(_password_in, notified)]
        secrets = list(filter(_stands_out, [*keys, *passwords, *map(unquote, passwords)]))
        for word in filter(None, set(passwords) - set(secrets)):
            secrets += [f":{word}@", f"password={word}"]  # as it stands in an address
        return Redactor(secrets)


def _password_in(url: str) -> str:
    return url.partition("://")[2].rpartition("@")[0].partition(":")[2]


def _stands_out(secret: str) -> bool:
    """True unless a key could be ordinary text, such as `ollama`, which must not be masked."""
    return len(secret) >= 8 or (len(secret) >= 4 and not (secret.isalpha() or secret.isdigit()))


def _read_env_files(
    folder: Path, environment: str, known: Mapping[str, str], fixed: Mapping[str, str]
) -> dict[str, str]:
    """Read a folder's `.env`, then its `.env.<environment>`.

    `${NAME}` is filled in from `fixed`, else from an earlier line, else from `known`.
    """
    files = (folder / ".env", folder / f".env.{environment}")
    return {k: v for path in files for k, v in _read_env_file(path, {**known}, fixed).items()}


def _read_env_file(path: Path, known: dict[str, str], fixed: Mapping[str, str]) -> dict[str, str]:
    """Parse one file. `dotenv_values` would skip a mistyped REDIS_URL, and so switch the store."""
    if not path.is_file():
        return {}
    from dotenv.parser import parse_stream
    from dotenv.variables import parse_variables

    values: dict[str, str] = {}
    size = 0
    for entry in parse_stream(io.StringIO(read_text(path))):
        if entry.key and entry.value is not None:
            parts = [atom.resolve(known) for atom in parse_variables(entry.value)]
            if (size := size + sum(map(len, parts))) > limits.SETTINGS_FILE_BYTES:
                raise FileError(
                    f"{path} grows too large as each ${{NAME}} is filled in. Use fewer."
                )
            values[entry.key] = "".join(parts)
            known[entry.key] = fixed.get(entry.key, values[entry.key])
        elif (entry.error or entry.key) and (name := re.match(_MISTYPED, entry.original.string)):
            # The line is not shown: it may hold a key.
            raise FileError(
                f"{path}: the line for {name[1]} cannot be read. "
                f"Write it as {name[1]}=VALUE, and close any quote."
            )
    return values
