"""`make test-langfuse`, against the double."""

import pytest

from scripts.check_langfuse import main


@pytest.fixture(autouse=True)
def keys(langfuse, workspace, monkeypatch):
    for name, value in (langfuse.env | {"CLI_CHAT_HOME": str(workspace.root)}).items():
        monkeypatch.setenv(name, value)


def test_all_comes_back_and_is_removed(langfuse, capsys):
    main()

    out, err = capsys.readouterr()
    steps = [line.removeprefix("ok  ") for line in out.splitlines()[1:-1]]
    assert (steps, err) == (["trace", "score", "prompt", "dataset item", "experiment"], "")
    assert not any([langfuse.spans, langfuse.scores, langfuse.prompts, langfuse.items])


@pytest.mark.parametrize(
    ("request_", "reply", "difference"),
    [
        ("POST otel", {}, "The trace's observations, after 0.2 s: sent"),
        ("POST scores", {"message": "Accepted"}, "The score, after 0.2 s: sent"),
        ("POST dataset-items", {}, "dataset items with its id: sent 1, and read 0"),
        ("GET experiment-items", {"data": [], "meta": {}}, "The experiment's items"),
    ],
)
def test_the_first_thing_that_a_server_loses_is_named(langfuse, request_, reply, difference):
    langfuse.fail(200, on=request_, body=reply)

    with pytest.raises(SystemExit, match=difference):
        main()

    assert not any([langfuse.spans, langfuse.prompts, langfuse.items])
