"""The forms stage: booking and handoff as one state machine, which calls no model.

Each form is absent, waits for a way to reach the visitor, or is complete. A complete one is a lead.
"""

from dataclasses import asdict, replace
from typing import TypeVar

from cli_chat.bot.base import Request
from cli_chat.bot.builtin.buttons import booking_button, direct_link, url_of, with_email
from cli_chat.bot.builtin.contact import contact_line
from cli_chat.bot.builtin.details import Details, Mentions
from cli_chat.bot.builtin.outcome import Outcome
from cli_chat.bot.builtin.routing import CONTEXT, OFF_TOPIC
from cli_chat.bot.builtin.step import Evidence, Step
from cli_chat.bot.builtin.understand import (
    Understanding,
    forms_of,
    has_just_confirmed,
    last_reply,
    was_offered,
)
from cli_chat.bot.builtin.wanted import what_was_wanted
from cli_chat.bot.builtin.wishes import Wish, clauses_of, sentences_of
from cli_chat.core.events import Routed
from cli_chat.core.turn import Booking, Form, Handoff, Route, State
from cli_chat.site.answers import answer_files

F = TypeVar("F", bound=Form)

_MAX_WORDS_OF_A_BAD_ADDRESS = 3
_ASKED_FOR = {"person": "a person", "callback": "a call back", "quote": "a quote"}
_NO_BUTTON = "The visitor asked for a booking. To link to one, add a [[cta]] to site.toml."


class Forms:
    def __init__(self, request: Request, understood: Understanding) -> None:
        self._request, self._understood = request, understood
        self._state, self._message = request.state, request.message
        self._language, self._given = understood.language, understood.own
        self._last_reply = last_reply(request)
        self._said = [each.content for each in request.history if each.role == "user"]
        self._number = request.turns_left_out + len(self._said) + 1
        forms = forms_of(request)
        self._complete = sorted((x for x in forms if x.step == "complete"), key=lambda x: x.number)
        self._known = Details(name=next((form.name for form in forms if form.name), None))
        for form in self._complete:
            self._known = Details(form.email, form.phone, form.name).over(self._known)

    def next_step(self) -> Step:
        """Return what the message does to the forms. The first rule that fits decides."""
        booking, wish = self._state.booking, self._understood.wish
        if (number := self._request.cta) is not None:
            return self._press(number, f"the visitor pressed button {number}")
        step = self._accept_offer() or (self._grant(wish) if wish and wish.is_sure else None)
        if step or (step := self._take_details()):
            return self._with_question(step)
        if contact := self._understood.unclear.contact:
            ask = self._step(self._state, "HANDOFF", "the details may be another's")
            ask = replace(ask, reply=self._language.say("ask_to_pass_on", contact=contact))
            return Step(self._state, self._message, ask.reply, needs=Evidence.NEAR, otherwise=ask)
        if booking and booking.step == "awaiting_email":
            answer = self._resume_booking(booking)
        else:
            answer = self._resume_handoff() or Step(self._state, self._message)
        aside = self._note_name() or self._say_why() or self._add_to_request()
        return (
            replace(answer, needs=Evidence.SURE, otherwise=aside)
            if aside and answer.question
            else answer
        )

    def after_answer(self, step: Step, outcome: Outcome) -> Step:
        """Open the form that the model asked for, or offer to pass the question on."""
        language, wish, known = self._language, self._understood.wish, self._known.contact
        is_remark = outcome.intent == CONTEXT and not language.is_question(self._message)
        is_stuck = outcome.is_unanswered and outcome.intent != OFF_TOPIC and not is_remark
        may_wish = wish is not None and wish.label != "cancel" and not wish.is_certain
        is_useful = (is_stuck or may_wish) and not was_offered(self._request, language)
        # With details at hand, a form would be a lead at once, so the visitor is asked first.
        if outcome.form and not (step.reply or known):
            site, reason = self._request.site, "the model recognised a request"
            button = outcome.form == "BOOKING" and booking_button(site, language, self._message)
            opened = self._press(button, reason) if button else self._hand_off(reason)
            step = replace(opened, question=step.question)
        elif not step.reply and (outcome.form or outcome.wants_offer or is_useful):
            sentence = "ask_to_pass_on" if known else "offer_to_pass_on"
            step = replace(step, reply=language.say(sentence, contact=known))
        return replace(step, reply=f"\n\n{step.reply}") if step.reply and outcome.has_text else step

    def _accept_offer(self) -> Step | None:
        """Act on a yes to the question that ended the last reply."""
        language, reply = self._language, self._last_reply.strip()
        if not (reply and language.says_yes(self._message)) or self._given.contact:
            return None
        if language.said("ask_to_pass_on", reply):
            mentions = Mentions.of(reply.rpartition("\n")[2], self._request.site.config.region)
            offered = mentions.details(["visitor"] * len(mentions.found), "visitor")
            self._given = offered.over(self._given)
            return self._take_details(anew=True)
        if was_offered(self._request, language):
            return self._hand_off("the visitor accepted the offer", "ask_contact")
        offer = sentences_of(reply)[-1]
        if offer.endswith("?") and language.finds("demo", offer) and not self._state.booking:
            button = booking_button(self._request.site, language, offer)
            return self._press(button, "the visitor accepted a demo") if button else None
        return None

    def _grant(self, wish: Wish) -> Step | None:
        site, booking, label = self._request.site, self._state.booking, wish.label
        waits = booking is not None and booking.step == "awaiting_email"
        # "Don't write, call this number" amends a lead: it does not end it or make another.
        amends = label in ("callback", "cancel") or has_just_confirmed(self._request)
        if (waits or (amends and self._known.contact)) and (taken := self._take_details()):
            return taken
        # During a booking a question is answered, unless it plainly asks for a person.
        is_asked = self._language.is_question(self._message)
        if waits and is_asked and not (label in _ASKED_FOR and wish.is_certain):
            return None
        if label == "cancel":
            return None if is_asked and not wish.is_certain else self._cancel()
        if label != "booking":
            step = self._hand_off(f"the visitor asked for {_ASKED_FOR[label]}")
            parts = [contact_line(site, self._language), step.reply]
            is_noted = self._given.contact or self._known.contact
            step = replace(step, reply="\n\n".join(parts[::-1] if is_noted else parts).strip())
        elif waits:
            return self._booking_step(booking, "resume_booking", "the address is still wanted")
        elif button := booking_button(site, self._language, self._message):
            step = self._press(button, "the visitor asked for a booking")
        else:
            # With no button for it, the pages may say how to book. The team hears of it anyway.
            step = self._hand_off("the visitor asked for a booking")
            step = replace(step, notice="" if site.config.cta else _NO_BUTTON)
            step = replace(step, question=self._message, needs=Evidence.NEAR, otherwise=step)
        step = self._with_question(step)
        if self._given.contact or (wish.is_certain and not answer_files(site.folder)):
            return step
        # A doubtful request that a page may answer gets that page, and then the offer.
        needs = Evidence.APPROVED if wish.is_certain else Evidence.CLOSE
        return Step(self._state, self._message, needs=needs, otherwise=step)

    def _with_question(self, step: Step) -> Step:
        """Have a question that stands beside a wish or contact details answered first."""
        if step.question or not (question := self._understood.question):
            return step
        return replace(
            step,
            question=question,
            needs=Evidence.NEAR,
            otherwise=step if self._understood.wish else None,
        )

    def _take_details(self, *, anew: bool = False) -> Step | None:
        """Complete the form that waits, or correct the complete ones, or begin a handoff."""
        booking, handoff, given = self._state.booking, self._state.handoff, self._given
        if given.contact and booking and booking.step == "awaiting_email":
            return self._book(booking, "the visitor gave their details")
        waits = handoff and handoff.step == "awaiting_email"
        if given.contact and (anew or waits or not self._known.contact):
            return self._hand_off("the visitor left their details")
        if not self._known.contact or (details := given.over(self._known)) == self._known:
            return None
        state, reason = self._corrected(details), "the visitor changed their details"
        if not given.contact and self._language.is_question(self._message):
            return Step(state, self._message, routed=Routed("HANDOFF", reason))
        if state.booking and self._complete[-1] is booking:
            return replace(self._confirm_booking(state.booking, reason), state=state)
        noted = details.contact if given.contact else f"{details.name}, {details.contact}"
        return self._step(state, "HANDOFF", reason, "confirm_handoff", email=noted)

    def _note_name(self) -> Step | None:
        """Keep a name that comes ahead of the address or number, and ask for those."""
        name, booking, reason = self._given.name, self._state.booking, "the visitor gave their name"
        if not name or self._known.contact or self._language.is_question(self._message):
            return None
        if booking and booking.step == "awaiting_email":
            step = self._booking_step(replace(booking, name=name), "resume_booking", reason)
        elif self._state.handoff or was_offered(self._request, self._language):
            step = self._hand_off(reason)
        else:
            return None
        return replace(step, reply=f"{self._language.say('thank_by_name', name=name)} {step.reply}")

    def _say_why(self) -> Step | None:
        """Answer "why do you need my address?", which few sites have a page for."""
        language, booking = self._language, self._state.booking
        if not language.finds("asks_why_details", self._message):
            return None
        if booking and booking.step == "awaiting_email":
            step = self._booking_step(booking, "resume_booking", "the visitor asked why")
        elif was_offered(self._request, language) and not self._known.contact:
            step = self._hand_off("the visitor asked why")
        else:
            return None
        return replace(step, reply=f"{language.say('why_details')} {step.reply}")

    def _add_to_request(self) -> Step | None:
        """Add a remark that follows a confirmation, such as "it is for 300 staff", to that lead."""
        language, message = self._language, self._message
        form = self._complete[-1] if self._complete else None
        if not (form and has_just_confirmed(self._request)) or was_offered(self._request, language):
            return None
        if language.is_question(message) or len(language.words_beside("backing_out", message)) < 2:
            return None
        form = replace(
            form, request=what_was_wanted([*form.request.splitlines(), message], language)
        )
        reason = "the visitor added to their request"
        if isinstance(form, Booking):
            return self._booking_step(form, "add_to_request", reason)
        return self._step(State(self._state.booking, form), "HANDOFF", reason, "add_to_request")

    def _corrected(self, details: Details) -> State:
        def corrected(form: F | None) -> F | None:
            if form is None or not (form.email or form.phone):
                return form
            return replace(form, **asdict(details))

        booking = corrected(self._state.booking)
        if booking and booking.redirect_url:
            booking = replace(booking, redirect_url=with_email(booking.redirect_url, booking.email))
        return State(booking, corrected(self._state.handoff))

    def _cancel(self) -> Step | None:
        booking, handoff = self._state.booking, self._state.handoff
        waiting = [form for form in (booking, handoff) if form and form.step != "complete"]
        if not (forms := [*self._complete, *waiting]):
            return None
        names_booking = any(
            self._language.finds(x, self._message) for x in ("demo", "booking_button")
        )
        form = booking if booking and names_booking else forms[-1]
        # Some turns after a lead, a bare "never mind" is about something else.
        is_vague = any(map(self._backs_out, sentences_of(self._message))) and not names_booking
        if form.step == "complete" and is_vague and not has_just_confirmed(self._request):
            return None
        if form is booking:
            return self._booking_step(None, "drop_booking", "the visitor cancelled the booking")
        sentence = "drop_handoff" if form.step == "complete" else "go_on"
        return self._step(State(booking), "HANDOFF", "the visitor withdrew their request", sentence)

    def _press(self, number: int, reason: str) -> Step:
        button, earlier = self._request.site.button(number), self._state.booking
        if link := direct_link(button):
            return self._step(self._state, "BOOKING", reason, "open_link", link=link)
        details, pressed = self._given.over(self._known), (button.label, button.url)
        booking = Booking("awaiting_email", name=details.name, cta=number, button=pressed)
        if details.contact:
            return self._book(booking, f"{reason}, and their details are known")
        if earlier and earlier.step == "complete":
            return self._book(booking, f"{reason}, and will not give their address")
        return self._booking_step(booking, "ask_email", reason)

    def _book(self, booking: Booking, reason: str) -> Step:
        if (url := url_of(booking, self._request.site)) is None:
            return self._hand_off(f"{reason}, but the button is gone")
        earlier = self._state.booking
        same_button = earlier if earlier and earlier.button == booking.button else None
        booking = self._completed(booking, same_button)
        booking = replace(booking, redirect_url=with_email(url, booking.email))
        step = self._confirm_booking(booking, reason)
        handoff = self._state.handoff
        if handoff and handoff.step == "awaiting_email" and self._given.contact:
            return replace(step, state=State(booking, self._completed(handoff, None)))
        return step

    def _confirm_booking(self, booking: Booking, reason: str) -> Step:
        sentence = "book_with_phone" if booking.phone else "book_without_email"
        fields = {"email": booking.email, "phone": booking.phone, "url": booking.redirect_url}
        return self._booking_step(
            booking, "confirm_booking" if booking.email else sentence, reason, **fields
        )

    def _resume_booking(self, booking: Booking) -> Step:
        """Handle a message without contact details. A question is always answered."""
        message, language = self._message, self._language
        answer = Step(self._state, message, language.say("resume_booking"))
        again = self._ask_again("BOOKING")
        if language.is_question(message) and not language.pleasantry(message):
            return answer
        if language.finds("withholding", message):
            return self._book(booking, "the visitor will not give their address")
        if any(map(self._backs_out, clauses_of(message))):
            return self._booking_step(None, "drop_booking", "the visitor backed out")
        if language.pleasantry(message) or language.says_yes(message):
            return self._booking_step(booking, "resume_booking", "the address is still wanted")
        if self._attempts_details():
            return again
        # A word or two that match no page were probably meant as the address.
        is_brief = len(message.split()) <= _MAX_WORDS_OF_A_BAD_ADDRESS
        return replace(answer, needs=Evidence.NEAR, otherwise=again if is_brief else None)

    def _resume_handoff(self) -> Step | None:
        """Handle a refusal or a bad address after an offer. A handoff never asks twice."""
        message, language, handoff = self._message, self._language, self._state.handoff
        waits = handoff is not None and handoff.step == "awaiting_email"
        is_offered = was_offered(self._request, language)
        if language.is_question(message) or not (waits or is_offered):
            return None
        if is_offered and (self._backs_out(message) or language.finds("withholding", message)):
            state = State(self._state.booking) if waits else self._state
            return self._step(state, "HANDOFF", "the visitor left no details", "go_on")
        return self._ask_again("HANDOFF") if self._attempts_details() else None

    def _hand_off(self, reason: str, ask: str = "offer_reply") -> Step:
        # A booking that still waits is given up, so that the next address has one purpose.
        booking = self._state.booking
        booking = booking if booking and booking.step == "complete" else None
        details, unclear = self._given.over(self._known), self._understood.unclear.contact
        if not (contact := details.contact):
            state = State(booking, Handoff("awaiting_email", name=details.name))
            ask = "ask_to_pass_on" if unclear else ask
            return self._step(state, "HANDOFF", reason, ask, contact=unclear)
        state = State(booking, self._completed(Handoff("complete"), self._state.handoff))
        return self._step(state, "HANDOFF", reason, "confirm_handoff", email=contact)

    def _completed(self, form: F, earlier: Form | None) -> F:
        """Return the form as a new lead; or as the `earlier` one, if the visitor repeats it."""
        details = self._given.over(self._known)
        since = max((each.number for each in self._complete), default=0)
        unreported = self._said[max(since - self._request.turns_left_out, 0) :]
        request = what_was_wanted([*unreported, self._message], self._language)
        number = self._number
        has_contact = earlier and (earlier.email or earlier.phone)
        if earlier and has_contact and set(request.splitlines()) <= {*earlier.request.splitlines()}:
            request, number = earlier.request, earlier.number
        return replace(form, step="complete", request=request, number=number, **asdict(details))

    def _backs_out(self, text: str) -> bool:
        """True for "not interested, thanks", and false for "not interested in the small plan"."""
        language = self._language
        other_words = language.words_beside("backing_out", text)
        return language.finds("backing_out", text) and not other_words

    def _attempts_details(self) -> bool:
        """True if a message with no valid details of the visitor's was meant to give them."""
        words = Mentions.of(self._message, self._request.site.config.region).masked.split()
        is_brief = len(words) <= _MAX_WORDS_OF_A_BAD_ADDRESS
        has_sign = is_brief and (self._understood.names_the_site or "@" in self._message)
        return has_sign or self._language.finds("address_attempt", self._message)

    def _ask_again(self, route: Route) -> Step:
        sentence = "not_your_contact" if self._understood.names_the_site else "ask_email_again"
        return self._step(self._state, route, "the message holds no valid details", sentence)

    def _booking_step(
        self, booking: Booking | None, sentence: str, reason: str, **fields: object
    ) -> Step:
        state = replace(self._state, booking=booking)
        return self._step(state, "BOOKING", reason, sentence, **fields)

    def _step(
        self, state: State, route: Route, reason: str, sentence: str = "", **fields: object
    ) -> Step:
        reply = sentence and self._language.say(sentence, **fields)
        return Step(state, None, reply, Routed(route, reason))
