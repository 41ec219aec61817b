"""One run of the fuzzer: its batches of gates, and what it does about each outcome."""

import dataclasses
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from agonize.cluster.signals import uninterrupted
from agonize.errors import Unsupported
from agonize.fuzz.bench import Bench
from agonize.fuzz.corpus import Corpus
from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.explorer import Explorer
from agonize.fuzz.findings import Finding
from agonize.fuzz.guesses import by_suspicion, likely_causes
from agonize.fuzz.investigation import Investigation
from agonize.fuzz.ledger import Ledger
from agonize.fuzz.needs import needs_of
from agonize.fuzz.opening import require_accepted
from agonize.fuzz.scheduler import Job, Scheduler
from agonize.fuzz.steering import Steering
from agonize.fuzz.subject import Wishes, other_gates, subject_of, switchable
from agonize.fuzz.timetable import Timetable
from agonize.fuzz.trial import Outcome, Trial
from agonize.program.file import Program
from agonize.program.steps.faults import Inject
from agonize.run.run import Run

# Before trials run alone the others must end, which leaves the machine idle for a while.
_WORTH_STOPPING_FOR = 20.0
_ADVANCE_FOR_A_CRASH = 30.0  # it will come again until its cause is known


class Campaign:
    def __init__(self, run: Run, wishes: Wishes, seconds: float, corpus: Corpus, ledger: Ledger) -> None:
        self._run, self._wishes, self._corpus, self._ledger = run, wishes, corpus, ledger
        self._bench = Bench(run)
        # The usual budget is for Pods that start at once. Most of a trial's are idle, and the scheduler minds the load.
        self._scheduler = Scheduler(
            self._bench, self, run.context.pod_budget * (1 if run.context.settings.pod_budget else 2)
        )
        self._steering = Steering()
        self._explorer = Explorer(str(run.summary.seed), corpus, self._steering)
        self._subject = subject_of(self._bench.installation, run.kube, wishes)
        self._findings: dict[str, Finding] = {}
        self._impossible: set[str] = set()  # kinds of fault
        self._investigators: list[threading.Thread] = []
        self._lock = threading.Lock()
        self._time = Timetable(seconds)

    def explore(self) -> None:
        """Every other batch has the run's own gates."""
        own = self._run.context.installation
        ends = self._time.batch_ends(bool(switchable(own)))
        try:
            for number, end in enumerate(ends):
                self._use(other_gates(own, Chance(f"{self._run.summary.seed} gates {number}")) if number % 2 else {})
                if end == ends[-1]:
                    self._last_batch(is_only=not number)
                else:
                    self._batch(end)
        finally:
            with uninterrupted():
                self._close()
        self._scheduler.raise_failure()

    def _use(self, gates: dict[str, bool]) -> None:
        if gates != self._bench.gates:
            self._ledger.doing("switching gates")
            self.tick()
            self._bench.switch(gates)
            self._subject = subject_of(self._bench.installation, self._run.kube, self._wishes)
        self._scheduler.refuse_stale()
        self._ledger.expect(self._subject)

    def _batch(self, end: float) -> None:
        """Trials that run alone wait for its end, when the others have to stop anyway."""
        while not self._side_by_side(lambda: time.monotonic() + self._allowance() > end):
            pass
        self._alone(self._allowance(), explore=True)

    def _last_batch(self, is_only: bool) -> None:
        def is_time_to_be_alone() -> bool:
            is_for_a_finding = self._scheduler.has_work(alone=True) and self._time.may_shrink
            is_to_explore = is_only and bool(self._subject.faults) and self._time.may_explore
            return (is_for_a_finding or is_to_explore) and self._allowance() > _WORTH_STOPPING_FOR

        while not self._time.is_over:
            if self._side_by_side(lambda: self._time.is_over or is_time_to_be_alone()) and not self._time.is_over:
                self._alone(self._allowance(), explore=True)

    def _side_by_side(self, until: Callable[[], bool]) -> bool:
        """False if a crash cut it short."""
        self._ledger.doing("")
        if not (ran_on := self._scheduler.side_by_side(until, self._time.deadline)):
            self._alone(self._allowance() + _ADVANCE_FOR_A_CRASH, explore=False)
        return ran_on

    def _alone(self, allowance: float, explore: bool) -> None:
        self._ledger.doing("running trials alone")
        self._scheduler.alone(allowance, self._time.deadline, explore and bool(self._subject.faults))

    def _allowance(self) -> float:
        is_wanted = self._subject.faults or self._scheduler.has_work(alone=True)
        return self._time.earned_alone - self._scheduler.seconds_alone if is_wanted else 0

    def next_program(self, disruptive: bool) -> Program | None:
        """The last minutes are for findings. Between their trials there is room for those that take no Pod."""
        gives_way = not self._time.may_explore and any(each.is_busy for each in list(self._findings.values()))
        if gives_way and (disruptive or self._scheduler.has_work()):
            return None
        faults = [each for each in self._subject.faults if each not in self._impossible]
        subject = dataclasses.replace(self._subject, faults=faults, landed=self._ledger.landed)
        program = self._explorer.next_program(subject, disruptive)
        if program is None or (gives_way and needs_of(program).pods):
            return None
        return replace(program, gates=self._bench.gates)

    def ended(self, job: Job, trial: Trial) -> None:
        outcome, explores = trial.outcome, job.purpose == "exploring"
        self._ledger.count(outcome)
        if not (outcome.cut_short or outcome.crash):
            self._steering.acquit(outcome.program.steps[each.step] for each in outcome.played if not each.error)
            if explores:
                self._steering.learn(outcome.program, outcome.violations.keys())
                self._corpus.offer(outcome.program, outcome.features)
        news = [self._note(signature, trial) for signature in list(outcome.violations)]
        # One that ran alone may yet turn out to have left Agones broken.
        if not (any(news) or job.runs_alone or (outcome.violations and not explores)):
            shutil.rmtree(outcome.folder, ignore_errors=True)
        self._give_up_on_faults(outcome)
        if explores and not (outcome.program.gates or outcome.crash):
            require_accepted(self._wishes.opening, outcome.played)

    def _give_up_on_faults(self, outcome: Outcome) -> None:
        """Only trying shows what this machine's kernel lacks."""
        for played in outcome.played:
            step = outcome.program.steps[played.step]
            if (
                isinstance(played.error, Unsupported)
                and isinstance(step, Inject)
                and step.fault not in self._impossible
            ):
                self._impossible.add(step.fault)
                self._ledger.exploration.left_out.append(f"the fault {step.fault}: {played.error}")

    def left_broken(self, trial: Trial, breakage: str) -> None:
        self._note(trial.blame_for(breakage), trial)

    def crashed(self, witnesses: list[Trial]) -> Trial:
        by_folder = {each.outcome.folder: each for each in witnesses}
        ranked = by_suspicion([each.outcome for each in witnesses], self._steering.untried)
        by_pod: dict[str, list[Outcome]] = {}
        for outcome in ranked:
            by_pod.setdefault(outcome.violations[outcome.crash].object, []).append(outcome)
        for culprit, *others in by_pod.values():
            if earlier := self._findings.get(culprit.crash):
                self._steering.widen(culprit.crash, earlier.best.program, culprit.program)
            likely = likely_causes([culprit, *others], self._steering.untried)
            self._note(culprit.crash, by_folder[culprit.folder], likely)
        for outcome in ranked:
            signature, crash = outcome.crash, outcome.violations[outcome.crash]
            is_culprit = outcome is by_pod[crash.object][0]
            self._ledger.count(outcome if is_culprit else dataclasses.replace(outcome, crash=""))
            self._run.reported.add((crash.check, crash.object))
            news = [self._note(each, by_folder[outcome.folder]) for each in outcome.violations.keys() - {signature}]
            if not (any(news) or is_culprit):
                shutil.rmtree(outcome.folder, ignore_errors=True)
        return by_folder[ranked[0].folder]

    def _note(self, signature: str, trial: Trial, likely: Sequence[Program] = ()) -> bool:
        """Whether it is a new finding, on which work has then begun."""
        violation = trial.outcome.violations[signature]
        with self._lock:
            self._run.reported.update((each.check, each.object) for each in trial.outcome.every_violation)
            if earlier := self._findings.get(signature):
                earlier.seen += trial.outcome.purpose == "exploring"
                return False
            expected = violation.known_fault in self._run.context.expected_faults
            finding = self._findings[signature] = Finding(signature, trial.outcome, self._time.elapsed, expected)
        if not expected:
            with suppress(OSError):
                trial.attempt.save_agones_logs()
        finding.is_busy = True
        self._ledger.found(finding)
        self._investigators.append(threading.Thread(target=self._investigate, args=(finding, likely), daemon=True))
        self._investigators[-1].start()
        return True

    def _investigate(self, finding: Finding, likely: Sequence[Program]) -> None:
        try:
            Investigation(finding, self._scheduler.ask, lambda: self._time.may_shrink, self._changed).carry_out(likely)
        except BaseException as error:
            self._scheduler.fail(error)
        finally:
            finding.is_busy = False

    def _changed(self, finding: Finding) -> None:
        if finding.confirmed:
            self._steering.avoid(finding.signature, finding.best.program, finding.crashes)
        self._ledger.write(finding)

    def tick(self) -> None:
        self._ledger.show(self._time.elapsed, self._time.seconds)

    def _close(self) -> None:
        if not self._scheduler.close():
            self._run.summary.doubts.append("the time was up while a trial still ran, or Agones was still being mended")
        for thread in list(self._investigators):
            thread.join(timeout=1)
        explored = self._ledger.exploration
        explored.corpus, explored.new_in_corpus = len(self._corpus.programs), self._corpus.added
        self.tick()
        self._ledger.close()
