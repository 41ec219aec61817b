"""Between pytest's reports and a test's result. xdist carries a report's further attributes to the controller."""

import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec
import pytest

from agonize.errors import Unsupported
from agonize.history.redact import redact
from agonize.report.summary import Cause, Origin, Outcome, Result
from agonize.run.causes import OutOfTime

_Ending = TypeVar("_Ending", bound=BaseException | None)
# Their names add nothing to their messages.
_OUR_ERRORS = re.compile(r"^(Failed|agonize\.[\w.]+): ")


def without_pytest(error: _Ending) -> _Ending | Exception:
    """pytest's own outcomes as the errors that a run knows."""
    if isinstance(error, pytest.skip.Exception):
        return Unsupported(str(error))
    plain_failure = isinstance(error, pytest.fail.Exception) and not isinstance(error, OutOfTime)
    return AssertionError(str(error)) if plain_failure else error


def attach(report: pytest.TestReport, name: str, value: object) -> None:
    setattr(report, f"agonize_{name}", redact(msgspec.to_builtins(value)))


def attached(report: pytest.TestReport, name: str) -> object:
    return getattr(report, f"agonize_{name}", None)


def attached_result(report: pytest.TestReport, name: str) -> Result | None:
    """`judged` is what the harness found of one attempt, and `result` is the test's so far."""
    found = attached(report, name)
    return msgspec.convert(found, Result) if found else None


def result_of(reports: Sequence[pytest.TestReport]) -> Result:
    """Of one attempt, from the reports of its phases and subtests."""
    judged = next(filter(None, (attached_result(report, "judged") for report in reports)), None)
    result = judged or Result(id=reports[0].nodeid)
    result.seconds = round(sum(each.duration for each in reports if not isinstance(each, pytest.SubtestReport)), 3)
    report = telling_report(reports)
    if report.passed:
        result.detail = ""
        return result
    result.outcome = _outcome(report)
    result.reason = reason_of(report)
    result.detail = "\n".join([report.longreprtext, *(text for _, text in report.get_sections("agonize"))])
    if report.failed:
        plain = msgspec.convert(attached(report, "cause"), Cause | None)
        result.cause = result.cause or plain or Cause("test", "error", result.reason)
        result.origin = msgspec.convert(attached(report, "origin"), Origin | None)
    else:
        result.cause = None
    return result


def telling_report(reports: Sequence[pytest.TestReport]) -> pytest.TestReport:
    """The first of the gravest, or the call's if all passed."""
    return max(reports, key=lambda each: (_outcome(each) == "failed", each.failed, each.skipped, each.when == "call"))


def _outcome(report: pytest.TestReport) -> Outcome:
    if not report.failed:
        return "skipped" if report.skipped else "passed"
    judged = attached_result(report, "judged")
    return "inconclusive" if judged and judged.outcome == "inconclusive" else "failed"


def reason_of(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple | list):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    crash = getattr(report.longrepr, "reprcrash", None)
    line = str(crash.message if crash else report.longrepr).strip().partition("\n")[0]
    return _OUR_ERRORS.sub("", line)
