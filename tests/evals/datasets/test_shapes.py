import csv
import json

import pytest

from cli_chat.core.errors import FileError
from cli_chat.core.messages import Message
from cli_chat.evals.datasets.item import parse_item
from cli_chat.evals.datasets.reading import read_items

CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello"},
    {"role": "user", "content": [{"type": "text", "text": "How much?"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
    {"role": "tool", "content": "49"},
]
EARLIER = [Message("user", "Hi"), Message("assistant", "Hello")]


@pytest.mark.parametrize(
    ("input", "output", "history"),
    [
        ({"question": "How much?"}, {"answer": "$49"}, []),
        ({"Message": "How much?", "text": "Ignored"}, {"output": "$49"}, []),
        ([{"role": "user", "content": "How much?"}], "$49", []),
        (CHAT, {"role": "assistant", "content": "$49"}, EARLIER),
        ({"messages": CHAT}, {"response": "$49"}, EARLIER),
    ],
)
def test_an_item_as_langfuse_shapes_it_reads_alike_from_its_exports(
    tmp_path, input, output, history
):
    row = {"id": "a", "input": input, "expectedOutput": output, "metadata": {"site": "demo"}}
    (tmp_path / "export.json").write_text(json.dumps([row]))
    with (tmp_path / "export.csv").open("w", newline="") as file:
        cells = [each if isinstance(each, str) else json.dumps(each) for each in row.values()]
        csv.writer(file).writerows([row, cells])

    item = parse_item(row, "cases")

    assert (item.query, item.response, item.history) == ("How much?", "$49", history)
    assert read_items(tmp_path / "export.json") == read_items(tmp_path / "export.csv") == [item]


def test_what_cannot_be_run_or_checked_is_refused():
    with pytest.raises(FileError, match="no message from the user"):
        parse_item({"input": CHAT[:1]}, "cases")
    with pytest.raises(FileError, match="was not read"):
        parse_item({"input": "How much?", "expected_output": CHAT[4]}, "cases")
