"""Fill a store with two recent weeks, and then with as many older conversations as wanted."""

import random
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from cli_chat import Chatbot
from cli_chat.core.clock import timestamp
from cli_chat.history.leads.record import Lead
from cli_chat.history.packing import PackedTurn
from scripts.made_up_weeks import demo_subjects
from tests.support.weeks import answered, conversation, said, store

SITE = "shop"
RECENT = 2_000

_BATCH = 2_000
_PEOPLE = ("students", "a school", "my firm", "an agency", "two people", "a clinic", "our club")


class Past:
    """A fifth of the conversations need a person, and one in 25 leaves a lead."""

    def __init__(self, chatbot: Chatbot) -> None:
        self._service, self._chance, self._size = chatbot.service, random.Random(1), 0
        wordings = [each.rstrip("?") for subject in demo_subjects() for each in subject]
        questions = [f"{each}, for {whom}?" for each in wordings for whom in _PEOPLE]
        first, hello = answered("How much is the Team plan?"), said("Hello", answered=True)
        kinds = [[first, said(each)] for each in questions[::2]]
        kinds += [[hello, answered(each)] for each in questions[1::2]] * 4
        self._patterns = [conversation(SITE, turns) for turns in kinds]
        self.latest = ""

    def grow_to(self, size: int) -> None:
        for start in range(self._size, size, _BATCH):
            made = list(map(self._conversation, range(start, min(start + _BATCH, size))))
            store(self._service.history, made)
            self._service.leads.add_missing(map(_lead, made[::25]))
            self.latest = self.latest or made[0][0].session_id
        self._size = size

    def _conversation(self, number: int) -> list[PackedTurn]:
        """Copy a pattern. Its records stay, since packing is slow and only summaries are read."""
        days = self._chance.uniform(*(0, 14) if number < RECENT else (14, 700))
        at, id = timestamp(datetime.now(UTC) - timedelta(days)), f"web_{number:032}"
        rating = self._chance.choices(["up", "down", None], [6, 2, 92])[0]
        return [
            replace(x, session_id=id, summary=replace(x.summary, created_at=at, rating=rating))
            for x in self._chance.choice(self._patterns)
        ]


def _lead(turns: list[PackedTurn]) -> Lead:
    id, at = turns[0].session_id, turns[0].summary.created_at
    facts = {"created_at": at, "site_name": SITE, "session_id": id, "email": "ann@example.com"}
    return Lead(id=f"handoff_{id}", kind="handoff", turn=1, number=1, source="visitor", **facts)
