"""cli-site report."""

from functools import partial

import pytest

from cli_chat.core.turn import Unsupported
from tests.support.weeks import answered, said


@pytest.fixture
def report(call, cafe):
    return partial(call, "cli-site", "report", "cafe")


def test_a_week_is_counted_beside_the_one_before(cafe, run, store_env, report):
    run.env |= store_env
    hello = said("Hello", answered=True)
    for milliseconds in (100, 300, 2_000):
        priced = answered(
            "How much is rye?", "prices", cost=0.01, timings_ms={"total": milliseconds}
        )
        cafe.visit(hello, priced, rating="up", days_ago=milliseconds / 1_000)
    cafe.visit(answered("Any discount?", "hours", unsupported=[Unsupported("amount", "$7")]))
    cafe.visit("Is there parking?", rating="down", times=2)
    cafe.visit(said("Who founded it?", status="failed", error="Down."))
    cafe.visit(answered("How much is rye?"), days_ago=8, times=2)
    cafe.visit("Too old to count?", days_ago=15)
    cafe.visit("A test?", id="my_test")
    cafe.visit("Another site's?", site="demo")
    # Its first turn is in the week before, and its second in this one.
    cafe.visit("Do you sell kites?", hello, days_ago=7 - 10 / 86_400)

    week = report("--since", "7d", "--json").json

    counts = {"conversations": 8, "turns": 11, "answered": 8, "rated_up": 3, "rated_down": 2}
    counts |= {"questions": 7, "questions_answered": 4, "stopped": 1, "failed": 1, "leads": 0}
    assert week.items() >= (counts | {"median_ms": 300, "p95_ms": 2_000, "cost": 0.03}).items()
    assert week["before"].items() >= {"conversations": 3, "answered": 2, "cost": None}.items()
    for name, total in {"conversations": 8, "conversations_before": 3, "questions": 7}.items():
        assert sum(step[name] for step in week["steps"]) == total
    assert week["topics"][0] == {"question": "How much is rye?", "count": 3, "answered": 3}
    assert [(each["title"], each["count"]) for each in week["pages"]] == [
        ("Prices", 3),
        ("Opening hours", 1),
    ]
    assert (week["to_fix"][0]["question"], week["open_items"]) == ("Is there parking?", 3)
    assert "Questions answered 57% 67% -10 points" in " ".join(report().out.split())
    assert report("--since", "14d", "--until", "7d", "--json").json["conversations"] == 3


def test_the_file_stands_alone_and_has_no_contact(cafe, run, served, report):
    from tests.support.fixtures_visitors import Visitor

    Visitor(served(site="cafe")).say("Please call me back, my address is ann@corp.example")
    cafe.visit("has zed@corp.example or +44 20 7946 0999 got a <img src=x> zeppelin?")
    cafe.visit("My name is Zoltan Quill, is there parking?")

    made = report("--html", "out/week.html", "--json")

    page = (run.folder / "out/week.html").read_text()
    assert made.json["leads"] == 1
    assert "got a &lt;img src=x&gt; zeppelin?" in page
    for private in ("corp.example", "example.com", "0999", "Zoltan", "web_", "<script", "http"):
        assert private not in page.replace("http-equiv", "") + made.out


@pytest.mark.parametrize(
    ("since", "until", "steps"),
    [
        ("2026-03-28T22:30", "2026-03-29T03:30", ["2026-03-28T23:00:00+01:00", 7]),
        ("2026-03-25", "2026-04-01", ["2026-03-25T00:00:00+01:00", 8]),
        ("2026-01-01", "2026-04-01", ["2025-12-29T00:00:00+01:00", 14]),
        ("2025-01-31", "2026-01-15", ["2025-01-01T00:00:00+01:00", 13]),
    ],
)
def test_steps_follow_the_sites_calendar(run, report, since, until, steps):
    run.write("sites/cafe/site.toml", 'timezone = "Europe/Paris"')

    found = report("--since", since, "--until", until, "--json", "--html", "r.html").json["steps"]

    assert [found[0]["start"], len(found)] == steps


@pytest.mark.parametrize("since", ["0001-01-01", "9999-01-01", "9999w"])
def test_an_impossible_period_is_one_line(report, since):
    assert "Choose another --since" in report("--since", since, code=1).error
