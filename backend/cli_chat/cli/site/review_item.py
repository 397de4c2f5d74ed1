"""Show, answer, retry or dismiss one item of the review queue."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cli_chat.app.review import queue
from cli_chat.app.review.answering import draft_for
from cli_chat.app.review.questions import Scope
from cli_chat.chat.chat import Chatbot
from cli_chat.cli.answering import read_line, write_answer
from cli_chat.cli.command import report
from cli_chat.cli.output import say, show, show_json
from cli_chat.cli.rendering import StatusRenderer
from cli_chat.core.clock import to_the_minute
from cli_chat.core.errors import UsageError
from cli_chat.core.text import count, shorten

_SHOWN = 5
_WIDTH = 200


@dataclass(frozen=True, slots=True)
class ItemReview:
    chatbot: Chatbot
    item: queue.Item
    scope: Scope
    as_json: bool = False

    def show(self) -> None:
        """Print the item with its latest conversations."""
        item, asked = self.item, self.item.asked
        if self.as_json:
            turns = [
                {"session_id": x.session_id, "turn": x.turn, "why": queue.explain(x.turn)}
                for x in asked
            ]
            show_json({**item.row(), "dismissed": item.is_dismissed, "turns": turns})
            return
        reasons = ", ".join(f"{n:,} {queue.LABELS[each]}" for each, n in item.reasons.items())
        show(f"{shorten(item.question, _WIDTH)}\n{item.why if item.stale else reasons}")
        for wording in item.wordings[1 : _SHOWN + 1]:
            show(f"  or: {shorten(wording, _WIDTH)}")
        for each in asked[:_SHOWN]:
            turn = each.turn
            show(f"\n{to_the_minute(turn.created_at)}  {each.session_id}, turn {turn.number}")
            if each.previous:
                show(f"  Before:  {shorten(each.previous.query, _WIDTH)}")
            show(f"  Visitor: {shorten(turn.query, _WIDTH)}")
            show(f"  Bot:     {shorten(turn.response, _WIDTH) or '(no reply)'}")
            if why := queue.explain(turn):
                show(f"  Why:     {shorten(why, _WIDTH)}")
        if asked[_SHOWN:]:
            say(f"\nAnd {count(len(asked) - _SHOWN, 'earlier turn')}, which --json has.", dim=True)
        if item.session_id:
            say(f"In detail: cli-session why {item.session_id} --turn {item.turn}", dim=True)

    def answer(
        self,
        text: str,
        *,
        question: str | None = None,
        not_for: Sequence[str] = (),
        handoff: bool = False,
        yes: bool = False,
    ) -> bool:
        """Write the answer, and return True if it was kept."""
        draft = draft_for(self.chatbot, self.item)
        draft = replace(
            draft,
            question=question or draft.question,
            answer=text,
            also=[draft.question, *draft.also],
            not_for=[*draft.not_for, *not_for],
            handoff=handoff or draft.handoff,
        )
        preview, kept = write_answer(
            self.chatbot,
            draft,
            self.scope,
            self.item.conversations,
            show=say if self.as_json else show,
            yes=yes,
            remedy="Add --yes, or --not-for with each question that must not get it.",
        )
        if self.as_json:
            files = kept and {"file": str(kept.file), "dataset": str(kept.dataset)}
            result = {name: getattr(preview, name) for name in ("answer", "replies", "changed")}
            show_json({"kept": bool(kept), **(files or {}), **result})
        return bool(kept)

    def ask(self) -> None:
        turns = StatusRenderer().follow(queue.ask_again(self.chatbot, self.item))
        if self.as_json:
            names = ("query", "response", "answered", "error")
            show_json([{name: getattr(turn, name) for name in names} for turn in turns])
            return
        for turn in turns:
            outcome = "Answered" if turn.answered else "Not answered"
            show(shorten(turn.query, _WIDTH))
            show(f"  {outcome}: {shorten(turn.error or turn.response, _WIDTH)}")

    def dismiss(self) -> None:
        queue.dismiss(self.chatbot, self.item)
        self._tell("dismissed", "stays as it is" if self.item.stale else "is dismissed")

    def restore(self) -> None:
        queue.restore(self.chatbot, self.item)
        self._tell("restored", "is back in the queue")

    def converse(self) -> bool:
        """Show the item and do what the user says. Return False if they want to stop."""
        show()
        self.show()
        last = "[r]estore" if self.item.is_dismissed else "[d]ismiss"
        while (typed := read_line(f"[a]nswer, [t]ry again, {last}, [s]kip, [q]uit: ")) is not None:
            try:
                match typed.lower()[:1]:
                    case "a" if (text := read_line("Answer: ")) and self.answer(text):
                        return True
                    case "t":
                        self.ask()
                    case key if key == last[1]:
                        (self.restore if self.item.is_dismissed else self.dismiss)()
                        return True
                    case "s" | "q" as key:
                        return key == "s"
            except UsageError as error:
                report(str(error))
        return False

    def _tell(self, action: str, outcome: str) -> None:
        if self.as_json:
            show_json({"id": self.item.id, "question": self.item.question, action: True})
        else:
            what = "The answer to " if self.item.stale else ""
            show(f"{what}{shorten(self.item.question, 80)!r} {outcome}.")
