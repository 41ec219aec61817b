"""Ending an attempt and judging it: what the checks found, whether that fails the test, and whose failure it is."""

import traceback
from dataclasses import dataclass

import pytest
from _pytest.outcomes import OutcomeException

from agonize.agones.attempt import Attempt
from agonize.agones.recording.recorder import RecordingFailed
from agonize.agones.scenario.workspace import WaitFailed
from agonize.agones.strain import starvation
from agonize.checks.judge import Judgement
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.errors import CannotWrite, Inconclusive, as_unwritable
from agonize.cluster.kube import ApiError
from agonize.cluster.undo import UndoLog
from agonize.history.file import read_history
from agonize.plugin.causes import cause_of, foremost
from agonize.plugin.faults import FaultTrial
from agonize.plugin.needs import marked_fault, may_disturb
from agonize.plugin.run import Briefing, address_of
from agonize.plugin.timing import judge_timing
from agonize.report.environment import environment, troubles_in
from agonize.report.summary import Cause, Result
from agonize.report.text import explain_violations, shown_path, write_timelines

__tracebackhide__ = True


@dataclass
class Conclusion:
    # An outcome other than `passed` is the harness's own finding, which no xfail marker excuses.
    result: Result
    complaint: str = ""  # what to fail the test with, in place of its own error
    keep_objects: bool = False
    unwritable: bool = False  # the disk is full


def conclude(
    item: pytest.Item, attempt: Attempt, briefing: Briefing, error: BaseException | None, subtest_failed: bool
) -> Conclusion:
    error = None if (skipped := isinstance(error, pytest.skip.Exception)) else error
    failed, fault = subtest_failed or error is not None, marked_fault(item)
    expected = fault in briefing.expected_faults
    # Before the harness deletes the test's objects, which would mend much and load the machine.
    ended, starved = attempt.workspace.recorder.now(), starvation(briefing.stage.cluster)
    # What an expected fault leaves behind is no failure to look at, and would crowd later tests.
    keep = (briefing.keep_on_failure or item.config.option.usepdb) and (failed or not expected)
    trouble = _end(attempt, failed, keep)
    judgement, seen = attempt.judge(), attempt.workspace.findings.fault_seen
    trial = FaultTrial(fault, expected, judgement.violations, seen)
    if trial.reproduced and may_disturb(item):  # so that the next test waits until Agones is whole again
        UndoLog(briefing.stage.cluster).note(attempt.namespace, [])
    result = _result(item, attempt, briefing, judgement, trial)
    unwritable = attempt.workspace.recorder.unwritable or as_unwritable(error, attempt.folder)
    if unwritable and not trial.blame:
        result.outcome, result.cause = "inconclusive", environment("equipment", str(unwritable))
        return Conclusion(result, str(unwritable), unwritable=True)
    # Figures from a history with holes in it prove nothing either way.
    if not (skipped or failed or trouble or judgement.doubts):
        judge_timing(item, result, attempt.workspace.simulated, briefing.budgets, briefing.baseline)
    if not (failed or trouble or result.timing or judgement.violations or judgement.doubts or seen):
        if fault and not skipped and KNOWN_FAULTS[fault].expected_in(briefing.stage.system["version"]):
            result.notices.append(f"{fault} did not reproduce")
        attempt.discard_logs()
        return Conclusion(result)

    conclusion = Conclusion(result, keep_objects=briefing.keep_on_failure and attempt.kept_objects)
    _save_evidence(attempt, conclusion, trouble if failed else None)
    found = [trial.complaint, explain_violations(trial.unexcused), "" if failed else trouble, "\n".join(result.timing)]
    conclusion.complaint = "\n\n".join(str(each) for each in found if each)
    if conclusion.complaint or trouble:
        result.outcome = "failed"
    elif isinstance(error, Inconclusive):
        result.outcome = "inconclusive"
    elif not (failed or skipped):
        result.outcome = "inconclusive" if judgement.doubts else "known-fault"
        conclusion.complaint = "\n".join(judgement.doubts)
    if failed or result.went_wrong:
        troubles = _troubles(attempt, ended if error else float("inf"), starved)
        result.cause = trial.blame or _cause(error or trouble, result.timing, judgement.doubts, troubles)
    return conclusion


def _end(attempt: Attempt, failed: bool, keep: bool) -> Exception | None:
    try:
        attempt.end(failed=failed, keep_failure=keep)
    except (WaitFailed, RecordingFailed, ApiError, CannotWrite) as trouble:
        return trouble
    except (Exception, OutcomeException) as trouble:  # whatever it was, a violation in the history must be found
        return RuntimeError(f"{trouble!r}, as the test ended\n{traceback.format_exc()}")
    return None


def _result(item: pytest.Item, attempt: Attempt, briefing: Briefing, judgement: Judgement, trial: FaultTrial) -> Result:
    findings, address = attempt.workspace.findings, f"{address_of(item.path)}::{item.nodeid.partition('::')[2]}"
    return Result(
        id=item.nodeid,
        verdict=judgement.verdict,
        nodes="simulated" if attempt.workspace.simulated else "real",
        history=attempt.history.relative_to(briefing.out).as_posix(),
        known_fault=trial.name if trial.reproduced else None,
        faults=findings.faults,
        violations=judgement.violations,
        checks=judgement.checks,
        notices=[*findings.notices, *judgement.notices, *filter(None, [findings.fault_seen])],
        measurements=findings.measurements,
        answers=findings.answers,
        changes=findings.changes,
        repeat=briefing.repeating([address]),
    )


def _troubles(attempt: Attempt, until: float, starved: str | None) -> list[Cause]:
    strains = {"throttled": attempt.throttling.since_then(), "starved": starved}
    return [
        *troubles_in(read_history(attempt.history, warn=lambda text: None), until),
        *(environment(name, evidence) for name, evidence in strains.items() if evidence),
    ]


def _cause(error: BaseException | None, timing: list[str], doubts: list[str], troubles: list[Cause]) -> Cause | None:
    if error:
        return cause_of(error, troubles)
    if timing:
        return foremost(troubles) or Cause("test", "budget", timing[0])
    return foremost(troubles) or environment("equipment", doubts[0]) if doubts else None


def _save_evidence(attempt: Attempt, conclusion: Conclusion, trouble: Exception | None) -> None:
    lines = [str(trouble)] if trouble else []
    try:
        attempt.save_agones_logs()
        write_timelines(attempt.history)
    except OSError as error:
        lines.append(f"Not all evidence could be saved: {error}")
    lines += [f"Its objects are kept in the namespace {attempt.namespace}"] if conclusion.keep_objects else []
    lines += [f"History, timeline, Events and logs: {shown_path(attempt.folder)}"]
    conclusion.result.detail = "\n".join([*lines, f"Repeat: {conclusion.result.repeat}"])
