"""What the check lets through of a model's recorded replies, honest and falsified.

Run it with `python -m benchmarks.quality.check DATA`. docs/check.md gives the method.
"""

import os
import re
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from benchmarks.quality.bench import SITE, Bench, read_rows, share
from benchmarks.quality.visitors import add_site
from benchmarks.speed.echo import Handler
from cli_chat import Chatbot, Source
from cli_chat.bot.builtin.draft import passage_text
from cli_chat.bot.builtin.gate import Gate
from cli_chat.core.text import CITATION, cited_numbers
from cli_chat.text.grounding import Checker, Grounds
from tests.support.http import QuietServer

# A recorded citation names its passage by some of its words.
_MARK = re.compile(r"<n:(.*?)>")
_NO_PROSE = re.compile(r"\[[\d, ]+\]|\]\([^)]*\)|https?://\S+|^\s*\d+\.", re.MULTILINE)
_DIGITS = re.compile(r"(?<![\w.,:])\d+(?![.,:]?\d)")
_PRICE = re.compile(r"(?:(?<=[$£€])|(?<=CHF ))\d+(?![.,]?\d)|(?<![\d.,])\d+(?= ?€)")
_PIECE = 4


def main(data: Path) -> None:
    server = QuietServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    os.environ["OPENAI_BASE_URL"] = f"http://127.0.0.1:{server.server_port}/v1"
    for recorded in sorted(data.glob("visitors/*/replies.jsonl")):
        passed, times = defaultdict(list), []
        for reply, grounds in _replies(recorded):
            for measure, draft in _drafts(reply, grounds):
                passed[measure].append(_passes(draft, grounds))
            started = time.process_time()
            _passes(reply, grounds)
            times.append((time.process_time() - started) * 1000)
        for measure, outcomes in passed.items():
            print(f"{recorded.parent.name:24}{share(measure, outcomes)[0]}")
        print(f"{recorded.parent.name:24}median {statistics.median(times):.1f} ms", end=", ")
        print(f"most {max(times):.1f} ms", flush=True)


def _replies(recorded: Path) -> Iterator[tuple[str, Grounds]]:
    """Yield each reply that cites only passages of today's prompt, with that prompt's grounds."""
    with tempfile.TemporaryDirectory() as workspace:
        add_site(recorded.parent, Bench(Path(workspace)))
        with Chatbot(SITE, model="openai:echo", workspace=workspace) as bot:
            conversations = read_rows(recorded.with_name("questions.jsonl"))
            for conversation, replies in zip(conversations, read_rows(recorded), strict=True):
                chat, grounds = bot.chat(), Grounds([])
                for asked, recording in zip(conversation["turns"], replies, strict=True):
                    turn = chat.prompt(asked["query"])
                    grounds = replace(
                        grounds,
                        passages=list(map(passage_text, turn.sources)),
                        instructions=[
                            _without_passages(each.messages) for each in turn.model_calls
                        ],
                        asked=[*grounds.asked, asked["query"]],
                    )
                    reply = _for_sources(recording, turn.sources)
                    if reply and turn.model_calls:
                        yield reply, grounds
                    grounds = replace(grounds, answered=[*grounds.answered, reply or ""])


def _without_passages(messages: list) -> str:
    return re.sub(r"(?s)<passage .*</passage>|Today is \w+, \d+", "", messages[0].content)


def _for_sources(recording: str, sources: list[Source]) -> str | None:
    words = [set(re.findall(r"[^\W\d]+|\d+", passage_text(each).lower())) for each in sources]
    reply = recording
    for mark in _MARK.finditer(recording):
        wanted = set(mark[1].split())
        shared = [len(wanted & each) for each in words]
        if 2 * max(shared, default=0) <= len(wanted):
            return None
        reply = reply.replace(mark[0], str(shared.index(max(shared)) + 1))
    origins = (re.match(r"\w+://[^/]+", each.url or "") for each in sources)
    return reply.replace("{url}", next(filter(None, origins), [""])[0])


def _drafts(reply: str, grounds: Grounds) -> Iterator[tuple[str, str]]:
    """Yield the honest reply, and one false one for each number in it."""
    yield "honest", reply
    yield "honest, with no citations", CITATION.sub("", reply)
    prose = _NO_PROSE.sub(lambda part: " " * len(part[0]), reply)
    told = " ".join([*grounds.passages, *grounds.asked, *grounds.answered, reply])
    taken = set(re.findall(r"\d+", told))
    for digits in _DIGITS.finditer(prose):
        false = next(n for n in range(int(digits[0]) + 1, 10**16) if str(n) not in taken)
        yield "a number invented", f"{reply[: digits.start()]}{false}{reply[digits.end() :]}"
    cited = [grounds.passages[number - 1] for number in cited_numbers(reply)]
    own = set(re.findall(r"\d+", " ".join([*cited, reply])))
    others = sorted({each for text in grounds.passages for each in _PRICE.findall(text)} - own)
    for price in _PRICE.finditer(prose):
        for other in others:
            yield "a price swapped", f"{reply[: price.start()]}{other}{reply[price.end() :]}"


def _passes(draft: str, grounds: Grounds) -> bool:
    gate = Gate(Checker(grounds), range(1, len(grounds.passages) + 1))
    for start in range(0, len(draft), _PIECE):
        list(gate.feed(draft[start : start + _PIECE]))
    list(gate.finish())
    return not (gate.stopped or gate.dropped_links)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
