"""Find what a site lacks: answers to visitors' questions, and tests of its pages."""

from collections.abc import Generator, Sequence

from cli_chat.app.coverage import items_for, untouched_pages
from cli_chat.app.review.questions import Scope
from cli_chat.app.review.queue import Queue, review_queue
from cli_chat.chat.chat import Chatbot
from cli_chat.core.events import Event


def find_gaps(
    chatbot: Chatbot, scope: Scope, datasets: Sequence[str], limit: int | None
) -> Generator[Event, None, tuple[Queue, list[str] | None]]:
    """Return the queue's unanswered questions and, given datasets, the pages that no item tests."""
    site, service, untouched = chatbot.site, chatbot.service, None
    if datasets:
        items = [item for each in datasets for item in items_for(site, each, service.settings)]
        untouched = yield from untouched_pages(service, items, site)
    return (yield from review_queue(chatbot, scope, reason="unanswered", limit=limit)), untouched
