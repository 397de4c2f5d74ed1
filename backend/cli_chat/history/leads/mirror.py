"""The copy of the leads in Redis, through which machines share them.

It is one hash, so that Redis evicts all of it or none. Every write changes the hash's stamp. A
machine that knows the stamp is up to date; any other stamp means a write elsewhere, or a loss.
"""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cli_chat.history.leads.record import VERSION
from cli_chat.history.redis_client import RedisClient
from cli_chat.history.redis_url import RedisAddress

_KEYS = [f"cli-chat:leads:v{VERSION}"]
_STAMP = "return redis.call('HGET', KEYS[1], 'stamp') or ''"
_SCAN = "return redis.call('HSCAN', KEYS[1], ARGV[1], 'MATCH', 'lead:*', 'COUNT', 1000)"
# A value starts with its rank, in digits of a fixed width.
_PUT = """
for place = 2, #ARGV, 2 do
  local field, value = ARGV[place], ARGV[place + 1]
  local old = redis.call('HGET', KEYS[1], field)
  if not old or old:match('%d+') < value:match('%d+') then
    redis.call('HSET', KEYS[1], field, value)
  end
end
local before = redis.call('HGET', KEYS[1], 'stamp') or ''
redis.call('HSET', KEYS[1], 'stamp', ARGV[1])
return before
"""


class Entry(NamedTuple):
    id: str
    rank: str
    """Of two copies of a lead, the one with the higher rank wins."""
    record: str | None
    """The lead as JSON. None marks it as erased, so that no other copy brings it back."""


class Mirror:
    def __init__(self, address: RedisAddress) -> None:
        self._client = RedisClient(address)

    def stamp(self) -> str:
        """Return the stamp of the last write; empty if Redis has no leads."""
        return str(self._client.run(_STAMP, _KEYS).decode())

    def entries(self) -> Iterator[Entry]:
        cursor = None
        while cursor != b"0":
            cursor, flat = self._client.run(_SCAN, _KEYS, cursor or 0)
            for field, value in zip(flat[::2], flat[1::2], strict=True):
                rank, _, record = value.decode().partition(" ")
                yield Entry(field.decode().removeprefix("lead:"), rank, record or None)

    def put(self, entries: Iterable[tuple[str, str, str | None]]) -> tuple[str, str]:
        """Write those that outrank Redis's copies. Return the stamps before and after."""
        stamp = os.urandom(8).hex()
        pairs = ((f"lead:{id}", f"{rank} {record or ''}") for id, rank, record in entries)
        before = self._client.run(_PUT, _KEYS, stamp, *(part for pair in pairs for part in pair))
        return before.decode(), stamp

    def close(self) -> None:
        self._client.close()
