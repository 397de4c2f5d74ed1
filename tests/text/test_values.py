from datetime import time
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.text.dates import Date
from cli_chat.text.money import Amount
from cli_chat.text.values import find_values


def only(text):
    [found] = find_values(f"We say {text}, as a rule.")
    return found


@pytest.mark.parametrize(
    "spellings",
    [
        ("3.539 €", "€3,539", "EUR 3539.00", "3 539 euros", "€**3539**"),
        ("CHF 115.-", "115 Franken", "Fr. 115"),
        ("12€50", "12,50 €", "€12.5"),
        ("$47", "47 USD", "US$47", "forty-seven dollars"),
        ("$1.2 million", "$1,200,000", "$1200k"),
        ("₹1,00,000", "Rs. 100000"),
        ("499 kr", "SEK 499"),
        ("4 pm", "16:00", "16h", "16 Uhr", "4:00 P.M."),
        ("noon", "12pm", "midi"),
        ("9 May 2027", "May 9th, 2027", "9. Mai 2027", "9 de mayo de 2027", "2027-05-09"),
        ("14 days", "2 weeks", "14-day", "two weeks", "14 jours", "14 Tage"),
        ("1.5 kg", "1500 g", "1,5 Kilo"),
        ("10%", "10 %", "ten percent"),
        ("+41 76 555 01 23", "076 555 01 23", "0041765550123", "+41 (0)76 555 01 23"),
        ("(415) 555-2671", "1-415-555-2671", "415.555.2671", "+1 415 555\u20112671"),
        ("Pat@Example.com", "_pat@example.com_"),
        ("https://www.x.org/a/", "x.org/a", "[it](http://x.org/a#top)", "<https://x.org/%61>"),
    ],
)
def test_spellings_of_one_value_are_equal(spellings):
    assert len({only(each).value for each in spellings}) == 1


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("$499", "₹499", False),
        ("$49", "$490", False),
        ("$49", "CAD 49", True),
        ("USD 49", "CAD 49", False),
        ("30 days", "30 minutes", False),
        ("4 am", "16:00", False),
        ("5:00", "5 pm", True),
        ("2h", "120 minutes", True),
        ("05/09/2027", "9 May 2027", True),
        ("05.09.2027", "9 May 2027", False),
        ("x.org/a", "x.org/b", False),
    ],
)
def test_values_agree_only_if_they_can_mean_the_same(one, other, agree):
    assert only(one).agrees_with(only(other)) is agree


@pytest.mark.parametrize(
    ("text", "ends"),
    [
        ("$30–45", ("$30", "$45")),
        ("30-45 €", ("€30", "€45")),
        ("1:30–2:30 PM", ("13:30", "14:30")),
        ("9-5pm", ("9 am", "17:00")),
        ("3–5 May", ("3 May", "5 May")),
        ("May 3-5", ("3 May", "5 May")),
        ("6 to 8 weeks", ("6 weeks", "8 weeks")),
    ],
)
def test_both_ends_of_a_range_have_its_unit(text, ends):
    assert [each.value for each in find_values(text)] == [only(each).value for each in ends]


@pytest.mark.parametrize("text", ["Node.js", "setup.py", "v1.2.3", "B12", "no one", "and/or"])
def test_names_hold_no_value(text):
    assert find_values(text) == []


@given(st.integers(1, 10**11), st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]), st.booleans())
def test_any_amount_is_read_in_any_convention(cents, marks, sign_first):
    number = Decimal(cents) / 100
    digits = f"{number:,.2f}".translate(str.maketrans(",.", marks))

    assert only(f"€{digits}" if sign_first else f"{digits} €").value == Amount(number, "EUR")


@given(st.times(), st.sampled_from(["%H:%M", "%I:%M %p", "%Hh%M", "%H.%M Uhr"]))
def test_any_time_is_read(moment, form):
    assert only(moment.strftime(form)).value == time(moment.hour, moment.minute)


@given(
    st.dates().map(lambda day: day.replace(year=2024)),
    st.sampled_from(["%Y-%m-%d", "%d %B %Y", "%b %d, %Y", "%d.%m.%Y"]),
)
def test_any_date_is_read(day, form):
    assert only(day.strftime(form)).value == Date(day.year, day.month, day.day)


PIECES = [
    *"0123456789 .,:-–/()[]+$€%@h\n",
    "May",
    "pm",
    "two",
    " to ",
    "x.com",
    "days",
    "kr",
    "٣",
    "İ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.text())
def test_any_text_gives_values_that_stand_in_it(text):
    for found in find_values(text):
        assert text[found.start : found.end] == found.text
