"""A deployed bot behind a URL: OpenAI-compatible, or described by `[http_bot]` in site.toml."""

import re
import threading
import time
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, urlsplit

import httpx
import orjson

from cli_chat.bot.base import Bot, Events, Request, is_openai_compatible
from cli_chat.bot.builtin.language import Language
from cli_chat.core import events, http, limits
from cli_chat.core.errors import BotError, CliChatError, UsageError
from cli_chat.core.events import Event, Text
from cli_chat.core.http_client import new_client
from cli_chat.core.messages import Message, ReplyDetails, ToolCall, Usage
from cli_chat.core.secrets import names_a_secret, rewrite
from cli_chat.core.settings import KEY_VARIABLES, Settings
from cli_chat.core.text import mentions
from cli_chat.core.turn import Source
from cli_chat.models.client import ModelClient, RemoteModel
from cli_chat.models.endpoints import Endpoint, header_value
from cli_chat.models.errors import RequestError
from cli_chat.models.openai_chat import ChatCompletions
from cli_chat.site.config import PLACEHOLDER, HttpBotConfig
from cli_chat.site.pages import page_files, read_page
from cli_chat.site.site import Site
from cli_chat.text.links import find_links
from cli_chat.text.sentences import sentences

KEY_VARIABLE = "CLI_CHAT_BOT_KEY"
MODEL_VARIABLE = "CLI_CHAT_BOT_MODEL"

_VARIABLE = re.compile(r"\$\{(\w+)\}")
_SHORT_SENTENCE, _OPENING_CHARACTERS = 41, 340
_SCHEMES = ("http://", "https://")
_LIST_MODELS_SECONDS = 10


class HttpBot(Bot):
    def __init__(self, url: str, settings: Settings) -> None:
        self._url = _parse_url(url)
        self._settings = settings
        self._lock = threading.Lock()
        self._clients: dict[str, _OpenAiClient | _TemplateClient] = {}
        self._pages: dict[Path, dict[str, str]] = {}

    def respond(self, request: Request) -> Events:
        """Return the turn's events. A bot that is set up wrongly raises before the turn begins."""
        return self._answer(self._client(request.site), request)

    def prepare(self, request: Request) -> Events:
        self._client(request.site)
        yield from ()

    def close(self) -> None:
        for client in self._clients.values():
            client.close()

    def _client(self, site: Site) -> "_OpenAiClient | _TemplateClient":
        config = site.config.http_bot
        self.memory = None if config.body is None or config.sends_history else 0
        with self._lock:
            if (key := repr(config)) not in self._clients:
                self._clients[key] = self._connect(config, site)
            return self._clients[key]

    def _connect(self, config: HttpBotConfig, site: Site) -> "_OpenAiClient | _TemplateClient":
        if config.body is not None:
            return _TemplateClient(_endpoint(self._url, config, self._settings), self._settings)
        if not is_openai_compatible(self._url.geturl()):
            raise UsageError(
                "The bot's URL does not end in /v1, so it is not taken for OpenAI-compatible. "
                f"Give its body and answer under [http_bot] in the site.toml of {site.name}."
            )
        url = self._url._replace(path=f"{self._url.path.rstrip('/')}/chat/completions")
        return _OpenAiClient(_endpoint(url, config, self._settings), site, self._settings)

    def _answer(self, client: "_OpenAiClient | _TemplateClient", request: Request) -> Events:
        if request.classify_only:
            return
        yield events.StageStarted("answer")
        pieces, sources = [], []
        with closing(client.ask(request)) as reply:
            for event in reply:
                if isinstance(event, events.Retrieved):
                    sources += event.sources
                    continue
                if isinstance(event, Text):
                    pieces.append(event.text)
                yield rewrite(event, client.endpoint.redact)
        answer = "".join(pieces)
        listed = {source.url for source in sources}
        links = dict.fromkeys(each.text for each in find_links(answer))
        sources += [Source(u, u) for u in links if u.startswith(_SCHEMES) and u not in listed]
        if sources:
            cited = [self._cited(source, request.site) for source in sources]
            yield rewrite(events.Retrieved(cited), client.endpoint.redact)
        if _is_refusal(answer, request):
            yield events.Unanswered("the reply says that the bot cannot answer")

    def _cited(self, source: Source, site: Site) -> Source:
        """Return the source, named after the site's page at its address, or else its path."""
        page, url = source.page, source.url
        if url:
            with self._lock:
                if site.folder not in self._pages:
                    self._pages[site.folder] = dict(_pages_by_url(site))
            pages, url = self._pages[site.folder], _without_fragment(url)
            page = pages.get(url, url) if pages else "/".join(url.split("/")[3:]) or "index"
        return Source(page, url, source.title, source.text, cited=True)


class _OpenAiClient:
    def __init__(self, endpoint: Endpoint, site: Site, settings: Settings) -> None:
        self.endpoint = endpoint
        given = settings.get(MODEL_VARIABLE) or site.config.http_bot.model
        self._name = given or _choose_model(endpoint, site)
        self._model = RemoteModel("The bot", ChatCompletions(self._name), endpoint, settings)

    def ask(self, request: Request) -> Events:
        messages = [*request.history, Message("user", request.message)]
        yield events.Started(model=self._name)
        yield events.ModelAsked(self._name, messages)
        pieces, usage, started, wait_ms = [], None, time.perf_counter(), None
        details = ReplyDetails()
        with closing(self._model.stream(messages)) as stream:
            for delta in stream:
                if isinstance(delta, Usage):
                    usage = delta
                elif isinstance(delta, ReplyDetails):
                    details = replace(delta, reasoning=None)
                elif isinstance(delta, ToolCall):
                    raise BotError("The bot asked us to run a tool. It must run its own.")
                else:
                    if isinstance(delta, Text):
                        pieces.append(delta.text)
                        wait_ms = wait_ms or (time.perf_counter() - started) * 1000
                    yield delta
        yield events.ModelReplied("".join(pieces), [], usage, wait_ms, details)

    def close(self) -> None:
        self._model.close()


class _TemplateClient:
    def __init__(self, endpoint: Endpoint, settings: Settings) -> None:
        self.endpoint = endpoint
        self._client = ModelClient("The bot", endpoint, settings)

    def ask(self, request: Request) -> Events:
        config = request.site.config.http_bot
        history = [{"role": each.role, "content": each.content} for each in request.history]
        values = {
            "message": request.message,
            "history": history,
            "messages": [*history, {"role": "user", "content": request.message}],
            "session_id": request.session_id,
            "conversation_id": request.bot_session,
        }
        body = _fill(config.body, values)
        return self._client.with_retries(lambda: self._read(body, config))

    def close(self) -> None:
        self._client.close()

    def _read(self, body: dict[str, Any], config: HttpBotConfig) -> Generator[Event, None, None]:
        """Send the body and yield the reply's events. Plain JSON counts as a stream of one."""
        has_answer, last = False, None
        with closing(self._client.events(body)) as stream:
            for last in stream:
                for text in _find(last, config.answer):
                    if not isinstance(text, str):
                        raise _malformed(f"sent no text at {config.answer}", last)
                    has_answer = has_answer or bool(text.strip())
                    yield Text(text)
                if sources := list(_sources(_find(last, config.sources))):
                    yield events.Retrieved(sources)
                for id in _find(last, config.conversation_id):
                    yield events.Started(bot_session=str(id))
                if False in _find(last, config.answered):
                    yield events.Unanswered("the bot reports that it has no answer")
        if not has_answer:
            raise _malformed(f"sent no answer at {config.answer}", last)


def _parse_url(text: str) -> SplitResult:
    """Parse the bot's URL. Errors do not quote it, since it may hold a key."""
    try:
        url = urlsplit(text.strip())
        is_usable = url.hostname and url.port != 0 and text.isprintable()
    except ValueError:
        is_usable = False
    if not is_usable:
        raise UsageError("The bot's URL is not a web address. Write it as https://HOST/PATH.")
    if "@" in url.netloc or any(names_a_secret(name) for name, _ in parse_qsl(url.query)):
        raise UsageError(
            "The bot's URL holds a secret, which would be stored with each turn. "
            f"Set {KEY_VARIABLE}, or use headers under [http_bot]."
        )
    return url


def _endpoint(url: SplitResult, config: HttpBotConfig, settings: Settings) -> Endpoint:
    secrets = []

    def value_of(reference: re.Match[str]) -> str:
        if (name := reference[1]) in KEY_VARIABLES and name != KEY_VARIABLE:
            raise UsageError(f"{name} is never sent to a bot. Put its key in {KEY_VARIABLE}.")
        if (value := header_value(settings, name)) is None:
            raise UsageError(f"[http_bot] needs {name}. Set it in the environment or in .env.")
        secrets.append(value)
        return value

    templates = {name.title(): value for name, value in config.headers.items()}
    if settings.get(KEY_VARIABLE) and KEY_VARIABLE not in "".join(templates.values()):
        templates.setdefault("Authorization", f"Bearer ${{{KEY_VARIABLE}}}")
    headers = {name: _VARIABLE.sub(value_of, value) for name, value in templates.items()}
    return Endpoint(url, False, "--bot", KEY_VARIABLE, headers, secrets)


def _choose_model(endpoint: Endpoint, site: Site) -> str:
    """Choose among the models that the server lists: the site's name, or the only one."""
    url = endpoint.url._replace(path=endpoint.url.path.removesuffix("chat/completions") + "models")
    names: list[object] = []
    with (
        suppress(httpx.HTTPError, httpx.InvalidURL, ValueError),
        new_client(httpx.Client, endpoint.headers, tls=url.scheme == "https") as client,
        client.stream("GET", url.geturl(), timeout=_LIST_MODELS_SECONDS) as response,
    ):
        names = _find(
            orjson.loads(http.read_up_to(limits.LINE_BYTES, response.iter_bytes())), "data.*.id"
        )
    if names[1:] and site.name not in names:
        raise UsageError(f"The bot has {len(names)} models. Name one in {MODEL_VARIABLE}.")
    return str(names[0]) if len(names) == 1 else site.name


def _fill(template: Any, values: Mapping[str, object]) -> Any:
    """Put the values into a parsed template, in one pass, so that a message stays text."""

    def as_text(placeholder: re.Match[str]) -> str:
        value = values[placeholder[1]]
        return orjson.dumps(value).decode() if isinstance(value, list) else str(value or "")

    if isinstance(template, dict):
        return {key: _fill(each, values) for key, each in template.items()}
    if isinstance(template, list):
        return [_fill(each, values) for each in template]
    if not isinstance(template, str):
        return template
    whole = PLACEHOLDER.fullmatch(template)
    return values[whole[1]] if whole else PLACEHOLDER.sub(as_text, template)


def _find(data: object, path: str | None) -> list[Any]:
    """Return the values at a path such as `choices.0.text` or `$.sources[*].url`."""
    found = [] if path is None else [data]
    for step in re.findall(r"[^.\[\]]+", (path or "").removeprefix("$")):
        found = [child for each in found for child in _children(each, step)]
    return [each for each in found if each is not None]


def _children(data: object, step: str) -> list[Any]:
    if isinstance(data, dict):
        return [data.get(step)]
    if isinstance(data, list) and re.fullmatch(r"\*|-?[0-9]{1,9}", step):
        return data if step == "*" else data[int(step) :][:1]
    return []


def _sources(found: Iterable[object]) -> Iterator[Source]:
    """Yield a source for each address, page name, or object that has one."""
    for each in found:
        if isinstance(each, list):
            yield from _sources(part for part in each if not isinstance(part, list))
            continue
        parts = each if isinstance(each, dict) else {"url": each}
        texts = {key: value for key, value in parts.items() if isinstance(value, str)}
        places = (texts.get(key) for key in ("url", "uri", "href", "link", "source", "page"))
        if place := next(filter(None, places), texts.get("title")):
            url = place if place.startswith(_SCHEMES) else None
            yield Source(place.strip("/"), url, texts.get("title", ""), texts.get("text", ""))


def _malformed(cause: str, reply: object) -> RequestError:
    return RequestError(cause, "Check the paths under [http_bot].", detail=repr(reply))


def _is_refusal(answer: str, request: Request) -> bool:
    """True if the answer opens by declining. A real answer may end on what it lacks."""
    if any(mentions(answer, phrase) for phrase in request.site.config.http_bot.refusals):
        return True
    first, *rest = sentences(answer.lstrip()[:_OPENING_CHARACTERS]) or [""]
    is_apology = len(first) <= _SHORT_SENTENCE and not first.endswith("?")  # as "I'm sorry." is
    opening = " ".join([first, *rest[:is_apology]]).partition("\n")[0]
    language = Language.of_texts(request.site, [opening, request.message])
    return language.finds("not_knowing", opening) or language.finds("declining", opening)


def _pages_by_url(site: Site) -> Iterator[tuple[str, str]]:
    for name, entry in page_files(site.pages_folder):
        with suppress(CliChatError, OSError):
            if url := read_page(name, Path(entry)).url:
                yield _without_fragment(url), name


def _without_fragment(url: str) -> str:
    return url.partition("#")[0].rstrip("/")
