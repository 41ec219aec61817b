"""The results of one run of a package, which only its end makes clear: who is a parent, and whom a crash took."""

from collections.abc import Iterator
from typing import Literal

from agonize.triage.readers.go.explanation import Explanation, explain, explain_exit, explain_specs
from agonize.triage.readers.go.lines import Ending
from agonize.triage.readers.go.output import Output
from agonize.triage.readers.go.printing import NEVER_ENDED, Printing
from agonize.triage.readers.go.stacks import Crash
from agonize.triage.readers.reading import Backlog
from agonize.triage.records import AttemptRecord, PackageFailure

# Tuples, since a backlog stores them fastest: test, package, ending, seconds, labels, reason, excerpt, certain.
_Draft = tuple[str, str, Ending, float, dict[str, str], str, str, bool]

_UNFINISHED = ("running", "paused", "cut")
_MOST_KEPT = 100_000
_LONGEST_NAME = 2000


class PackageResults:
    """gotestsum and JUnit put several packages in one, and `go test` names its one only at the end."""

    def __init__(self, printing: Printing) -> None:
        self.printing = printing
        self._around = printing.around
        self._begin()

    def _begin(self) -> None:
        self._drafts: Backlog[_Draft] = Backlog()
        self._count = 0
        self._parents: dict[tuple[str, str], bool] = {}  # whether a test below it failed
        self._failed: set[str] = set()  # packages with a failed test
        self._unfinished: dict[str, dict[str, Ending]] = {}
        self._last_failure = (0, "")
        self._panicked: dict[int, Crash] = {}
        self._broken: dict[str, tuple[Explanation, float, dict[str, str]]] = {}
        self.crashes: dict[str, Crash] = {}

    @property
    def is_full(self) -> bool:
        return len(self._parents) + 10 * (len(self._broken) + len(self._failed) + len(self._panicked)) > _MOST_KEPT

    def add(self, test: str, package: str, ending: Ending, seconds: float, output: Output | None = None) -> None:
        test, failed = test[:_LONGEST_NAME], ending not in ("passed", "skipped")
        self._count += 1
        ancestor = test
        while "/" in ancestor:
            ancestor = ancestor.rpartition("/")[0]
            self._parents[package, ancestor] = failed or self._parents.get((package, ancestor), False)
        why = Explanation("", "")
        if failed:
            self._failed.add(package)
            why = self._explain(test, package, ending, output or Output(self._around))
        else:
            self._around.sightings.take(test)
        if output and output.crash:
            self.note_crash(package, output.crash)
        whys = (failed and output and explain_specs(test, output)) or [why]
        self._count += len(whys) - 1
        for each in whys:
            self._drafts.append((test, package, ending, seconds / len(whys), self.printing.context.labels, *each))

    def _explain(self, test: str, package: str, ending: Ending, output: Output) -> Explanation:
        why = explain(test, output, self._around)
        if ending == "failed":
            if not self._last_failure[1].startswith(f"{test}/"):
                self._last_failure = (self._count, test)
            return why._replace(certain=why.certain and not (output.crash and not output.assertion))
        unfinished = self._unfinished.setdefault(package, {})
        if len(unfinished) < _MOST_KEPT:
            unfinished[test] = ending
        if why.certain:
            return why
        exited = ending == "running" and explain_exit(test, output)
        return exited or Explanation(f"{NEVER_ENDED} (in {test})", why.excerpt)

    def note_crash(self, package: str, crash: Crash) -> None:
        self.crashes[package] = crash
        number, test = self._last_failure
        if test and not crash.is_timeout and (crash.was_recovered or crash.test == test.partition("/")[0]):
            self._panicked[number] = crash

    def fail_package(self, package: str, why: Explanation, seconds: float = 0.0) -> None:
        """It counts only if no test's failure accounts for it."""
        self._broken[package] = (why, seconds, self.printing.context.labels)

    def has_failure(self, package: str) -> bool:
        return package in self._failed

    def settle(self, named: str = "") -> None:
        """Give the printing its records, and begin anew. `named` is the package of those that came without one."""
        self._add_the_hung()
        for attempt in self._attempts(named):
            self.printing.keep(attempt)
        self._keep_package_failures(named)
        self._begin()

    def _attempts(self, named: str) -> Iterator[AttemptRecord]:
        victims = {package: self._first_victim(package) for package in self._unfinished}
        for number, draft in enumerate(self._drafts.drain(), 1):
            test, package, ending, seconds, labels, reason, excerpt, certain = draft
            below = self._parents.get((package, test))
            outcome: Literal["passed", "failed", "skipped"] = "failed"
            if ending == "passed" or ending == "skipped":
                outcome = ending
            attempt = AttemptRecord(
                test=test, package=package or named, outcome=outcome, seconds=seconds, labels=labels
            )
            attempt.parent = below is not None if outcome != "failed" else bool(below) and not certain
            if outcome == "failed" and not attempt.parent:
                crash = self.crashes.get(package) if ending in _UNFINISHED else self._panicked.get(number)
                if crash and (ending in _UNFINISHED or not certain):
                    blamed = test if ending == "failed" or self._hung(test, ending, crash) else victims[package]
                    reason, excerpt = crash.reason(blamed), crash.excerpt
                attempt = attempt.failing(reason, excerpt)
            yield attempt

    def _add_the_hung(self) -> None:
        """Without -v, only the time-out's own list names them."""
        for package, crash in self.crashes.items():
            known = set(self._unfinished.get(package, ()))
            for test in crash.running if not known else ():
                self.add(test, package, "running", 0.0)

    @staticmethod
    def _hung(test: str, ending: Ending, crash: Crash) -> bool:
        return crash.is_timeout and (test in crash.running if crash.running else ending != "paused")

    def _first_victim(self, package: str) -> str:
        """The test to name for those that a crash only kept from ending."""
        crash, unfinished = self.crashes.get(package), self._unfinished[package]
        running = (crash and crash.running) or [test for test, ending in unfinished.items() if ending != "paused"]
        return min((test for test in running if not self._parents.get((package, test))), default="")

    def _keep_package_failures(self, named: str) -> None:
        for package, (why, seconds, labels) in self._broken.items():
            if package in self._failed:
                continue
            crash = self.crashes.get(package)
            reason, excerpt = (crash.reason(""), crash.excerpt) if crash else why[:2]
            self.printing.keep(PackageFailure.of(package or named, reason, excerpt, labels, seconds))
