import json

from hypothesis import given
from hypothesis import strategies as st

from cli_chat.models.sse import read_events


@given(
    st.lists(st.text("aé😀\u2028\x85\r\n: ")),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.integers(1, 40),
)
def test_events_come_whole_however_they_are_cut(texts, end, size):
    lines = (f"data: {json.dumps(text, ensure_ascii=False)}{end}{end}: ping{end}" for text in texts)
    body = "".join(lines).encode()

    assert list(read_events(body[at : at + size] for at in range(0, len(body), size))) == texts
