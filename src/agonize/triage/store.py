"""Writing a source to the database, whole or not at all, and reading the attempts back, a test at a time."""

import json
import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from agonize.errors import BadInput
from agonize.triage import signatures
from agonize.triage.database import pack, transaction
from agonize.triage.findings import GATE, Selection
from agonize.triage.records import MOST_SECONDS, AttemptRecord, Record, RecordCounts, SourceRecord
from agonize.triage.twins import Facts, note_file, stored_run

Row = tuple[object, ...]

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
_ATTEMPTS = """
    SELECT name, package, source, label_set, signature, cause, sum(outcome = 'passed'), sum(outcome = 'failed'),
        total(seconds), max(quarantined), max(attempts.id), parent
    FROM attempts CROSS JOIN tests ON tests.id = test
    WHERE (outcome = 'passed' OR outcome = 'failed' AND NOT parent)
        AND source IN (SELECT value FROM json_each(:sources))
        AND label_set IN (SELECT value FROM json_each(:label_sets))
        AND (:signatures IS NULL OR name IN (
            SELECT name FROM attempts JOIN tests ON tests.id = test
            WHERE signature IN (SELECT value FROM json_each(:signatures))))
    GROUP BY name, package, source, label_set, outcome, parent, signature, cause
    ORDER BY name"""


class Origin(Struct, kw_only=True):
    """What is known of a source from outside it."""

    name: str
    modified: float  # its time, unless it tells another
    when: float | None = None  # its time, whatever it tells
    commit: str | None = None
    labels: dict[str, str] = {}


def add_source(database: sqlite3.Connection, records: Iterable[Record], origin: Origin) -> str | None:
    counts = RecordCounts()
    return add_rows(database, rows_of(counts.counting(records), origin.labels), counts, origin)


def add_rows(database: sqlite3.Connection, rows: Iterable[Row], counts: RecordCounts, origin: Origin) -> str | None:
    """Returns its earlier name, if it was there already. `counts` need be whole only once the rows have been taken."""
    # A temporary table is in a file of its own, so the long part holds neither a lock nor memory.
    with transaction(database):
        for statement in _STAGING:
            database.execute(statement)
        database.executemany("INSERT INTO temp.staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    facts = Facts.of(counts, _given(origin, counts.source))
    with transaction(database, writing=True):
        if known := stored_run(database, counts, facts):
            note_file(database, known[0], counts, facts)
            return known[1]
        for statement in _COPY_NAMES:
            database.execute(statement, {"version": signatures.VERSION})
        packed = ((place, pack(excerpt, first)) for place, excerpt, first in database.execute(_EXCERPTS))
        database.executemany("INSERT INTO temp.packed VALUES (?, ?)", packed)
        database.execute(_COPY_ATTEMPTS, [source := _insert_source(database, counts.source, origin)])
        note_file(database, source, counts, facts)
    return None


def name_of_source(database: sqlite3.Connection, counts: RecordCounts) -> str | None:
    """The one under which its run was added, if it was."""
    known = stored_run(database, counts, Facts.of(counts, {}))
    return known[1] if known else None


def _given(origin: Origin, source: SourceRecord) -> dict[str, str]:
    """No label has `=` in its name."""
    when = origin.when or source.when
    given = origin.labels | {"=commit": (origin.commit or "")[:7], "=day": str(when // 86400) if when else ""}
    return {_storable(key): _storable(value) for key, value in given.items() if value}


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
    when = next(each for each in times if each and 0 < each < MOST_SECONDS)
    return database.execute(
        """INSERT INTO sources (digest, name, format, time, added, commit_id, standin, lists_passes, unread)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        [
            *(source.digest, origin.name, source.format, when, time.time(), origin.commit),
            *(source.standin, source.lists_passes, json.dumps(source.unread)),
        ],
    ).lastrowid


def rows_of(records: Iterable[Record], given_labels: dict[str, str]) -> Iterator[Row]:
    @lru_cache
    def label_set(*own: tuple[str, str]) -> str:
        return json.dumps(dict(own) | given_labels, sort_keys=True)

    for each in records:
        if isinstance(each, SourceRecord):
            continue
        package, labels = _storable(each.package), label_set(*each.labels.items())
        seconds = each.seconds if 0 < each.seconds < MOST_SECONDS else 0.0
        failure = (each.signature or "", _storable(each.reason or ""), _storable(each.excerpt))
        if isinstance(each, AttemptRecord):
            test, parent, quarantined = _storable(each.test), int(each.parent), int(each.quarantined)
            yield test, package, labels, each.outcome, parent, seconds, quarantined, each.cause or "", *failure
        else:
            yield "", package, labels, "failed", 0, seconds, 0, "", *failure


def _storable(text: str) -> str:
    """JSON can spell half of a character, which UTF-8 cannot."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


class StoredRun(Struct, gc=False):
    place: int  # in the order of time
    name: str
    time: float
    day: str
    commit: str | None
    lists_passes: bool
    unread: list[str]


class AttemptGroup(Struct, gc=False):
    """The attempts of one test in one run that ended in the same way."""

    run: StoredRun
    label_set: int
    signature: int | None
    cause: str | None
    passes: int
    failures: int
    seconds: float
    quarantined: bool
    last_attempt: int
    parent: bool


class AttemptsOfTest(NamedTuple):
    test: str  # empty for the package itself
    package: str
    attempts: list[AttemptGroup]  # in the order of time


class StoredAttempts:
    """Of the real runs or of the stand-in's, never both."""

    def __init__(self, database: sqlite3.Connection, selection: Selection, standin: bool) -> None:
        self._database = database
        every_set = (
            (key, _gate_by_gate(json.loads(text)))
            for key, text in database.execute("SELECT id, labels FROM label_sets")
        )
        asked = _gate_by_gate(selection.labels)
        wanted = {key: labels for key, labels in every_set if asked.items() <= labels.items()}
        used: defaultdict[int, list[int]] = defaultdict(list)
        for source, label_set in database.execute("SELECT DISTINCT source, label_set FROM attempts"):
            used[source] += [label_set] * (label_set in wanted)
        self.runs: dict[int, StoredRun] = {}
        for key, name, when, commit, lists_passes, unread in database.execute(
            "SELECT id, name, time, commit_id, lists_passes, unread FROM sources WHERE standin = ? ORDER BY time, id",
            [standin],
        ):
            day = datetime.fromtimestamp(when, UTC).date().isoformat()
            if used[key] and day >= (selection.since or ""):
                self.runs[key] = StoredRun(
                    len(self.runs), name, when, day, commit, bool(lists_passes), json.loads(unread)
                )
        self.label_sets: dict[int, dict[str, str]] = {key: wanted[key] for run in self.runs for key in used[run]}

    def subjects(self, signatures: Collection[int] | None = None) -> Iterator[AttemptsOfTest]:
        """Every leaf test and failed package, or at least those that have had one of these signatures."""
        if not self.runs:
            return
        chosen = {
            "sources": json.dumps(list(self.runs)),
            "label_sets": json.dumps(list(self.label_sets)),
            "signatures": None if signatures is None else json.dumps(list(signatures)),
        }
        for test, rows in groupby(self._database.execute(_ATTEMPTS, chosen), itemgetter(0)):
            packages: defaultdict[str, list[AttemptGroup]] = defaultdict(list)
            for row in rows:
                packages[row[1]].append(AttemptGroup(self.runs[row[2]], *row[3:]))
            # A paste or a cut log often lacks the package, which is no riddle if only one has such a test.
            if test and "" in packages and len(packages) == 2:
                packages[max(packages)] += packages.pop("")
            for package, attempts in packages.items():
                # A parent is a test of its own only if it has failed of its own.
                counts = any(each.failures for each in attempts)
                own = (each for each in attempts if counts or not each.parent)
                yield AttemptsOfTest(test, package, sorted(own, key=lambda each: each.run.place))


def _gate_by_gate(labels: dict[str, str]) -> dict[str, str]:
    """So that a report can name the one gate that differs, out of twenty."""
    gates = [each.partition("=") for each in labels.get("gates", "").split(",")]
    if not all(value for _, _, value in gates):
        return labels
    others = {key: value for key, value in labels.items() if key != "gates"}
    return others | {GATE + name: value for name, _, value in gates}
