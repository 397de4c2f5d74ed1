"""Embeddings from an OpenAI-compatible server."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial

from msgspec import Struct

from cli_chat.core.errors import ModelAccessError
from cli_chat.core.settings import Settings
from cli_chat.models import endpoints
from cli_chat.models.base import turn_refusals
from cli_chat.models.client import ModelClient
from cli_chat.models.errors import RequestError
from cli_chat.models.protocol import parse_event

# OpenAI takes 300,000 tokens a request, and 8,192 an input: 32 inputs always fit.
_BATCH = 32


class _Embedding(Struct):
    embedding: list[float]
    index: int = 0


class _Embeddings(Struct):
    data: list[_Embedding]


def embed_texts(settings: Settings, model_name: str, texts: Sequence[str]) -> list[list[float]]:
    """Return one vector for each text. `model_name` is the server's, without `openai:`."""
    endpoint = endpoints.openai(settings, "embeddings")
    vectors: list[list[float]] = []
    with closing(ModelClient(f"openai:{model_name}", endpoint, settings)) as client:
        for start in range(0, len(texts), _BATCH):
            attempt = partial(_embed, client, model_name, texts[start : start + _BATCH])
            try:
                vectors += (each for each in client.with_retries(attempt) if isinstance(each, list))
            except ModelAccessError as error:
                turn_refusals.get([]).append(str(error))
                raise
    return vectors


def _embed(
    client: ModelClient, model_name: str, texts: Sequence[str]
) -> Generator[list[float], None, None]:
    inputs = [text or " " for text in texts]  # An empty input is refused.
    request = {"model": model_name, "input": inputs, "encoding_format": "float"}
    data = parse_event(_Embeddings, client.fetch(request)).data
    vectors = [each.embedding for each in sorted(data, key=lambda each: each.index)]
    if len(vectors) != len(texts) or len(set(map(len, vectors))) != 1 or not vectors[0]:
        remedy = "Check that it is an embedding model."
        raise RequestError("did not send one vector of the same length for each text", remedy)
    yield from vectors
