"""Ask a model whether a reply is right, and never pay twice for one verdict."""

import re
import threading
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import msgspec
import orjson

from cli_chat.chat.service import Service
from cli_chat.core.errors import ModelAccessError, ModelError
from cli_chat.core.events import Event
from cli_chat.core.files import digest, write_atomically
from cli_chat.core.messages import Message
from cli_chat.core.text import shorten
from cli_chat.evals.asking import ModelUse, ask_model, json_object_in

VERSION = 1

_FOLDER = "verdicts"
_EARLIER_MESSAGES = 6
_REMINDER = 'Reply with JSON alone, and briefly: {"correct": true or false, "reason": "..."}'
# A key that begins a line or a field, so not one that the reason quotes.
_CORRECT = re.compile(
    r"""(?:^|[{,])[ \t*"']*correct[*"']*\s*:[\s*"']*(true|false)\b""", re.I | re.M
)


@dataclass(frozen=True, slots=True)
class Judgement:
    correct: bool
    reason: str = ""
    version: int = VERSION


class Judge:
    """A model that gives verdicts. It is opened on first use, and is thread-safe.

    With `caches`, verdicts are kept in the workspace, by the model, its instructions and the case.
    """

    def __init__(self, service: Service, name: str, *, caches: bool) -> None:
        self._service = service
        self._name = name
        self._caches = caches
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def decide(
        self, instructions: str, case: Mapping[str, object], use: ModelUse
    ) -> Generator[Event, None, Judgement]:
        """Return the verdict on a case, and add what it took to `use`."""
        question = orjson.dumps(case).decode()
        if not self._caches:
            return (yield from self._ask(instructions, question, use))
        key = digest(orjson.dumps([self._name, instructions, question]))
        path = self._service.settings.workspace.folder(_FOLDER) / f"{key}.json"
        with self._locks[key]:
            with suppress(FileNotFoundError, msgspec.DecodeError):
                if (
                    kept := msgspec.json.decode(path.read_bytes(), type=Judgement)
                ).version == VERSION:
                    use.reused += 1
                    return kept
            verdict = yield from self._ask(instructions, question, use)
            content = msgspec.json.encode(self._service.settings.redact(verdict))
            write_atomically(path, content, private=True)
            return verdict

    def _ask(
        self, instructions: str, question: str, use: ModelUse
    ) -> Generator[Event, None, Judgement]:
        """Ask the model, and once more if it fails or its reply cannot be read."""
        model, problems = self._service.model(self._name), []
        assert model, "offline is no judge"
        for system in (instructions, f"{instructions}\n\n{_REMINDER}"):
            messages = [Message("system", system), Message("user", question)]
            try:
                reply = yield from ask_model(model, messages, use)
            except ModelAccessError:
                raise
            except ModelError as error:
                problems.append(f"The judge failed. {error}")
                continue
            if verdict := read_judgement(reply):
                return verdict
            said = shorten(reply, 100)
            problems.append(f"The judge gave no verdict: {said!r}. Try another --judge.")
        raise ModelError(problems[0])


def reply_case(
    question: str, expected: str, actual: str, history: Sequence[Message] = ()
) -> dict[str, object]:
    """Return what the `judge` prompt is given to compare two replies."""
    return {
        "conversation": [{each.role: each.content} for each in history[-_EARLIER_MESSAGES:]],
        "question": question,
        "expected": expected,
        "actual": actual,
    }


def read_judgement(reply: str) -> Judgement | None:
    """Return the verdict in a reply, even amid prose or in JSON that was cut off."""
    match json_object_in(reply):
        case {"correct": bool(correct), "reason": str(reason)}:
            return Judgement(correct, reason)
    found = {word.lower() for word in _CORRECT.findall(reply)}
    echoes_the_form = "true or false" in reply
    return Judgement(found == {"true"}) if len(found) == 1 and not echoes_the_form else None
