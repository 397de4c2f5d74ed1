"""A first come, first served lock in Redis, whose dead holders and waiters lapse."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cli_chat.core.errors import HistoryError
from cli_chat.history.redis_client import RedisClient, RefusedError

_log = logging.getLogger(__name__)

LEASE_SECONDS = 4.0
_POLL_SECONDS = 0.01

# Join the queue or stay in it, drop those whose lease has lapsed, and count those ahead.
_RENEW = """
local queue, leases, ticket, lease = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', leases, now + lease, ticket)
local ahead, place = 0, nil
for _, each in ipairs(redis.call('LRANGE', queue, 0, -1)) do
  if each == ticket then
    place = ahead
  elseif tonumber(redis.call('ZSCORE', leases, each) or 0) > now then
    ahead = ahead + 1
  else
    redis.call('LREM', queue, 0, each)
    redis.call('ZREM', leases, each)
  end
end
if not place then redis.call('RPUSH', queue, ticket) end
redis.call('PEXPIRE', queue, lease)
redis.call('PEXPIRE', leases, lease)
return place or ahead
"""
_LEAVE = """
redis.call('LREM', KEYS[1], 0, ARGV[1])
redis.call('ZREM', KEYS[2], ARGV[1])
"""


class Ticket:
    """One comer's place in a conversation's queue."""

    def __init__(self, client: RedisClient, keys: list[str], lease_seconds: float) -> None:
        self._client = client
        self._keys = keys
        self._lease_seconds = lease_seconds
        self._id = os.urandom(8).hex()
        self._done = threading.Event()

    @contextmanager
    def held(self) -> Iterator[None]:
        try:
            while ahead := self._renew():
                time.sleep(min(_POLL_SECONDS * ahead, self._lease_seconds / 5))
        except RefusedError as error:
            # A full or read-only Redis should not cost the answer; storing it will name the cause.
            _log.debug("Going on without a lock: %s", error)
        except KeyboardInterrupt:
            self._leave()
            raise
        keeper = threading.Thread(target=self._keep, name="redis-lease", daemon=True)
        try:
            keeper.start()
            yield
        finally:
            self._done.set()
            # The keeper leaves the queue, so that no late renewal puts the ticket back. If Redis
            # is silent we do not wait for it: the lease will lapse.
            with suppress(RuntimeError):
                keeper.join(timeout=1)

    def _keep(self) -> None:
        while not self._done.wait(self._lease_seconds / 5):
            try:
                self._renew()
            except HistoryError as error:
                _log.debug("The lock was not renewed: %s", error)
        self._leave()

    def _renew(self) -> int:
        return int(self._client.run(_RENEW, self._keys, self._id, int(self._lease_seconds * 1000)))

    def _leave(self) -> None:
        with suppress(HistoryError):
            self._client.run(_LEAVE, self._keys, self._id, patience=0)
