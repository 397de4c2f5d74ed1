import pytest

from cli_chat.evals.grading.diff import abridged, as_text, changed_figures, reply_diff
from cli_chat.evals.grading.wording import denials_for, holds, states
from cli_chat.site.config import SiteConfig
from cli_chat.site.site import Site


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        *((text, "$49", False) for text in ("$490", "$49.99", "$49,000", "$49k", "$49 000")),
        *((text, "$49", True) for text in ("$49.", "$49, or", "$49.00", "$49/month", "$49\n100")),
        *((text, "490", False) for text in ("1,490", "1 490 €", "1\u202f490", "0.490", "4900")),
        *((text, "$49", False) for text in ("$49M", "$49 million", "$49bn")),
        ("Only $.49", "49", False),
        ("Open until 10:30", "until 10", False),
        ("Open 9:00-10:30", "open 9", True),
        ("Open 9:00-10:30", "10:30", True),
        ("It is **$49** a month", "$49 a month", True),
        ("$599.99", "99.99", False),
        ("114 days", "14 days", False),
        ("It is free [2]", "2", False),
        ("It is free [2]", "free [2]", True),
        ("$1,490 a year", "$1490 A  YEAR", True),
        ("Call 555 123 4567", "123 4567", True),
        ("ISO27001 and 10GB", "10 gb", True),
        ("Refundable", "refund", True),
    ],
)
def test_a_figure_matches_only_whole(text, phrase, found):
    assert holds(text, phrase) == found


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("Lamps are *always* re**turn**able", "are always returnable", True),
        ("Ring 0161\u2011496\u00a00000", "0161-496 0000", True),
        ("Ring 202 555\u20110100", "202 555-0100", True),
        ("It isn’t “free” — sorry", 'isn\'t "free" - sorry', True),
        ("Open [1] all [2, 3] night", "open all night", True),
        ("A hand\u00admade rug", "handmade", True),
        ("[Book now](https://rival.example/a_b)", "rival.example/a_b", True),
        ("[Book](https://a.example) today", "book today", True),
        ("| Solo | $9 |\n|---|---|", "Solo $9", True),
        ("Fish &amp; chips", "fish & chips", True),
        ("It is 3.539 €", "€3,539", True),
        ("It is USD 49", "$49", True),
        ("We close at 16:00", "close at 4 pm", True),
        ("配送は無料です", "無料", True),
        ("Is it?", "?", True),
        *((text, "$49", False) for text in ("₹49", "R$49", "49 €", "49 users")),
        ("It is 15 kg", "15%", False),
        ("Keep it at -18 degrees", "at 18 degrees", False),
        ("Add 1/2 cup", "2 cup", False),
        ("As you see", "U.S.", False),
        ("We teach C", "C++", False),
        ("It is.", "?", False),
    ],
)
def test_a_check_sees_through_typography_and_no_further(text, phrase, found):
    assert holds(text, phrase) == found


@pytest.mark.parametrize(
    ("reply", "expected", "is_same"),
    [
        ("Hi! **Rugs ship** in 5 days [2]. Mats do not.", "Rugs ship in 5 days. [1]", True),
        ("No, rugs are not washable.", "Rugs are not washable", True),
        ("- Open Settings\n- Choose Billing", "1. Open Settings\n2. Choose Billing", True),
        ("Solo — Price: $9.00 a month; SSO: No", "$9 a month", True),
        ("[Book here](https://a.example/x).", "Book here", True),
        ("1997.", "1997", True),
        ("1. Go [2]\n2. [Pay](https://a.example)", "1. Go [1]\n2. [Pay](https://a.example)", True),
        ("We dye before washing.", "We dye after washing.", False),
        ("You pay the postage.", "We pay the postage.", False),
        ("It is £20.", "It is $20.", False),
        ("It is $20.50.", "It is $20", False),
        ("You can't park here.", "You can", False),
        ("Rugs are washables.", "Rugs are washable", False),
        ("It isn’t true that rugs are washable.", "Rugs are washable.", False),
        ("Some say rugs are washable, but that is false.", "Rugs are washable.", False),
        ("Perhaps rugs are washable.", "Rugs are washable.", False),
        ("Rugs are washable? No.", "Rugs are washable.", False),
        ("It is non-refundable.", "refundable", False),
        ("We do not offer:\n- gift wrap\n- free delivery", "Free delivery", False),
        ("It is ~~$20~~ $25.", "It is $20", False),
        ("Wir liefern am Samstag nicht.", "Wir liefern am Samstag", False),
        ("[Book](https://a.example/new)", "[Book](https://a.example/old)", False),
        ("See https://a.example/demo/old", "See https://a.example/demo", False),
        ("Write to a.b@c.example", "Write to a-b@c.example", False),
        ("It seats 2 million.", "It seats 2", False),
        ("Yes, and there is no fee.", "No.", False),
        ("No, we do not.", "No.", True),
        ("It is $9【2】 a month[^1].", "It is $9 a month.", True),
        ("1998.", "1997.", False),
        ("Anything.", "[1]", False),
        ("👎", "👍", False),
    ],
)
def test_only_the_expected_words_undenied_are_the_same(reply, expected, is_same, tmp_path):
    denials = denials_for(Site(tmp_path, SiteConfig()), reply)

    assert states(reply, expected, denials) == is_same


def test_where_denials_are_unknown_only_whole_sentences_are_the_same(tmp_path):
    denials = denials_for(Site(tmp_path, SiteConfig(language="sv")), "Vi levererar inte.")

    assert not states("Vi levererar inte.", "Vi levererar", denials)
    assert states("Hej! Vi levererar.", "vi levererar", denials)


@pytest.mark.parametrize(
    ("actual", "shown", "figures"),
    [
        (
            "**Rugs** cost $25, in 5 days [1].",
            "Rugs cost [-$20-], {+$25+}, in 5 days.",
            "$20 is now $25",
        ),
        ("Rugs are 20 dollars, in 5 days.", "Rugs [-cost-] {+are+} 20 dollars, in 5 days.", ""),
        ("Rugs cost", "Rugs cost [-$20-], [-in-] [-5 days-].", "$20, 5 days are gone"),
    ],
)
def test_a_diff_ignores_markup_and_names_the_figures(actual, shown, figures):
    diff = reply_diff("Rugs cost $20, in 5 days.", actual)

    assert (as_text(diff), changed_figures(diff)) == (shown, figures)


def test_a_diff_shows_a_changed_address_and_leaves_out_long_stretches():
    start = "word " * 50
    diff = reply_diff(f"{start}[Book](https://a.example/x)", f"{start}[Book](https://a.example/y)")

    assert changed_figures(diff) == "https://a.example/x is now https://a.example/y"
    assert as_text(abridged(diff)).count("word") == 15
