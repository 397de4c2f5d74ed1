"""Check a real Langfuse project: send one of each thing, read it back, and remove what can be.

Run it with `make test-langfuse`. It takes the keys from the environment or .env, and exits 1 at
the first thing that comes back different.
"""

import json
import os
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from cli_chat.core.clock import timestamp
from cli_chat.core.errors import CliChatError
from cli_chat.core.messages import Message, ReplyDetails, Usage
from cli_chat.core.settings import Settings
from cli_chat.core.turn import Booking, ModelCall, Stage, State, Turn
from cli_chat.evals.datasets.item import Item, parse_item
from cli_chat.langfuse import connect
from cli_chat.langfuse.experiment import ENVIRONMENT
from cli_chat.langfuse.observations import TurnInContext, trace_id
from cli_chat.langfuse.scores import Score

DATASET = "cli-chat-check"
"""The API cannot delete a dataset, so every check uses the same one."""
CASE = Item(
    query="Et par an, s'il vous plaît ?",
    response="490 € a year [1].",
    site="check",
    history=[Message("user", "How much is it?"), Message("assistant", "49 € a month.")],
    features={"model_classifier": False},
    state=State(Booking("awaiting_email")),
)
CASE_FIELDS = ("query", "response", "site", "history", "features", "state")


class DifferenceError(Exception):
    pass


def require_same(what, sent, read):
    if sent != read:
        raise DifferenceError(f"{what}: sent {sent!r}, and read {read!r}.")


def require_case(what, item):
    for name in CASE_FIELDS:
        require_same(f"{what}, its {name}", getattr(CASE, name), getattr(item, name))


def parsed(value):
    """Return JSON text as data, as Langfuse's own screens show it."""
    with suppress(TypeError, ValueError):
        return json.loads(value)
    return value


class Check:
    """Each step sends one thing, arranges its removal, and reads it back."""

    def __init__(self, langfuse, api, cleanup, wait_seconds):
        self.langfuse, self.api, self.cleanup = langfuse, api, cleanup
        self.wait_seconds = wait_seconds
        self.name = f"cli-chat-check-{os.urandom(4).hex()}"
        self.began = datetime.now(UTC)
        self.since = self.began - timedelta(minutes=1)
        self.traced = self.make_turn(1)

    def make_turn(self, number):
        call = ModelCall(
            "answer",
            "openai:gpt-4o",
            [Message("system", "Be brief."), *CASE.history, Message("user", CASE.query)],
            reply=CASE.response,
            usage=Usage(120, 8),
            details=ReplyDetails(cached_tokens=100, cost=0.000255),
            end_ms=1,
        )
        turn = Turn(
            session_id=self.name,
            site_name=CASE.site,
            number=number,
            created_at=timestamp(self.began),
            environment="test",
            query=CASE.query,
            response=CASE.response,
            features=CASE.features,
            stages=[Stage("answer", 0, 1)],
            model_calls=[call],
        )
        return TurnInContext(turn, CASE.history, CASE.state)

    def remove_later(self, what, delete, id):
        def remove():
            try:
                delete(id)
            except Exception as error:
                print(f"Could not remove the {what} {id}. {error}", file=sys.stderr)

        self.cleanup.callback(remove)

    def eventually(self, what, sent, read):
        """Read until it equals what was sent. The pauses double, to spare Cloud's rate limit."""
        deadline, pause = time.monotonic() + self.wait_seconds, 1
        while (found := read()) != sent and (left := deadline - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            pause *= 2
        require_same(f"{what}, after {self.wait_seconds:g} s", sent, found)

    def observations(self):
        rows, cursor = {}, None
        while True:
            page = self.api.observations.get_many(
                trace_id=trace_id(self.traced.turn),
                from_start_time=self.since,
                fields="core,basic,io,metadata,model,usage",
                expand_metadata="history,state",
                cursor=cursor,
            )
            rows |= {row.name: row for row in page.data}
            if not (cursor := page.meta.cursor):
                return rows

    def scores(self, **target):
        page = self.api.scores.get_many(fields="details", **target)
        return [(each.name, each.value, each.comment) for each in page.data]

    def trace(self):
        self.langfuse.traces.send(self.traced, bulk=True)
        self.remove_later("trace", self.api.trace.delete, trace_id(self.traced.turn))
        names = ["answer", "answer-generation", "chat-turn"]
        self.eventually("The trace's observations", names, lambda: sorted(self.observations()))
        rows = self.observations()
        for name, row in rows.items():
            require_same(f"The session of {name}", self.name, row.session_id)
            data = {"input": parsed(row.input), "expected_output": parsed(row.output)}
            item = parse_item(data | {"metadata": row.metadata}, name)
            require_case(f"An item made from {name}", item)
        generation = rows["answer-generation"]
        usage = {"input": 20, "input_cached_tokens": 100, "output": 8}
        read = {key: (generation.usage_details or {}).get(key) for key in usage}
        require_same("The generation's model", "gpt-4o", generation.model)
        require_same("The generation's usage", usage, read)
        cost = (generation.cost_details or {}).get("total")
        require_same("The generation's cost", 0.000255, cost and round(cost, 9))

    def score(self):
        turn = self.traced.turn
        self.remove_later(
            "score", lambda name: self.langfuse.traces.remove_score(turn, name), "rating"
        )
        for what, value in [("The score", 1), ("The score that replaces it", 0)]:
            self.langfuse.traces.score(turn, Score("rating", value, "Checked."))
            sent = [("rating", value, "Checked.")]
            self.eventually(what, sent, lambda: self.scores(trace_id=trace_id(turn)))

    def prompt(self):
        prompts, text = self.langfuse.prompts, "Réponds.\n\n{{passages}}\n"
        first, _ = prompts.publish(self.name, text, "check-a")
        self.remove_later("prompt", self.api.prompts.delete, self.name)
        second = prompts.publish(self.name, text, "check-b")
        require_same("The version that a second label is put on", (first, "labelled"), second)
        read = prompts.fetch(self.name, ["check-b"]).prompt
        require_same("The prompt's text", text, read and read.text)

    def dataset_item(self):
        self.langfuse.datasets.write(DATASET, self.item(), source=self.traced.turn)
        self.remove_later("dataset item", self.api.dataset_items.delete, self.name)
        found = [each for each in self.langfuse.datasets.read(DATASET) if each["id"] == self.name]
        require_same("The number of dataset items with its id", 1, len(found))
        require_case("The dataset item", parse_item(found[0], DATASET))

    def item(self):
        return replace(CASE, id=self.name).to_data()

    def experiment(self):
        experiment, traced = self.langfuse.experiment(self.name, DATASET), self.make_turn(2)
        experiment.add(self.item(), traced, [Score("passed", 1, "Checked.")])
        self.remove_later("trace", self.api.trace.delete, trace_id(traced.turn))
        for warning in experiment.finish({"pass_rate": 1}, self.began):
            raise DifferenceError(warning)

        def rows():
            page = self.api.experiments.list_items(
                from_start_time=self.since, experiment_id=experiment.id, fields="core,dataset,io"
            )
            return [
                (
                    r.experiment_item_id,
                    r.experiment_dataset_id,
                    r.environment,
                    parsed(r.expected_output),
                )
                for r in page.data
            ]

        def metrics():
            page = self.api.scores.get_many(experiment_id=experiment.id, name="pass_rate")
            for each in page.data:
                self.remove_later("score", self.api.scores.delete, each.id)
            return [(each.name, each.value) for each in page.data]

        dataset_id, expected = self.langfuse.datasets.ids[DATASET], {"response": CASE.response}
        self.eventually(
            "The experiment's items", [(self.name, dataset_id, ENVIRONMENT, expected)], rows
        )
        self.eventually(
            "The item's scores",
            [("passed", 1, "Checked.")],
            lambda: self.scores(trace_id=trace_id(traced.turn)),
        )
        self.eventually("The experiment's metrics", [("pass_rate", 1)], metrics)


def main():
    try:
        settings = Settings.load()
        with (
            connect(settings, lambda text: print(text, file=sys.stderr)) as langfuse,
            langfuse.connection.api() as api,
            ExitStack() as cleanup,
        ):
            print(f"Checking {langfuse.check()}")
            check = Check(langfuse, api, cleanup, settings.number("CLI_CHAT_TRACE_WAIT", 60))
            for step in (
                check.trace,
                check.score,
                check.prompt,
                check.dataset_item,
                check.experiment,
            ):
                step()
                print(f"ok  {step.__name__.replace('_', ' ')}")
    except (CliChatError, DifferenceError) as error:
        sys.exit(f"Error: {error}")
    print(f"All came back as sent. The empty dataset {DATASET} is left: the API cannot delete it.")


if __name__ == "__main__":
    main()
