"""Many conversations in one process: none waits for another's reader, or shares its failures."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import pytest

from cli_chat import Chatbot, events
from cli_chat.app.session_files import SessionFiles
from cli_chat.bot.builtin import resources
from cli_chat.chat.logs import logging_through
from cli_chat.chat.service import Service
from cli_chat.core import limits
from cli_chat.core.errors import ModelError
from cli_chat.core.settings import Settings
from cli_chat.knowledge import local_model
from cli_chat.models import openai_embeddings

PRICE = "How much is the Team plan?"


def answer_beside_a_reader_stalled_at(bot, progress):
    with ThreadPoolExecutor(1) as pool, closing(bot.chat().stream(PRICE)) as stalled:
        next(e for e in stalled if isinstance(e, events.Progress) and e.text.startswith(progress))
        return pool.submit(bot.prompt, PRICE).result(timeout=60).response


@pytest.mark.parametrize(("cache", "progress"), [("index", "Indexing"), ("classifier", "Learning")])
def test_a_stalled_reader_does_not_block_a_shared_cache(demo, monkeypatch, cache, progress):
    monkeypatch.setenv("CLI_CHAT_EMBEDDINGS", "none")
    shutil.rmtree(demo.data / cache)
    with Chatbot("demo") as bot:
        assert "$49" in answer_beside_a_reader_stalled_at(bot, progress)


def test_a_stalled_reader_does_not_block_the_embedder(bot, monkeypatch):
    def announced(*arguments, load=resources.load_embedder):
        yield events.Progress("Downloading")
        return (yield from load(*arguments))

    monkeypatch.setattr(resources, "load_embedder", announced)

    assert "$49" in answer_beside_a_reader_stalled_at(bot, "Downloading")


def test_a_slow_embedding_server_holds_up_only_its_own_search(demo, llm, monkeypatch):
    slow, waiting, released = "Can I export a rota?", Event(), Event()

    def embed_texts(settings, model, texts, embed=openai_embeddings.embed_texts):
        if texts == [slow]:
            waiting.set()
            released.wait()
        return embed(settings, model, texts)

    monkeypatch.setattr(openai_embeddings, "embed_texts", embed_texts)
    for name, value in (llm.env | {"CLI_CHAT_EMBEDDINGS": "openai:scripted"}).items():
        monkeypatch.setenv(name, value)
    with Chatbot("demo", model="offline") as bot, ThreadPoolExecutor(2) as pool:
        pool.submit(bot.prompt, slow)
        try:
            assert waiting.wait(timeout=60)
            assert pool.submit(bot.prompt, PRICE).result(timeout=30).sources
        finally:
            released.set()


@pytest.mark.parametrize(("kind", "name"), [("embeddings", "embedding"), ("rerankers", "reranker")])
@pytest.mark.parametrize(("pause", "attempts"), [(0, 2), (600, 1)])
def test_a_failed_model_is_tried_again_after_a_pause(bot, monkeypatch, kind, name, pause, attempts):
    tried = []

    def failing_once(choice, asked, settings, load=local_model.load_local_model):
        tried.append(asked)
        if asked == kind and tried.count(kind) == 1:
            raise ModelError("the network is down")
        return load(choice, asked, settings)

    monkeypatch.setattr(local_model, "load_local_model", failing_once)
    monkeypatch.setattr(limits, "MODEL_RETRY_SECONDS", pause)

    first, second = (
        [each.text for each in bot.chat().prepare() if isinstance(each, events.Notice)]
        for _ in range(2)
    )

    assert [name in notice and "network is down" in notice for notice in first] == [True]
    assert (second, tried.count(kind)) == ([], attempts)


def test_each_conversation_logs_its_own_debug_lines(demo):
    files = SessionFiles(settings := Settings.load())
    with logging_through(files), Chatbot("demo", service=Service(settings, files=files)) as bot:
        ann, bob = bot.chat("ann", persist=True), bot.chat("bob", persist=True)
        unfinished = ann.stream(PRICE)
        next(each for each in unfinished if isinstance(each, events.Retrieved))
        bob.prompt(cta=1)
        list(unfinished)

    logs = {name: demo.log_file(name).read_text() for name in ("ann", "bob")}
    assert "Turn 1 of ann begins" in logs["ann"]
    assert "Stage retrieve" in logs["ann"]
    assert "Stage retrieve" not in logs["bob"]
