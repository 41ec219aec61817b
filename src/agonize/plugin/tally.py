"""Gathers the results of tests from whichever processes run them, and names their outcomes in the terminal."""

from typing import Any, cast

import pytest
from msgspec.structs import replace

from agonize.plugin.reports import attached, attached_result, reason_of, result_of
from agonize.report.summary import Result, as_regressed, broke_a_promise, combined, failure_rate
from agonize.run.run import Run

_LETTERS = {
    "inconclusive": "?",
    "known-fault": "k",
    "flaky": "f",
    "retried": "R",
    "repeated": ".",
    "quarantined": "q",
}


class Tally:
    NAME = "agonize-tally"

    def __init__(self, run: Run) -> None:
        self._run, self._results = run, run.results
        self._in_teardown: set[str] = set()

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._results[report.nodeid] = Result(
                id=report.nodeid,
                outcome="failed",
                collected=False,
                reason="cannot be collected",
                detail=report.longreprtext,
            )
        elif report.skipped:
            self._results[report.nodeid] = Result(id=report.nodeid, outcome="skipped", reason=reason_of(report))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if fault := attached(report, "fault_tried"):
            self._run.faults_tried.add(str(fault))
        if result := attached_result(report, "result"):
            if earlier := self._results.get(report.nodeid):
                before = earlier.attempts[: cast(int, attached(report, "earlier_attempts"))]
                result.attempts[:0] = as_regressed(before, result)
            self._results[report.nodeid] = result
            mark = self._in_teardown.add if attached(report, "status") == "judged" else self._in_teardown.discard
            mark(report.nodeid)
            if attached(report, "status") != "repeated":
                self._run.save_so_far()
        elif report.when not in ("setup", "call", "teardown"):  # its worker crashed
            self._results[report.nodeid] = self._after_crash(combined([result_of([report])]))

    def _after_crash(self, crash: Result) -> Result:
        earlier = self._results.get(crash.id)
        if earlier is None:
            return crash
        if crash.id in self._in_teardown:
            return earlier
        attempts = [*earlier.attempts, *crash.attempts]
        rate = earlier.failure_rate and failure_rate(attempts)
        return replace(earlier if broke_a_promise(earlier) else crash, attempts=attempts, failure_rate=rate)

    @pytest.hookimpl(tryfirst=True)
    def pytest_report_teststatus(self, report: pytest.TestReport) -> tuple[str, str, Any] | None:
        status = str(attached(report, "status"))
        if status == "judged":
            return "", "", ""
        if status not in _LETTERS:
            return None
        # One that fails the run belongs in pytest's list of failures, whose details only this category gets.
        category = "failed" if status == "flaky" and report.failed else status
        return category, _LETTERS[status], (status.upper().replace("-", " "), {"yellow": status != "repeated"})
