"""Run stored conversations again on today's site. Nothing is stored."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from cli_chat.bot.base import (
    BUILTIN,
    Permissions,
    Request,
    ToolOptions,
    capabilities_of,
    choose_bot,
)
from cli_chat.chat.service import Service
from cli_chat.core.errors import UsageError
from cli_chat.core.events import Event
from cli_chat.core.names import new_session_id
from cli_chat.core.turn import Turn
from cli_chat.evals.runs.differences import Difference, Replayed, edited_pages, first_difference
from cli_chat.site.site import Site

_POLL_SECONDS = 0.25
_SUSPECTS_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    """What a replay does differently from the original."""

    model: str | None = None
    features: Mapping[str, bool] = field(default_factory=dict)
    bot: str | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    free: bool = False
    """Give each turn the replayed turns before it, so that a change cascades."""
    run_tools: bool = False
    permissions: Permissions | None = None


def replay_turns(
    service: Service,
    turns: Sequence[Turn],
    options: ReplayOptions,
    on_event: Callable[[Event], None],
) -> Iterator[Replayed]:
    """Run each turn again, except failed and cancelled ones, which have no answer to compare."""
    site = service.site(turns[0].site_name)
    session_id = new_session_id(site.name)
    earlier: list[Turn] = []
    bot, bot_session = None, None
    for before in turns:
        after = before
        if before.status == "ok":
            request = _request(service, site, before, earlier, options)
            bot = service.bot_for(request)
            pending = service.begin(
                replace(request, session_id=session_id, bot_session=bot_session)
            )
            with closing(pending.events):
                for event in pending.events:
                    on_event(event)
            pending.raise_if_access_lost()
            after, bot_session = pending.turn, pending.turn.bot_session
            yield Replayed(before, after, _difference(site, before, after, options))
        earlier.append(after if options.free else before)
    for event in bot.leave(session_id) if bot else ():
        on_event(service.redactor(options.context)(event))


def _bot_for(service: Service, site: Site, before: Turn, options: ReplayOptions) -> str:
    """Choose the bot to replay with. A turn's own runs only if this workspace has named it."""
    if options.bot:
        return options.bot
    used = service.files.bot_of(before.session_id) if service.files else None
    if used and service.redactor(options.context)(used) == before.bot:
        return used
    bot = choose_bot(None, site)
    if before.bot not in (BUILTIN, bot):
        raise UsageError(
            f"{before.session_id} was answered by the bot {before.bot}. Name the bot with --bot."
        )
    return bot


def _request(
    service: Service, site: Site, before: Turn, earlier: Sequence[Turn], options: ReplayOptions
) -> Request:
    bot = _bot_for(service, site, before, options)
    has_model = capabilities_of(before.bot).uses_settings
    return service.request(
        site,
        before.query,
        earlier=earlier,
        features={**before.features, **options.features},
        cta=before.cta,
        model=options.model or (before.model if has_model else None),
        bot=bot,
        context=options.context,
        tools=ToolOptions(
            offer_all=before.open_tools,
            permissions=options.permissions,
            recorded=None if options.run_tools else before.tool_calls,
        ),
    )


def _difference(site: Site, before: Turn, after: Turn, options: ReplayOptions) -> Difference | None:
    """Return the first difference. If it is in retrieval, add the pages that were edited."""
    difference = first_difference(before, after)
    if not difference or difference.stage != "retrieval":
        return difference
    pages, suspects = edited_pages(site, before, after)
    files = sorted({*pages, *difference.files})
    # With --free, an earlier answer may be the cause.
    return replace(difference, files=files or ([] if options.free else suspects[:_SUSPECTS_NAMED]))


def watch_sites(service: Service, names: Iterable[str]) -> Iterator[None]:
    """Yield at once, and then whenever a file of one of the sites is saved."""
    folders = [service.site(name).folder for name in names]
    while True:
        seen = _modification_times(folders)
        yield
        while _modification_times(folders) == seen:
            time.sleep(_POLL_SECONDS)
        time.sleep(_POLL_SECONDS)  # an editor saves in several steps
        service.close()  # an agent or an MCP server must start again to read its code


def _modification_times(folders: Iterable[Path]) -> dict[Path, int]:
    times = {}
    for path in (path for folder in folders for path in folder.rglob("[!.]*")):
        with suppress(OSError):  # it was removed meanwhile
            if path.is_file() and path.suffix != ".pyc":
                times[path] = path.stat().st_mtime_ns
    return times
