import pytest

from cli_chat.core.turn import Handoff, State, Turn
from cli_chat.site.published import anonymizer_of
from cli_chat.site.site import Site
from cli_chat.text.personal_data import Anonymizer, anonymize


@pytest.mark.parametrize(
    "contact",
    [
        *("o'neil+a@mail.co.uk", "élise@exemple.fr", "5551234567@sms.test", "(415) 555-2671"),
        *("+44 (0)20 7946 0958", "06.12.34.56.78", "+4915112345678", "030/1234567", "555-0199"),
    ],
)
def test_a_contact_gets_a_stand_in(contact):
    stand_in = "visitor1@example.com" if "@" in contact else "+1 202 555 0100"

    assert anonymize(f"Reach me: {contact}. 5 users.") == f"Reach me: {stand_in}. 5 users."


@pytest.mark.parametrize(
    "text",
    [
        *("$1,490,000", "1 000 000 users", "on 2026-12-26 10:30", "26/12/2026", "2019-2024"),
        *(
            "order 12345678",
            "invoice no. 4155552671",
            "order 2026-00417",
            "ORD-1234567890",
            "#1234567890",
            "1000-2000",
            "v1.2.3",
            "@name",
        ),
    ],
)
def test_other_numbers_stay(text):
    assert anonymize(text) == text


def test_only_the_visitors_own_contacts_are_replaced(run, workspace):
    run.write("sites/s/site.toml", "")
    run.write("sites/s/pages/a.md", "Call +33 1 23 45 67 89, or write to help@shop.test.")
    turn = Turn(
        session_id="s",
        site_name="s",
        number=1,
        query="Is it HELP@shop.test or 01 23 45 67 89? I am _pat@x.test_, 415 555 2671.",
        response="Noted PAT@x.test and (415) 555-2671: /?e=pat%40x.test. Ask ada@shop.test.",
    )

    [saved] = anonymizer_of(Site.load(workspace.sites / "s")).turns([turn])

    assert saved.query.startswith("Is it HELP@shop.test or 01 23 45 67 89? I am _visitor1@")
    assert saved.response == (
        "Noted visitor1@example.com and +1 202 555 0100: /?e=visitor1%40example.com. "
        "Ask ada@shop.test."
    )


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("ring me on 81234567", "ring me on +1 202 555 0100"),
        ("About my order: 415 555 2671", "About my order: +1 202 555 0100"),
        ("My order is late. 4155552671", "My order is late. +1 202 555 0100"),
        ("je suis client, 06-12-34-56-78", "je suis client, +1 202 555 0100"),
        ("Booking for Sam 07911 123456", "Booking for Sam +1 202 555 0100"),
        ("pat (at) mail.test", "visitor1@example.com"),
        ("4111 - 1111 - 1111 - 1111", "4242 4242 4242 4242"),
        ("card 4111-1111-1111-1111 12/28", "card 4242 4242 4242 4242 12/28"),
        ("378282246310005 was charged", "4242 4242 4242 4242 was charged"),
        ("to de89 3704 0044 0532 0130 00 now", "to GB82 WEST 1234 5698 7654 32 now"),
    ],
)
def test_a_stand_in_is_given_once(message, expected):
    assert anonymize(message) == anonymize(expected) == expected


@pytest.mark.parametrize(
    ("config", "page"), [('region = "sg"', "Hello."), ("", "Call +65 6123 4567.")]
)
def test_the_sites_region_tells_a_phone_number_from_other_digits(run, workspace, config, page):
    run.write("sites/s/site.toml", config)
    run.write("sites/s/pages/a.md", page)
    anonymizer = anonymizer_of(Site.load(workspace.sites / "s"))

    assert anonymizer.anonymize("81234567, about 10442917") == "+1 202 555 0100, about 10442917"


def test_no_contact_goes_into_an_approved_answers_name_or_its_command(run, workspace):
    run("cli-site", "init", "shop", "--from", "demo")
    question = "has ann@corp.example got a zeppelin mooring"
    run("cli-chat", question, "-s", "shop")

    [command] = [e for e in run("cli-site", "gaps", "shop").out.splitlines() if "--question" in e]
    run("cli-site", "answer", "shop", "--question", question, "--answer", "No.")

    assert "visitor1@example.com" in command
    assert [path.stem for path in workspace.sites.glob("shop/answers/*")] == [
        "has-got-a-zeppelin-mooring"
    ]


def test_a_name_that_a_form_took_gets_a_stand_in():
    state = State(handoff=Handoff("complete", "jo@x.test", name="Jo March"))
    turn = Turn(session_id="s", site_name="s", number=1, query="Jo March, jo@x.test", state=state)

    [saved] = Anonymizer().turns([turn])

    assert saved.query == "Alex Example, visitor1@example.com"
    assert saved.state.handoff.name == "Alex Example"
