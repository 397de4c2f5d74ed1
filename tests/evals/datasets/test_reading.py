import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.core import limits
from cli_chat.core.errors import CliChatError
from cli_chat.core.messages import Message
from cli_chat.evals.datasets.item import Item
from cli_chat.evals.datasets.reading import read_items

ITEMS = [
    Item(id="01", query='Is "Team" $49, or more?', skills=["a", "b"], contains=["$1,490", "year"]),
    Item(id="02", query="Où ;\nçà\u2028là ?", skills=[], answerable=False),
]
ROWS = [
    ["id", "query", "skills", "contains", "answerable"],
    ["01", ITEMS[0].query, "a, b", "$1,490 | year", ""],
    ["02", ITEMS[1].query, "", "", "FALSE"],
]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, name="cases.csv", expected="response"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_items(tmp_path / name, expected)

    return read


@pytest.mark.parametrize(
    "content",
    [
        table(ROWS),
        "\ufeff" + table(ROWS, delimiter=";"),
        "sep=;\r\n" + table(ROWS, delimiter=";", quoting=csv.QUOTE_ALL),
        table(ROWS, delimiter="\t"),
        table([["Question"], ["Our tests, May"], [], *ROWS, [""] * 5, ROWS[0]]),
        table([["", *row, "", ""] for row in ROWS]),
        table([[" ID", "Question:", "Expected Skills", "Must contain", "ANSWERABLE"], *ROWS[1:]]),
        table([["id", "input.query", "expected_output.skills", *ROWS[0][3:]], *ROWS[1:]]),
        table([ROWS[0], ["01", ITEMS[0].query, '["a", "b"]', "$1,490\nyear"], ROWS[2]]),
    ],
)
def test_a_table_as_it_is_saved(read, content):
    assert read(content, "Cases.CSV") == ITEMS


def test_lines_as_they_are_saved(read):
    lines = [json.dumps(item.to_data(), ensure_ascii=False) for item in ITEMS]

    assert read("\ufeff" + "\r\n\r\n".join(lines), "a.jsonl") == ITEMS
    loose = '{"ID": 7, "Input": "Hi", "expectedOutput": " LEARN ", "contains": 49, "site": "x"}'
    assert read(loose, "a.jsonl", "intent") == [
        Item(id="7", query="Hi", intent="LEARN", contains=["49"], site="x")
    ]


def test_an_export_from_langfuse(read):
    item = Item(id="a", query="Hi", intent="X", history=[Message("user", "A")], site="demo")
    parts = [json.dumps(each) for each in list(item.to_data().values())[1:]]

    assert read(table([["id", "input", "expectedOutput", "metadata"], ["a", *parts]])) == [item]


def test_which_column_is_expected(read):
    assert read("text,label\nHi,X", expected="intent")[0].intent == "X"
    assert read("query,response,expected response\nHi,old,right")[0].response == "right"
    assert read("query,Owner\nHi,Ada")[0].notes == {"owner": "Ada"}
    assert len({item.id for item in read("query\nHi\nHi\nHo")}) == 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "query\nHow much, please?", "line 2 has more cells than the header"),
        ("a.csv", 'query,id\nHi,1\n"Open,2\nHo,3', "line 3 cannot be read"),
        ("a.csv", "a,b\n1,2", "no column called query"),
        ("a.csv", "", "no column called query"),
        ("a.csv", "question,message\nHi,Ho", "both 'question' and 'message'"),
        ("a.csv", "id,query\n1,", "line 2 has no query"),
        ("a.csv", "id,query\n1,Hi\n1,Ho", "line 3: an earlier item has the id '1'"),
        ("a.csv", "query,answerable\nHi,maybe", "line 2: answerable cannot be 'maybe'"),
        ("a.csv", "query,contans\nHi,x", "Did you mean contains?"),
        ("a.csv", "query\n" + "x" * (limits.LINE_BYTES + 1), "line 2 cannot be read"),
        ("a.xlsx", "PK", "no workbook"),
        ("a.jsonl", '{"input": "Hi"}\n{"input"', "line 2 is not valid JSON"),
        ("a.jsonl", '{"input": "Hi", "version": 2}', "Upgrade cli-chat"),
    ],
    ids=lambda value: value[:20],
)
def test_what_cannot_be_read_is_named(read, name, content, cause):
    with pytest.raises(CliChatError) as refusal:
        read(content, name)

    assert cause in str(refusal.value)


cells = st.text("ab ,;|\t\"'\né").map(str.strip).filter(bool)


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_a_table(tmp_path_factory, rows, delimiter):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(table([("query", "response"), *rows], delimiter=delimiter).encode())

    assert [(item.query, item.response) for item in read_items(path)] == rows
