"""Made-up runs for the tests of the store and its reports."""

from itertools import count

from agonize.triage.analysis import make_report
from agonize.triage.database import opened
from agonize.triage.findings import Selection
from agonize.triage.records import AttemptRecord, SourceRecord
from agonize.triage.store import Origin, add_source

DAY = 86400
NEW_YEAR = 1767225600  # 2026-01-01


def passed(test="TestA", **fields):
    return AttemptRecord(test=test, outcome="passed", **fields)


def failed(test="TestA", signature="s1", **fields):
    return AttemptRecord(test=test, outcome="failed", signature=signature, **{"reason": f"why {signature}"} | fields)


class Runs:
    """Each is a day after the last, unless it says otherwise."""

    def __init__(self, path):
        self.path = path
        self._numbers = count()

    def add(self, *records, commit=None, labels=None, name=None, **source):
        number = next(self._numbers)
        whole = SourceRecord(**{"format": "go-test", "digest": str(number), "when": NEW_YEAR + number * DAY} | source)
        origin = Origin(name=name or f"run-{number}", modified=NEW_YEAR, commit=commit, labels=labels or {})
        with opened(self.path, create=True) as database:
            return add_source(database, [*records, whole], origin)

    def report(self, **selection):
        with opened(self.path) as database:
            return make_report(database, Selection(**selection))
