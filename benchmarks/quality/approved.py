"""Measure how often the bot with no model takes a message for a rewording of a question.

python -m benchmarks.quality.approved
"""

import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.quality.bench import Bench, share
from cli_chat.bot.builtin.approved import question_similarity
from cli_chat.bot.builtin.language import Language
from cli_chat.site.config import SiteConfig
from cli_chat.site.site import Site

PAIRS = Path(__file__).with_name("approved-pairs.txt")
MEASURES = {"+": "the same question is taken", "-": "a close question is taken"}


def main() -> None:
    _, *groups = PAIRS.read_text("utf-8").strip().split("\n\n")
    matched = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for number, group in enumerate(groups):
            first, *lines = group.split("\n")
            code, question = first.split(" ", 1)
            language = Language(Site(Path(folder), SiteConfig(language=code)), code)
            embedder = Bench(Path(folder)).embedder(code)
            for line in lines:
                matched[MEASURES[line[0]], "held out" if number % 2 else "tuning"] += [
                    question_similarity(question, message, language, embedder) > 0
                    for message in line[2:].split(" | ")
                ]
    for (measure, part), hits in matched.items():
        print(*share(measure, hits, part))


if __name__ == "__main__":
    main()
