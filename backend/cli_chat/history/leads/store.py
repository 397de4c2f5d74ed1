"""Leads in a SQLite file, which is mirrored in Redis when that holds the conversations.

With its default settings Redis loses its latest writes when it is killed, and it may evict. So a
lead always reaches this machine's disk first, and `sync` restores whatever Redis has lost.
"""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any

import orjson

from cli_chat.core.clock import timestamp
from cli_chat.core.decoding import convert_stored, parse_json
from cli_chat.core.errors import HistoryError, NewerFormatError, describe
from cli_chat.core.files import PRIVATE_FILE, digest
from cli_chat.core.settings import Settings
from cli_chat.core.text import well_formed
from cli_chat.history.leads.record import VERSION, Lead, Status
from cli_chat.history.redis_url import parse_redis_url

if TYPE_CHECKING:
    from cli_chat.history.leads.mirror import Mirror

_log = logging.getLogger(__name__)

_BUSY_SECONDS = 10
_PUSH_BATCH = 500
_NEEDS_SCRUB = "REPLACE INTO marks VALUES ('erased', hex(randomblob(8)))"
_SCHEMA = (
    """CREATE TABLE leads (
        id TEXT PRIMARY KEY,
        rank TEXT NOT NULL,
        record TEXT,
        is_mirrored INTEGER NOT NULL,
        site_name TEXT AS (json_extract(record, '$.site_name')),
        session_id TEXT AS (json_extract(record, '$.session_id')),
        created_at TEXT AS (json_extract(record, '$.created_at')),
        status TEXT AS (json_extract(record, '$.status')),
        expires_at REAL AS (json_extract(record, '$.expires_at')),
        is_undelivered INTEGER AS (
            json_extract(record, '$.delivered') = 0 AND json_extract(record, '$.status') != 'done'
        )
    )""",
    "CREATE INDEX by_site ON leads (site_name, created_at)",
    "CREATE INDEX by_status ON leads (site_name, status, created_at)",
    "CREATE INDEX by_time ON leads (created_at)",
    "CREATE INDEX by_session ON leads (session_id)",
    "CREATE INDEX by_expiry ON leads (expires_at) WHERE expires_at IS NOT NULL",
    "CREATE INDEX undelivered ON leads (site_name) WHERE is_undelivered",
    "CREATE INDEX not_mirrored ON leads (id) WHERE NOT is_mirrored",
    "CREATE TABLE marks (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    f"PRAGMA user_version = {VERSION}",
)


class LeadStore:
    """Safe to share among threads and processes. Reads see Redis as of the last `sync`."""

    def __init__(self, settings: Settings) -> None:
        self.ttl = settings.number("CLI_CHAT_HISTORY_TTL", 0) or None
        self._workspace = settings.workspace
        self._mirror: Mirror | None = None
        name = "leads"
        if url := settings.get("REDIS_URL"):
            from cli_chat.history.leads import mirror

            address = parse_redis_url(url)
            self._mirror, name = mirror.Mirror(address), f"leads-{digest(address.name)}"
        self._path = self._workspace.data / f"{name}.sqlite3"

    def find(
        self,
        *,
        site_name: str | None = None,
        since: datetime | None = None,
        before: datetime | None = None,
        visitors_only: bool = False,
        status: Status | None = None,
        limit: int | None = None,
    ) -> list[Lead]:
        """Return the leads that were made in that time, newest first."""
        return self._leads(
            f"""{"" if site_name is None else "site_name = :site AND"}
            {"" if status is None else "status = :status AND"}
            {"json_extract(record, '$.source') = 'visitor' AND" if visitors_only else ""}
            created_at >= :since AND created_at < :before ORDER BY created_at DESC LIMIT :limit""",
            status=status,
            limit=-1 if limit is None else limit,
            site=site_name and well_formed(site_name),
            since=timestamp(since) if since else "",
            before=timestamp(before) if before else "~",
        )

    def of_conversation(self, session_id: str) -> list[Lead]:
        """Return a conversation's leads, oldest first."""
        return self._leads("session_id = :id ORDER BY created_at", id=session_id)

    def starting_with(self, prefix: str) -> list[Lead]:
        return self._leads("id BETWEEN :id AND :id || char(0x10ffff)", id=well_formed(prefix))

    def due(self, site_name: str, receiver: str) -> list[Lead]:
        """Return the site's leads that should be sent to that receiver now, oldest first."""
        return self._leads(
            """is_undelivered AND site_name = :site
            AND (json_type(record, :due) IS NULL OR json_extract(record, :due) <= :now)
            ORDER BY +created_at""",
            site=site_name,
            due=f'$.deliveries."{receiver}".due_at',
            now=time.time(),
        )

    def past_their_time(self) -> list[Lead]:
        """Return the leads that may expire. An undelivered one never does."""
        return self._leads("expires_at <= :now AND is_undelivered IS NOT 1", now=time.time())

    def save(self, lead: Lead) -> None:
        """Write a lead to disk, in the place of any with its id."""
        with self._writing() as database:
            _put(database, lead.id, lead)
        self.try_to_sync()

    def add_missing(self, leads: Iterable[Lead], *, even_if_erased: bool = False) -> None:
        with self._writing() as database:
            for lead in leads:
                known = database.execute("SELECT record FROM leads WHERE id = ?", [lead.id])
                if (row := known.fetchone()) is None or (even_if_erased and row[0] is None):
                    _put(database, lead.id, lead)
        self.try_to_sync()

    def update(self, id: str, change: Callable[[Lead], Lead]) -> Lead | None:
        """Change a lead with no other writer between. Return it if it exists and has changed."""
        with self._writing() as database:
            rows = database.execute("SELECT record FROM leads WHERE id = ?", [id]).fetchall()
            old = next((self._read(record) for (record,) in rows if record), None)
            if old is None or (new := change(old)) == old:
                return None
            _put(database, id, new)
        self.try_to_sync()
        return new

    def erase(self, leads: Iterable[Lead]) -> None:
        """Remove all but their ids, here and at the next sync in Redis. `scrub` ends the job."""
        if ids := [lead.id for lead in leads]:
            with self._writing() as database:
                for id in ids:
                    _put(database, id, None)
                database.execute(_NEEDS_SCRUB)
            self.try_to_sync()

    def scrub(self) -> None:
        """Rewrite the file after an erasure, since SQLite can leave copies of moved rows."""
        if mark := self.mark("erased"):
            with self._connect() as database:
                database.execute("VACUUM")
            # A rewrite that fails stays due, and so does one for an erasure made meanwhile.
            with self._writing() as database:
                database.execute("DELETE FROM marks WHERE name = 'erased' AND value = ?", [mark])

    def mark(self, name: str) -> str:
        """Return a note that this file keeps about itself; empty if there is none."""
        rows = self._query("SELECT value FROM marks WHERE name = :name", name=name)
        return rows[0][0] if rows else ""

    def set_mark(self, name: str, value: str) -> None:
        with self._writing() as database:
            database.execute("REPLACE INTO marks VALUES (?, ?)", [name, value])

    def sync(self) -> None:
        """Take in what other machines wrote, and give Redis what it lacks."""
        if self._mirror is None:
            return
        if (stamp := self._mirror.stamp()) != self.mark("stamp"):
            self._pull(self._mirror, stamp)
        while self._push(self._mirror):
            pass

    def try_to_sync(self) -> None:
        """Sync unless Redis is down. The next sync makes up for it."""
        try:
            self.sync()
        except HistoryError as error:
            _log.debug("The leads were not synced: %s", error)

    def close(self) -> None:
        if self._mirror:
            self._mirror.close()

    def _pull(self, mirror: "Mirror", stamp: str) -> None:
        theirs = {entry.id: entry for entry in mirror.entries()}
        with self._writing() as database:
            ours = dict(database.execute("SELECT id, rank FROM leads"))
            newer = [each for each in theirs.values() if each.rank > ours.get(each.id, "")]
            lost = [[id] for id, rank in ours.items() if id not in theirs or theirs[id].rank < rank]
            database.executemany("REPLACE INTO leads VALUES (?, ?, ?, TRUE)", newer)
            database.executemany("UPDATE leads SET is_mirrored = FALSE WHERE id = ?", lost)
            database.execute("REPLACE INTO marks VALUES ('stamp', ?)", [stamp])
            if any(each.record is None and each.id in ours for each in newer):
                database.execute(_NEEDS_SCRUB)

    def _push(self, mirror: "Mirror") -> bool:
        query = f"SELECT id, rank, record FROM leads WHERE NOT is_mirrored LIMIT {_PUSH_BATCH}"
        if not (rows := self._query(query)):
            return False
        before, after = mirror.put(rows)
        with self._writing() as database:
            database.executemany(
                "UPDATE leads SET is_mirrored = TRUE WHERE id = ? AND rank = ?",
                [row[:2] for row in rows],
            )
            # Unless the stamp before this write was known, the next sync compares everything.
            stamp = after if before == self._stamp_in(database) else "unknown"
            database.execute("REPLACE INTO marks VALUES ('stamp', ?)", [stamp])
        return True

    def _stamp_in(self, database: sqlite3.Connection) -> str:
        return str(dict(database.execute("SELECT * FROM marks")).get("stamp", ""))

    def _leads(self, condition: str, **values: object) -> list[Lead]:
        query = f"SELECT record FROM leads WHERE record IS NOT NULL AND {condition}"
        return [self._read(record) for (record,) in self._query(query, **values)]

    def _read(self, record: str) -> Lead:
        where = f"A lead in {self._path}"
        return convert_stored(parse_json(record, where), Lead, where, version=VERSION)

    def _query(self, query: str, **values: object) -> list[Any]:
        if not self._path.exists():
            return []
        with self._connect() as database:
            return database.execute(query, values).fetchall() if self._is_made(database) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connect() as database, database:
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            if not self._is_made(database):
                with suppress(OSError):  # FAT and some network file systems have no modes
                    self._path.chmod(PRIVATE_FILE)
                for statement in _SCHEMA:
                    database.execute(statement)
            yield database

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._path.exists():
                self._workspace.folder()
            with closing(sqlite3.connect(self._path, timeout=_BUSY_SECONDS)) as database:
                yield database
        except (sqlite3.Error, OSError) as error:
            cause = describe(error) if isinstance(error, OSError) else error
            raise HistoryError(
                f"Cannot use {self._path}: {cause}. Check that its disk is writable and not full. "
                "If it is damaged, move it away: the leads are then read from the conversations."
            ) from error

    def _is_made(self, database: sqlite3.Connection) -> bool:
        [(version,)] = database.execute("PRAGMA user_version")
        if version > VERSION:
            raise NewerFormatError(self._path, version)
        return bool(version)


def _put(database: sqlite3.Connection, id: str, lead: Lead | None) -> None:
    """Write a lead with a rank above the old one's.

    The rank counts erasures and restorations, then revisions, then time. So an erasure beats any
    copy, and a visitor's correction beats a note on delivery that another machine made later.
    """
    [(old,)] = database.execute("SELECT coalesce(max(rank), 0) FROM leads WHERE id = ?", [id])
    rank = str(old).zfill(32)
    erasures = int(rank[:6])
    erasures += erasures % 2 != (lead is None)
    moment = max(time.time_ns(), int(rank[12:]) + 1)
    rank = f"{erasures:06}{lead.revision if lead else 0:06}{moment:020}"
    record = lead and orjson.dumps(lead).decode()
    database.execute("REPLACE INTO leads VALUES (?, ?, ?, FALSE)", [id, rank, record])
