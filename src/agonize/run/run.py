"""A whole run: its cluster, its folder, its results, and the history of what crosses tests."""

import inspect
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from agonize.checks.base import Check
from agonize.checks.judge import judge
from agonize.cluster.kube import ApiError, Kube
from agonize.errors import BadInput, CannotWrite, Unsupported
from agonize.history.file import HistoryError, read_history
from agonize.record.pod_logs import PanicFinder
from agonize.record.recorder import Recorder, RecordingFailed
from agonize.record.shared_logs import save_cluster_logs
from agonize.report.files import JUNIT_FILE, PAGE_FILE, SUMMARY_FILE, UNFINISHED_FILE, attempt_histories
from agonize.report.junit import write_junit
from agonize.report.page import write_page
from agonize.report.summary import Result, Summary, broke_a_promise
from agonize.report.tallies import added_up
from agonize.report.terminal import TerminalProgress
from agonize.report.text import shown_path
from agonize.report.unfinished import UnfinishedSummary
from agonize.run.attempt import Attempt
from agonize.run.conclusion import Conclusion, conclude, finished, header_of, without_excused
from agonize.run.context import RunContext
from agonize.run.folder import CLUSTER_LOGS
from agonize.run.requirements import Requirements
from agonize.run.retries import RetryPolicy
from agonize.run.runner import NotBegun, Runner, all_checks
from agonize.run.sharing import GateTurns
from agonize.settings import Settings

Scenario = Callable[[Attempt], object]


class Run:
    def __init__(
        self, context: RunContext, summary: Summary, kube: Kube, recorder: Recorder, panics: PanicFinder, shared: Path
    ) -> None:
        self.context = context
        self.summary = summary
        self.out = context.out
        self.shared = shared  # where the threads that run tests take turns
        self.own_checks: Sequence[type[Check]] = ()
        self.results: dict[str, Result] = {}
        self.faults_tried: set[str | None] = set()
        self.last_words: list[str] = []  # where to look, once it has been concluded
        # The check and the object of each violation in the run's own history that the caller has reported already.
        self.reported: set[tuple[str, str]] = set()
        self.kube, self.recorder, self._panics = kube, recorder, panics
        self._unfinished = UnfinishedSummary(self.out / UNFINISHED_FILE)
        self.concluded = False
        self._ended: dict[str, bool] = {}  # of each name that `test` was given
        self._lock = threading.RLock()
        self._started = time.monotonic()

    def test(self, name: str, scenario: Scenario, **requirements: Any) -> Result:
        """Run a scenario as often as the settings ask, and judge it. Any number of threads may call this at once."""
        with self._lock:
            if self.concluded:
                raise BadInput("This run has ended. Call `test` inside its `with` block.")
            if name in self._ended:
                self.summary.doubts.append(complaint := f"This run already has a test called {name!r}.")
                raise BadInput(complaint)  # which the caller's thread may swallow
            self._ended[name] = False
        asked, tried = Requirements(**requirements), list[Result]()
        policy = RetryPolicy(self.context.settings, self.context.quarantine, self.shared, self.context.baseline)
        with GateTurns(self.shared, secrets.token_hex(8)).joined() as turns:
            runner = Runner(self.context, self.kube, turns, TerminalProgress())
            while True:
                conclusion = self._attempt(runner, name, asked, len(tried) + 1, scenario)
                tried.append(conclusion.result)
                result = policy.result_of(tried)
                again = policy.goes_on(result) and not conclusion.unwritable
                with self._lock:
                    self.results[name], self._ended[name] = result, not again
                    self.save_so_far()
                if not again:
                    return result

    def _attempt(self, runner: Runner, name: str, asked: Requirements, number: int, scenario: Scenario) -> Conclusion:
        began, error = time.monotonic(), None
        try:
            with runner.attempt(name, asked, number, self.own_checks) as attempt:
                error = _play(scenario, attempt)
                conclusion = conclude(attempt, error)
        except NotBegun as failure:
            conclusion = failure.conclusion
        except Unsupported as reason:
            conclusion, error = Conclusion(Result(id=name)), reason
        conclusion.result.seconds = round(time.monotonic() - began, 3)
        if (error is None and not conclusion.complaint) or broke_a_promise(conclusion.result):
            self.faults_tried.add(asked.known_fault)
        return finished(conclusion, error)

    def save_so_far(self) -> None:
        with suppress(OSError):  # the summary will say so
            if not self.concluded:
                self._unfinished.write(self.summary, self._sorted_results())

    def conclude(self) -> None:
        """Judge the run's own history, and write the reports. A second call does nothing."""
        with self._lock:
            if self.concluded:
                return
            self.concluded, self.summary.tests = True, self._sorted_results()
            self.summary.doubts += [
                f"{name} did not run to its end" for name, ended in self._ended.items() if not ended
            ]
        recorded = f"What was recorded is in {shown_path(self.out)}"
        try:
            self._judge()
            self._save()
        except OSError as error:
            self.summary.doubts.append(complaint := str(CannotWrite(self.out, error)))
            self.last_words = [f"{complaint} {recorded}"]
        except BadInput as error:  # from a check that was added late
            self.summary.doubts.append(str(error))
            self.last_words = [recorded]
        else:
            self.last_words = self._draw()
        self.last_words[:0] = self._about_the_cluster()

    def _sorted_results(self) -> list[Result]:
        return [self.results[name] for name in sorted(self.results)]

    def _judge(self) -> None:
        summary, checks = self.summary, all_checks(self.own_checks)
        self._panics.close()
        try:
            if not summary.interrupted:
                self.recorder.end()
        except (RecordingFailed, ApiError, CannotWrite) as error:
            summary.doubts.append(f"the run's history is not whole: {error}")
        self.recorder.close()
        history = self.recorder.path
        judgement = without_excused(
            judge(read_history(history), checks), history, summary.tests, self.out, self.reported
        )
        summary.checks, summary.violations = judgement.checks, judgement.violations
        summary.tallies = added_up([summary.tallies, judgement.tallies, *(test.tallies for test in summary.tests)])
        summary.doubts += judgement.doubts
        for name in sorted(set(self.context.settings.expect_fixed) - self.faults_tried):
            summary.doubts.append(f"{name} should be fixed, but its scenario did not run to its end")
        unsure = summary.doubts or summary.judged_nothing
        summary.verdict = "unknown" if unsure and not summary.violations else judgement.verdict
        summary.seconds = round(time.monotonic() - self._started, 3)
        summary.measurements = [
            {"test": test.id, "nodes": test.nodes} | each for test in summary.tests for each in test.measurements
        ]

    def _save(self) -> None:
        summary, installation = self.summary, self.context.installation
        if summary.has_evidence and self.context.settings.keep_on_failure:
            installation.keep()
        summary.write(self.out / SUMMARY_FILE)
        write_junit(summary, self.out / JUNIT_FILE)
        # A fuzzer's findings have their own logs, and the cluster's are mostly of thousands of other trials.
        if summary.has_evidence and not (summary.exploration or installation.secrets_mark.exists()):
            ours = [installation.rendering.home.namespace]
            for history in attempt_histories(self.out):
                with suppress(HistoryError, StopIteration):
                    ours.append(header_of(history).namespace)
            with TerminalProgress().step("Saving the cluster's logs"):
                save_cluster_logs(installation.cluster, self.out / CLUSTER_LOGS, ours)

    def _draw(self) -> list[str]:
        (self.out / UNFINISHED_FILE).unlink(missing_ok=True)
        try:
            with TerminalProgress().step("Drawing the report"):
                write_page(self.out)
        except Exception as error:  # no picture is worth the verdict
            return [f"The report could not be written: {error!r}", f"Results: {shown_path(self.out)}"]
        return [f"Report: {shown_path(self.out / PAGE_FILE)}"]

    def _about_the_cluster(self) -> list[str]:
        if not (self.context.settings.keep_on_failure and self.summary.has_evidence):
            return []
        kept, agonize = self.context.installation.cluster.folder.name, self.context.program
        name = "" if kept == Settings.name else f" --name {kept}"
        return [
            f"The cluster is kept. Look: {agonize} exec{name} -- kubectl get gameservers,pods -A",
            f"Remove it: {agonize} down{name}",
        ]


def _play(scenario: Scenario, attempt: Attempt) -> BaseException | None:
    try:
        returned = scenario(attempt)
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return error
    lazy = inspect.isawaitable(returned) or inspect.isgenerator(returned) or inspect.isasyncgen(returned)
    return BadInput("The scenario did not run, because it is async or has a yield.") if lazy else None
