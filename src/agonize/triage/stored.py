"""Reading the stored attempts back, a test at a time."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from msgspec import Struct

from agonize.triage.findings import GATE, Selection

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
        for key, name, time, commit, lists_passes, unread in database.execute(
            "SELECT id, name, time, commit_id, lists_passes, unread FROM sources WHERE standin = ? ORDER BY time, id",
            [standin],
        ):
            day = datetime.fromtimestamp(time, UTC).date().isoformat()
            if used[key] and day >= (selection.since or ""):
                self.runs[key] = StoredRun(
                    len(self.runs), name, time, day, commit, bool(lists_passes), json.loads(unread)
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
