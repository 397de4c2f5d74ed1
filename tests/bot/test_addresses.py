from hypothesis import given
from hypothesis import strategies as st

from cli_chat.bot.addresses import offered_address


@given(
    st.lists(st.text("aé1_+-", min_size=1, max_size=8), min_size=1, max_size=3).map(".".join),
    st.sampled_from(["{}", "It's {}.", "<{}>", "mailto:{}", "« {} », merci !", "Can you use {}?"]),
)
def test_an_address_is_found_whole_whatever_surrounds_it(name, wording):
    address = f"{name}@mail.a-b.example"

    assert offered_address(wording.format(address)) == address
