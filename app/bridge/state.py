"""What the bridge remembers, in one SQLite file: its place in Orthanc's log, and its queue.

The file holds Orthanc's identifiers, times and our own messages, and no DICOM attribute. Each
method is one transaction, so a crash at any moment leaves a state to go on from.
"""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout
from pydantic import BaseModel

from deglare.app.bridge.errors import StateError

APPLICATION_ID = int.from_bytes(b"dglb")
FORMAT_VERSION = 1
SCHEMA = f"""
PRAGMA journal_mode = WAL;
BEGIN;
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE position (
    since TEXT,  -- the bridge answers for what Orthanc received from this time on
    cursor TEXT  -- JSON; NULL until the bridge has joined the log
);
INSERT INTO position VALUES (NULL, NULL);
CREATE TABLE searches (
    series TEXT PRIMARY KEY,
    since REAL NOT NULL  -- the series is wanted if it was updated from this Unix time on
);
CREATE TABLE queue (
    instance TEXT PRIMARY KEY,
    attempts INTEGER NOT NULL DEFAULT 0,
    due REAL,    -- Unix time of the next attempt; NULL after a lasting fault
    tried REAL,  -- Unix time of the last attempt
    cause TEXT   -- why the last attempt failed
);
CREATE INDEX queue_by_due ON queue (due);
COMMIT;
"""


class Cursor(BaseModel, frozen=True):
    """A place in Orthanc's change log."""

    head: int
    time: datetime  # no change after the head is older than this
    recent: dict[int, str]  # a fingerprint of each change just before the head, by its number


class Search(NamedTuple):
    series: str
    since: float


class Task(NamedTuple):
    instance: str
    attempts: int


class Fault(BaseModel):
    instance: str
    time: datetime
    attempts: int
    cause: str


class Status(BaseModel):
    since: datetime | None
    last_change: int | None
    waiting: int
    series_to_search: int
    faults: int


class State:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @property
    def since(self) -> datetime | None:
        (since,) = self._database.execute("SELECT since FROM position").fetchone()
        return datetime.fromisoformat(since) if since else None

    @property
    def cursor(self) -> Cursor | None:
        (cursor,) = self._database.execute("SELECT cursor FROM position").fetchone()
        return Cursor.model_validate_json(cursor) if cursor else None

    def start_from(self, since: datetime) -> None:
        self._write("UPDATE position SET since = ?, cursor = NULL", since.isoformat())

    def advance(
        self, cursor: Cursor, *, instances: Iterable[str] = (), searches: Iterable[Search] = ()
    ) -> None:
        """Move the cursor, and take on the work that it passes."""
        with self._database as database:
            database.execute("UPDATE position SET cursor = ?", [cursor.model_dump_json()])
            database.executemany(
                "INSERT INTO searches VALUES (?, ?)"
                " ON CONFLICT (series) DO UPDATE SET since = min(since, excluded.since)",
                searches,
            )
            self._enqueue(instances)

    def next_search(self) -> Search | None:
        rows = self._database.execute("SELECT * FROM searches ORDER BY rowid DESC LIMIT 1")
        return next((Search(*row) for row in rows), None)

    def finish_search(self, series: str, instances: Iterable[str]) -> None:
        with self._database as database:
            database.execute("DELETE FROM searches WHERE series = ?", [series])
            # Unlike a new arrival, finding an instance again is no reason to forget its failures.
            database.executemany(
                "INSERT OR IGNORE INTO queue (instance, due) VALUES (?, 0)", zip(instances)
            )

    def due(self, limit: int) -> list[Task]:
        rows = self._database.execute(
            "SELECT instance, attempts FROM queue WHERE due <= ? ORDER BY due, rowid LIMIT ?",
            [time.time(), limit],
        )
        return [Task(*row) for row in rows]

    def begin(self, instance: str, *, retry_in: float) -> None:
        """Count an attempt as failed beforehand, so that a file cannot crash us for ever."""
        now = time.time()
        self._write(
            "UPDATE queue SET attempts = attempts + 1, tried = ?, due = ?, cause = ?"
            " WHERE instance = ?",
            now,
            now + retry_in,
            "The bridge stopped while it worked on this instance.",
            instance,
        )

    def finish(self, instance: str) -> None:
        self._write("DELETE FROM queue WHERE instance = ?", instance)

    def postpone(self, instance: str, cause: str, *, seconds: float) -> None:
        due = time.time() + seconds
        self._write("UPDATE queue SET cause = ?, due = ? WHERE instance = ?", cause, due, instance)

    def give_up(self, instance: str, cause: str | None = None) -> None:
        """Record a lasting fault. Without a cause, that of the last attempt stands."""
        self._write(
            "UPDATE queue SET cause = coalesce(?, cause), due = NULL WHERE instance = ?",
            cause,
            instance,
        )

    def faults(self) -> list[Fault]:
        rows = self._database.execute(
            "SELECT instance, tried, attempts, cause FROM queue WHERE due IS NULL ORDER BY tried"
        )
        return [
            Fault(
                instance=instance,
                time=datetime.fromtimestamp(int(tried), UTC),
                attempts=attempts,
                cause=cause,
            )
            for instance, tried, attempts, cause in rows
        ]

    def retry(self, instances: Iterable[str]) -> None:
        with self._database:
            self._enqueue(instances)

    def dismiss(self, instances: Iterable[str]) -> None:
        with self._database as database:
            database.executemany("DELETE FROM queue WHERE instance = ?", zip(instances))

    def status(self) -> Status:
        waiting, faults, series = self._database.execute(
            "SELECT count(due), count(*) - count(due), (SELECT count(*) FROM searches) FROM queue"
        ).fetchone()
        cursor = self.cursor
        return Status(
            since=self.since,
            last_change=cursor.head if cursor else None,
            waiting=waiting,
            series_to_search=series,
            faults=faults,
        )

    def _enqueue(self, instances: Iterable[str]) -> None:
        self._database.executemany(
            "REPLACE INTO queue (instance, due) VALUES (?, 0)", zip(instances)
        )

    def _write(self, statement: str, *values: object) -> None:
        with self._database as database:
            database.execute(statement, values)


@contextmanager
def own_state(path: Path) -> Iterator[State]:
    """Open or create the state for a bridge, and keep other bridges out of it."""
    path = path.resolve()
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(f"{path}.lock", mode=0o600).acquire(blocking=False)
        except Timeout:
            raise StateError(
                f"Another bridge is using {path}. Stop it, or give this one its own --state."
            ) from None
    with lock:
        with _explained(path):
            path.touch(mode=0o600)
            with closing(sqlite3.connect(path)) as database:
                if not database.execute("SELECT name FROM sqlite_master").fetchall():
                    database.executescript(SCHEMA)
        with open_state(path) as state:
            yield state


@contextmanager
def open_state(path: Path) -> Iterator[State]:
    """Open an existing state, which a running bridge may be using too."""
    if not path.exists():
        raise StateError(f"{path} does not exist. Give the --state that the bridge runs with.")
    with _explained(path), closing(sqlite3.connect(path, timeout=60)) as database:
        application, version = database.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID:
            raise StateError(f"{path} is not a bridge's state file. Give another --state.")
        if version > FORMAT_VERSION:
            raise StateError(f"{path} was written by a newer deglare. Upgrade this one.")
        # A power cut can undo the last transactions. That only repeats work, which is harmless.
        database.execute("PRAGMA synchronous = NORMAL")
        yield State(database)


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.DatabaseError) as error:
        raise StateError(
            f"The state file {path} cannot be used: {error}. If it is damaged, move it away and"
            " start with --since; nothing will be stored twice."
        ) from None
