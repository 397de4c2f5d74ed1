import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.text.markdown import plain_text
from cli_chat.text.sentences import sentences


@pytest.mark.parametrize(
    "parts",
    [
        ["Ask Dr. Lee, e.g. by phone.", "It costs $4.50!", "“Really?”", "Yes"],
        ["1. Wir öffnen am 9. Mai.", "Kommen Sie."],
    ],
)
def test_sentences(parts):
    assert sentences(" ".join(parts)) == parts


@given(st.text("Ab1 .!?\n"))
def test_sentences_lose_no_word(text):
    assert " ".join(sentences(text)).split() == text.split()


def test_plain_text_is_what_a_reader_sees():
    markdown = (
        "# A\n\n- **b** [c](http://x) 2 * 3 &amp; \\_d ![e](f)\n\n| g | h |\n|-|-|\n| `i` | <j> |"
    )

    assert plain_text(markdown) == "A\nb c 2 * 3 & _d \ng | h\ni | <j>"
