"""The inbox's queue and approved answers."""

from contextlib import suppress
from dataclasses import replace

from starlette.responses import Response

from cli_chat.app.answers import Draft, EditConflictError, open_draft, remove_answer
from cli_chat.app.review import queue
from cli_chat.app.review.answering import draft_for, draft_to_turn, keep_answer, preview_answer
from cli_chat.app.review.questions import stored_turn
from cli_chat.app.stale_answers import stale_answers
from cli_chat.core.errors import CliChatError
from cli_chat.history.summary import Outline
from cli_chat.server.inbox.visit import Visit
from cli_chat.site.answers import readable_answers

# What a draft is written for. Its forms pass these on.
_ORIGIN = ("item", "days", "session", "turn")


def review(visit: Visit) -> Response:
    number, size = max(visit.number("page"), 1), queue.PAGE_SIZE
    found = queue.review_queue(
        visit.chatbot,
        visit.scope,
        reason=next((each for each in queue.LABELS if each == visit.text("show")), None),
        dismissed=visit.text("show") == "dismissed",
        offset=(number - 1) * size,
        limit=size,
    )
    return visit.render("review.html", queue=visit.follow(found), number=number, size=size)


def item(visit: Visit) -> Response:
    return _item_page(visit, _item(visit))


def act_on_item(visit: Visit) -> Response:
    chatbot, found = visit.chatbot, _item(visit)
    match visit.text("action"):
        case "dismiss":
            queue.dismiss(chatbot, found)
            return visit.go_to("review", done="confirmed" if found.stale else "dismissed")
        case "restore":
            queue.restore(chatbot, found)
            return visit.go_to("review", done="restored")
    return _item_page(visit, found, replies=visit.follow(queue.ask_again(chatbot, found)))


def _item(visit: Visit) -> queue.Item:
    return visit.follow(queue.find_item(visit.chatbot, visit.text("item"), visit.scope))


def _item_page(visit: Visit, found: queue.Item, replies: object = None) -> Response:
    draft = draft_for(visit.chatbot, found)
    return visit.render(
        "item.html", item=found, draft=draft, replies=replies, origin=_origin(visit)
    )


def answers(visit: Visit) -> Response:
    site = visit.chatbot.site
    stale = {each.name: each for each in stale_answers(site)}
    listed = sorted(readable_answers(site.folder), key=lambda each: each.name not in stale)
    return visit.render("answers.html", answers=listed, stale=stale)


def edit(visit: Visit) -> Response:
    chatbot, draft = visit.chatbot, Draft(question="")
    if name := visit.text("name"):
        draft = open_draft(chatbot.site.folder, name)
    elif id := visit.text("session"):
        visit.conversation(id)
        asked = stored_turn(chatbot.service.history, id, visit.number("turn"))
        draft = draft_to_turn(chatbot, asked)
    return _form(visit, draft)


def write(visit: Visit) -> Response:
    """Preview, keep or remove an answer. After a refusal, the form still has what was typed."""
    chatbot, draft = visit.chatbot, _draft(visit)
    try:
        if visit.text("action") == "remove":
            workspace = chatbot.service.settings.workspace
            remove_answer(workspace, chatbot.site.name, draft.name, revision=draft.revision)
            return visit.go_to("answers", done="removed")
        if visit.text("action") != "keep":
            preview = visit.follow(preview_answer(chatbot, draft, visit.scope, _about(visit)))
            return _form(visit, draft, preview=preview)
        kept = keep_answer(chatbot, draft, _about(visit))
    except EditConflictError as error:
        # The next try is made in the knowledge of their version, and may replace it.
        theirs = error.theirs or Draft(question="")
        also, not_for = [*theirs.also, *draft.also], [*theirs.not_for, *draft.not_for]
        draft = replace(draft, name=theirs.name, revision=theirs.revision)
        draft = replace(draft, also=[*dict.fromkeys(also)], not_for=[*dict.fromkeys(not_for)])
        return _form(visit, draft, 409, problem=str(error), theirs=error.theirs)
    except (CliChatError, OSError) as error:
        return _form(visit, draft, 400, problem=visit.explained(error))
    if kept.problem:
        visit.notices.append(visit.explained(f"Saved, but without its test. {kept.problem}"))
        return answers(visit)
    return visit.go_to("review" if visit.text("item") else "answers", done="kept")


def _draft(visit: Visit) -> Draft:
    ticked = visit.lines("ticked")
    unticked = [each for each in visit.lines("offered") if each not in ticked]
    return Draft(
        question=visit.text("question"),
        answer=visit.text("answer"),
        also=visit.lines("also"),
        not_for=[*visit.lines("not_for"), *unticked],
        handoff=bool(visit.text("handoff")),
        name=visit.text("name"),
        revision=visit.text("revision"),
    )


def _about(visit: Visit) -> list[Outline]:
    if id := visit.text("session"):
        found = visit.conversation(id)
        return [found] if found.summary.is_visitor else []
    with suppress(queue.UnknownItemError):  # someone has just dealt with it
        return _item(visit).conversations if visit.text("item") else []
    return []


def _origin(visit: Visit) -> dict[str, str]:
    return {name: visit.text(name) for name in _ORIGIN}


def _form(visit: Visit, draft: Draft, status: int = 200, **values: object) -> Response:
    values = {"preview": None, "theirs": None, **values}
    return visit.render("answer.html", status, draft=draft, origin=_origin(visit), **values)


PAGES = {
    "GET review": review,
    "GET item": item,
    "POST item": act_on_item,
    "GET answers": answers,
    "GET answer": edit,
    "POST answer": write,
}
