"""From stored attempts to what a report says of each test and signature."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from agonize.checks.judge import rare_collections
from agonize.history.standin import NOT_AGONES
from agonize.triage.database import excerpt_of, transaction
from agonize.triage.findings import (
    GATE,
    RERUN_SECONDS,
    STATES,
    FailingTest,
    Rate,
    ReportSection,
    Selection,
    Share,
    Sighting,
    Signature,
    State,
    TriageReport,
    Unread,
)
from agonize.triage.states import BOTH, PASSED, RunOutcome, judge_test, mark_of
from agonize.triage.store import AttemptGroup, AttemptsOfTest, StoredAttempts, StoredRun

_RECENT_RUNS = 20
_NEW_FOR = 7 * 86400  # seconds


@rare_collections()
def make_report(database: sqlite3.Connection, selection: Selection) -> TriageReport:
    with transaction(database):
        real, standin = (_section(database, selection, standin) for standin in (False, True))
    return TriageReport(selection=selection, real=real, standin=standin)


def describe_signatures(database: sqlite3.Connection, keys: Collection[int], standin: bool) -> list[Signature]:
    analysis = _Analysis(database, Selection(), standin, keys)
    return sorted(map(analysis.signature, analysis.totals.keys() & keys), key=_signature_rank)


def _section(database: sqlite3.Connection, selection: Selection, standin: bool) -> ReportSection | None:
    analysis = _Analysis(database, selection, standin)
    if not (runs := analysis.evidence.runs.values()):
        return None
    signatures = sorted(map(analysis.signature, analysis.totals), key=_signature_rank)
    tests = sorted(analysis.tests, key=lambda each: (each.state == "fixed", -each.cost, -each.failures))
    states = Counter(test.state for test in tests)
    rated_failures = sum(test.failures - test.unrated for test in tests)
    return ReportSection(
        caveat=NOT_AGONES if standin else None,
        runs=len(runs),
        unrated_runs=sum(not run.lists_passes for run in runs),
        days=dict(Counter(run.day for run in runs)),
        rate=_rate(rated_failures, analysis.rated_attempts),
        failures=sum(test.failures for test in tests),
        states={state: states[state] for state in STATES},
        causes=dict(sum((Counter(each.causes) for each in tests), Counter[str]()).most_common()),
        signatures=[each for each in signatures if any(share.test for share in each.tests)],
        tests=tests,
        package_failures=[each for each in signatures if not all(share.test for share in each.tests)],
        unread=[Unread(run.name, what) for run in reversed(runs) for what in run.unread],
    )


class _FailureTotals:
    """The failures of a test or of a signature, added up."""

    def __init__(self, one: AttemptGroup) -> None:
        self.first = self.last = one
        self.failures = self.unrated = 0
        self.seconds = 0.0
        self.days: defaultdict[str, int] = defaultdict(int)
        self.causes: Counter[str] = Counter()
        self.failed_under: defaultdict[int, int] = defaultdict(int)
        self.ran_under: set[int] = set()
        # Sets of runs, with a bit for each.
        self.runs_hit = self.rated_runs = 0

    def add(self, failed: AttemptGroup) -> None:
        run = failed.run
        self.failures += failed.failures
        self.seconds += failed.seconds
        self.days[run.day] += failed.failures
        self.runs_hit |= 1 << run.place
        self.failed_under[failed.label_set] += failed.failures
        if not run.lists_passes:
            self.unrated += failed.failures
        if failed.cause:
            self.causes[failed.cause] += failed.failures
        if run.place < self.first.run.place:
            self.first = failed
        if run.place > self.last.run.place:
            self.last = failed

    def fields(self, label_sets: Mapping[int, dict[str, str]]) -> dict[str, Any]:
        """Those of `Failures`."""
        return {
            "failures": self.failures,
            "unrated": self.unrated,
            "runs": self.runs_hit.bit_count(),
            "seconds": round(self.seconds, 2),
            "cost": round(self.seconds + RERUN_SECONDS * self.runs_hit.bit_count(), 2),
            "first": _sighting(self.first.run),
            "last": _sighting(self.last.run),
            "only_on": self._only_on(label_sets),
            "causes": dict(self.causes.most_common()),
        }

    def by_label(self, label_sets: Mapping[int, dict[str, str]]) -> dict[str, dict[str, int]]:
        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for label_set, failures in self.failed_under.items():
            for key, value in label_sets[label_set].items():
                counts[key][value] += failures
        return {key: dict(values.most_common()) for key, values in sorted(counts.items()) if not key.startswith(GATE)}

    def _only_on(self, label_sets: Mapping[int, dict[str, str]]) -> dict[str, str]:
        """The labels that every failure has, of which the same tests have also run with another value."""
        if self.failures == 1:
            return {}
        # Pastes do not say where a test has passed, so any other run will do for comparison.
        ran_under = label_sets.keys() if self.unrated == self.failures else self.ran_under
        return {
            key: value
            for key, value in label_sets[self.first.label_set].items()
            if all(label_sets[each].get(key) == value for each in self.failed_under)
            and any(label_sets[each].get(key, value) != value for each in ran_under)
        }


class _Analysis:
    def __init__(
        self, database: sqlite3.Connection, selection: Selection, standin: bool, only: Collection[int] | None = None
    ) -> None:
        self._database = database
        self._stored = {
            key: rest
            for key, *rest in database.execute(
                """SELECT id, signatures.signature, version, reason, issue
                    FROM signatures LEFT JOIN issues ON issues.signature = id"""
            )
        }
        self._shares: defaultdict[int, list[Share]] = defaultdict(list)
        self.evidence = StoredAttempts(database, selection, standin)
        self.totals: dict[int, _FailureTotals] = {}  # of each signature
        self.tests: list[FailingTest] = []
        self.rated_attempts = 0
        times = [run.time for run in self.evidence.runs.values()]
        # Without older runs, every signature would be new.
        self._new_since = times[-1] - _NEW_FOR if times and times[0] < times[-1] - _NEW_FOR else float("inf")
        for subject in self.evidence.subjects(only):
            self._take(subject)

    def signature(self, key: int) -> Signature:
        totals = self.totals[key]
        signature, version, reason, issue = self._stored[key]
        return Signature(
            **totals.fields(self.evidence.label_sets),
            signature=signature,
            version=version,
            reason=reason,
            issue=issue,
            new=totals.first.run.time >= self._new_since,
            rate=_rate((totals.runs_hit & totals.rated_runs).bit_count(), totals.rated_runs.bit_count())
            if totals.unrated < totals.failures
            else None,
            tests=sorted(self._shares[key], key=lambda each: -each.failures),
            labels=totals.by_label(self.evidence.label_sets),
            days=dict(sorted(totals.days.items())),
            excerpt=excerpt_of(self._database, totals.last.last_attempt),
        )

    def _take(self, subject: AttemptsOfTest) -> None:
        # A package is heard of only when it fails, so it has no rate.
        rated = [each for each in subject.attempts if each.run.lists_passes and subject.test]
        attempts = sum(each.passes + each.failures for each in rated)
        self.rated_attempts += attempts
        if not (failed := [each for each in subject.attempts if each.failures]):
            return
        own, signatures = _FailureTotals(failed[0]), Counter[int]()
        own.ran_under = {each.label_set for each in subject.attempts}
        for each in failed:
            own.add(each)
            if each.signature:
                signatures[each.signature] += each.failures
                if each.signature not in self.totals:
                    self.totals[each.signature] = _FailureTotals(each)
                self.totals[each.signature].add(each)
        state: State | None = None
        if subject.test:
            self.tests.append(self._failing_test(subject, own, signatures, attempts))
            state = self.tests[-1].state
        rated_runs = sum(1 << place for place in {each.run.place for each in rated})
        for key, failures in signatures.items():
            self._shares[key].append(Share(subject.test or None, subject.package, failures, state))
            self.totals[key].rated_runs |= rated_runs
            self.totals[key].ran_under |= own.ran_under

    def _failing_test(
        self, subject: AttemptsOfTest, own: _FailureTotals, signatures: Counter[int], attempts: int
    ) -> FailingTest:
        judgement = judge_test(_results(subject.attempts))
        label_sets = self.evidence.label_sets
        ran_under = [label_sets[each] for each in own.ran_under]
        return FailingTest(
            **own.fields(label_sets),
            test=subject.test,
            package=subject.package,
            state=judgement.state,
            why=judgement.why,
            judged_on=_differences(label_sets[judgement.label_set], ran_under) if judgement.label_set else {},
            recent=judgement.marks[-_RECENT_RUNS:],
            rate=_rate(own.failures - own.unrated, attempts) if own.unrated < own.failures else None,
            quarantined=bool(subject.attempts[-1].quarantined),
            signatures={self._stored[key][0]: failures for key, failures in signatures.most_common()},
        )


def _results(attempts: list[AttemptGroup]) -> list[tuple[int, RunOutcome]]:
    outcomes: dict[tuple[int, int], RunOutcome] = {}
    for each in attempts:
        run, passed, failures = each.run, each.passes > 0, each.failures
        if earlier := outcomes.get(key := (run.place, each.label_set)):
            passed, failures = passed or earlier.mark in (PASSED, BOTH), failures + earlier.failures
        outcomes[key] = RunOutcome(mark_of(passed, failures > 0, run.lists_passes), failures, run.time, run.commit)
    return [(label_set, outcome) for (_, label_set), outcome in outcomes.items()]


def _differences(labels: dict[str, str], others: list[dict[str, str]]) -> dict[str, str | None]:
    keys = sorted({key for other in others for key, _ in other.items() ^ labels.items()})
    return {key: labels.get(key) for key in keys}


def _rate(failed: int, of: int) -> Rate | None:
    return Rate(failed, of) if of else None


def _signature_rank(signature: Signature) -> tuple[bool, float, int, str]:
    fixed = all(share.state == "fixed" for share in signature.tests)
    return fixed, -signature.cost, -signature.failures, signature.signature


def _sighting(run: StoredRun) -> Sighting:
    return Sighting(run.day, run.name, run.commit)
