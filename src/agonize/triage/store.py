"""Writing to the database: a source at a time, whole or not at all."""

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct

from agonize.errors import BadInput
from agonize.triage import signatures
from agonize.triage.database import pack, transaction
from agonize.triage.records import AttemptRecord, Record, RecordCounts, SourceRecord

# A log may give any number for a time, and one that no date or sum can hold would spoil every later report.
_MOST_SECONDS = 1e10

# Empty text stands for null here, and numbers for booleans, because sqlite3 binds those several times faster.
_STAGING = (
    """CREATE TEMP TABLE IF NOT EXISTS staged
        (name, package, labels, outcome, parent, seconds, quarantined, cause, signature, reason, excerpt)""",
    "CREATE TEMP TABLE IF NOT EXISTS packed (place INTEGER PRIMARY KEY, packed)",
    "DELETE FROM staged",
    "DELETE FROM packed",
)

_COPY_NAMES = (
    "INSERT OR IGNORE INTO tests (name, package) SELECT name, package FROM staged",
    "INSERT OR IGNORE INTO label_sets (labels) SELECT DISTINCT labels FROM staged",
    """INSERT OR IGNORE INTO signatures (signature, version, reason, first_excerpt)
        SELECT signature, :version, reason, CAST(excerpt AS BLOB) FROM staged WHERE signature != ''""",
)
_COPY_ATTEMPTS = """
    INSERT INTO attempts (source, test, label_set, outcome, parent, seconds, quarantined, cause, signature, excerpt)
    SELECT ?, tests.id, label_sets.id, outcome, parent, seconds, quarantined, nullif(cause, ''), signatures.id, packed
    FROM staged CROSS JOIN tests USING (name, package) CROSS JOIN label_sets USING (labels)
        LEFT JOIN signatures USING (signature) LEFT JOIN packed ON packed.place = staged.rowid
    ORDER BY staged.rowid"""
_EXCERPTS = (
    "SELECT staged.rowid, CAST(excerpt AS BLOB), first_excerpt FROM staged CROSS JOIN signatures USING (signature)"
)


class Origin(Struct, kw_only=True):
    """What is known of a source from outside it."""

    name: str
    modified: float  # its time, unless it tells another
    when: float | None = None  # its time, whatever it tells
    commit: str | None = None
    labels: dict[str, str] = {}


class Added(NamedTuple):
    counts: RecordCounts
    already_as: str | None  # the name under which it had been added before


def add_source(database: sqlite3.Connection, records: Iterable[Record], origin: Origin) -> Added:
    counts = RecordCounts()
    # A temporary table is in a file of its own, so the long part holds neither a lock nor memory.
    with transaction(database):
        for statement in _STAGING:
            database.execute(statement)
        rows = _rows(counts.counting(records), origin.labels)
        database.executemany("INSERT INTO temp.staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    with transaction(database, writing=True):
        if (known := name_of_source(database, counts.source)) is not None:
            return Added(counts, known)
        for statement in _COPY_NAMES:
            database.execute(statement, {"version": signatures.VERSION})
        packed = ((place, pack(excerpt, first)) for place, excerpt, first in database.execute(_EXCERPTS))
        database.executemany("INSERT INTO temp.packed VALUES (?, ?)", packed)
        database.execute(_COPY_ATTEMPTS, [_insert_source(database, counts.source, origin)])
    return Added(counts, None)


def name_of_source(database: sqlite3.Connection, source: SourceRecord) -> str | None:
    """The one under which it was added, if it was."""
    found = database.execute("SELECT name FROM sources WHERE digest = ?", [source.digest]).fetchone()
    return found[0] if found else None


def link_issue(database: sqlite3.Connection, signature: str, issue: str | None) -> str:
    """None removes the link. Returns the signature's reason."""
    with transaction(database, writing=True):
        found = database.execute("SELECT id, reason FROM signatures WHERE signature = ?", [signature]).fetchone()
        if not found:
            raise BadInput(f"No failure has the signature {signature}. Copy one from `agonize triage report`.")
        database.execute("DELETE FROM issues WHERE signature = ?", [found[0]])
        if issue:
            database.execute("INSERT INTO issues VALUES (?, ?)", [found[0], issue])
    return str(found[1])


def _insert_source(database: sqlite3.Connection, source: SourceRecord, origin: Origin) -> int | None:
    times = (origin.when, source.when, origin.modified, time.time())
    when = next(each for each in times if each and 0 < each < _MOST_SECONDS)
    return database.execute(
        """INSERT INTO sources (digest, name, format, time, added, commit_id, standin, lists_passes, unread)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            *(source.digest, origin.name, source.format, when, time.time(), origin.commit),
            *(source.standin, source.lists_passes, json.dumps(source.unread)),
        ],
    ).lastrowid


def _rows(records: Iterable[Record], given_labels: dict[str, str]) -> Iterator[tuple[object, ...]]:
    @lru_cache
    def label_set(*own: tuple[str, str]) -> str:
        return json.dumps(dict(own) | given_labels, sort_keys=True)

    for each in records:
        if isinstance(each, SourceRecord):
            continue
        package, labels = _storable(each.package), label_set(*each.labels.items())
        seconds = each.seconds if 0 < each.seconds < _MOST_SECONDS else 0.0
        failure = (each.signature or "", _storable(each.reason or ""), _storable(each.excerpt))
        if isinstance(each, AttemptRecord):
            test, parent, quarantined = _storable(each.test), int(each.parent), int(each.quarantined)
            yield test, package, labels, each.outcome, parent, seconds, quarantined, each.cause or "", *failure
        else:
            yield "", package, labels, "failed", 0, seconds, 0, "", *failure


def _storable(text: str) -> str:
    """JSON can spell half of a character, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
