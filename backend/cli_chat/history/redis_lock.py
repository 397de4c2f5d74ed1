"""A first come, first served lock in Redis, which lapses when its holder stops renewing it."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress

from cli_chat.core.errors import HistoryError
from cli_chat.history.lock_holder import process_tag
from cli_chat.history.redis_client import CommandError, RedisClient

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.01

# Join the queue or stay in it, drop those whose lease has lapsed, and list those ahead.
_RENEW = """
local queue, leases, ticket, lease = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call('ZADD', leases, now + lease, ticket)
local ahead, queued = {}, false
for _, each in ipairs(redis.call('LRANGE', queue, 0, -1)) do
  if each == ticket then
    queued = true
  elseif tonumber(redis.call('ZSCORE', leases, each) or 0) > now then
    if not queued then ahead[#ahead + 1] = each end
  else
    redis.call('LREM', queue, 0, each)
    redis.call('ZREM', leases, each)
  end
end
if not queued then redis.call('RPUSH', queue, ticket) end
redis.call('PEXPIRE', queue, lease)
redis.call('PEXPIRE', leases, lease)
return ahead
"""
_LEAVE = """
redis.call('LREM', KEYS[1], 0, ARGV[1])
redis.call('ZREM', KEYS[2], ARGV[1])
"""


class Ticket:
    """One caller's place in a conversation's queue."""

    def __init__(self, client: RedisClient, keys: list[str], lease_seconds: float) -> None:
        self._client = client
        self._keys = keys
        self._lease_seconds = lease_seconds
        self._id = f"{os.urandom(8).hex()}-{process_tag()}"
        self._done = threading.Event()

    def join(self, held: ExitStack) -> Iterator[str]:
        try:
            while ahead := self._renew():
                yield ahead[0].decode(errors="replace")
                time.sleep(min(_POLL_SECONDS * len(ahead), self._lease_seconds / 5))
        except CommandError as error:
            # A full or read-only Redis should not cost the answer; storing it will name the cause.
            _log.debug("Going on without a lock: %s", error)
        except (KeyboardInterrupt, GeneratorExit):
            self._leave()
            raise
        renewer = threading.Thread(target=self._keep_alive, name="redis-lease", daemon=True)
        held.callback(self._release, renewer)
        renewer.start()

    def _release(self, renewer: threading.Thread) -> None:
        self._done.set()
        # The renewer leaves the queue, so that no late renewal puts the ticket back. If Redis
        # is silent we do not wait for it: the lease will lapse.
        with suppress(RuntimeError):
            renewer.join(timeout=1)

    def _keep_alive(self) -> None:
        while not self._done.wait(self._lease_seconds / 5):
            try:
                self._renew()
            except HistoryError as error:
                _log.debug("The lock was not renewed: %s", error)
        self._leave()

    def _renew(self) -> list[bytes]:
        lease_ms = int(self._lease_seconds * 1000)
        return list(self._client.run(_RENEW, self._keys, self._id, lease_ms))

    def _leave(self) -> None:
        with suppress(HistoryError):
            self._client.run(_LEAVE, self._keys, self._id, retry_seconds=0)
