"""Opening a SQLite store: whose file it is, its schema, its journal, and one connection shared by threads."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from skymarshal.checkpoint.errors import Misconfigured, NewerFormat, StoreUnavailable

APPLICATION_ID = 0x534B594D  # "SKYM"
BUSY_SECONDS = 30

# A file's user_version counts the steps that it has had. Add steps; never change one.
MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE records (
            pk TEXT NOT NULL, sk TEXT NOT NULL, expires INTEGER NOT NULL, at TEXT, stamp TEXT, status TEXT,
            created TEXT, head BLOB NOT NULL, body BLOB NOT NULL, PRIMARY KEY (pk, sk))""",
        "CREATE INDEX by_time ON records (pk, at) WHERE at IS NOT NULL",
        "CREATE INDEX by_status ON records (status, created) WHERE created IS NOT NULL",
        "CREATE INDEX by_age ON records (created) WHERE created IS NOT NULL",
        "CREATE TABLE payloads (key TEXT NOT NULL PRIMARY KEY, expires INTEGER NOT NULL, body BLOB NOT NULL)",
        f"PRAGMA application_id = {APPLICATION_ID}",
    ),
)


class Database:
    """`with database as connection:` gives one thread the connection, and names the file in any error."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._mutex = threading.RLock()
        self._connection: sqlite3.Connection | None = _open(path)
        self._inherited: list[sqlite3.Connection | None] = []
        self._pid = os.getpid()
        self._syncing = True

    def __enter__(self) -> sqlite3.Connection:
        if self._pid != os.getpid():  # a connection must be neither used nor closed across a fork
            self._inherited.append(self._connection)
            self._mutex, self._connection, self._pid = threading.RLock(), None, os.getpid()
        self._mutex.acquire()
        try:
            if self._connection is None:
                self._connection, self._syncing = _open(self.path), True
        except BaseException:
            self._mutex.release()
            raise
        return self._connection

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._mutex.release()
        if isinstance(error, sqlite3.DatabaseError):
            raise StoreUnavailable(f"The store at {self.path} cannot be used: {error}.") from error

    def sync_commits(self, connection: sqlite3.Connection, sync: bool) -> None:
        """An unsynced commit is in the log at once, and reaches the disk with the next synced one."""
        if sync != self._syncing:
            connection.execute("PRAGMA synchronous = FULL" if sync else "PRAGMA synchronous = NORMAL")
            self._syncing = sync

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self as connection:
            self.sync_commits(connection, True)
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield connection

    def close(self) -> None:
        with self._mutex:
            if self._connection and self._pid == os.getpid():
                self._connection.close()
                self._connection = None


def _open(path: Path) -> sqlite3.Connection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            # Look before writing, and read-only: closing a writable connection would fold the log into the file.
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True, timeout=BUSY_SECONDS)) as reader:
                _schema_version(reader, path)
        connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        _use_write_ahead_log(connection)
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync alone does not reach the disk
        _migrate(connection, path)
    except (OSError, sqlite3.DatabaseError) as error:
        kind = StoreUnavailable if _is_busy(error) else Misconfigured
        raise kind(f"Cannot open {path} as a checkpoint store: {error}.") from error
    return connection


def _schema_version(connection: sqlite3.Connection, path: Path) -> int:
    version, owner, tables = connection.execute(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if owner == APPLICATION_ID or not tables:
        if version > len(MIGRATIONS):
            raise NewerFormat(
                f"{path} was written by a newer SkyMarshal (schema {version}; this one knows {len(MIGRATIONS)}). "
                "Upgrade to open it."
            )
        return int(version)
    raise Misconfigured(f"{path} is another program's database. Give the checkpoint store a file of its own.")


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock by itself, so processes that create a file together must."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if not _is_busy(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _migrate(connection: sqlite3.Connection, path: Path) -> None:
    if _schema_version(connection, path) == len(MIGRATIONS):
        return
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        for step in MIGRATIONS[_schema_version(connection, path) :]:  # read again: another process may have won
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
