"""Upgrade version 1's keys in Redis. It can be interrupted, or run by several processes at once."""

from collections.abc import Iterator, Mapping, Sequence

import orjson

from cli_chat.history.base import Change
from cli_chat.history.old_server_state import OldRedisTables
from cli_chat.history.redis import VERSION, Shard, write_arguments
from cli_chat.history.redis_client import RedisClient
from cli_chat.history.summary import Summary
from cli_chat.history.version_1 import converted

_BATCH = 50

# From here on version 1 refuses the shard, and the empty field keeps its summaries in being.
_BEGIN = """
if redis.call('GET', KEYS[1]) ~= '1' then return end
redis.call('DEL', KEYS[3])
redis.call('HSET', KEYS[2], '', '')
redis.call('SET', KEYS[1], ARGV[1])
"""
_IDS = """
local cursor, flat = unpack(redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 500))
local ids = {}
for at = 1, #flat, 2 do ids[#ids + 1] = flat[at] end
return {cursor, ids}
"""
_READ = """
local found = {}
for at, id in ipairs(ARGV) do
  local turns = KEYS[at + 2]
  found[at] = {redis.call('HGET', KEYS[1], id), redis.call('ZSCORE', KEYS[2], id),
    redis.call('LRANGE', turns, 0, -1)}
end
return {redis.call('TIME')[1], found}
"""
_DELETE = "return redis.call('UNLINK', unpack(KEYS))"


def upgrade(client: RedisClient, shards: Sequence[Shard]) -> None:
    for shard in shards:
        client.run(_BEGIN, [shard.key(each) for each in ("version", "summaries", "index")], VERSION)
    server_state = OldRedisTables(client)
    ratings = server_state.read("ratings")
    for shard in shards:
        ids = sorted(set(_old_ids(client, shard)) - {""})
        for at in range(0, len(ids), _BATCH):
            batch = ids[at : at + _BATCH]
            if changes := list(_read(client, shard, batch, ratings)):
                stored = [change.summary.session_id for change in changes]
                version, _ = shard.run("upgrade write", stored, *write_arguments(changes))
                if version != 1:  # another process has finished this shard
                    break
            client.run(_DELETE, [shard.key("turns", id) for id in batch])
    server_state.drop("ratings")
    for shard in shards:
        client.run(_DELETE, [shard.key(each) for each in ("summaries", "expiry", "index")])


def _old_ids(client: RedisClient, shard: Shard) -> Iterator[str]:
    """Yield the ids that have a summary or turns, since Redis may have evicted either."""
    for ids in shard.scan("turns"):
        yield from ids
    cursor = None
    while cursor != b"0":
        cursor, found = client.run(_IDS, [shard.key("summaries")], cursor or 0)
        yield from map(bytes.decode, found)


def _read(
    client: RedisClient, shard: Shard, ids: Sequence[str], ratings: Mapping[str, str]
) -> Iterator[Change]:
    keys = [shard.key("summaries"), shard.key("expiry"), *(shard.key("turns", id) for id in ids)]
    now, found = client.run(_READ, keys, *ids)
    for id, (summary, deadline, records) in zip(ids, found, strict=True):
        ttl = deadline and float(deadline) / 1000 - int(now)
        if (summary or records) and (ttl is None or ttl > 0):
            old = Summary(**orjson.loads(summary)) if summary else Summary(id, "", "", "", 0, "")
            yield converted(old, records, ratings, ttl)
