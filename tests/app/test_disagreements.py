"""Pages that disagree. Each case is some pages, with the topic of the warning that they give."""

import pytest

from cli_chat.app.disagreements import find_disagreements

HOURS, PHONE, PRICE = "opening hours", "a phone number", "a price"
REMEDY = "Correct one, or say what each applies to."
WEEK = "# Contact\n\n## Opening hours\n\n- Mon–Fri: 9:00–17:00\n- Sat: 10–2\n- Sunday: closed"
CALL = "# Contact\n\nPhone: 020 7946 0101"
LIST = "# Prices\n\n| Item | Price |\n| --- | --- |\n| Rye loaf | $6 |\n| Seed bun | $2 |"


def write(run, pages):
    run.write("sites/s/site.toml", 'title = "Mill Bakery"')
    for name, text in pages.items():
        run.write(f"sites/s/pages/{name}.md", text)


@pytest.mark.parametrize(
    ("topic", "pages"),
    [
        (HOURS, {"contact": WEEK, "story": "# Our story\n\nWe're open 12 to 4 on Sundays."}),
        (HOURS, {"contact": WEEK, "faq": "The shop is open Monday to Friday, 9am to 6pm."}),
        (HOURS, {"contact": WEEK, "index": "## Hours\n\n**Saturday**\n\n10 am – 4 pm"}),
        (
            HOURS,
            {"contact": WEEK, "hours": "| Day | Opens | Closes |\n|-|-|-|\n| Tue | 8:00 | 17:00 |"},
        ),
        (HOURS, {"contact": WEEK, "site-facts": "## Opening hours\n\nSunday 9:00–17:00"}),
        (HOURS, {"contact": WEEK, "kontakt": "Wir haben geöffnet: Mo–Fr 9–12 und 14–18 Uhr"}),
        (
            None,
            {"contact": WEEK, "faq": "Open 9 to 5 on weekdays, 10am-2pm Saturday, closed Sunday."},
        ),
        (None, {"contact": WEEK, "faq": "Open:\n\nMonday 9–12\n\nMonday 13–17"}),
        (None, {"contact": WEEK, "faq": "The kitchen is open Mon–Fri 12–3."}),
        (None, {"contact": WEEK, "faq": "## Summer hours\n\nWe are open Sunday 10–4."}),
        (None, {"contact": WEEK, "classes": "# Classes\n\nTuesday 18:30–19:30"}),
        (None, {"contact": WEEK, "news": "---\ndate: 2020-03-01\n---\nWe are open Sunday 10–4."}),
        (None, {"stores/york": WEEK, "stores/hull": "We are open Monday 8–4."}),
        (None, {"york": f"{WEEK}\n\nYO1 7HH", "hull": "HU1 2AA\n\nWe are open Monday 8–4."}),
        (PHONE, {"contact": CALL, "cakes": "# Cakes\n\nTo order, call us on (020) 7946 0199."}),
        (PHONE, {"contact": CALL, "site-facts": "## Phone\n\n020 7946 0101\n\n020 7946 0199"}),
        (PHONE, {"team": "Ann Lee: 020 7946 0101", "faq": "Call Ann Lee on 020 7946 0102."}),
        (
            PHONE,
            {
                "site-facts": "020 7946 0101",
                "legal": "Mill Ltd: 020 7946 0101",
                "faq": "Call us on 020 7946 0199.",
            },
        ),
        (None, {"contact": CALL, "index": "Call us: +44 20 7946 0101"}),
        (None, {"contact": CALL, "faq": "Fax: 020 7946 0102\n\nCall Ann on 020 7946 0103."}),
        (None, {"contact": CALL, "faq": "In an emergency, call us on 020 7946 0999."}),
        (None, {"contact": CALL, "privacy": "# Privacy\n\n## The regulator\n\nTel: 0303 123 1113"}),
        (None, {"contact": f"{CALL}\n\nMobile: 07700 900123", "faq": "Call us on 07700 900123."}),
        (PRICE, {"prices": LIST, "faq": "A rye loaf costs $7."}),
        (PRICE, {"prices": LIST, "rye": "# Rye loaf\n\nBaked daily.\n\n$6.50 (was $6)"}),
        (
            PRICE,
            {"pricing": "## Pro\n\nFor teams\n\n$49/mo", "faq": "The Pro plan is $59 a month."},
        ),
        (
            PRICE,
            {"menu": "## Cakes\n\nLemon tart\n\n$4\n\nBrownie\n\n$3", "index": "- Lemon tart $5"},
        ),
        (None, {"prices": LIST, "faq": "A rye loaf is $6.00. A large rye loaf is $9."}),
        (None, {"prices": LIST, "faq": "Seed buns are $20 a dozen. A rye loaf was $5."}),
        (None, {"prices": LIST, "faq": "A rye loaf costs €7. Seed buns from $1."}),
        (None, {"pricing": "## Pro\n\n$49/mo", "faq": "The Pro plan is $490 a year."}),
        (None, {"lunch": "# Lunch\n\n- Onion soup $6", "dinner": "# Dinner\n\n- Onion soup $8"}),
        (None, {"prices": "## Museum\n\n- Adults: $9", "tours": "# Tours\n\n- Adults: $30"}),
        (None, {"shop": "The highest price is $50", "faq": "The highest price is $9"}),
        (HOURS, {"contact": WEEK, "index": "12 Mill Lane\n\nMon–Fri 8–4"}),
        (None, {"prices": LIST, "faq": "```\nRye loaf: $1\n```"}),
    ],
)
def test_only_statements_on_one_subject_are_compared(run, topic, pages):
    write(run, pages)
    messages = [each.message for each in find_disagreements(run.folder / "sites/s")]
    assert [f"disagree on {topic}:" in each for each in messages] == [True] * bool(topic), messages


def test_check_warns_with_both_places_and_still_reports_a_broken_page(run):
    faq = "---\ntitle: FAQ\n---\n\nAsk us anything.\n\nWe are open daily from 9 to 5."
    write(run, {"contact": WEEK, "faq": faq, "broken": "---\ntitle: [\n---\nText"})
    result = run("cli-site", "check", "s", code=1)
    assert result.out.splitlines()[1:] == [
        "warning: pages/contact.md:6 and pages/faq.md:7 disagree on opening hours: "
        f'"Sat: 10–2" and "We are open daily from 9 to 5.". {REMEDY}',
        "warning: pages/contact.md:7 and pages/faq.md:7 disagree on opening hours: "
        f'"Sunday: closed" and "We are open daily from 9 to 5.". {REMEDY}',
        "s: 1 error, 2 warnings.",
    ]
