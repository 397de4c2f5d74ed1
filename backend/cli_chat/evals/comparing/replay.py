"""Running a stored conversation again on today's site. Nothing is stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime

from cli_chat.bot.base import BUILTIN, Permissions, Request, ToolOptions
from cli_chat.chat.service import Service
from cli_chat.core.errors import UsageError
from cli_chat.core.events import Event
from cli_chat.core.names import new_session_id
from cli_chat.core.turn import State, Turn, transcript
from cli_chat.evals.comparing.differences import Difference, first_difference
from cli_chat.site.pages import page_files
from cli_chat.site.site import Site


@dataclass(frozen=True, kw_only=True)
class Changes:
    """What a replay does otherwise than the original did."""

    model: str | None = None
    features: Mapping[str, bool] = field(default_factory=dict)
    bot: str | None = None
    context: Mapping[str, str] = field(default_factory=dict)
    free: bool = False
    """Give each turn the replayed turns before it, so that a change cascades."""
    run_tools: bool = False
    permissions: Permissions | None = None


@dataclass(frozen=True, slots=True)
class Replayed:
    before: Turn
    after: Turn
    difference: Difference | None


def replay(
    service: Service, turns: Sequence[Turn], changes: Changes, on_event: Callable[[Event], None]
) -> Iterator[Replayed]:
    """Failed and cancelled turns have no answer to compare with, so they are left out."""
    site = service.site(turns[0].site_name)
    session_id = new_session_id(site.name)
    earlier: list[Turn] = []
    bot_session = None
    for before in turns:
        after = before
        if before.status == "ok":
            request = _request(service, site, before, earlier, changes)
            pending = service.begin(
                replace(request, session_id=session_id, bot_session=bot_session)
            )
            with closing(pending.events):
                for event in pending.events:
                    on_event(event)
            after, bot_session = pending.turn, pending.turn.bot_session
            yield Replayed(before, after, _difference(site, before, after))
        earlier.append(after if changes.free else before)


def _request(
    service: Service, site: Site, before: Turn, earlier: Sequence[Turn], changes: Changes
) -> Request:
    # A stored turn may have been imported, so the command that it names is never run unasked.
    bot = changes.bot or site.config.bot or BUILTIN
    if not changes.bot and before.bot not in (BUILTIN, bot):
        raise UsageError(
            f"{before.session_id} was answered by the bot {before.bot}. Name the bot with --bot."
        )
    memory = service.bot(bot).memory
    left_out = 0 if memory is None else max(len(earlier) - memory, 0)
    return Request(
        site=site,
        message=before.query,
        number=before.number,
        history=transcript(earlier[left_out:]),
        turns_left_out=left_out,
        state=earlier[-1].state if earlier else State(),
        features={**before.features, **changes.features},
        cta=before.cta,
        model=changes.model or (before.model if before.bot == BUILTIN else service.default_model),
        bot=bot,
        context=changes.context,
        tools=ToolOptions(
            offer_all=before.open_tools,
            permissions=changes.permissions,
            recorded=None if changes.run_tools else before.tool_calls,
        ),
    )


def _difference(site: Site, before: Turn, after: Turn) -> Difference | None:
    difference = first_difference(before, after)
    if difference and difference.stage == "retrieval":
        files = dict.fromkeys([*_pages_edited_since(site, before, after), *difference.files])
        return replace(difference, files=list(files))
    return difference


def _pages_edited_since(site: Site, before: Turn, after: Turn) -> Iterator[str]:
    """Of a page that only one of the turns retrieved, only its file can tell."""
    then = datetime.fromisoformat(before.created_at).timestamp()
    saved = {name: entry.stat().st_mtime for name, entry in page_files(site.pages_folder)}
    for page in sorted({s.page for s in before.sources} ^ {s.page for s in after.sources}):
        if page not in saved or saved[page] > then:
            yield f"pages/{page}.md"
