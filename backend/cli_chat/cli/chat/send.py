"""A run of cli-chat that sends a message, or opens the console."""

import sys
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click
from msgspec import Struct
from msgspec.structs import asdict

from cli_chat.app.selection import SelectedSession, select_session
from cli_chat.bot.base import Permissions, is_openai_compatible
from cli_chat.chat.chat import Chat, Chatbot
from cli_chat.chat.service import Service
from cli_chat.cli.command import FAILED, INTERRUPTED, report
from cli_chat.cli.explain import TrafficRenderer, WhyRenderer, rank, ranking_lines, show_why
from cli_chat.cli.output import can_ask, say, show, show_json, warn
from cli_chat.cli.prompter import TerminalPrompter
from cli_chat.cli.rendering import (
    JsonRenderer,
    PlainRenderer,
    Renderer,
    answerer_line,
    introduce,
    play,
)
from cli_chat.cli.service import open_cassette, open_service
from cli_chat.core import events, limits
from cli_chat.core.errors import UnknownSiteError, UsageError
from cli_chat.core.text import printable
from cli_chat.core.turn import OFFLINE, Turn, transcript
from cli_chat.core.workspace import Workspace
from cli_chat.site.catalog import REMOTE_SITE, address_of, find_site

if TYPE_CHECKING:
    from cli_chat.cli.saving import TurnSaver
    from cli_chat.evals.grading.checks import Checks
    from cli_chat.text.values import Value


class Arguments(Struct, frozen=True, kw_only=True):
    message: str | None
    site: str | None
    resume: bool
    session: str | None
    interactive: bool
    environment: str | None
    model: str | None
    features: dict[str, bool]
    cta: int | None
    as_json: bool
    debug: bool
    bot: str | None
    trace: bool
    dataset: str | None
    dataset_type: str
    keep_personal: bool
    yes: bool
    expect: tuple[str, ...]
    expect_not: tuple[str, ...]
    expect_intent: tuple[str, ...]
    expect_skill: tuple[str, ...]
    expect_source: tuple[str, ...]
    expect_answered: bool
    expect_grounded: bool
    open_tools: bool
    permissions: Permissions | None
    context: dict[str, str]
    why: bool
    full: bool
    cassette: Path | None
    record: bool
    rank: bool
    show_prompts: bool
    show_responses: bool
    theme: str | None
    no_thoughts: bool

    def __post_init__(self) -> None:
        if self.resume and self.session is not None:
            raise UsageError("--continue and --session each choose a conversation. Give only one.")
        if not (self.site or self.continues or is_openai_compatible(self.bot)):
            raise UsageError(
                "No conversation is chosen. Add --site NAME to start one (try --site demo), "
                "or --continue to go on with the last."
            )
        if self.full and not self.why:
            raise UsageError("--full adds to --why. Give both.")
        self._check_dataset()
        if self.interactive and (self.expects or self.rank):
            raise UsageError("--expect and --rank are for one message. Leave out -i.")
        if self.rank and (self.expects or self.trace or self.dataset):
            raise UsageError("--rank answers nothing, so it has nothing to check, trace or keep.")

    def _check_dataset(self) -> None:
        if self.dataset is None:
            return
        is_file = self.dataset.lower().endswith(".jsonl")
        looks_like_a_message = not is_file and any(mark in self.dataset for mark in " ?")
        if self._lacks_message and (looks_like_a_message or not _is_piped()):
            raise self._swallowed()
        if not (is_file or self.trace):
            from cli_chat.app.save_turn import writable_dataset

            writable_dataset(self.dataset)  # a name such as x.csv is no Langfuse dataset
            raise UsageError(
                f"--add-to-dataset {self.dataset} is a Langfuse dataset, which requires --trace. "
                "Add --trace, or name a local file that ends in .jsonl."
            )

    def _swallowed(self) -> UsageError:
        return UsageError(
            f"There is no message: --add-to-dataset took {self.dataset!r} as the dataset's name. "
            "Put the message before the option."
        )

    @property
    def _lacks_message(self) -> bool:
        return self.message is None and self.cta is None and not self.interactive

    @property
    def expects(self) -> bool:
        return any(value for name, value in asdict(self).items() if name.startswith("expect"))

    @property
    def continues(self) -> bool:
        return self.resume or self.session is not None

    def read_message(self) -> str:
        """Return the message, from standard input for `-` or if there is nothing else to send."""
        if self.message != "-" and not self._lacks_message:
            return self.message or ""
        # A little more than the limit is enough to refuse it, and endless input cannot hang us.
        reads = self.message == "-" or _is_piped()
        text = sys.stdin.read(limits.MESSAGE_CHARACTERS + 3) if reads else ""
        if not text.strip():
            if self.dataset and self._lacks_message:
                raise self._swallowed()
            raise UsageError("There is no message. Give one in quotes, pipe one in, or use -i.")
        return text


def _is_piped() -> bool:
    return sys.stdin is not None and not sys.stdin.isatty()


def send(arguments: Arguments) -> int | None:
    message = arguments.read_message()
    workspace = Workspace.find()
    selected = select_session(workspace, arguments.session, warn) if arguments.continues else None
    with ExitStack() as stack:
        cassette = stack.enter_context(open_cassette(arguments.cassette, arguments.record))
        service = stack.enter_context(
            open_service(
                workspace, arguments.environment, selected, debug=arguments.debug, cassette=cassette
            )
        )
        chat = _open_chat(service, arguments, selected)
        if not chat.bot.capabilities.uses_settings:
            _check_options(arguments)
        elif cassette and chat.model == OFFLINE:
            _use_recorded_model(chat, list(cassette.tape.models))
        if arguments.rank:
            _show_ranking(chat, message, as_json=arguments.as_json)
            return None
        keeper = _open_keeper(chat, arguments)
        if keeper:
            stack.enter_context(closing(keeper))
        run = _run_console if arguments.interactive else _run_once
        return run(chat, message, arguments, keeper)


def explain_last_turn(
    session_id: str | None, environment: str | None, full: bool, as_json: bool
) -> None:
    workspace = Workspace.find()
    selected = select_session(workspace, session_id, warn)
    with open_service(workspace, environment, selected) as service:
        selected.require(service.history)
        [turn] = service.history.turns(selected.session_id, last=1)
    show_why(turn, full=full, as_json=as_json)


def _use_recorded_model(chat: Chat, recorded: list[str]) -> None:
    if len(recorded) != 1:
        raise UsageError("--cassette holds a model's replies, and offline has none. Add --model.")
    [chat.model] = recorded


def _run_once(
    chat: Chat, message: str, arguments: Arguments, keeper: "TurnSaver | None"
) -> int | None:
    checks = _checks(chat, arguments)
    introduce(chat, partial(say, dim=True))
    say(answerer_line(chat), dim=True)
    renderer = JsonRenderer() if arguments.as_json else PlainRenderer()
    turn = play(
        chat, [renderer, ModelLine(), *_watchers(arguments, keeper)], message, cta=arguments.cta
    )
    misses = checks.misses(turn) if checks and turn.status == "ok" else ()
    missed = [report(str(miss)) for miss in misses]
    if keeper:
        keeper.after_turn(chat, turn)
    if turn.status == "cancelled":  # at a question, where Ctrl-C is a key and no signal
        return INTERRUPTED
    return FAILED if missed or turn.status != "ok" else None


def _run_console(chat: Chat, message: str, arguments: Arguments, keeper: "TurnSaver | None") -> int:
    from cli_chat.cli.console import Console

    console = Console(
        chat,
        theme=arguments.theme,
        thoughts=not arguments.no_thoughts,
        renderer=JsonRenderer() if arguments.as_json else None,
        watchers=_watchers(arguments, keeper),
        keeper=keeper,
    )
    return console.run(message, cta=arguments.cta)


def _show_ranking(chat: Chat, message: str, *, as_json: bool) -> None:
    turn = rank(chat, message)
    if as_json:
        show_json({"intent": turn.intent, "skills": turn.skills, "ranking": turn.ranking})
    else:
        show("\n".join(ranking_lines(turn)))


def _watchers(arguments: Arguments, keeper: "TurnSaver | None") -> list[Renderer]:
    traffic = TrafficRenderer(prompts=arguments.show_prompts, responses=arguments.show_responses)
    explainer = WhyRenderer(full=arguments.full, aside=arguments.as_json)
    return [each for each in (traffic, explainer if arguments.why else None, keeper) if each]


def _open_keeper(chat: Chat, arguments: Arguments) -> "TurnSaver | None":
    if not (arguments.trace or arguments.dataset or arguments.keep_personal or arguments.yes):
        return None
    from cli_chat.cli.saving import TurnSaver

    return TurnSaver(
        chat.chatbot.service.settings,
        trace=arguments.trace,
        dataset=arguments.dataset,
        dataset_type=arguments.dataset_type,
        checks=_checks(chat, arguments),
        keep_personal=arguments.keep_personal,
        yes=arguments.yes,
        chat=chat,
    )


def _open_chat(service: Service, arguments: Arguments, selected: SelectedSession | None) -> Chat:
    site = _site_name(service, arguments.site) if arguments.site else None
    if selected:
        needs_no_site = not site and is_openai_compatible(arguments.bot)
        if needs_no_site and not service.history.summary(selected.session_id):
            site = REMOTE_SITE
        may_create = not (arguments.resume and selected.bookmark)
        site = selected.site_name(service.history, site, warn, may_create=may_create)
    chatbot = Chatbot(
        site or REMOTE_SITE,
        model=arguments.model,
        features=arguments.features,
        bot=arguments.bot or (selected.bookmark.bot if selected and selected.bookmark else None),
        context=arguments.context,
        open_tools=arguments.open_tools,
        permissions=arguments.permissions,
        prompter=TerminalPrompter() if can_ask() else None,
        service=service,
    )
    return chatbot.chat(selected.session_id if selected else None, persist=True)


def _site_name(service: Service, name_or_url: str) -> str:
    workspace = service.settings.workspace
    try:
        return find_site(workspace, name_or_url).name
    except UnknownSiteError:
        address = address_of(name_or_url)
        offer = printable(f"There is no site {name_or_url}. Crawl {address} now?")
        if not (address and can_ask() and click.confirm(offer, err=True)):
            raise
    from cli_chat.cli.site.sync import add_with_progress

    return add_with_progress(workspace, address)


def _check_options(arguments: Arguments) -> None:
    """Refuse or warn of options that steer only the built-in bot."""
    if arguments.cassette:
        raise UsageError(
            "This bot calls its own model, which --cassette can neither record nor stand in for. "
            "Leave it out."
        )
    given = {
        "--model": arguments.model,
        "--feature": arguments.features,
        "--open": arguments.open_tools,
    }
    for option in filter(given.get, given):
        warn(f"{option} is for the built-in bot. It has no effect on this one.")


class ModelLine(Renderer):
    """Names the model once the bot has reported it, unless that would cut into the answer."""

    def __init__(self) -> None:
        self._is_due = True

    def handle(self, event: events.Event) -> None:
        if isinstance(event, events.Text):
            self._is_due = False
        elif self._is_due and isinstance(event, events.Started) and event.model:
            self._is_due = False
            say(f"Model: {event.model}", dim=True)


def _checks(chat: Chat, arguments: Arguments) -> "Checks | None":
    if not arguments.expects:
        return None
    from cli_chat.evals.grading.checks import Checks

    return Checks(
        contains=arguments.expect,
        not_contains=arguments.expect_not,
        intents=arguments.expect_intent,
        skills=arguments.expect_skill,
        pages=[[page] for page in arguments.expect_source],
        answerable=arguments.expect_answered or None,
        unsupported=_grounding(chat) if arguments.expect_grounded else None,
    )


def _grounding(chat: Chat) -> "Callable[[Turn], list[Value]]":
    """Return a function that finds the values of the chat's next reply that are not on the site."""
    from cli_chat.evals.grading.site_text import SiteText

    site_text = SiteText(chat.chatbot.site)
    site_text.require_pages()
    return partial(site_text.unsupported, history=transcript(chat.turns))
