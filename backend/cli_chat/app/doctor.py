"""Try each part of a set-up for real. An error's own message says how to mend it."""

import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeVar, cast

from cli_chat.app.bookmarks import Bookmarks
from cli_chat.chat.service import Service
from cli_chat.core.errors import CliChatError, ModelError, describe
from cli_chat.core.events import Event, Notice
from cli_chat.core.messages import Message
from cli_chat.core.settings import Settings
from cli_chat.core.text import count
from cli_chat.core.turn import OFFLINE
from cli_chat.knowledge.embeddings import load_embedder
from cli_chat.knowledge.reranker import Reranker
from cli_chat.langfuse import connect
from cli_chat.site.catalog import find_site, site_folders
from cli_chat.site.check import check_site
from cli_chat.site.pages import page_files

Status = Literal["ok", "off", "warn", "error"]
Outcome = tuple[Status, str]

OnEvent = Callable[[Event], None]
T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Finding:
    name: str
    status: Status
    message: str


def diagnose(
    settings: Settings,
    site: str | None = None,
    model: str | None = None,
    on_event: OnEvent = lambda _event: None,
) -> Iterator[Finding]:
    """Yield a finding for each part, as soon as it has been tried."""
    with Service(settings) as service:
        for name, check in _checks(service, site, model, on_event):
            try:
                status, message = check()
            except (CliChatError, OSError) as error:
                status, message = "error", describe(error)
            yield Finding(name, status, settings.redact(message))


def _load_strictly(loading: Generator[Event, None, T], on_event: OnEvent) -> T:
    """Load something, raising where a turn would only give a notice and work around it."""
    with closing(loading):
        try:
            while not isinstance(event := next(loading), Notice):
                on_event(event)
        except StopIteration as end:
            return cast(T, end.value)
    raise ModelError(event.text)


def _checks(
    service: Service, site: str | None, model: str | None, on_event: OnEvent
) -> Iterator[tuple[str, Callable[[], Outcome]]]:
    workspace = service.settings.workspace
    yield "workspace", partial(_workspace, service.settings)
    for name in [site] if site else sorted(site_folders(workspace)):
        yield "site", partial(_site, service.settings, name)
    yield "store", partial(_store, service)
    model_of_site = None
    with suppress(CliChatError):  # the site's own check has reported it
        if site:
            chosen = service.site(site)
            service, model_of_site = service.for_site(chosen.name), service.model_for(chosen)
    model = model or model_of_site or service.default_model
    yield "model", partial(_model, service, model)
    yield "embeddings", partial(_embeddings, service, site, on_event)
    yield "reranker", partial(_reranker, service, site, model, on_event)
    yield "langfuse", partial(_langfuse, service.settings)


def _workspace(settings: Settings) -> Outcome:
    workspace = settings.workspace
    try:
        for folder in (workspace.folder(), workspace.root):
            with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
                file.write(b"x")
    except OSError as error:
        remedy = "Make it writable, free some space, or set CLI_CHAT_HOME."
        return "error", f"{workspace.root} cannot be written ({error.strerror}). {remedy}"
    bookmarks = Bookmarks(workspace)
    bookmarks.last()
    return "ok", " ".join([f"{workspace.root} ({settings.environment})", *bookmarks.notices])


def _site(settings: Settings, name: str) -> Outcome:
    folder = find_site(settings.workspace, name)
    settings.for_site(folder.name)  # raises if its .env cannot be read
    problems, see = check_site(folder), f"See cli-site check {folder.name}."
    if errors := [each.message for each in problems if each.severity == "error"]:
        return "error", f"{folder.name}: {errors[0]} {see}"
    pages = count(len(list(page_files(folder / "pages"))), "page")
    warnings = f", {count(len(problems), 'warning')}. {see}" if problems else ""
    return "ok", f"{folder.name}: {pages}{warnings}"


def _store(service: Service) -> Outcome:
    history = service.history
    history.summaries(limit=1)
    history.check()
    risks = history.risks()
    return ("warn", " ".join([f"{history.name}:", *risks])) if risks else ("ok", history.name)


def _model(service: Service, name: str) -> Outcome:
    if (model := service.model(name)) is None:
        return "off", "offline quotes the site. To have a model answer, set CLI_CHAT_MODEL."
    list(model.stream([Message("user", "Reply with the one word: ready")]))
    return "ok", f"{model.name} replied. Its window is taken as {model.context_window:,} tokens."


def _embeddings(service: Service, site: str | None, on_event: OnEvent) -> Outcome:
    loading = load_embedder(service.settings, _language(service, site))
    if (embedder := _load_strictly(loading, on_event)) is None:
        return "off", "Keywords serve alone, since CLI_CHAT_EMBEDDINGS is none."
    return "ok", f"{embedder.name}, {embedder.embed(['ready']).shape[1]} dimensions"


def _reranker(service: Service, site: str | None, model: str, on_event: OnEvent) -> Outcome:
    reranker = Reranker(service.settings, _language(service, site))
    if model != OFFLINE:
        return "off", "Only offline answers rerank."
    if _load_strictly(reranker.load(), on_event) is None:
        return "off", "The first ranking stands, since CLI_CHAT_RERANKER is none."
    return "ok", reranker.name


def _language(service: Service, site: str | None) -> str:
    with suppress(CliChatError):  # the site's own check reports it
        return service.site(site).config.language if site else "en"
    return "en"


def _langfuse(settings: Settings) -> Outcome:
    if not (settings.get("LANGFUSE_PUBLIC_KEY") or settings.get("LANGFUSE_SECRET_KEY")):
        return "off", "For --trace, set LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY."
    with connect(settings) as langfuse:
        return "ok", langfuse.check()
