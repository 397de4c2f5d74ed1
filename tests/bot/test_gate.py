"""The check's rules, on drafts that stream in pieces of any size."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli_chat.bot.builtin.citations import read_marks
from cli_chat.bot.builtin.gate import Gate
from cli_chat.core.text import cited_numbers
from cli_chat.text.grounding import Checker, Grounds, unsupported_in

PASSAGES = [
    "https://bikes.example/hire\nCity bikes\nA city bike is €18 a day, and a helmet €4. "
    "Take 10% off from the fifth day. Each booking covers 2 riders. Cancel up to two weeks before.",
    "https://bikes.example/cargo\nCargo bikes\nA cargo bike is €55 a day. It carries 80 kg.",
    "Opening hours\nMonday to Friday 9-5, Saturday 10:00–14:30. Our spring ride is on 17 April.",
    "Workshop\n| Repair | Price (€) |\n|-|-|\n| Puncture | 12 |\n| Brakes | 35 |\n\n"
    "Ring the workshop on +44 20 7946 0018, or write to fix@bikes.example.",
]


def gate(asked=(), answered=(), shown=""):
    grounds = Grounds(
        PASSAGES,
        instructions=["Send complaints to care@bikes.example. Members pay €99 a year."],
        asked=asked,
        answered=answered,
        today=date(2027, 3, 3),
        read_directory=lambda: ["https://bikes.example/about"],
    )
    return Gate(Checker(grounds), [1, 2, 3, 4], shown)


def check(draft, size=3, **conversation):
    passing = gate(**conversation)
    pieces = [draft[start : start + size] for start in range(0, len(draft), size)]
    shown = [text for piece in pieces for text in passing.feed(piece)] + [*passing.finish()]
    return "".join(shown), [each.text for each in passing.stopped]


@pytest.mark.parametrize(
    "draft",
    [
        "A city bike is 18,00 € a day [1]. A cargo bike is EUR 55 [2].",
        "It is eighteen euros. [1] Cancel 14 days ahead [1].",
        "We open at 9 am and close at 17:00, or at 2:30 pm on Saturdays [3].",
        "The ride is on April 17th, 2027 [3]. Tomorrow is 4 March, and Saturday is 6 March.",
        "A puncture costs €12 [4]. Call [020 7946 0018](tel:+442079460018) [4].",
        "Our prices:\n\n1. City: €18\n2. Cargo: €55\n\nBoth are by the day [1][2].",
        "| Bike | Price |\n|---|---|\n| City | €18 [1] |\n| Cargo | €55 [2] |",
        "A cargo bike is €55 a day.",
        "There are 2 kinds of bike, and membership is €99. Or write to care@bikes.example.",
        "Three days cost €54 [1].",
        "With a helmet that is €22 [1].",
        "For 5 days: 5 × €18 = €90, less 10% is €81 [1].",
        "City €18 [1], cargo €55 [2]: the cargo bike costs €37 more.",
        "Membership is €99 a year, or €8.25 a month.",
        "See [cargo](https://bikes.example/cargo/), [us](/about) or bikes.example.",
        "If you are hurt, call 999 or 112. The Samaritans are on 116 123.",
        "In a crisis, the suicide line is 0800 689 5652.",
        "```\nrows[9] = None\n```\nUse `rows[1]`.",
    ],
)
def test_a_sound_draft_passes_whole(draft):
    assert check(draft) == (draft, [])


@pytest.mark.parametrize(
    ("draft", "value"),
    [
        ("A city bike is €19 a day [1].", "€19"),
        ("A city bike is $18 a day [1].", "$18"),
        ("A city bike is nineteen euros [1].", "nineteen euros"),
        ("A city bike is €55 a day [1].", "€55"),
        ("A city bike is €55 a day.", "€55"),
        ("A city bike is €55 [1], and a helmet €4 [1].", "€55"),
        ("A cargo bike is €80 [2].", "€80"),
        ("A puncture costs $12 [4].", "$12"),
        ("Three bikes cost €56 [1].", "€56"),
        ("Take 15% off [1].", "15%"),
        ("Each booking covers 5 riders [1].", "5"),
        ("Cancel up to 2 days before [1].", "2 days"),
        ("It carries 90 kg [2].", "90 kg"),
        ("On Saturday we close at 4 pm [3].", "4 pm"),
        ("The ride is on 18 April [3].", "18 April"),
        ("The ride is on 17 April 2025 [3].", "17 April 2025"),
        ("Ring +44 20 7946 0019 [4].", "+44 20 7946 0019"),
        ("Ring +49 20 7946 0018 [4].", "+49 20 7946 0018"),
        ("For an emergency repair, call 020 7946 0777.", "020 7946 0777"),
        ("Write to hire@bikes.example [4].", "hire@bikes.example"),
        ("Book at https://bikes.example/book.", "https://bikes.example/book"),
        ("It is `€19`.", "€19"),
    ],
)
def test_a_draft_stops_before_the_sentence_with_an_unsupported_value(draft, value):
    assert check(f"Gladly! {draft} Anything else?") == ("Gladly! ", [value])


@pytest.mark.parametrize(
    ("passage", "honest", "false"),
    [
        ("Open M-F 8a–6p", "We close at 6 PM", "We close at 7 PM"),
        ("Mo.–Fr. 7.30–13 Uhr", "Bis 13:00 Uhr", "Es kostet CHF 7.30"),
        ("Zwischen 10 und 16 Uhr", "From 10 am", "Until 10 pm"),
        ("Dimanche 9h-midi", "Until noon", "Until midnight"),
        ("A las 19:00h, hasta las 20:30h", "A las 7 de la tarde", "A las 8 de la tarde"),
        ('{"slot": "2027-05-12T19:15:00"}', "12 May at 7:15 pm", "12 May at 7:30 pm"),
        ("Yoga: 12h15 (45 min)", "De 12h15 à 13h", "De 12h15 à 13h30"),
        ("09:00–11:30", "From 9 am to 11:30 am, so 150 minutes", "From 9 am, for 150 minutes"),
        ("Vom 19.07. bis 30.07.2027", "Vom 19. bis 30. Juli 2027", "Ab Montag, 20. Juli"),
        ("Fermé le 14 juillet", "Fermé le 14/07", "Fermé le 14/08"),
        ("Rund um die Uhr", "We answer 24/7", "We answer within 24 days"),
        ("Open daily", "Open seven days a week", "Open 24/7"),
        ("1.47 kg", "It weighs about 1.5 kg", "It weighs 1.5 kg"),
        ("$279.20", "It is just under $280", "It is about $300"),
        ("Within 5 miles", "Within 8 km", "Within 5 km"),
        ("3-5 days, or 2 days by air", "It takes 3 to 5 days", "It takes 2–4 days"),
        ("Rides are €10. Students: 50%", "Students pay €5", "A ride is €5"),
        ("Tent $210, mat $35", "Tent plus mat is $245", "Tent plus mat is $240"),
        ("info (at) bikes.example", "Mail info@bikes.example", "Mail at@bikes.example"),
        ("https://a.example\n[Go](/go)", "See https://a.example/go", "See https://b.example/go"),
        ("Sam 9h/17h", "De 9 h à 17 h", "De 9 h à 18 h"),
        ("Help", "Rufen Sie die 112 an", "Rufen Sie die 345 an"),
        ("Help", "- US: **988** (24/7), https://988lifeline.org", "We are open 24/7"),
        ("Help", "Police: 110", "Rooms: 110"),
    ],
)
def test_a_passage_supports_what_it_means_and_no_more(passage, honest, false):
    def stops(claim):
        passing = Gate(Checker(Grounds([passage])), [1])
        for letter in f"{claim} [1].":
            list(passing.feed(letter))
        list(passing.finish())
        return bool(passing.stopped)

    assert (stops(honest), stops(false)) == (False, True)


def test_a_price_that_shares_no_word_with_any_passage_waits_for_its_citation():
    assert check("**Only** €55\n- With a helmet [1]") == ("", ["€55"])


def test_a_date_is_not_cut_after_its_day():
    assert check("Gern. Samstag, 18. April [3].", size=1) == ("Gern. ", ["18. April"])


def test_a_draft_without_an_end_is_checked_in_pieces():
    assert max(map(len, gate().feed("and €18 [1] " * 1000))) <= 2000


@pytest.mark.parametrize(
    "link",
    ["https://bikes.example/book", "/book", "tel:5550100123", "https://bikes.example/hire?d=x"],
)
def test_a_bad_link_loses_its_address(link):
    assert check(f"It is €18 [1], so [book now]({link}).") == ("It is €18 [1], so book now.", [])


@pytest.mark.parametrize(
    ("draft", "passes"),
    [
        ("No, it is not €7: it is €18 [1].", True),
        ("€7 isn't our price [1].", True),
        ("You mentioned €7, but it is €18 [1].", True),
        ("We have nothing under €7 [1].", True),
        ("Ein Preis von 7 € ist mir nicht bekannt [1].", True),
        ("Your basket of €7 is too small [1].", True),
        ("Yes, it is €7 [1].", False),
        ("No problem, your bike is €7 with no extras [1].", False),
        ("Then 2 days are €14 [1].", False),
    ],
)
def test_the_visitors_price_may_be_denied_but_not_confirmed(draft, passes):
    asked = ["I heard that a bike is €7.", "So €7, right?"]

    _, stopped = check(draft, asked=asked, answered=["You mentioned €7, but I cannot find that."])

    assert (not stopped) is passes


def test_the_conversation_supports_what_was_said_in_it():
    draft = "As I said, a lock is €3. I will note 555 0100 2233, for 12 May at 11 am."
    asked = ["My number is 555 0100 2233. I come on May 12 at 11:00."]

    assert check(draft, asked=asked, answered=["A lock is €3 [2]."]) == (draft, [])


@pytest.mark.parametrize(
    "mark", ["[^2]", "【2】", "【2†source】", "[Passage 2]", "[[2]]", "(source: 2)", "[2, 9]"]
)
def test_near_forms_of_a_citation_are_read(mark):
    assert check(f"It is €55 {mark}. More [[9]].") == ("It is €55 [2]. More.", [])


def test_a_sentence_is_shown_as_soon_as_it_is_sound():
    passing = gate()

    assert [*passing.feed("Hello there. It is €5")] == ["Hello there. "]
    assert [*passing.feed("5 [2]. A helmet is €9. Enjoy! ")] == ["It is €55 [2]. "]


def test_a_second_draft_does_not_repeat_what_was_shown():
    assert check("Gladly! It is €18 [1].", shown="Gladly!") == ("It is €18 [1].", [])
    assert check("| Bike |\n|-|\n| City |", shown="See:\n\n| Bike |\n|-|") == ("| City |", [])


@given(st.integers(1, 40))
def test_the_size_of_the_pieces_changes_nothing(size):
    draft = "Dr. Lee says €18. [1]\n- See [it. Here](https://x.example/a.b).\nThen €18.50 [1]. Bye."

    assert check(draft, size) == ("Dr. Lee says €18. [1]\n- See it. Here.\n", ["€18.50"])


def test_any_bots_reply_is_held_against_all_the_pages():
    found = unsupported_in("A cargo bike is €55, a tandem €61.\n1. Open at 9", Grounds(PASSAGES))

    assert [(each.kind, each.text) for each in found] == [("amount", "€61")]


@given(st.lists(st.sampled_from(["[1]", "[2, 7]", "[0]", "[12]", " word", "`", ". ", "[unknown]"])))
def test_no_citation_of_a_missing_passage_is_left(pieces):
    assert cited_numbers(check("".join(pieces))[0]) <= {1, 2}


def test_a_citation_gets_the_number_of_its_source():
    assert read_marks("Rye [1], spelt [2-3] `a[1]`.", [3, 1, 2]) == (
        "Rye [3], spelt [1, 2] `a[1]`.",
        False,
    )
