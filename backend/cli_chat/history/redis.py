"""Keep conversations in Redis. The operations that run inside Redis are in redis.lua."""

import math
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import orjson

from cli_chat.core.errors import HistoryError, NewerFormatError
from cli_chat.core.text import well_formed
from cli_chat.history.base import Change, Head, History, clamp_count, lists_of
from cli_chat.history.packing import dump_summary
from cli_chat.history.redis_client import RedisClient
from cli_chat.history.redis_lock import Ticket
from cli_chat.history.redis_risks import find_risks
from cli_chat.history.redis_url import RedisAddress
from cli_chat.history.summary import Summary

VERSION = 2

_SCRIPT = Path(__file__).with_suffix(".lua").read_text(encoding="utf-8")
# A script reaches one slot of a cluster, so each shard has lists and pieces of its own.
_CLUSTER_SHARDS = 16
_BATCH = 500
_MAX_TTL_SECONDS = 1e10
_LAST_CHARACTER = "\U0010ffff"
_LEASE_SECONDS = 4.0


class RedisHistory(History):
    def __init__(
        self,
        address: RedisAddress,
        ttl: float | None = None,
        *,
        lease_seconds: float = _LEASE_SECONDS,
        append_seconds: float = 6,
        upgrades: bool = True,
    ) -> None:
        """Set up the store. A write waits out a restart or a failover for `append_seconds`."""
        self.name = address.name
        self.ttl = ttl
        self._client = RedisClient(address)
        self._lease_seconds = lease_seconds
        self._append_seconds = append_seconds
        self._upgrades = upgrades
        tags = range(_CLUSTER_SHARDS) if address.is_cluster else ["main"]
        self._shards = [Shard(self._client, f"cli-chat:{{{tag}}}") for tag in tags]

    def join_queue(self, session_id: str, held: ExitStack) -> Iterator[str]:
        keys = [self._shard(session_id).key(kind, session_id) for kind in ("queue", "leases")]
        return Ticket(self._client, keys, self._lease_seconds).join(held)

    def read_heads(self, session_ids: Sequence[str], *, to_write: bool = False) -> dict[str, Head]:
        patience = {"retry_seconds": self._append_seconds} if to_write else {}
        return {
            id: Head(_load_summary(summary), revision.decode())
            for id, (revision, summary) in self._heads(session_ids, **patience)
            if revision
        }

    def read_page(self, lists: Sequence[str], low: str, high: str, limit: int) -> list[Summary]:
        page: list[Summary] = []
        while wanted := limit - len(page):
            ranges = [end for name in lists for end in (f"({name}\t{high}", f"[{name}\t{low}")]
            entries = self._entries("ZREVRANGEBYLEX", wanted, ranges)
            cursors = sorted((entry.partition("\t")[2] for entry in entries), reverse=True)[:wanted]
            page += self._summaries_at(cursors)
            if len(cursors) < wanted:
                break
            high = cursors[-1]
        return page

    def read_turn_summaries(self, session_ids: Sequence[str]) -> dict[str, list[bytes]]:
        found: dict[str, list[bytes]] = {}
        for shard, ids in self._by_shard(session_ids):
            stored = self._run(shard, "turns", ids, "summary", clamp_count(None))
            found.update(zip(ids, stored, strict=True))
        return found

    def read_records(self, session_id: str, last: int) -> list[bytes]:
        return list(self._run(self._shard(session_id), "turns", [session_id], "turn", last)[0])

    def read_pieces(self, session_id: str, digests: Collection[str]) -> dict[str, bytes]:
        found = self._run(self._shard(session_id), "pieces", [], *digests)
        return {digest: piece for digest, piece in zip(digests, found, strict=True) if piece}

    def write(self, changes: Sequence[Change]) -> list[bool]:
        by_id = {each.summary.session_id: each for each in changes}
        applied: dict[str, bool] = {}
        for shard, ids in self._by_shard(by_id):
            arguments = write_arguments([by_id[id] for id in ids])
            done = self._run(shard, "write", ids, *arguments, retry_seconds=self._append_seconds)
            applied.update(zip(ids, map(bool, done), strict=True))
        return [applied[id] for id in by_id]

    def delete(self, session_id: str) -> None:
        self._run(self._shard(session_id), "delete", [session_id], session_id)

    def session_ids(self, prefix: str, *, limit: int) -> list[str]:
        start = f"[id\t{well_formed(prefix)}"
        end, found = start + _LAST_CHARACTER, list[str]()
        while wanted := min(limit - len(found), _BATCH):
            entries = sorted(self._entries("ZRANGEBYLEX", wanted, [start, end]))[:wanted]
            ids = [entry.split("\t")[1] for entry in entries]
            found += sorted(id for id, (_, summary) in self._heads(ids) if summary)
            if len(entries) < wanted:
                break
            start = f"({entries[-1]}"
        return found

    def tidy(self) -> None:
        for shard in self._shards:
            while self._run(shard, "sweep", []):
                pass
            if not self._run(shard, "is_complete", []):
                for ids in shard.scan("conversation"):
                    self.write(
                        [Change(each, each.summary) for each in self.read_heads(ids).values()]
                    )
                self._run(shard, "mark_complete", [])

    def scrub(self, *, if_quick: bool = False) -> None:
        """Do nothing, since Redis rewrites its own files."""

    def check(self) -> None:
        for shard in self._shards:
            self._run(shard, "check", [])

    def risks(self) -> list[str]:
        return find_risks(self._client, [shard.key("version") for shard in self._shards], self.ttl)

    def close(self) -> None:
        self._client.close()

    def _entries(self, command: str, limit: int, ranges: Sequence[str]) -> Iterator[str]:
        for shard in self._shards:
            yield from map(bytes.decode, self._run(shard, "entries", [], command, limit, *ranges))

    def _heads(self, session_ids: Iterable[str], **options: float) -> Iterator[tuple[str, Any]]:
        for shard, ids in self._by_shard(session_ids):
            yield from zip(ids, self._run(shard, "heads", ids, *ids, **options), strict=True)

    def _summaries_at(self, cursors: Sequence[str]) -> Iterator[Summary]:
        """Yield the summary at each cursor, or an empty one if Redis evicted the conversation."""
        times = {id: time for time, id in (cursor.split(" ", 1) for cursor in cursors)}
        heads = dict(self._heads(times))
        for id, time in times.items():
            revision, stored = heads[id]
            if revision:
                # A turn may have come since the list was read, and the cursor must not move.
                summary = _load_summary(stored)
                summary.last_message_at = time
                yield summary
            elif stored:  # the name of its site's list
                yield Summary(id, stored.decode().partition("/")[0], time, time, 0, "")

    def _run(
        self, shard: "Shard", operation: str, ids: Sequence[str], *given: object, **options: float
    ) -> Any:
        while True:
            version, result = shard.run(operation, ids, *given, **options)
            if version == VERSION:
                return result
            if version > VERSION:
                raise NewerFormatError(f"The history in {self.name}", version)
            if not self._upgrades:
                raise HistoryError(
                    f"{self.name} has an earlier format. Run cli-session list first."
                )
            from cli_chat.history.redis_upgrade import upgrade

            upgrade(self._client, self._shards)

    def _shard(self, session_id: str) -> "Shard":
        return self._shards[zlib.crc32(session_id.encode()) % len(self._shards)]

    def _by_shard(self, session_ids: Iterable[str]) -> Iterable[tuple["Shard", list[str]]]:
        groups: dict[Shard, list[str]] = {}
        for id in session_ids:
            groups.setdefault(self._shard(id), []).append(id)
        return groups.items()


class Shard:
    """The keys that share a slot of a cluster, so that one script can change them together."""

    def __init__(self, client: RedisClient, prefix: str) -> None:
        self._client = client
        self._prefix = prefix
        self._keys = [self.key(name) for name in ("version", "lists", "pieces", "summaries")]

    def key(self, *names: str) -> str:
        return ":".join([self._prefix, *names])

    def run(self, operation: str, ids: Sequence[str], *arguments: object, **options: float) -> Any:
        """Run an operation of redis.lua. Return the stored format's version, and the result."""
        keys = [*self._keys, *(self.key("conversation", id) for id in ids)]
        return self._client.run(_SCRIPT, keys, VERSION, operation, *arguments, **options)

    def scan(self, kind: str) -> Iterator[list[str]]:
        """Yield the ids that have a key of that kind, in batches."""
        script = "return redis.call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', ARGV[3])"
        start, cursor = self.key(kind, ""), b"0"
        while True:
            cursor, keys = self._client.run(script, self._keys[:1], cursor, f"{start}*", _BATCH)
            yield [key.decode().removeprefix(start) for key in keys]
            if cursor == b"0":
                return


def write_arguments(changes: Sequence[Change]) -> list[object]:
    """Return the changes as the operation `write` of redis.lua takes them."""
    pieces = {k: v for change in changes for turn in change.turns for k, v in turn.pieces.items()}
    arguments: list[object] = [len(pieces), *_flat(pieces)]
    for change in changes:
        new, fields = change.summary, _fields(change)
        ttl = math.ceil(min(change.ttl, _MAX_TTL_SECONDS) * 1000) if change.ttl else -1
        header = {
            "id": new.session_id,
            "expected": change.expected,
            "revision": change.revision,
            "turns": new.turn_count,
            "cursor": new.cursor,
            "lists": lists_of(new),
            "pieces": {str(each.summary.number): " ".join(each.pieces) for each in change.turns},
            "ttl": ttl if change.turns or change.base is None else "unchanged",
            "fields": len(fields),
        }
        arguments += [orjson.dumps(header), *_flat(fields)]
    return arguments


def _fields(change: Change) -> dict[str, object]:
    new = change.summary
    if not new.turn_count:  # only listed, as a conversation that is missing
        return {}
    facts = new.session_id, new.site_name, new.created_at, new.last_message_at, new.turn_count
    summary = orjson.dumps([*facts, new.first_query, new.flags])
    fields: dict[str, object] = {
        "revision": change.revision,
        "summary": summary,
        "turns": new.turn_count,
    }
    for turn in change.turns:
        fields[f"summary{turn.summary.number}"] = dump_summary(turn.summary)
        fields[f"turn{turn.summary.number}"] = turn.record
    if change.rated:
        fields[f"summary{change.rated.number}"] = dump_summary(change.rated)
    return fields


def _flat(mapping: dict[str, Any]) -> Iterator[object]:
    return (each for pair in mapping.items() for each in pair)


def _load_summary(stored: bytes) -> Summary:
    return Summary(*orjson.loads(stored))
