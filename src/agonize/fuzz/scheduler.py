"""Decides which trial runs when: many side by side, and alone those that disturb the cluster."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import psutil
from msgspec.structs import replace

from agonize.errors import Unavailable
from agonize.fuzz.bench import Bench
from agonize.fuzz.needs import Needs, needs_of
from agonize.fuzz.trial import Outcome, Purpose, Trial
from agonize.program.file import Program

# Most of a trial is waiting.
_TRIALS_A_CORE = 20
# On a machine with no slack, games miss their health checks and the watches lag.
_BUSIEST = 85.0
# Of the Pods. With all of them they would leave no CPU for findings, or for the trials that need none.
_EXPLORERS_SHARE = 0.7
_LOOK_EVERY = 0.25
_DRAWN_AHEAD = 6
_LONGEST_TRIAL = 300.0
# Most trials end within this. The machine would stand idle for the few others, so they run again later.
_DRAIN_LIMIT = 15.0
_MOST_RUNS = 3  # of one job that keeps being cut short
_AFTER_ALL_FINDINGS = (2,)
_ABANDON_PATIENCE = 20.0
# A finding asks for its next trial a moment after its last has ended.
_BETWEEN_ASKS = 0.3


@dataclass(eq=False)
class Job:
    program: Program
    purpose: Purpose = "exploring"
    rank: tuple[int, ...] = ()  # the lowest goes first
    crashes: bool = False  # it is expected to crash Agones
    sought: str = ""  # the signature that it is run for
    runs: int = 0
    result: Future[Outcome | None] = field(default_factory=Future)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self.program)

    @property
    def runs_alone(self) -> bool:
        return self.crashes or self.needs.disruptive


class Client(Protocol):
    def next_program(self, disruptive: bool) -> Program | None:
        """One to explore with, if this is still the time for that."""

    def ended(self, job: Job, trial: Trial) -> None: ...

    def crashed(self, witnesses: list[Trial]) -> Trial:
        """Agones crashed during these. Returns the one that probably made it."""

    def left_broken(self, trial: Trial, breakage: str) -> None: ...

    def tick(self) -> None: ...


class Scheduler:
    def __init__(self, bench: Bench, client: Client, pod_budget: int) -> None:
        self.seconds_alone = 0.0
        self._bench, self._client, self._pod_budget = bench, client, pod_budget
        self._slots = _TRIALS_A_CORE * (os.cpu_count() or 1)
        self._lock = threading.Lock()
        self._asked: list[Job] = []  # by findings
        self._drawn: list[Job] = []
        self._running: dict[Trial, Job] = {}
        self._witnesses: list[Trial] = []
        self._stragglers: set[Trial] = set()  # still running when a crash was dealt with
        self._failure: BaseException | None = None
        self._explored_last = False
        self._is_closed = False

    def has_work(self, alone: bool = False) -> bool:
        """Whether a finding waits for a trial that could start."""
        return any(each.runs_alone == alone for each in self._waiting())

    def ask(self, jobs: Sequence[Job]) -> list[Outcome | None]:
        """From another thread. Returns once they have run, or never will."""
        self._ask_for(jobs)
        return [each.result.result() for each in jobs]

    def _ask_for(self, jobs: Sequence[Job]) -> None:
        with self._lock:
            self._asked += jobs
        self.refuse_stale()

    def fail(self, error: BaseException) -> None:
        """From another thread. The run ends with this error."""
        self._failure = self._failure or error

    def refuse_stale(self) -> None:
        """Those that can never run. Only the run's own gates come back."""
        with self._lock:
            refused = [
                each for each in self._asked if self._is_closed or each.program.gates not in ({}, self._bench.gates)
            ]
            self._asked = [each for each in self._asked if each not in refused]
        for job in refused:
            job.result.set_result(None)

    def side_by_side(self, until: Callable[[], bool], deadline: float) -> bool:
        """Start trials `until` then, and let them end by the deadline. Returns early, and False, after a crash."""
        self._drawn = []
        while not (until() or self._witnesses):
            if psutil.cpu_percent() < _BUSIEST or not self._running:
                self._start_next()
            self._pass_time()
        self._drain(min(deadline, time.monotonic() + _DRAIN_LIMIT))
        witnesses, self._witnesses = self._witnesses, []
        if witnesses:
            self._stragglers.update(list(self._running))
            culprit = self._client.crashed(witnesses)
            if time.monotonic() < deadline:
                self._mend_after(culprit)
        return not witnesses

    def alone(self, allowance: float, deadline: float, explore: bool) -> None:
        """One after the other, for so many seconds. Those that findings ask for go first."""
        began = time.monotonic()
        while time.monotonic() < min(began + allowance, deadline):
            time.sleep(_BETWEEN_ASKS)
            job = next((each for each in self._waiting() if each.runs_alone), None)
            if job is None:
                if not (program := explore and self._client.next_program(disruptive=True)):
                    break
                job = Job(program)
            self._start(job, alone=True)
            self._drain(deadline, explorers_stop=began + allowance)
        self.seconds_alone += time.monotonic() - began

    def close(self) -> bool:
        """Whatever still runs is abandoned. Returns whether all of it has ended."""
        self._is_closed = True
        self.refuse_stale()
        self._drain(deadline=0)
        return not self._running

    def raise_failure(self) -> None:
        if failure := self._failure:
            self._failure = None
            raise failure

    def _waiting(self) -> list[Job]:
        with self._lock:
            fitting = [each for each in self._asked if each.program.gates == self._bench.gates]
        return sorted(fitting, key=lambda each: each.rank)

    def _start_next(self) -> None:
        """Exploring and the work on findings take turns."""
        asked = (each for each in self._waiting() if not each.runs_alone)
        for queue in (asked, self._explorers()) if self._explored_last else (self._explorers(), asked):
            if job := next(filter(self._fits, queue), None):
                self._explored_last = job.purpose == "exploring"
                self._start(job, alone=False)
                return

    def _explorers(self) -> Iterator[Job]:
        """Pods go to the one that has waited longest, or one that needs many would never get them."""
        first = next((each for each in self._drawn if each.needs.pods), None)
        yield from [each for each in self._drawn if each is first or not each.needs.pods]
        if program := self._client.next_program(disruptive=False):
            self._drawn = [*self._drawn[:_DRAWN_AHEAD], Job(program)]
            if not (first and self._drawn[-1].needs.pods):
                yield self._drawn[-1]
        else:
            self._drawn = []

    def _fits(self, job: Job) -> bool:
        others = list(self._running.values())
        explorers = [each for each in others if each.purpose == "exploring"]
        return (
            len(others) < self._slots
            and all(job.needs.shared.isdisjoint(each.needs.shared) for each in others)
            and _has_pods_for(job, others, self._pod_budget)
            and (job.purpose != "exploring" or _has_pods_for(job, explorers, self._pod_budget * _EXPLORERS_SHARE))
        )

    def _start(self, job: Job, alone: bool) -> None:
        with self._lock:
            queue = self._drawn if job in self._drawn else self._asked
            queue[:] = [each for each in queue if each is not job]
        job.runs += 1
        self._running[trial := self._bench.begin(job.program)] = job
        threading.Thread(target=self._see_through, args=(job, trial, alone), daemon=True).start()

    def _see_through(self, job: Job, trial: Trial, alone: bool) -> None:
        outcome, shown = trial.outcome, None
        outcome.purpose = job.purpose
        try:
            try:
                trial.run()
            finally:
                self._bench.end(trial)
            if job.purpose == "exploring":
                outcome.forget_unplayed_steps()
            if outcome.crash and trial in self._stragglers:
                # The others that saw it have answered for it already.
                outcome.violations.pop(outcome.crash)
                outcome.crash = ""
            if outcome.crash and not alone:
                self._witnesses.append(trial)
                return
            self._client.ended(job, trial)
            if alone and (job.needs.disruptive or outcome.crash) and not self._is_closed:
                self._mend_after(trial)
            shown = outcome if not outcome.cut_short or outcome.crash or job.sought in outcome.violations else None
        except BaseException as error:
            self.fail(error)
        finally:
            if shown or job.runs >= _MOST_RUNS or not _is_worth_repeating(outcome):
                job.result.set_result(shown)
            elif job.purpose == "exploring":
                self._ask_for([Job(replace(job.program, gates={}), rank=_AFTER_ALL_FINDINGS, runs=job.runs)])
            else:
                self._ask_for([job])
            del self._running[trial]

    def _mend_after(self, trial: Trial) -> None:
        try:
            if breakage := self._bench.mend():
                self._client.left_broken(trial, breakage)
        except Unavailable as error:
            self._client.left_broken(trial, str(error))
            raise

    def _drain(self, deadline: float, explorers_stop: float = 0) -> None:
        while self._running and time.monotonic() < deadline:
            for trial, job in list(self._running.items()):
                trial.plays_on = job.purpose != "exploring" or time.monotonic() < explorers_stop
            self._pass_time()
        given_up = time.monotonic() + _ABANDON_PATIENCE
        while self._running and time.monotonic() < given_up:
            for trial in self._bench.running():
                trial.attempt.abandon()
            time.sleep(_LOOK_EVERY)

    def _pass_time(self) -> None:
        time.sleep(_LOOK_EVERY)
        self.raise_failure()
        for trial in self._bench.running():
            # One that began just after a crash has not seen it, and would wait for an Agones that is down.
            is_late = self._witnesses and not trial.outcome.crashed_at
            if is_stuck := trial.attempt.workspace.recorder.now() > _LONGEST_TRIAL:
                trial.outcome.undecided = f"it had not ended after {_LONGEST_TRIAL:.0f} s"
            if is_late or is_stuck:
                trial.attempt.abandon()
        self._client.tick()


def _has_pods_for(job: Job, others: list[Job], budget: float) -> bool:
    """One that is over the budget by itself may run when no other has a Pod."""
    pods = sum(each.needs.pods for each in others)
    return not (job.needs.pods and pods) or pods + job.needs.pods <= budget


def _is_worth_repeating(outcome: Outcome) -> bool:
    """An explorer may have caused the crash that it saw, and one that was stopped for its own sake would be again."""
    is_spent = outcome.crash or (outcome.undecided and not outcome.is_suspect)
    return outcome.cut_short and not (outcome.purpose == "exploring" and is_spent)
