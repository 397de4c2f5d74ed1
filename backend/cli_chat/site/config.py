"""site.toml."""

import re
import shlex
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from cli_chat.core import limits
from cli_chat.core.decoding import (
    convert,
    known_keys,
    normal_keys,
    parse_json,
    refuse_deep_nesting,
    too_deep,
)
from cli_chat.core.errors import FileError, NewerFormatError, UsageError, suggest
from cli_chat.core.features import check_features
from cli_chat.core.files import parsed_once, read_text

VERSION = 1

PLACEHOLDER = re.compile(r"\{\{\s*([\w.]+)\s*\}\}")
_PLACEHOLDERS = ("message", "messages", "history", "session_id", "conversation_id")

_Seconds = Annotated[float, Meta(gt=0, le=limits.WAIT_SECONDS)]


@dataclass(frozen=True, slots=True)
class Cta:
    """A call-to-action button."""

    label: str
    url: str


class PermissionPolicy(Struct, frozen=True):
    """What becomes of a call to a tool that is not read-only."""

    policy: Literal["ask", "allow", "deny"] = "ask"
    allow: list[str] = []
    """Tools that run unasked, by name or by a pattern with `*`."""
    timeout: _Seconds = 300
    """How long any question waits for the user."""


class McpServer(Struct, frozen=True):
    """Has a `command` or a `url`. Its texts may hold `${VARIABLE}` and `${context.key}`."""

    command: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    timeout: _Seconds | None = None
    context: list[str] | None = None
    """The keys that it is sent. None is all."""
    trust_read_only: bool = True


class HttpBotConfig(Struct, frozen=True):
    """How to talk to `--bot URL`. With no `body`, it is OpenAI-compatible."""

    body: dict[str, Any] | None = None
    """The request's JSON, with placeholders such as `{{message}}` in its strings."""
    answer: str | None = None
    """A path in the reply, as are the next three."""
    sources: str | None = None
    conversation_id: str | None = None
    answered: str | None = None
    headers: dict[str, str] = {}
    """Their values may hold `${VARIABLE}`."""
    model: str | None = None
    refusals: list[str] = []
    """Phrases by which this bot declines, beside the usual ones."""

    @property
    def placeholders(self) -> set[str]:
        return set(PLACEHOLDER.findall(repr(self.body)))

    @property
    def sends_history(self) -> bool:
        return not self.placeholders.isdisjoint({"messages", "history"})


class SiteConfig(Struct, frozen=True):
    version: int = VERSION
    title: str | None = None
    language: str = "en"
    region: str | None = None
    """The country whose phone numbers visitors write without a code, such as `GB`."""
    timezone: str | None = None
    """Such as `Europe/Paris`. None is the machine's."""
    redirect: list[str] = []
    """The intents for which a model is given the redirect prompt, and no passages."""
    greeting: str | None = None
    support_url: str | None = None
    colour: str | None = None
    """The chat widget's, as `#rrggbb` or `#rgb`."""
    top_k: Annotated[int, Meta(ge=1, le=100)] = 30
    min_confidence: Annotated[float, Meta(ge=0, le=1)] = 0.66
    builtin_skills: bool = True
    intent_threshold: Annotated[float, Meta(ge=0, le=1)] | None = None
    """The score that an intent needs. None is the one that is learned from the examples."""
    include: list[str] = []
    """Globs on a page's path. If there are any, only the pages that match are read."""
    exclude: list[str] = []
    model: str | None = None
    """Wins over CLI_CHAT_MODEL, unless the site's own .env sets that."""
    bot: str | None = None
    theme: str | None = None
    line_length: Annotated[int, Meta(ge=20)] | None = None
    features: dict[str, bool] = {}
    cta: list[Cta] = []
    permissions: PermissionPolicy = field(default_factory=PermissionPolicy)
    tool_timeout: _Seconds = 30
    mcp: dict[str, McpServer] = {}
    http_bot: HttpBotConfig = field(default_factory=HttpBotConfig)


@parsed_once
def read_config(path: Path) -> SiteConfig:
    data = read_toml(path)
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise NewerFormatError(path, version)

    data = known_keys(data, _keys_of(SiteConfig), path)
    try:
        data["features"] = check_features(normal_keys(data.get("features", {}), path))
    except UsageError as error:
        raise FileError(f"{path}: {error}") from error
    if isinstance(language := data.get("language"), str):
        data["language"] = primary_language(language)
    if "colour" in data and not re.fullmatch(r"#([0-9a-fA-F]{3}){1,2}", str(data["colour"])):
        raise FileError(f'{path}: colour is not a hex colour. Write it like "#0f766e".')
    if "region" in data:
        data["region"] = _region(data["region"], path)
    if "timezone" in data:
        _check_timezone(data["timezone"], path)
    for key in ("include", "exclude", "redirect"):
        if isinstance(data.get(key), str):
            data[key] = [data[key]]
    buttons = data.get("cta", [])
    data["cta"] = [
        known_keys(button, _keys_of(Cta), f"{path}, [[cta]]")
        for button in (buttons if isinstance(buttons, list) else [buttons])
    ]
    data["permissions"] = _permissions(data.get("permissions", {}), f"{path}, [permissions]")
    servers = convert(data.get("mcp", {}), dict[str, object], f"{path}, [mcp.NAME]")
    data["mcp"] = {name: _server(name, table, path) for name, table in servers.items()}
    data["http_bot"] = _http_bot(data.get("http_bot", {}), f"{path}, [http_bot]")
    return convert(data, SiteConfig, path)


def primary_language(tag: str) -> str:
    """Return the language of a tag: `fr-CA` and `FR` give `fr`."""
    return tag.strip().lower().replace("_", "-").partition("-")[0]


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if re.search(rf"(?:\.[\w-]++){{{limits.NESTING_DEPTH}}}", text):  # slow to parse
        raise too_deep(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        pasted = re.search("=[ \t]*[“”‘’«]|[=\n][ \t]*\xa0|\xa0=", text)
        remedy = "Retype curly quotes and no-break spaces as plain ones" if pasted else "Correct it"
        raise FileError(f"{path} is not valid TOML: {error}. {remedy}.") from error


def _region(given: object, path: Path) -> str:
    code = str(given).strip().upper().replace("UK", "GB")
    if not re.fullmatch("[A-Z]{2}", code):
        raise FileError(f'{path}: region is not the code of a country. Write it like "GB".')
    return code


def _check_timezone(given: object, path: Path) -> None:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(str(given))
    except (KeyError, ValueError, OSError) as error:
        remedy = 'Write it like "Europe/Paris".'
        raise FileError(f"{path}: there is no time zone {given!r}. {remedy}") from error


def _permissions(given: object, where: str) -> dict[str, Any]:
    """Read the table of permissions. `permissions = "allow"` is short for its policy."""
    table = {"policy": given} if isinstance(given, str) else given
    keys = known_keys(table, _keys_of(PermissionPolicy), where)
    policy = keys["policy"] = str(keys.get("policy", "ask")).strip().lower()
    if policy not in ("ask", "allow", "deny"):
        raise FileError(f"{where}: there is no policy {policy!r}. Choose from: ask, allow, deny.")
    if isinstance(keys.get("allow"), str):
        keys["allow"] = [keys["allow"]]
    return keys


def _server(name: str, table: object, path: Path) -> McpServer:
    """Read an MCP server's table. `command` is a list, or a line as a shell would split it."""
    where = f"{path}, [mcp.{name}]"
    if not re.fullmatch(r"[\w.-]+", name):
        raise FileError(f"{where}: name the server with letters, digits and . _ - only.")
    keys = known_keys(table, [*_keys_of(McpServer), "args"], where)
    command, arguments = keys.get("command", []), keys.pop("args", None)
    try:
        if isinstance(command, str):
            command = shlex.split(command)
    except ValueError as error:
        raise FileError(f"{where}: the command has an unclosed quote. Close it.") from error
    keys["command"] = [
        *convert(command, list[str], f"{where}, command"),
        *convert(arguments or [], list[str], f"{where}, args"),
    ]
    server = convert(keys, McpServer, where)
    if bool(command) == bool(server.url):
        raise FileError(f"{where} needs a command or a url. Give exactly one.")
    if (server.env or arguments) if server.url else server.headers:
        raise FileError(f"{where}: env and args go with a command, headers with a url. Correct it.")
    if server.url and not server.url.lower().startswith(("http://", "https://", "${")):
        raise FileError(f"{where}: the url is not a whole address. Start it with https://.")
    return server


def _http_bot(table: object, where: str) -> HttpBotConfig:
    """Read the table of an HTTP bot. `body` is a table, or JSON in a string."""
    keys = known_keys(table, _keys_of(HttpBotConfig), where)
    if isinstance(body := keys.get("body"), str):
        remedy = 'Put each placeholder in quotes, as in {"text": "{{message}}"}.'
        keys["body"] = parse_json(body, f"{where}: the body", remedy)
    refuse_deep_nesting(keys, where)
    config = convert(keys, HttpBotConfig, where)
    if name := min(config.placeholders.difference(_PLACEHOLDERS), default=None):
        raise FileError(f"{where}: there is no {{{{{name}}}}}. {suggest(name, _PLACEHOLDERS)}")
    if (config.body is None) != (config.answer is None):
        raise FileError(f"{where}: body and answer go together. Give both.")
    if config.body is not None and config.placeholders.isdisjoint({"message", "messages"}):
        raise FileError(f"{where}: the body lacks the message. Put {{{{message}}}} in it.")
    for name, value in config.headers.items():
        if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch("[ -~]*", value)):
            raise FileError(f"{where}: the header {name!r} is not one line of ASCII. Retype it.")
    return config


def _keys_of(kind: type) -> list[str]:
    return list(kind.__annotations__)
