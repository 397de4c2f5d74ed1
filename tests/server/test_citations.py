"""Citations as a visitor sees them."""

from dataclasses import replace

from cli_chat.core.turn import Source, Turn
from cli_chat.server.citations import Citations

SOURCES = [Source(f"page-{n}", f"https://shop.example/{n}", f"Page {n}") for n in range(1, 8)]
PIECES = [
    "Rye [7]. ",
    "Spelt [3, 7] or `a[2]`.\n```\n",
    "b[4]\n```\n",
    "[5](https://x.example) [9] [3]",
]
TURN = Turn(
    id="1", session_id="s", site_name="shop", number=1, created_at="", query="?", sources=SOURCES
)


def test_they_count_from_one_alike_in_pieces_and_whole():
    turn, streaming = replace(TURN, response="".join(PIECES)), Citations()

    pieces, whole = [streaming.piece(each, turn) for each in PIECES], Citations().whole(turn)

    assert whole.text == "".join(each.text for each in pieces)
    assert whole.text == (
        "Rye [1]. Spelt [1, 2] or `a[2]`.\n```\nb[4]\n```\n[5](https://x.example) [9] [2]"
    )
    assert [(each.number, each.title) for each in whole.sources] == [(1, "Page 7"), (2, "Page 3")]
    assert [each.sources for each in pieces] == [whole.sources[:1], whole.sources[1:], [], []]


def test_an_outside_bot_keeps_its_numbers():
    sources = [SOURCES[0], replace(SOURCES[1], cited=True)]
    turn = replace(TURN, bot="python:shop:answer", response="Rye [2].", sources=sources)

    whole = Citations().whole(turn)

    assert (whole.text, [each.number for each in whole.sources]) == ("Rye [2].", [2])
