"""One site's visitors: admit a message, answer it, and record what it cost."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

from cli_chat.app.leads.courier import Courier
from cli_chat.app.visitors.budget import Budget
from cli_chat.app.visitors.counters import open_counters
from cli_chat.app.visitors.errors import NotFoundError, TooLargeError, VisitorError
from cli_chat.app.visitors.live_site import LiveSite
from cli_chat.app.visitors.log import log, warn_once
from cli_chat.app.visitors.stopping import StopSignal
from cli_chat.app.visitors.sweeping import Sweeper
from cli_chat.app.visitors.throttle import Throttle
from cli_chat.app.visitors.tokens import Tokens
from cli_chat.app.visitors.tracing import TraceExporter
from cli_chat.bot.base import BUILTIN, Request, choose_bot
from cli_chat.chat.chat import Chatbot
from cli_chat.core import limits
from cli_chat.core.events import Event, Finished, Notice, Text
from cli_chat.core.messages import Message
from cli_chat.core.names import new_session_id
from cli_chat.core.turn import OFFLINE, Turn
from cli_chat.history.summary import Rating
from cli_chat.site.site import Site

OnText = Callable[[str, Turn], None]
"""Is given each piece of a reply, and the turn as far as it has got."""
_Made = list[tuple[Turn, Request | None]]
"""The turn that was made, with its request if it is not stored."""


@dataclass(frozen=True, slots=True)
class Quotas:
    messages_per_minute: int = limits.MESSAGES_PER_MINUTE
    daily_model_calls: int = limits.DAILY_MODEL_CALLS


class Visitors:
    """Serves one site, on any thread. Its state is in the store, so any worker serves anyone."""

    def __init__(self, chatbot: Chatbot, quotas: Quotas, *, trace: bool = False) -> None:
        self.chatbot, self._service = chatbot, chatbot.service
        self._live = LiveSite(site := chatbot.site, self._check_settings)
        self.site_name = name = site.name
        settings = chatbot.service.settings
        self._traces = None
        with ExitStack() as stack:
            stack.enter_context(chatbot)
            history = self._service.history
            self.counters = counters = stack.enter_context(closing(open_counters(settings)))
            self._tokens = Tokens(name, counters, history)
            self._throttle = Throttle(name, counters, quotas.messages_per_minute)
            self._budget = Budget(name, counters, quotas.daily_model_calls)
            stack.enter_context(closing(Sweeper(self._service)))
            if trace:
                self._traces = stack.enter_context(closing(TraceExporter(settings, history)))
            stack.enter_context(closing(Courier(self._service, name)))
            self.close = stack.pop_all().close

    @property
    def site(self) -> Site:
        """The site as its files are now, or with its last good settings if an edit broke them."""
        return self._live.current()

    @property
    def site_problem(self) -> str | None:
        """Why `site`, when last read, had its last good settings."""
        settings, problem = self._service.settings, self._live.problem
        return problem and settings.redact(problem).replace(f"{settings.workspace.root}/", "")

    def current_chatbot(self) -> Chatbot:
        """Return the chatbot that a visitor's message would get now."""
        return self._pinned(self.site)

    def prepare(self) -> Generator[Event, None, None]:
        """Load, index and train now, so that no visitor waits for it."""
        self.check()
        yield from map(Notice, self._service.history.risks())
        chat = self.current_chatbot().chat()
        yield from chat.prepare()
        yield from chat.bot.leave(chat.id)
        if chat.bot.capabilities.uses_site_examples:
            chat.set_features(model_classifier=False)
            yield from (each for each in chat.rank("Hello") if not isinstance(each, Finished))

    def check(self) -> None:
        """Raise if the store cannot be written."""
        self._service.history.check()

    def start(self, address: str) -> str:
        """Open a conversation, and return its token."""
        self._throttle.count("start", address)
        return self._tokens.issue()

    def turns(self, token: str, address: str) -> list[Turn]:
        """Return the conversation's finished turns."""
        self._throttle.count("read", address)
        session_id, _ = self._tokens.find(token)
        return [turn for turn in self._service.history.turns(session_id) if turn.status == "ok"]

    def rate(self, token: str, address: str, number: int, rating: Rating | None) -> None:
        """Rate a finished turn, or take its rating back with None."""
        turn = next((each for each in self.turns(token, address) if each.number == number), None)
        if turn is None or not self._service.history.rate(turn.session_id, number, rating):
            raise NotFoundError("The conversation has no such turn.")
        if self._traces:
            self._traces.send_rating(turn, rating)

    def stop(self, token: str, address: str, key: str) -> None:
        """Cancel the answer to the message with that idempotency key, in whichever worker."""
        self._throttle.count("read", address)
        session_id, _ = self._tokens.find(token)
        StopSignal(self.counters, session_id, key).send()

    def admit(
        self, site: Site, token: str, address: str, text: str, button: int | None, key: str | None
    ) -> Callable[[OnText], Turn]:
        """Refuse a message at once, or give the function that answers and stores it."""
        if button is None:
            _check_message(text)
        elif not 1 <= button <= len(site.config.cta):
            raise VisitorError("The site has no such button.")
        self._throttle.count("send", address)
        session_id, turn_count = self._tokens.find(token)
        if turn_count >= limits.SERVED_TURNS:
            raise TooLargeError("This conversation is too long. Start a new one.")

        def answer(on_text: OnText) -> Turn:
            with self._within_budget(site) as (chatbot, made):
                chat = chatbot.chat(session_id, persist=True)
                chat.is_served = True
                stream = chat.stream(text, cta=button, idempotency_key=key)
                with closing(StopSignal(self.counters, session_id, key).watch(stream)) as events:
                    for event in events:
                        _pass_on(event, chat.last_turn, on_text)
                if chat.last_turn is None:  # the message had come before, or never got its turn
                    if not isinstance(event, Finished):
                        raise VisitorError("The answer was stopped.")
                    return event.turn
                made.append((turn := chat.last_turn, None))
            if turn.number == 1:
                self._tokens.mark_used(session_id)
            return turn

        return answer

    def admit_stateless(self, messages: Sequence[Message]) -> Callable[[OnText], Turn]:
        """Admit a message from a caller that brings the history. Only its lead is stored."""
        if not messages or messages[-1].role != "user":
            raise VisitorError("The last message must be the user's.")
        *history, last = messages
        _check_message(last.content)

        def answer(on_text: OnText) -> Turn:
            with self._within_budget(self.site) as (chatbot, made):
                request = self._service.request(
                    chatbot.site,
                    last.content,
                    history=history,
                    session_id=new_session_id(self.site_name),
                    model=chatbot.model,
                    features=chatbot.features,
                    bot=chatbot.bot,
                    context=chatbot.context,
                    tools=chatbot.tools,
                    is_served=True,
                )
                request = replace(request, state=self._service.bot_for(request).recall(request))
                pending = self._service.begin(request, keep_leads="stateless")
                made.append((pending.turn, request))
                for event in pending.events:
                    _pass_on(event, pending.turn, on_text)
                list(self._service.bot(request.bot_name).leave(request.session_id))
            return pending.turn

        return answer

    def _check_settings(self, site: Site) -> None:
        """Raise if the site names a bot or a model that cannot be opened."""
        chatbot = self._pinned(site)
        if self._service.bot(choose_bot(chatbot.bot, site)).capabilities.uses_settings:
            self._service.model(chatbot.model or OFFLINE)

    def _pinned(self, site: Site) -> Chatbot:
        """Return the chatbot for one message. It names its model, so as not to inherit one."""
        chatbot = self.chatbot.fixed_to(site)
        chatbot.model = chatbot.model or self._service.model_for(site)
        return chatbot

    @contextmanager
    def _within_budget(self, site: Site) -> Iterator[tuple[Chatbot, _Made]]:
        """Yield who answers, and a list for the turn made, which is then counted and traced."""
        chatbot, made = self._pinned(site), _Made()
        can = self._service.bot(choose_bot(chatbot.bot, chatbot.site)).capabilities
        least = int(not can.reports_decisions)  # an outside bot's turn counts as one call
        with self._budget.reserve(int(chatbot.model != OFFLINE or not can.uses_settings)) as spent:
            if not spent.is_granted:
                chatbot.model, chatbot.bot, least = OFFLINE, BUILTIN, 0
            try:
                yield chatbot, made
            finally:
                for turn, request in made:
                    spent.calls += max(len(turn.model_calls), least)
                    self._report(turn, request)

    def _report(self, turn: Turn, request: Request | None) -> None:
        if turn.status == "failed":
            log.warning("Turn %d of %s failed. %s", turn.number, turn.session_id, turn.error)
        if self._traces:
            self._traces.send_turn(turn, request)


def _check_message(text: str) -> None:
    if not text.strip():
        raise VisitorError("The message is empty. Write something to send.")
    if len(text) > (limit := limits.VISITOR_MESSAGE_CHARACTERS):
        raise TooLargeError(f"The message is longer than {limit:,} characters. Shorten it.")


def _pass_on(event: Event, turn: Turn | None, on_text: OnText) -> None:
    """Send text to the visitor, and notices to the owner's log."""
    if isinstance(event, Text) and turn:
        on_text(event.text, turn)
    elif isinstance(event, Notice):
        warn_once(event.text, turn.site_name if turn else "")
