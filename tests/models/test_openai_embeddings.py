import pytest

from cli_chat.core.errors import ModelError
from cli_chat.models.openai_embeddings import embed_texts
from tests.support.fixtures_models import embedding


@pytest.fixture
def embed(llm, make_settings):
    return lambda texts: embed_texts(make_settings(**llm.env), "small", texts)


def test_batches_share_a_connection_and_are_retried(embed, llm):
    texts = ["", *(f"text {number}" for number in range(69))]
    llm.fail(429)
    assert embed(texts) == [embedding(text) for text in texts]
    assert [len(request["input"]) for request in llm.requests] == [32, 32, 32, 6]
    assert all(llm.requests[0]["input"])
    assert (set(llm.paths), len(set(llm.ports))) == ({"/v1/embeddings"}, 1)


def test_vectors_follow_their_index(embed, llm):
    llm.raw({"data": [{"index": 1, "embedding": [2]}, {"index": 0, "embedding": [1]}]})
    assert embed(["a", "b"]) == [[1.0], [2.0]]


@pytest.mark.parametrize("vectors", [[[1]], [[1], [1, 2]], [[], []], ["AAAA", "AAAA"]])
def test_unusable_vectors_are_an_error(embed, llm, vectors):
    llm.raw({"data": [{"embedding": vector} for vector in vectors]})
    with pytest.raises(ModelError, match=r"openai:small .*(one vector|wrong shape)"):
        embed(["a", "b"])
