"""Answers that need no model: quotations, approved answers and the bot's own sentences."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin import routing
from cli_chat.bot.builtin.approved import ApprovedMatch
from cli_chat.bot.builtin.contact import contact_line, find_contact
from cli_chat.bot.builtin.details import is_introduction
from cli_chat.bot.builtin.findings import Findings
from cli_chat.bot.builtin.language import Language, Pleasantry
from cli_chat.bot.builtin.query import is_vague
from cli_chat.bot.builtin.retrieve import Found
from cli_chat.core.events import Routed, Text, Unanswered
from cli_chat.knowledge.search import TIE, Hit
from cli_chat.knowledge.terms import words
from cli_chat.site.site import Site
from cli_chat.text.sentences import sentences

if TYPE_CHECKING:  # a model's turn quotes nothing, and does not load it
    from cli_chat.bot.builtin.quoting import Quoter

_MESSAGES_RECALLED = 6
_WORDS_OF_AN_INTRODUCTION = 9
_SOLVES_TROUBLE = 0.9
"""Under this confidence, a customer in trouble is also told how to reach a person."""


def give_approved(match: ApprovedMatch) -> Events:
    """Give an approved answer word for word; under its question if that was reworded."""
    from cli_chat.bot.builtin.quoting import under_question, without_citations

    answer, verb = without_citations(match.approved.answer), "asks"
    if match.is_reworded:
        answer, verb = under_question(match.approved.question, answer), "rewords"
    yield Routed("ANSWER", f"the message {verb} the question of {match.file}")
    yield Text(f"{answer} [1]")


def answer_offline(request: Request, findings: Findings, among: Collection[int] = ()) -> Events:
    """Answer from the passages if sure, list the best of them if not, or decline.

    With `among`, only the sources of those numbers are quoted, or else only the best.
    """
    from cli_chat.bot.builtin.quoting import Quoter

    site, language = request.site, findings.language
    if reply := small_talk(request.message, site, language):
        yield Text(reply)
    elif findings.route == "REDIRECT":
        yield Text(_redirection(site, findings))
    elif findings.found.is_near and (hits := _hits_to_quote(request, findings)):
        if among:
            hits = [hit for hit in hits if hit.number in among] or hits[:1]
        yield from _quote(site, findings, Quoter(findings.found, hits, language, site.title))
    else:
        if findings.intent == routing.CONTEXT and not language.is_question(request.message):
            yield Text(language.say("context_noted"))
        else:
            yield Text(f"{language.say('unknown')} {contact_line(site, language)}".strip())
        yield Unanswered("no passage is near the message")


def small_talk(message: str, site: Site, language: Language) -> str | None:
    """Return the reply to a message that has nothing to look up, such as "hello" or "no thanks"."""
    if kind := language.pleasantry(message):
        return _return_pleasantry(kind, site, language)
    if language.is_yes_or_no(message):
        return language.say("go_on")
    if len(message.split()) <= _WORDS_OF_AN_INTRODUCTION and is_introduction(message, language):
        return language.say("context_noted")
    return None


def doubt(found: Found, quoter: "Quoter", language: Language) -> str | None:
    """Return why the best passage is no sure answer, whatever the confidence."""
    best, *_ = hits = found.useful_hits
    if is_vague(found.query, language):
        return "the message does not say what it is about"
    if quoter.choices():
        return "several things fit the message equally well"
    if any(hit.passage.source.approved and best.score - hit.score <= TIE for hit in hits):
        return "an approved answer is near, but its question is another"
    if quoter.best.number != found.retrieval.hits[0].number:
        return "the best passage has been quoted, or lacks what is asked for"
    if best.is_old and found.query.asks_what_changes:
        return "the best passage is from an old post"
    return None


def _quote(site: Site, findings: Findings, quoter: "Quoter") -> Events:
    language, confidence = findings.language, findings.retrieval.confidence
    is_in_trouble = findings.intent == routing.SUPPORT
    reason = doubt(findings.found, quoter, language)
    if not reason and confidence < (needed := site.config.min_confidence):
        reason = f"the confidence is {confidence:.2f}, and min_confidence is {needed:.2f}"
    if reason:
        choices = quoter.choices()
        contact = _redirection(site, findings) if is_in_trouble else contact_line(site, language)
        parts = [language.say("which" if choices else "unsure"), quoter.results(choices), contact]
    else:
        needs_contact = is_in_trouble and confidence < _SOLVES_TROUBLE
        parts = [quoter.answer(), contact_line(site, language) if needs_contact else ""]
    yield Text("\n\n".join(filter(None, parts)))
    if reason:
        yield Unanswered(reason)


def _hits_to_quote(request: Request, findings: Findings) -> list[Hit]:
    """Return the useful hits; after "tell me more", those that the bot has not quoted from yet."""
    hits = findings.found.useful_hits
    if not findings.language.finds("more", request.message):
        return hits
    recent = request.history[-_MESSAGES_RECALLED:]
    said = " ".join(word for each in recent if each.role != "user" for word in words(each.content))

    def was_quoted(hit: Hit) -> bool:
        lines = hit.passage.source.text.splitlines()
        pieces = [" ".join(words(each)) for line in lines for each in sentences(line)]
        return any(each in said for each in pieces if 3 * len(each) >= max(map(len, pieces)))

    return [hit for hit in hits if not was_quoted(hit)]


def _redirection(site: Site, findings: Findings) -> str:
    language = findings.language
    if findings.intent != routing.SUPPORT:
        return f"{language.say('off_topic')} {contact_line(site, language)}".strip()
    contact = find_contact(site, language)
    return language.say("support_at", contact=contact) if contact else language.say("support")


def _return_pleasantry(kind: Pleasantry, site: Site, language: Language) -> str:
    if kind != "hello":
        return language.say("welcome" if kind == "thanks" else "goodbye")
    own = (site.config.greeting or "").strip() if language.code == site.config.language else ""
    greeting = own or language.say("invitation")
    greets = language.pleasantry(greeting.split()[0])
    return greeting if greets else f"{language.say('hello')} {greeting}"
