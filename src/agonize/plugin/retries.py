"""Runs each test as often as the run asks, and hides no attempt. It takes the place of pytest's own protocol."""

import copy
from collections.abc import Callable, Generator
from functools import cached_property
from typing import Any

import pytest
from _pytest.runner import runtestprotocol
from msgspec.structs import replace

from agonize.plugin.origin import origin_of
from agonize.plugin.reports import attach, result_of, telling_report, without_pytest
from agonize.report.summary import Result, broke_a_promise, telling_attempt
from agonize.run.causes import cause_of
from agonize.run.retries import RetryPolicy

ATTEMPT = pytest.StashKey[int]()  # from 1

Reports = list[pytest.TestReport]


class Retries:
    NAME = "agonize-retries"

    def __init__(self, policy: Callable[[], RetryPolicy]) -> None:
        self._get_policy = policy
        # Of the test that is running: its earlier attempts, and what this one has reported.
        self._tried: list[Result] = []
        self._phases: Reports = []
        self._subtests: Reports = []

    @cached_property
    def _policy(self) -> RetryPolicy:
        return self._get_policy()

    @pytest.hookimpl(tryfirst=True)  # before any other plugin that would run a test again
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        tried = self._tried = []
        telling: Reports = []
        again = True
        while again:
            item.stash[ATTEMPT], self._phases, self._subtests = len(tried) + 1, [], []
            item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
            reports = runtestprotocol(item, log=False, nextitem=nextitem)
            tried.append(result_of([*self._subtests, *reports]))
            telling.append(telling_report(reports))
            result = self._policy.result_of(tried, final_failure=bool(self._subtests))
            # pytest has already counted a failed subtest, and nothing can take that back.
            stops = self._subtests or item.session.shouldstop or item.session.shouldfail
            if again := self._policy.goes_on(result) and not stops:
                reports = [_neither_pass_nor_failure(telling[-1], "retried" if tried[-1].went_wrong else "repeated")]
                _forget_the_attempt(item)
            else:
                self._settle(reports, telling[telling_attempt(tried)], result)
            _attach_latest(reports[-1], result)
            for report in reports:
                item.ihook.pytest_runtest_logreport(report=report)
            item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Generator[None, Any, Any]:
        report = yield
        if call.excinfo:
            attach(report, "cause", cause_of(without_pytest(call.excinfo.value)))
            attach(report, "origin", origin_of(item, call.excinfo.value))
        self._phases.append(report)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        so_far, told = result_of(self._phases), telling_report(self._phases)
        if broke_a_promise(so_far):  # told at once, in case the process does not live through the teardown
            word = _neither_pass_nor_failure(copy.copy(told), "judged")
            _attach_latest(word, self._policy.result_of([*self._tried, so_far], bool(self._subtests)))
            item.ihook.pytest_runtest_logreport(report=word)
        # pytest would replay a wider fixture's failure from its cache. Nor has it yet heard that it may have to stop.
        again = told.when == "setup" and (self._policy.settings.retries or self._policy.settings.repeat)
        if told.failed and (again or item.session.testsfailed + 1 == item.config.option.maxfail):
            item.session._setupstate.teardown_exact(None)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if isinstance(report, pytest.SubtestReport) and report.failed:
            self._subtests.append(report)

    def _settle(self, reports: Reports, telling: pytest.TestReport, result: Result) -> None:
        """Have the last attempt's reports say what became of the test, since pytest goes by those alone."""
        last, flaky = telling_report(reports), result.outcome == "flaky"
        if result.outcome in ("flaky", "inconclusive", "known-fault"):
            attach(last, "status", result.outcome)
            reports[-1].user_properties = [*last.user_properties, ("outcome", result.outcome)]
        if self._subtests or not (result.went_wrong or flaky):
            return
        vars(last).pop("wasxfail", None)
        if not result.excused and (result.went_wrong or self._policy.settings.fail_on_flaky):
            last.outcome, last.longrepr, last.sections = "failed", telling.longrepr or result.detail, telling.sections
            return
        for report in reports:
            if report is last and not flaky:
                attach(last, "status", "quarantined")
                last.outcome, last.wasxfail = "skipped", f"quarantined: {result.quarantine}"
            else:
                report.outcome, report.longrepr = "passed", None


def _attach_latest(report: pytest.TestReport, result: Result) -> None:
    """Without the earlier attempts, which have been sent: pytest keeps every report."""
    attach(report, "earlier_attempts", len(result.attempts) - 1)
    attach(report, "result", replace(result, attempts=result.attempts[-1:]))


def _neither_pass_nor_failure(report: pytest.TestReport, status: str) -> pytest.TestReport:
    """So that pytest counts each test once, and `-x` lets the next attempt run."""
    attach(report, "status", status)
    report.outcome = "rerun"  # type: ignore[assignment]
    return report


def _forget_the_attempt(item: pytest.Item) -> None:
    """pytest keeps an item's output, and the instance of its class, from one run of it to the next."""
    item._report_sections.clear()
    if getattr(item, "instance", None) is not None:
        vars(item).pop("_instance", None)
        vars(item)["_obj"] = None
