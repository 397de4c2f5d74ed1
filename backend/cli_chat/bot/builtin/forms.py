"""The forms stage: booking and handoff as one state machine, which calls no model."""

from dataclasses import dataclass, replace
from urllib.parse import quote, urlsplit

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin.addresses import (
    attempts_address,
    clauses,
    gives_own_address,
    question_beside_address,
    volunteered_address,
)
from cli_chat.bot.builtin.contact import contact_line
from cli_chat.bot.builtin.understand import Understanding, understand
from cli_chat.core.events import Notice, Routed, StageStarted, StateChanged, Text
from cli_chat.core.turn import Booking, Handoff, State
from cli_chat.site.answers import answer_files

_MAX_WORDS_OF_A_BAD_ADDRESS = 3
_MESSAGES_REPLAYED = 12


@dataclass(frozen=True, slots=True)
class Step:
    """What the forms make of a message."""

    state: State
    question: str | None = None
    """What the later stages must answer. The form's `reply` follows that answer."""
    reply: str = ""
    routed: Routed | None = None
    notice: str = ""
    unless_approved: "Step | None" = None
    """The step to take instead if the question has no approved answer."""
    unless_near: "Step | None" = None
    """The step to take instead if no page is near the question."""

    def given(self, *, is_approved: bool, is_near: bool) -> "Step":
        """Return the step to take, now that the site has been searched."""
        if self.unless_approved and not is_approved:
            return self.unless_approved
        return self.unless_near if self.unless_near and not is_near else self

    def say(self) -> Events:
        if self.routed and not self.question:
            yield StageStarted(self.routed.route.lower())
            yield self.routed
        if self.routed:
            yield StateChanged(self.state)
        if self.reply:
            yield Text(f"\n\n{self.reply}" if self.question else self.reply)
        if self.notice:
            yield Notice(self.notice)


def next_step(request: Request, understood: Understanding) -> Step:
    return _Forms(request, understood).next_step()


def state_from_history(request: Request) -> State:
    """For a caller that keeps only messages: run the rules over the latest of them again."""
    state = State()
    for place, message in list(enumerate(request.history))[-_MESSAGES_REPLAYED:]:
        if message.role == "user":
            history = request.history[:place]
            then = replace(request, message=message.content, history=history, state=state)
            state = next_step(then, understand(then)).given(is_approved=False, is_near=True).state
    return state


def with_email(url: str, email: str) -> str:
    parts = urlsplit(url)
    kept = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0] != "email"]
    return parts._replace(query="&".join([*kept, f"email={quote(email, safe='')}"])).geturl()


class _Forms:
    def __init__(self, request: Request, understood: Understanding) -> None:
        self._request, self._state, self._message = request, request.state, request.message
        self._language, self._wants, self._email = (
            understood.language,
            understood.wants,
            understood.email,
        )
        self._last_reply = request.history[-1].content if request.history else ""

    def next_step(self) -> Step:
        request, booking, handoff = self._request, self._state.booking, self._state.handoff
        if request.cta is not None:
            return self._book(request.cta, f"the visitor pressed button {request.cta}")
        if self._wants == "person":
            step = self._hand_off(self._known_email(), "the visitor asked for a person")
            contact = contact_line(request.site, self._language)
            return self._unless_approved(replace(step, reply=f"{contact}\n\n{step.reply}".strip()))
        if booking and booking.step == "awaiting_email":
            return self._resume_booking(booking)
        if handoff and (resumed := self._resume_handoff(handoff)):
            return resumed
        if self._wants == "booking" and request.site.config.cta:
            step = self._book(self._demo_button(), "the visitor asked for a demo")
            question = self._question_beside_request()
            return replace(step, question=question) if question else self._unless_approved(step)
        if self._wants == "booking":
            notice = "The visitor asked for a demo. To book one, add a [[cta]] to site.toml."
            return Step(self._state, self._message, notice=notice)
        if booking and self._language.finds("cancels_booking", self._message):
            return self._step(None, "drop_booking", "the visitor cancelled the booking")
        if booking and self._corrects_address(booking):
            return self._book(booking.cta, "the visitor corrected their address")
        return Step(self._state, self._message)

    def _unless_approved(self, step: Step) -> Step:
        """Let an approved answer win over a request that holds no address."""
        if "@" in self._message or not answer_files(self._request.site.folder):
            return step
        return Step(self._state, self._message, unless_approved=step)

    def _known_email(self) -> str | None:
        forms = (self._state.booking, self._state.handoff)
        known = next((form.email for form in forms if form and form.email), None)
        return self._email or known or volunteered_address(self._request.history, self._language)

    def _book(self, cta: int, reason: str) -> Step:
        if email := self._known_email():
            return self._complete(cta, email, f"{reason}, and their address is known")
        if self._state.booking and self._state.booking.step == "complete":
            return self._complete(cta, None, f"{reason}, and will not give their address")
        return self._step(Booking("awaiting_email", cta=cta), "ask_email", reason)

    def _resume_booking(self, booking: Booking) -> Step:
        message, language = self._message, self._language
        if self._email:
            step = self._complete(booking.cta, self._email, "the visitor gave their address")
            return replace(step, question=question_beside_address(message, language))
        if language.finds("withholding", message):
            return self._complete(booking.cta, None, "the visitor will not give their address")
        if language.finds("backing_out", message) or language.finds("cancels_booking", message):
            return self._step(None, "drop_booking", "the visitor backed out")
        if self._wants or language.pleasantry(message):
            return self._step(booking, "resume_booking", "the address is still wanted")
        again = self._step(booking, "ask_email_again", "the message holds no valid address")
        if attempts_address(message, language):
            return again
        # A word or two that match no page were probably meant as the address.
        is_brief = len(message.split()) <= _MAX_WORDS_OF_A_BAD_ADDRESS
        guess = again if is_brief and not language.is_question(message) else None
        return Step(self._state, message, language.say("resume_booking"), unless_near=guess)

    def _resume_handoff(self, handoff: Handoff) -> Step | None:
        message, language, email = self._message, self._language, self._email
        just_offered = self._last_reply.endswith(language.say("offer_reply"))
        if email not in (None, handoff.email) and (
            just_offered or gives_own_address(message, language)
        ):
            step = self._hand_off(email, "the visitor left their address")
            return replace(step, question=question_beside_address(message, language))
        if just_offered and any(
            language.finds(each, message) for each in ("backing_out", "withholding")
        ):
            routed = Routed("HANDOFF", "the visitor left no address")
            return Step(
                replace(self._state, handoff=None), None, language.say("invitation"), routed
            )
        if not (handoff.email or email) and "@" in message and attempts_address(message, language):
            routed = Routed("HANDOFF", "the address is not valid")
            return Step(self._state, None, language.say("ask_email_again"), routed)
        return None

    def _hand_off(self, email: str | None, reason: str) -> Step:
        handoff = Handoff("complete", email) if email else Handoff("awaiting_email")
        # A booking that still waits is given up, so that the next address has one purpose.
        booking = self._state.booking
        booking = booking if booking and booking.step == "complete" else None
        reply = self._language.say("confirm_handoff" if email else "offer_reply", email=email)
        return Step(State(booking, handoff), None, reply, Routed("HANDOFF", reason))

    def _complete(self, cta: int, email: str | None, reason: str) -> Step:
        url = self._request.site.button(cta).url
        url = with_email(url, email) if email else url
        sentence = "confirm_booking" if email else "book_without_email"
        return self._step(
            Booking("complete", email, url, cta), sentence, reason, email=email, url=url
        )

    def _step(self, booking: Booking | None, sentence: str, reason: str, **fields: object) -> Step:
        state = replace(self._request.state, booking=booking)
        return Step(state, None, self._language.say(sentence, **fields), Routed("BOOKING", reason))

    def _corrects_address(self, booking: Booking) -> bool:
        just_confirmed = booking.redirect_url and booking.redirect_url in self._last_reply
        is_meant = just_confirmed or gives_own_address(self._message, self._language)
        return bool(is_meant) and self._email not in (None, booking.email)

    def _question_beside_request(self) -> str | None:
        language, said = self._language, clauses(self._message)
        others = (each for each in said if not language.finds("demo", each) and "@" not in each)
        asked = (each for each in others if language.finds("question", each) and "?" in each)
        return next((each.strip() for each in asked if len(language.content_words(each)) > 1), None)

    def _demo_button(self) -> int:
        buttons = enumerate(self._request.site.config.cta, start=1)
        return next((n for n, button in buttons if self._language.finds("demo", button.label)), 1)
