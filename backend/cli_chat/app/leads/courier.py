"""Deliver a site's leads to each of its receivers, at least once."""

import logging
import threading
import time
from dataclasses import replace
from functools import partial

from cli_chat.app.leads import tidy_leads
from cli_chat.app.leads.receivers import TIMEOUT_SECONDS, DeliveryError, Receiver, receivers_of
from cli_chat.chat.service import Service
from cli_chat.core.errors import CliChatError
from cli_chat.history.leads.record import Delivery, Lead

_POLL_SECONDS = 1
_CLAIM_SECONDS = TIMEOUT_SECONDS + 10
"""After this long, another worker takes over from one that died while it was sending."""
_MAX_PAUSE_SECONDS = 3_600
_MAX_REQUESTED_PAUSE_SECONDS = 86_400
_MAX_ATTEMPTS = 84
"""With pauses that double up to an hour, they last three days."""
_CLOSE_SECONDS = 10

_log = logging.getLogger("cli_chat.server")


class Courier:
    """Runs a thread for each receiver, so that one that hangs delays no other.

    One more thread keeps the leads in step with Redis, even where there is no receiver.
    """

    def __init__(self, service: Service, site_name: str) -> None:
        self._service, self._site_name, self._store = service, site_name, service.leads
        self._receivers = receivers_of(service.settings)
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=[receiver], name="leads", daemon=True)
            for receiver in (None, *self._receivers)
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join(_CLOSE_SECONDS)

    def _run(self, receiver: Receiver | None) -> None:
        has_failed = False
        while not self._closing.wait(_POLL_SECONDS):
            try:
                if receiver:
                    self._deliver_due(receiver)
                else:
                    tidy_leads(self._service)
                has_failed = False
            except Exception as error:  # the thread must outlive whatever goes wrong
                if not has_failed:
                    is_known = isinstance(error, CliChatError)
                    _log.warning("Leads wait for the store. %s", error, exc_info=not is_known)
                has_failed = True

    def _deliver_due(self, receiver: Receiver) -> None:
        for due in self._store.due(self._site_name, receiver.key):
            if self._closing.is_set():
                return
            self._store.try_to_sync()
            if lead := self._store.update(due.id, partial(_claimed, receiver.key)):
                outcome = self._attempt(receiver, lead)
                self._store.try_to_sync()
                self._store.update(lead.id, partial(self._settled, receiver.key, lead, outcome))

    def _attempt(self, receiver: Receiver, lead: Lead) -> Delivery:
        delivery = lead.deliveries[receiver.key]
        try:
            receiver.send(lead, is_update=delivery.received > 0)
        except DeliveryError as error:
            cause = self._service.settings.redact(str(error))
            if error.is_final or delivery.attempts >= _MAX_ATTEMPTS:
                _log.warning("%s is undelivered, and is not sent again. %s", lead.id, cause)
                return replace(delivery, due_at=None, error=cause)
            pause = min(2 ** (delivery.attempts - 1), _MAX_PAUSE_SECONDS)
            pause = max(pause, min(error.wait or 0, _MAX_REQUESTED_PAUSE_SECONDS))
            _log.warning("%s is sent again in %d s. %s", lead.id, pause, cause)
            return replace(delivery, due_at=time.time() + pause, error=cause)
        return Delivery(lead.revision, due_at=None)

    def _settled(self, key: str, sent: Lead, outcome: Delivery, lead: Lead) -> Lead:
        """Return the lead with the outcome of sending it, which it may have changed during."""
        if lead.revision != sent.revision:
            outcome = Delivery(outcome.received)
        known = lead.deliveries | {key: outcome}
        deliveries = {each.key: known.get(each.key, Delivery()) for each in self._receivers}
        delivered = all(each.received == lead.revision for each in deliveries.values())
        return replace(lead, deliveries=deliveries, delivered=delivered)


def _claimed(key: str, lead: Lead) -> Lead:
    """Return the lead as taken for an attempt; unchanged if another worker was first."""
    delivery, now = lead.deliveries.get(key, Delivery()), time.time()
    if not lead.is_undelivered or delivery.due_at is None or delivery.due_at > now:
        return lead
    taken = replace(delivery, attempts=delivery.attempts + 1, due_at=now + _CLAIM_SECONDS)
    return replace(lead, deliveries=lead.deliveries | {key: taken})
