"""Ending an attempt and judging it: what the checks found, whether that fails the test, and whose failure it is."""

import traceback
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from math import inf
from pathlib import Path

from msgspec.structs import replace

from agonize.checks.base import Verdict, Violation, worst
from agonize.checks.judge import CRASHED, Judgement
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.checks.servers.stability import PANICKED, SURVIVED_PANIC
from agonize.cluster.kube import ApiError
from agonize.cluster.undo import UndoLog
from agonize.errors import CannotWrite, Inconclusive, Unsupported, as_unwritable
from agonize.history.events import Header
from agonize.history.file import read_history
from agonize.record.recorder import RecordingFailed
from agonize.report.environment import environment, troubles_in
from agonize.report.summary import AttemptResult, Cause, Result, redacted
from agonize.report.terminal import printable
from agonize.report.text import explain_violations, shown_path, write_timelines
from agonize.run.attempt import Attempt
from agonize.run.causes import cause_of, foremost, starvation
from agonize.run.timing import judge_damage, judge_timing
from agonize.scenario.workspace import WaitFailed

__tracebackhide__ = True

OBJECTS_KEPT = "Its objects are kept in the namespace"


@dataclass(frozen=True)
class FaultTrial:
    name: str | None  # None for an ordinary test
    expected: bool  # this Agones is known to have it, and nobody has claimed a fix
    violations: list[Violation]
    seen_by_scenario: str | None
    tolerated: Collection[str] = ()

    @property
    def shown(self) -> str | None:
        """The known fault that the test has shown, whether or not it set out to."""
        met = (each.known_fault for each in self.violations if each.known_fault in self.tolerated)
        return self.name if self.reproduced else next(met, None)

    @property
    def reproduced(self) -> bool:
        marked = any(violation.known_fault == self.name for violation in self.violations)
        return self.name is not None and (marked or self.seen_by_scenario is not None)

    @property
    def unexcused(self) -> list[Violation]:
        """A known fault is excused only in its own scenario, or where it is tolerated."""
        excused = {*self.tolerated, *[self.name] * bool(self.name and self.expected)}
        return [each for each in self.violations if each.known_fault not in excused]

    @property
    def blame(self) -> Cause | None:
        """The promise that this shows to be broken. One of Agones's comes first."""
        if self.unexcused:
            return Cause.of(min(self.unexcused, key=lambda each: bool(each.own)))
        if self.name and self.seen_by_scenario and not self.expected:
            return Cause("agones", self.name, self.seen_by_scenario)
        return None

    @property
    def complaint(self) -> str | None:
        if self.seen_by_scenario and not self.name:
            return "saw_known_fault() is for tests marked `known_fault`."
        if self.reproduced and not self.expected:
            return f"{self.name} should be fixed, and is not. {self.seen_by_scenario or ''}".strip()
        return None


def without_excused(
    run: Judgement, history: Path, tests: list[Result], out: Path, reported: Collection[tuple[str, str]] = ()
) -> Judgement:
    """The run's own history sees again what a known fault did to Agones's Pods in that fault's scenario."""
    attempts = (
        (test, each) for test in tests for each in test.attempts if each.outcome == "known-fault" and each.history
    )
    remaining = [each for each in run.violations if (each.check, each.object) not in reported]
    for test, attempt in attempts if remaining else ():
        own = out / str(attempt.history)
        start = header_of(own).started - header_of(history).started
        end = start + max(each.time for each in read_history(own))
        remaining = [each for each in remaining if not _is_seen_again(each, test, attempt, start, end)]
    cleared = {each.check for each in run.violations} - {each.check for each in remaining}
    checks: dict[str, Verdict] = {name: "not-checked" if name in cleared else was for name, was in run.checks.items()}
    verdict = worst(["unknown" if run.doubts else "not-checked", *checks.values()])
    return replace(run, verdict=verdict, checks=checks, violations=remaining)


def _is_seen_again(violation: Violation, test: Result, attempt: AttemptResult, start: float, end: float) -> bool:
    """Only the run's history has the lines of a panic, so only it can tell a new one from the fault's."""
    time = max((proof.time for proof in violation.evidence), default=0)
    if not start <= time <= end:
        return False
    if SURVIVED_PANIC in violation.message:  # nothing crashed, so the scenario's own history cannot show it
        return bool(words := _panic_of(test.known_fault)) and words in violation.message
    return any(
        (each.check, each.object) == (violation.check, violation.object)
        and (PANICKED not in violation.message or _panic_of(each.known_fault) in violation.message)
        for each in attempt.violations
    )


def _panic_of(fault: str | None) -> str:
    return KNOWN_FAULTS[fault].panic if fault else ""


def header_of(history: Path) -> Header:
    return next(each for each in read_history(history) if isinstance(each, Header))


@dataclass
class Conclusion:
    # An outcome other than `passed` is the harness's own finding, which no xfail marker excuses.
    result: Result
    complaint: str = ""  # what to fail the test with, in place of its own error
    unwritable: bool = False  # the disk is full


def conclude(
    attempt: Attempt,
    error: BaseException | None,
    selection: Sequence[str] = (),
    failed: bool = False,
    debugged: bool = False,
) -> Conclusion:
    """`error` ended the scenario, which may also have `failed` without one. `selection` finds it for `agonize run`."""
    context, requirements = attempt.context, attempt.requirements
    error = None if (skipped := isinstance(error, Unsupported)) else error
    failed, fault = failed or error is not None, requirements.known_fault
    expected = fault in context.expected_faults
    # Before the harness deletes the test's objects, which would mend much and load the machine.
    ended, starved = attempt.workspace.recorder.now(), starvation(context.installation.cluster)
    # What an expected fault leaves behind is no failure to look at, and would crowd later tests.
    keep = (context.settings.keep_on_failure or debugged) and (failed or not expected)
    trouble = _end(attempt, failed, keep)
    judgement, seen = attempt.judge(), attempt.workspace.findings.fault_seen
    tolerated = [each for each in attempt.workspace.findings.tolerated if each in context.expected_faults]
    trial = FaultTrial(fault, expected, judgement.violations, seen, tolerated)
    if trial.reproduced and requirements.may_disturb:  # so that the next test waits until Agones is whole again
        UndoLog(context.installation.cluster).note(attempt.namespace, [])
    result = _result(attempt, judgement, trial, selection)
    unwritable = attempt.workspace.recorder.unwritable or as_unwritable(error, attempt.folder)
    if unwritable and not trial.blame:
        result.outcome, result.cause = "inconclusive", environment("equipment", str(unwritable))
        return Conclusion(result, str(unwritable), unwritable=True)
    # Figures from a history with holes in it prove nothing either way.
    if not (skipped or trouble or judgement.doubts):
        error = _judge_figures(attempt, result, failed, error)
    if not (failed or trouble or result.timing or judgement.violations or judgement.doubts or seen):
        if fault and not skipped and KNOWN_FAULTS[fault].expected_in(context.installation.system["version"]):
            result.notices.append(f"{fault} did not reproduce")
        attempt.discard_logs()
        return Conclusion(result)

    conclusion = Conclusion(result)
    attempt.keeps_namespace = context.settings.keep_on_failure and attempt.kept_objects
    _save_evidence(attempt, result, trouble if failed else None)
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
        troubles = _troubles(attempt, ended if error else inf, starved)
        result.cause = trial.blame or _cause(error or trouble, result.timing, judgement.doubts, troubles)
    return conclusion


def _judge_figures(attempt: Attempt, result: Result, failed: bool, error: BaseException | None) -> BaseException | None:
    """Returns the error, unless a broken limit now says more."""
    budget, context = attempt.requirements.budget, attempt.context
    if not failed:
        judge_timing(result, budget, attempt.workspace.simulated, context)
    elif isinstance(error, Inconclusive) and result.question:
        judge_damage(result, budget, context)
        if result.timing:
            result.answers = [*result.answers, f"Not all was tested: {error}"]
            return None
    return error


def finished(conclusion: Conclusion, error: BaseException | None) -> Conclusion:
    """With the scenario's own error in the result, as pytest puts it there for a test of its own."""
    result, complaint = conclusion.result, conclusion.complaint
    if isinstance(error, Unsupported) and not complaint:
        result.outcome, result.reason, result.detail, result.cause = "skipped", str(error), "", None
    elif error is not None or complaint:
        result.outcome = "inconclusive" if result.outcome == "inconclusive" else "failed"
        result.reason = (complaint or _words_of(error)).strip().partition("\n")[0]
        result.cause = result.cause or Cause("test", "error", result.reason)
        trace = "" if error is None else "".join(traceback.format_exception(error))
        result.detail = "\n".join(filter(None, [trace, complaint, result.detail]))
    else:
        result.detail = ""
    result.reason, result.detail = printable(result.reason), printable(result.detail)
    return Conclusion(redacted(result), complaint, conclusion.unwritable)


def _words_of(error: BaseException | None) -> str:
    """The names of agonize's own errors add nothing to their messages."""
    return str(error) if type(error).__module__.startswith("agonize.") else f"{type(error).__name__}: {error}"


def _end(attempt: Attempt, failed: bool, keep: bool) -> Exception | None:
    try:
        attempt.end(failed=failed, keep_failure=keep)
    except (WaitFailed, RecordingFailed, ApiError, CannotWrite) as trouble:
        return trouble
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException as trouble:  # whatever it was, a violation in the history must be found
        return RuntimeError(f"{trouble!r}, as the test ended\n{traceback.format_exc()}")
    return None


def _result(attempt: Attempt, judgement: Judgement, trial: FaultTrial, selection: Sequence[str]) -> Result:
    findings = attempt.workspace.findings
    return Result(
        id=attempt.test,
        verdict=judgement.verdict,
        nodes="simulated" if attempt.workspace.simulated else "real",
        history=attempt.history.relative_to(attempt.context.out).as_posix(),
        known_fault=trial.shown,
        faults=findings.faults,
        violations=judgement.violations,
        checks=judgement.checks,
        tallies=judgement.tallies,
        notices=[*findings.notices, *judgement.notices, *filter(None, [findings.fault_seen])],
        measurements=findings.measurements,
        question=findings.question,
        answers=findings.answers,
        changes=findings.changes,
        repeat=attempt.context.repeating(selection),
    )


def _troubles(attempt: Attempt, until: float, starved: str | None) -> list[Cause]:
    strains = {"throttled": attempt.throttling.since_then(), "starved": starved}
    return [
        *troubles_in(read_history(attempt.history), until),
        *(environment(name, evidence) for name, evidence in strains.items() if evidence),
    ]


def _cause(error: BaseException | None, timing: list[str], doubts: list[str], troubles: list[Cause]) -> Cause | None:
    if error:
        return cause_of(error, troubles)
    if timing:
        return foremost(troubles) or Cause("test", "budget", timing[0])
    if crash := next((each for each in doubts if CRASHED in each), None):
        return Cause("test", "check-crashed", crash)
    return foremost(troubles) or environment("equipment", doubts[0]) if doubts else None


def _save_evidence(attempt: Attempt, result: Result, trouble: Exception | None) -> None:
    lines = [str(trouble)] if trouble else []
    try:
        attempt.save_agones_logs()
        write_timelines(attempt.history)
    except OSError as error:
        lines.append(f"Not all evidence could be saved: {error}")
    lines += [f"{OBJECTS_KEPT} {attempt.namespace}"] if attempt.keeps_namespace else []
    lines += [f"History, timeline, Events and logs: {shown_path(attempt.folder)}"]
    result.detail = "\n".join(lines + [f"Repeat: {result.repeat}"] * bool(result.repeat))
