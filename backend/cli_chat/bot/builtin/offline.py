"""Answers that need no model: quotations, approved answers and the bot's own sentences."""

from cli_chat.bot.base import Events, Request
from cli_chat.bot.builtin import routing
from cli_chat.bot.builtin.approved import ApprovedMatch
from cli_chat.bot.builtin.contact import contact_line, find_contact
from cli_chat.bot.builtin.findings import Findings
from cli_chat.bot.builtin.language import Language, Pleasantry
from cli_chat.bot.builtin.quoting import link, quote, without_citations
from cli_chat.core.events import Routed, Text, Unanswered
from cli_chat.knowledge.search import Hit
from cli_chat.site.site import Site
from cli_chat.text.markdown import plain_text

_MESSAGES_RECALLED = 6
_SOLVES_TROUBLE = 0.9
"""Under this confidence, a customer in trouble is also told how to reach a person."""


def give_approved(match: ApprovedMatch) -> Events:
    """Give an approved answer word for word."""
    yield Routed("ANSWER", f"the message asks the question of {match.source.page}.md")
    yield Text(f"{without_citations(match.approved.answer)} [1]")


def answer_offline(request: Request, findings: Findings) -> Events:
    """Sure: the best passages. Unsure: the same, after a warning. Nothing near: a refusal."""
    site, language = request.site, findings.language
    hits, confidence = _unquoted_hits(request, findings), findings.retrieval.confidence
    is_near = hits and findings.found.is_near
    needed = site.config.min_confidence
    if kind := language.pleasantry(request.message):
        yield Text(_return_pleasantry(kind, site, language))
    elif findings.route == "REDIRECT":
        yield Text(_redirection(site, findings))
    elif is_near:
        is_sure = confidence >= needed
        quoted = quote(hits, is_sure=is_sure)
        parts = [quoted] if is_sure else [language.say("unsure"), quoted, link(hits[0])]
        if findings.intent == routing.SUPPORT and confidence < _SOLVES_TROUBLE:
            parts.append(contact_line(site, language) if is_sure else _redirection(site, findings))
        yield Text("\n\n".join(filter(None, parts)))
        if not is_sure:
            yield Unanswered(
                f"the confidence is {confidence:.2f}, and min_confidence is {needed:.2f}"
            )
    else:
        if findings.intent == routing.CONTEXT and not language.is_question(request.message):
            yield Text(language.say("context_noted"))
        else:
            yield Text(f"{language.say('unknown')} {contact_line(site, language)}".strip())
        yield Unanswered("no passage is near the message")


def _unquoted_hits(request: Request, findings: Findings) -> list[Hit]:
    """After "tell me more", only those that the bot has not quoted yet."""
    hits = findings.retrieval.hits
    if not findings.language.finds("more", request.message):
        return hits
    said = plain_text(" ".join(each.content for each in request.history[-_MESSAGES_RECALLED:]))
    return [
        hit for hit in hits if plain_text(hit.passage.source.text).lstrip("-* ")[:80] not in said
    ]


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
