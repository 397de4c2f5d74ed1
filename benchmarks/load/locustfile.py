"""Visitors who hold the conversations of QUESTIONS, and time the first token of each answer."""

import json
import os
import random
import time
from itertools import count
from pathlib import Path

import gevent
from locust import FastHttpUser, task

ROWS = map(json.loads, Path(os.environ["QUESTIONS"]).read_text().splitlines())
CONVERSATIONS = [[turn["query"] for turn in row["turns"]] for row in ROWS]
MODEL_SECONDS = float(os.environ["MODEL_SECONDS"])
INTERVAL_SECONDS = float(os.environ["INTERVAL_SECONDS"])
ATTEMPTS = int(os.environ["ATTEMPTS"])

numbers = count()  # makes each message distinct, so that no cache serves


class Visitor(FastHttpUser):
    def on_start(self) -> None:
        self.due = time.perf_counter() + random.uniform(0, INTERVAL_SECONDS)

    @task
    def converse(self) -> None:
        token = self.retrying(lambda: self.call("POST", "/api/conversations")["id"])
        path, acknowledged = f"/api/conversations/{token}", []
        for question in random.choice(CONVERSATIONS):
            gevent.sleep(max(self.due - time.perf_counter(), 0))
            self.due += INTERVAL_SECONDS
            text = f"{question} ({next(numbers)})"
            acknowledged.append(self.retrying(lambda text=text: self.send(path, text)))
        if ATTEMPTS > 1:
            stored = self.retrying(lambda: self.call("GET", path)["turns"])
            in_order = [turn["number"] for turn in stored] == list(range(1, len(stored) + 1))
            self.record("intact" if stored == acknowledged and in_order else "damaged")

    def call(self, method: str, path: str) -> dict:
        return self.client.request(method, path, name="other").json()

    def send(self, path: str, text: str) -> dict:
        headers = {"Accept": "text/event-stream", "Idempotency-Key": text.rpartition(" ")[2]}
        started = time.perf_counter()
        response = self.client.post(
            f"{path}/messages", name="other", json={"text": text}, headers=headers, stream=True
        )
        first_token_at, name = None, b""
        while line := response._response.readline(b"\n"):
            if line.startswith(b"event: "):
                first_token_at, name = first_token_at or time.perf_counter(), line.split()[1]
            elif name == b"turn" and line.startswith(b"data: "):
                turn = json.loads(line[6:])
        response.release()
        if name != b"turn":
            raise ValueError("The stream ended without a turn.")
        self.record("message")
        # A booking step or a handoff calls no model, and is left out of this figure.
        if (added := first_token_at - started - MODEL_SECONDS) >= 0:
            self.record("added", added)
        return turn

    def retrying(self, request):
        for _ in range(ATTEMPTS):
            try:
                return request()
            except Exception:
                self.record("error")
                gevent.sleep(0.3)
        self.record("abandoned")
        raise RuntimeError("The visitor gave up.")

    def record(self, name: str, seconds: float = 0) -> None:
        self.environment.events.request.fire(
            request_type="figure", name=name, response_time=1000 * seconds, response_length=0
        )
