"""Write an approved answer in the terminal, for `cli-site review` and the console's /answer."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from cli_chat.app.answers import Draft
from cli_chat.app.review.answering import (
    Kept,
    Preview,
    Reply,
    draft_to_turn,
    keep_answer,
    preview_answer,
)
from cli_chat.app.review.questions import VISITORS, Scope, stored_turn
from cli_chat.chat.chat import Chat, Chatbot
from cli_chat.cli.output import can_ask, say, warn
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count, shorten
from cli_chat.core.turn import Turn
from cli_chat.history.summary import Outline
from cli_chat.text.markdown import plain_text

_WIDTH = 100
_WORDS_BEFORE = 3


def write_answer(
    chatbot: Chatbot,
    draft: Draft,
    scope: Scope,
    about: Sequence[Outline],
    *,
    show: Callable[[str], None],
    yes: bool = False,
    remedy: str,
) -> tuple[Preview, Kept | None]:
    """Show what a draft changes, and keep it if the user agrees.

    With nobody to ask, it is kept only if no other reply changes. `remedy` says how to insist.
    """
    while True:
        preview = StatusRenderer().follow(preview_answer(chatbot, draft, scope, about))
        show("\n".join(_lines(preview)))
        if yes or not can_ask():
            if preview.changed and not yes:
                raise UsageError(f"The answer changes other replies, so it was not kept. {remedy}")
            break
        if (unwanted := _ask(preview)) is None:
            say("Nothing was saved.")
            return preview, None
        if not unwanted:
            break
        draft = replace(draft, not_for=[*draft.not_for, *unwanted])
    kept, display = keep_answer(chatbot, draft, about), chatbot.service.settings.workspace.display
    if kept.problem:
        show(f"Saved {display(kept.file)}.")
        warn(f"Its test was not added. {kept.problem}")
    else:
        show(f"Saved {display(kept.file)}, and its test in {display(kept.dataset)}.")
    return preview, kept


def answer_turn(chat: Chat, turn: Turn, text: str, show: Callable[[str], None]) -> None:
    """Write the answer to a turn of a conversation."""
    chatbot, asked = chat.chatbot, stored_turn(chat.history, chat.id, turn.number)
    draft = replace(draft_to_turn(chatbot, asked), answer=text)
    about = [asked.conversation] if asked.conversation.summary.is_visitor else []
    remedy = "Use the console at a terminal, or cli-site answer."
    write_answer(chatbot, draft, VISITORS, about, show=show, remedy=remedy)


def read_line(prompt: str) -> str | None:
    """Return a line that the user types, or None at Ctrl-D."""
    from prompt_toolkit import PromptSession

    from cli_chat.cli.prompter import editor_output

    try:
        return PromptSession[str](prompt, output=editor_output()).prompt().strip()
    except EOFError:
        return None


def _lines(preview: Preview) -> Iterator[str]:
    yield "With this answer, the bot replies:"
    for number, reply in enumerate(preview.replies, start=1):
        yield f"{number:3}. {shorten(reply.question, _WIDTH)}"
        yield f"     {_new_reply(reply)}"
    if preview.changed:
        yield f"\nAnother reply for {count(len(preview.changed), 'other recent question')}:"
    else:
        yield "\nNo other recent question gets another reply."
    for number, reply in enumerate(preview.changed, start=len(preview.replies) + 1):
        yield f"{number:3}. {shorten(reply.question, _WIDTH)} (asked {count(reply.count, 'time')})"
        before, now = _from_difference(reply.before or "", reply.reply)
        yield f"     Was: {shorten(before, _WIDTH)}"
        yield f"     Now: {_new_reply(replace(reply, reply=now))}"
    if preview.not_asked:
        yield f"The {preview.asked} nearest were asked again; {preview.not_asked:,} were not."
    yield ""


def _from_difference(before: str, now: str) -> list[str]:
    """Return two replies as plain text, from a few words before they part."""
    texts = [plain_text(each).split() for each in (before, now)]
    pairs = enumerate(zip_longest(*texts))
    start = max(next((at for at, (old, new) in pairs if old != new), 0) - _WORDS_BEFORE, 0)
    return ["… " * bool(start) + " ".join(each[start:]) for each in texts]


def _new_reply(reply: Reply) -> str:
    if reply.error:
        return f"(could not be asked) {shorten(reply.error, _WIDTH)}"
    remark = "" if reply.uses_the_answer else "(not from this answer) "
    remark = "(no longer answered) " if reply.was_answered and not reply.answered else remark
    return remark + shorten(reply.reply, _WIDTH)


def _ask(preview: Preview) -> list[str] | None:
    """Return the questions that must not get the answer: none to keep it, or None to drop it."""
    questions = [each.question for each in (*preview.replies, *preview.changed)]
    others = {str(number): each for number, each in enumerate(questions[1:], start=2)}
    hint = ", or the numbers of questions that must not get it" if others else ""
    while (typed := read_line(f"Keep it? y, n{hint}: ")) is not None:
        if typed.lower() in ("n", "no"):
            break
        if typed.lower() in ("y", "yes"):
            return []
        if (numbers := re.findall(r"[^\s,]+", typed)) and others.keys() >= set(numbers):
            return [others[each] for each in numbers]
    return None
