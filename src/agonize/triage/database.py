"""The database's tables, the packing of its excerpts, and opening one of any earlier release."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from agonize.errors import BadInput

APPLICATION_ID = int.from_bytes(b"agtr")

# A database's version is the number of these that it has had. Never edit one: append another.
MIGRATIONS: list[tuple[str, ...]] = [
    (
        """CREATE TABLE sources (
            id INTEGER PRIMARY KEY,
            digest TEXT NOT NULL UNIQUE,
            name TEXT NOT NULL,
            format TEXT NOT NULL,
            time REAL NOT NULL, -- of the run, in seconds since 1970
            added REAL NOT NULL,
            commit_id TEXT,
            standin INTEGER NOT NULL,
            lists_passes INTEGER NOT NULL,
            unread TEXT NOT NULL -- a JSON list
        )""",
        """CREATE TABLE tests (
            id INTEGER PRIMARY KEY,
            name TEXT NOT NULL, -- empty for the package itself
            package TEXT NOT NULL,
            UNIQUE (name, package)
        )""",
        """CREATE TABLE label_sets (
            id INTEGER PRIMARY KEY,
            labels TEXT NOT NULL UNIQUE -- a JSON object with sorted keys
        )""",
        """CREATE TABLE signatures (
            id INTEGER PRIMARY KEY,
            signature TEXT NOT NULL UNIQUE,
            version INTEGER NOT NULL,
            reason TEXT NOT NULL,
            first_excerpt BLOB NOT NULL -- never changed, since the others are packed against it
        )""",
        """CREATE TABLE attempts (
            id INTEGER PRIMARY KEY, -- in the order of their source
            source INTEGER NOT NULL REFERENCES sources,
            test INTEGER NOT NULL REFERENCES tests,
            label_set INTEGER NOT NULL REFERENCES label_sets,
            outcome TEXT NOT NULL,
            parent INTEGER NOT NULL,
            seconds REAL NOT NULL,
            quarantined INTEGER NOT NULL,
            cause TEXT,
            signature INTEGER REFERENCES signatures,
            excerpt BLOB -- UTF-8, raw deflate with the signature's first excerpt as the dictionary
        )""",
        "CREATE TABLE issues (signature INTEGER PRIMARY KEY REFERENCES signatures, issue TEXT NOT NULL)",
    ),
    (
        """CREATE TABLE files ( -- all that were found to be of one run
            digest TEXT PRIMARY KEY,
            source INTEGER NOT NULL REFERENCES sources,
            failures INTEGER NOT NULL, -- a checksum
            facts TEXT NOT NULL -- a JSON object
        )""",
        "CREATE INDEX files_by_failures ON files (failures)",
    ),
]

_PATIENCE = 120  # seconds to wait for another process, which holds its lock only to copy or to count

_RAW = -zlib.MAX_WBITS
_MEMORY_LEVEL = 4  # setting up the default's tables takes longer than packing an excerpt


@contextmanager
def opened(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    try:
        if create:
            path.parent.mkdir(parents=True, exist_ok=True)
        elif not path.exists():
            raise _missing(path)
    except OSError as error:
        raise BadInput(f"Cannot use {path} as a triage database: {error.filename}: {error.strerror}.") from None
    # Even a reader opens it for writing: it may have to undo what a killed writer began.
    address = f"{path.absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    try:
        with closing(sqlite3.connect(address, _PATIENCE, isolation_level=None, uri=True)) as database:
            with transaction(database):
                version = _version(database, path)
            if not version and not create:
                raise _missing(path)
            if version < len(MIGRATIONS):
                _migrate(database, path)
            yield database
    except sqlite3.Error as error:
        raise BadInput(f"Cannot use {path} as a triage database: {error}.") from error


@contextmanager
def transaction(database: sqlite3.Connection, *, writing: bool = False) -> Iterator[None]:
    """A writer locks at once, because SQLite does not wait for a lock that is asked for halfway."""
    database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
    with database:
        yield


def _migrate(database: sqlite3.Connection, path: Path) -> None:
    with transaction(database, writing=True):
        # Asked again, since another process may have had the lock first.
        for migration in MIGRATIONS[_version(database, path) :]:
            for statement in migration:
                database.execute(statement)
        database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _version(database: sqlite3.Connection, path: Path) -> int:
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if application != APPLICATION_ID and (application or version or tables):
        raise BadInput(f"{path} is another program's database, not a triage database. Name another with --db.")
    if version > len(MIGRATIONS):
        raise BadInput(
            f"{path} has schema version {version}, and this agonize knows only up to {len(MIGRATIONS)}. "
            "Upgrade agonize, or name another database with --db."
        )
    return int(version)


def _missing(path: Path) -> BadInput:
    return BadInput(f"There is no triage database at {path}. Make it with `agonize triage add PATH`, or give --db.")


def pack(excerpt: bytes, first: bytes) -> bytes:
    """A failure's unmasked lines are kept as their difference from the first with that signature."""
    packer = zlib.compressobj(wbits=_RAW, memLevel=_MEMORY_LEVEL, zdict=first)
    return packer.compress(excerpt) + packer.flush()


def excerpt_of(database: sqlite3.Connection, attempt: int) -> str:
    query = """SELECT excerpt, first_excerpt FROM attempts JOIN signatures ON signatures.id = attempts.signature
        WHERE attempts.id = ?"""
    packed, first = database.execute(query, [attempt]).fetchone()
    return zlib.decompressobj(_RAW, first).decompress(packed).decode()
