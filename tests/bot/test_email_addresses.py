import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.bot.builtin.addresses import offered_address, question_beside_address
from cli_chat.bot.builtin.language import Language
from cli_chat.site.site import PACKAGED, Site

DEMO = Site.load(PACKAGED / "sites/demo")


def offered(message):
    return offered_address(message, Language.of_texts(DEMO, [message]))


@given(
    st.lists(st.text("aé1_+-", min_size=1, max_size=8), min_size=1, max_size=3).map(".".join),
    st.sampled_from(["{}", "It's {}.", "<{}>", "mailto:{}", "« {} », merci !", "Can you use {}?"]),
)
def test_an_address_is_found_whole_whatever_surrounds_it(name, wording):
    address = f"{name}@mail.a-b.example"

    assert offered(wording.format(address)) == address


@pytest.mark.parametrize(
    "message",
    [
        "write to b@example.org and not a@example.org",
        "not a@example.org but b@example.org",
        "b@example.org instead of a@example.org",
        "my old one was a@example.org, now it's b@example.org",
        "b@example.org (a@example.org no longer works)",
        "a@example.org, sorry, I mean b@example.org",
        "b@example.org. Is a@example.org your sales desk?",
        "utilisez b@example.org, et pas a@example.org",
        "bitte b@example.org statt a@example.org",
        "usa b@example.org en vez de a@example.org",
    ],
)
def test_of_two_addresses_the_one_that_is_meant(message):
    assert offered(message) == "b@example.org"


@pytest.mark.parametrize(
    ("message", "question"),
    [
        ("b@example.org. Is there a free trial?", "Is there a free trial?"),
        ("How long is the trial? Mine is b@example.org", "How long is the trial?"),
        ("b@example.org how much is team", "how much is team"),
        ("Sure, it's b@example.org.", None),
        ("b@example.org, is that ok?", None),
        ("Can you use b@example.org?", None),
    ],
)
def test_a_question_beside_the_address(message, question):
    assert question_beside_address(message, Language(DEMO, "en")) == question
