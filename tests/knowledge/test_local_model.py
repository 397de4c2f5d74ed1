"""Models of other shapes than the default, as tiny graphs that a test builds."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from cli_chat.core.files import user_cache
from cli_chat.knowledge.embeddings import load_embedder
from cli_chat.knowledge.model_files import ENGLISH_EMBEDDER, PINS, files_in
from tests.support.fixtures_embeddings import drain

WORDS = ["?", "rye", "tart", "query", "passage", ":"]
TOKENIZER = {
    "version": "1.0",
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "unk_token": "?", "vocab": {w: n for n, w in enumerate(WORDS)}},
}


def write_model(folder, **json_files):
    """Each word's vector is its own axis. The weights lie in a file beside the graph."""
    (folder / "onnx").mkdir(parents=True)
    table = numpy_helper.from_array(np.eye(len(WORDS), dtype=np.float32), "table")
    graph = helper.make_graph(
        [helper.make_node("Gather", ["table", "input_ids"], ["out"])],
        "words",
        [helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, None])],
        [helper.make_tensor_value_info("out", TensorProto.FLOAT, None)],
        [table],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    external = {"save_as_external_data": True, "location": "model.onnx_data", "size_threshold": 0}
    onnx.save(model, folder / "onnx/model.onnx", **external)
    for name, content in {"tokenizer.json": TOKENIZER, **json_files}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))


def words_in(vectors):
    return [word for word, weight in zip(WORDS, vectors[0], strict=True) if weight]


@pytest.fixture
def load(make_settings, tmp_path):
    def load(name, **variables):
        variables |= {"CLI_CHAT_EMBEDDINGS": name, "XDG_CACHE_HOME": str(tmp_path)}
        events, embedder = drain(load_embedder(make_settings(**variables)))
        assert embedder, events
        return embedder

    return load


@pytest.mark.parametrize(
    ("pooling", "words"),
    [
        ({}, ["rye", "tart"]),
        ({"pooling_mode_cls_token": True}, ["rye"]),
        ({"pooling_mode_lasttoken": True}, ["tart"]),
        ({"pooling_mode": "cls"}, ["rye"]),
        ({"pooling_mode": ["lasttoken"]}, ["tart"]),
    ],
)
def test_pooling_is_the_publishers(workspace, load, pooling, words):
    write_model(workspace.root / "model", **{"1_Pooling/config.json": pooling})

    assert words_in(load("model").embed(["rye tart"])) == words


@pytest.mark.parametrize(
    ("name", "files", "variables"),
    [
        ("e5-tiny", {}, {}),
        (
            "model",
            {
                "config_sentence_transformers.json": {
                    "prompts": {"query": "query: ", "document": "passage: "}
                }
            },
            {},
        ),
        ("model", {}, {"CLI_CHAT_EMBEDDING_PREFIXES": "query: | passage:"}),
    ],
)
def test_prefixes_come_from_the_name_the_model_or_a_setting(
    workspace, load, name, files, variables
):
    write_model(workspace.root / name, **files)
    embedder = load(name, **variables)

    assert words_in(embedder.embed(["rye"])) == ["rye", "query", ":"]
    assert words_in(embedder.embed_passages(["rye"])) == ["rye", "passage", ":"]


@pytest.fixture
def no_models(tmp_path, warm_caches):
    """The variables of a machine with no model yet. What needs none is already learned."""
    (folder := tmp_path / "cache/cli-chat/classifier").mkdir(parents=True)
    latest = max(user_cache("classifier").glob("requests-*-none-*"), key=os.path.getatime)
    shutil.copy(latest, folder)
    return {"XDG_CACHE_HOME": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub")}


@pytest.mark.cold
def test_a_download_says_its_size_first_and_brings_the_data_file(run, tmp_path, website, no_models):
    write_model(source := tmp_path / "source")
    (source / "config.json").write_text(json.dumps({"padding": "x" * 3_000_000}))
    files = {path.relative_to(source).as_posix(): path for path in source.rglob("*.*")}
    listing = {"id": "acme/tiny", "siblings": [{"rfilename": name} for name in files]}
    website.serve("/api/models/acme/tiny", json.dumps(listing), content_type="application/json")
    for name, path in files.items():
        headers = {"x_repo_commit": "0" * 40, "content_length": str(path.stat().st_size)}
        for revision in ("main", "0" * 40):
            website.serve(f"/acme/tiny/resolve/{revision}/{name}", path.read_bytes(), **headers)
    env = {
        "CLI_CHAT_EMBEDDINGS": "acme/tiny",
        "CLI_CHAT_RERANKER": "none",
        "HF_ENDPOINT": website.url,
    }

    done = run("cli-chat", "rye", "-s", "demo", "--json", env=env | no_models)

    assert "Downloading acme/tiny (3 MB, once)\nPreparing" in done.err
    assert done.json["notices"] == []


@pytest.mark.cold
def test_a_default_model_is_its_pinned_commit_and_file_whatever_the_hub_has_now(
    run, tmp_path, website, no_models
):
    write_model(source := tmp_path / "source")
    pin = PINS[ENGLISH_EMBEDDER]
    graph = onnx.load(source / "onnx/model.onnx").SerializeToString()
    contents = [graph, b"{}", json.dumps(TOKENIZER).encode()]
    for name, content in zip(pin.files, contents, strict=True):
        headers = {"x_repo_commit": pin.revision, "content_length": str(len(content))}
        website.serve(f"/{ENGLISH_EMBEDDER}/resolve/{pin.revision}/{name}", content, **headers)
    env = {"CLI_CHAT_RERANKER": "none", "HF_ENDPOINT": website.url}

    done = run("cli-chat", "rye", "-s", "demo", "--json", env=env | no_models)

    assert f"Downloading {ENGLISH_EMBEDDER} (1 MB, once)" in done.err
    assert done.json["notices"] == []


@pytest.mark.parametrize(
    ("machine", "graph"), [("aarch64", "qint8_arm64"), ("AMD64", "quint8_avx2")]
)
def test_another_model_gets_the_graph_for_this_processor(tmp_path, monkeypatch, machine, graph):
    write_model(tmp_path)
    for name in ("qint8_arm64", "quint8_avx2"):
        (tmp_path / f"onnx/model_{name}.onnx").touch()
    monkeypatch.setattr("platform.machine", lambda: machine)

    assert files_in(tmp_path).names[0] == f"onnx/model_{graph}.onnx"


def test_a_pooling_that_is_not_supported_is_not_taken_for_the_mean(
    workspace, make_settings, tmp_path
):
    write_model(workspace.root / "model", **{"1_Pooling/config.json": {"pooling_mode": "max"}})

    settings = make_settings(CLI_CHAT_EMBEDDINGS="model", XDG_CACHE_HOME=str(tmp_path))
    [*_, notice], embedder = drain(load_embedder(settings))

    assert embedder is None
    assert "it pools by max" in notice.text


def test_a_site_in_another_language_gets_the_multilingual_models(library):
    library.write(
        anreise="# Anreise\n\nVom Bahnhof sind es fünf Minuten zu Fuß.",
        tiere="# Hausordnung\n\nHunde sind bei uns willkommen.",
        essen="# Frühstück\n\nAb sieben Uhr gibt es Brot und Kaffee.",
    )
    (library.folder / "site.toml").write_text('language = "de"')

    turn = library.answer("darf mein dackel mit")

    assert (turn.sources[0].page, turn.sources[0].keyword_rank, turn.notices) == ("tiere", None, [])
    assert (library.index / "reranked.sqlite").exists()
