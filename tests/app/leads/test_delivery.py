"""Leads on their way to a webhook, a mailbox and a chat."""

import email.policy
import time

import pytest
from aiosmtpd.controller import Controller

from cli_chat.app.leads import courier, list_leads
from cli_chat.app.leads.receivers import Notifier, Webhook
from cli_chat.chat.service import Service
from cli_chat.core.errors import UsageError
from cli_chat.core.settings import Settings
from cli_chat.history.leads.record import Lead
from tests.support.fixtures_visitors import Visitor
from tests.support.http import free_port
from tests.support.waiting import wait_until


def leave_lead(client, address="ann@example.org"):
    visitor = Visitor(client)
    visitor.post(button=1)
    visitor.say(address)
    return visitor


def stored():
    with Service(Settings.load()) as service:
        return list_leads(service)


def lead_of(**fields):
    place = {"created_at": "2026-01-01T00:00:00+00:00", "site_name": "demo", "session_id": "a"}
    return Lead(id="handoff_1", kind="handoff", turn=1, number=1, **place, **fields)


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
            message = email.message_from_bytes(envelope.content, policy=email.policy.default)
            self.append((envelope.rcpt_tos, message))
            return "250 OK"

    mailbox = Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=free_port())
    server.start()
    mailbox.url = f"mailto://127.0.0.1:{server.port}?from=bot@shop.example&to=owner@shop.example"
    yield mailbox
    server.stop()


def test_a_lead_outlives_a_failure_and_its_changes_follow_it(served, hook, store_env):
    hook.replies = [(500, {})]
    visitor = leave_lead(served(store_env | hook.env), "ann@exmaple.org")
    wait_until(lambda: len(hook.requests) == 2)
    visitor.say("oops, I meant ann@example.org")
    wait_until(lambda: len(hook.requests) == 3)
    visitor.say("Please cancel the demo")
    wait_until(lambda: len(hook.requests) == 4 and stored()[0].delivered)

    [lead] = stored()
    assert [(each["type"], each["id"], each["email"]) for each in hook.verified()] == [
        ("lead.created", lead.id, "ann@exmaple.org"),
        ("lead.created", lead.id, "ann@exmaple.org"),
        ("lead.updated", lead.id, "ann@example.org"),
        ("lead.withdrawn", lead.id, "ann@example.org"),
    ]
    ids = [headers["webhook-id"] for headers, _ in hook.requests]
    assert ids == [lead.id, lead.id, f"{lead.id}_2", f"{lead.id}_3"]


@pytest.mark.parametrize("secret", ["0f" * 32, "c2l4dGVlbiBieXRlcw", "correct horse battery"])
def test_a_secret_is_read_as_the_official_library_reads_it(hook, secret):
    Webhook(hook.env["CLI_CHAT_WEBHOOK_URL"], secret).send(lead_of(), is_update=False)

    assert hook.verified(secret)[0]["id"] == "handoff_1"


def test_a_secret_that_no_library_reads_is_refused_with_a_new_one():
    with pytest.raises(UsageError, match=r"not Base64.*whsec_\S{44}$"):
        Webhook("http://127.0.0.1:1/", "five!!chars")


def test_the_receiver_says_when_to_stop_and_how_long_to_wait(
    served, hook, cli_session, monkeypatch
):
    monkeypatch.setattr(courier, "_MAX_ATTEMPTS", 3)
    hook.replies = [(410, {}), (302, {"Location": "/"}), (429, {"Retry-After": "600"})]
    hook.status = 503
    client = served(hook.env)
    for sent in (1, 2, 3, 6):
        leave_lead(client)
        wait_until(lambda sent=sent: len(hook.requests) == sent)

    def deliveries():
        return [each for lead in reversed(stored()) for each in lead.deliveries.values()]

    wait_until(lambda: deliveries()[-1].due_at is None)
    gone, moved, busy, failing = deliveries()
    assert (gone.due_at, moved.due_at, failing.attempts) == (None, None, 3)
    assert 500 < busy.due_at - time.time() <= 600
    listing = cli_session("leads")
    assert (listing.out.count("undelivered"), "HTTP 503" in listing.err) == (4, True)
    assert len(hook.requests) == 6

    hook.status = 204
    cli_session("leads", "--resend", stored()[0].id)
    wait_until(lambda: stored()[0].delivered)


def test_mail_goes_out_once_while_the_webhook_is_down(served, hook, mailbox, bot):
    hook.status = 500
    client = served(hook.env | {"CLI_CHAT_NOTIFY_URL": mailbox.url})
    test = bot.chat(persist=True)
    test.prompt(cta=1)
    test.prompt("tester@example.org")

    leave_lead(client)
    wait_until(lambda: mailbox and len(hook.requests) > 2)
    assert stored()[0].is_undelivered
    hook.status = 204
    wait_until(lambda: stored()[0].delivered)

    [(recipients, message)] = mailbox
    assert recipients == ["owner@shop.example"]
    assert message["Subject"] == "New lead on demo: ann@example.org"
    assert message["Reply-To"] == "ann@example.org"
    assert {each["email"] for each in hook.bodies} == {"ann@example.org"}


def test_a_visitors_text_stays_text_in_a_mail(mailbox):
    name = "Zoë\r\nBcc: other@example.org =?utf-8?q?x?="
    lead = lead_of(name=name, email="o'neil+a@example.org", request="<b>Hi</b>\nLead: another")

    Notifier(mailbox.url, 1).send(lead, is_update=False)

    [(recipients, message)] = mailbox
    assert (recipients, message["Bcc"]) == (["owner@shop.example"], None)
    assert "Zoë Bcc: other@example.org = ?utf-8?q?x?=" in message["Subject"]
    assert message["Reply-To"] is None
    assert "> <b>Hi</b>\n> Lead: another" in message.get_body(["plain"]).get_content().replace(
        "\r", ""
    )
    page = message.get_body(["html"])
    assert page is None or "<b>Hi" not in page.get_content()


def test_a_visitors_text_calls_no_one_in_a_chat(hook):
    url = hook.env["CLI_CHAT_WEBHOOK_URL"].replace("http", "json")
    lead = lead_of(email="ann@example.org", request="@everyone <!channel> [pay](https://a.example)")

    Notifier(url, 1).send(lead, is_update=False)

    text = hook.bodies[0]["message"]
    assert "ann@example.org" in text
    assert not any(markup in text for markup in ("@everyone", "<!channel", "]("))
