"""How often a request for a person, a call back, a quote or a booking opens a form.

python -m benchmarks.quality.requests

requests.jsonl is model-written and model-labelled, after the packaged examples and apart from
them. Never tune on it.
"""

import json
import tempfile
from pathlib import Path

from benchmarks.quality.bench import share
from cli_chat import Chatbot
from cli_chat.core.turn import State

REQUESTS = Path(__file__).with_name("requests.jsonl")


def main() -> None:
    rows = [json.loads(line) for line in REQUESTS.read_text("utf-8").splitlines()]
    with tempfile.TemporaryDirectory() as folder, Chatbot("demo", workspace=folder) as bot:
        for row in rows:
            row["opened"] = bot.prompt(row["text"]).state != State()
    for part in ("all", "en", "de", "fr", "es"):
        for measure, is_request in {"recall": True, "false": False}.items():
            chosen = (
                x for x in rows if x["request"] == is_request and part in ("all", x["language"])
            )
            print(*share(measure, [row["opened"] for row in chosen], part))


if __name__ == "__main__":
    main()
