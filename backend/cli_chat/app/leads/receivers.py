"""Where leads are sent: a signed webhook, and e-mail or chat through Apprise."""

import base64
import hmac
import logging
import re
import secrets
import time
from typing import Protocol
from urllib.parse import quote

import httpx
import orjson

from cli_chat.core.clock import to_the_minute
from cli_chat.core.errors import CliChatError, UsageError, describe
from cli_chat.core.files import digest
from cli_chat.core.http import retry_after
from cli_chat.core.http_client import new_client
from cli_chat.core.settings import Settings
from cli_chat.core.text import printable, shorten
from cli_chat.history.leads.record import VERSION, Lead

TIMEOUT_SECONDS = 30
_SUBJECT_CHARACTERS = 150
# Apprise would read another address out of one with rarer characters.
_PLAIN_ADDRESS = re.compile(r"[\w.+-]+@[\w.-]+", re.ASCII)
# What a chat would take for a mention, a link or other markup.
_CHAT_MARKUP = re.compile(r"<|\](?=\()|(?<!\w)@")


class DeliveryError(CliChatError):
    def __init__(self, message: str, *, wait: float | None = None, is_final: bool = False) -> None:
        super().__init__(message)
        self.wait = wait
        """The pause that the receiver asked for, in seconds."""
        self.is_final = is_final
        """Sending it again would not help."""


class Receiver(Protocol):
    key: str
    """Identifies the address without revealing it."""

    def send(self, lead: Lead, *, is_update: bool) -> None:
        """Deliver the lead, or raise `DeliveryError`."""


def receivers_of(settings: Settings) -> list[Receiver]:
    urls = (settings.get("CLI_CHAT_NOTIFY_URL") or "").split()
    receivers: list[Receiver] = [Notifier(url, place) for place, url in enumerate(urls, start=1)]
    if url := settings.get("CLI_CHAT_WEBHOOK_URL"):
        receivers.append(Webhook(url, settings.get("CLI_CHAT_WEBHOOK_SECRET")))
    return receivers


class Webhook:
    """Posts leads as Standard Webhooks."""

    def __init__(self, url: str, secret: str | None) -> None:
        if not url.lower().startswith(("http://", "https://")):
            raise UsageError("CLI_CHAT_WEBHOOK_URL is no whole address. Start it with https://.")
        self.key, self._url, self._signing_key = digest(url), url, _signing_key(secret)

    def send(self, lead: Lead, *, is_update: bool) -> None:
        event = "withdrawn" if lead.status == "withdrawn" else "updated" if is_update else "created"
        head = {"version": VERSION, "type": f"lead.{event}", "timestamp": lead.updated_at}
        row = {name: value for name, value in lead.row().items() if not name.startswith("deliver")}
        body, now = orjson.dumps(head | row), str(int(time.time()))
        # Receivers drop a message whose id they have seen, so each revision has its own.
        id = lead.id if lead.revision == 1 else f"{lead.id}_{lead.revision}"
        signature = hmac.digest(self._signing_key, f"{id}.{now}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
        }
        try:
            with (
                new_client(httpx.Client, headers, timeout=TIMEOUT_SECONDS) as client,
                client.stream("POST", self._url, content=body) as response,
            ):
                _check(response)
        except (httpx.HTTPError, httpx.InvalidURL, UsageError) as error:
            raise DeliveryError(f"The webhook was not reached: {describe(error)}") from error


def _check(response: httpx.Response) -> None:
    answered = f"The webhook answered HTTP {response.status_code}."
    # Some receivers redirect after they have acted, and would gain a copy with every attempt.
    if response.is_redirect or response.status_code == httpx.codes.GONE:
        raise DeliveryError(f"{answered} Check CLI_CHAT_WEBHOOK_URL.", is_final=True)
    if not response.is_success:
        raise DeliveryError(answered, wait=retry_after(response.headers))


def _signing_key(secret: str | None) -> bytes:
    """Decode the secret as the Standard Webhooks libraries do."""
    try:
        key = base64.b64decode(f"{(secret or '').removeprefix('whsec_')}==")
    except ValueError:
        key = b""
    if not key:
        problem = "is not Base64" if secret else "is missing"
        fresh = base64.b64encode(secrets.token_bytes(32)).decode()
        raise UsageError(
            f"The webhook's secret {problem}. Set CLI_CHAT_WEBHOOK_SECRET to the one that your "
            f"receiver has, or give both this new one: whsec_{fresh}"
        )
    return key


class Notifier:
    """Sends leads as plain text to one of Apprise's addresses."""

    def __init__(self, url: str, place: int) -> None:
        try:
            import apprise
        except ImportError:
            raise UsageError(
                "CLI_CHAT_NOTIFY_URL needs Apprise. In your clone of cli-chat, run "
                "pip install '.[notify]'."
            ) from None
        # Its messages may quote an address, which holds a password.
        logging.getLogger("apprise").propagate = False
        self.key, self._url, self._apprise = digest(url), url, apprise.Apprise
        self._name = f"Address {place} of CLI_CHAT_NOTIFY_URL"
        self._is_mail = url.lower().startswith("mailto")
        if not self._apprise().add(url):
            raise UsageError(
                f"{self._name} is none that Apprise knows. "
                "For e-mail, write mailtos://USER:PASSWORD@HOST?to=ADDRESS."
            )

    def send(self, lead: Lead, *, is_update: bool) -> None:
        url, texts = self._url, [_subject(lead, is_update), _body(lead)]
        if not self._is_mail:
            texts = [_CHAT_MARKUP.sub("\\g<0>\u200b", text) for text in texts]
        elif (
            lead.email and _PLAIN_ADDRESS.fullmatch(lead.email) and not re.search("[?&]reply=", url)
        ):
            url += f"{'&' if '?' in url else '?'}reply={quote(lead.email, safe='')}"
        result = self._apprise(url).notify(
            texts[1], texts[0], body_format="text", timeout=TIMEOUT_SECONDS
        )
        if not result:
            cause = " ".join(entry.message for entry in result.logs())
            raise DeliveryError(f"{self._name} did not take it. {shorten(cause, 200)}".strip())


def _subject(lead: Lead, is_update: bool) -> str:
    news = "Withdrawn" if lead.status == "withdrawn" else "Updated" if is_update else "New"
    who = ", ".join(filter(None, [lead.name, lead.email or lead.phone])) or "no contact details"
    # A mail reader would decode `=?` as the start of an encoded word.
    subject = f"{news} lead on {lead.site_name}: {who}".replace("=?", "= ?")
    return shorten(printable(subject), _SUBJECT_CHARACTERS)


def _body(lead: Lead) -> str:
    facts = {
        "Name": lead.name,
        "E-mail": lead.email,
        "Phone": lead.phone,
        "Asked for": "a booking" if lead.kind == "booking" else "a reply from a person",
        "Sent on to": lead.redirect_url,
        "When": f"{to_the_minute(lead.created_at)} UTC",
        "Conversation": lead.session_id,
        "Lead": lead.id,
    }
    lines = [f"{label}: {value}" for label, value in facts.items() if value]
    if lead.status == "withdrawn":
        lines.insert(0, "The visitor has withdrawn this request.\n")
    if lead.request:
        lines += ["", "The visitor wrote:", *(f"> {line}" for line in lead.request.splitlines())]
    return "\n".join(map(printable, lines))
