import pytest

from cli_chat.core.turn import Turn
from cli_chat.evals.personal_data import Anonymizer, anonymize
from cli_chat.site.site import Site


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
        *("order 12345678", "ORD-1234567890", "#1234567890", "1000-2000", "v1.2.3", "@name"),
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

    [saved] = Anonymizer(Site.load(workspace.sites / "s")).turns([turn])

    assert saved.query.startswith("Is it HELP@shop.test or 01 23 45 67 89? I am _visitor1@")
    assert saved.response == (
        "Noted visitor1@example.com and +1 202 555 0100: /?e=visitor1%40example.com. "
        "Ask ada@shop.test."
    )
