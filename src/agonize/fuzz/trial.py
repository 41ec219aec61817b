"""One program, run in a namespace of its own and judged by the ordinary checks."""

import math
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from agonize.checks.base import Tally, Violation
from agonize.checks.catalog import CHECKS
from agonize.checks.evidence import Evidence
from agonize.checks.judge import Judge
from agonize.cluster.kube import ApiError
from agonize.errors import CannotWrite, SetupError, Unsupported
from agonize.faults.base import FAULT_KINDS, FaultKind
from agonize.faults.course import Injection
from agonize.fuzz.novelty import Features
from agonize.fuzz.signature import in_general, signature_of
from agonize.history.events import Effect, Event, FaultHealed, GameServerSeen, Panicked, SystemPodSeen
from agonize.history.file import read_history
from agonize.history.objects import DEVELOPMENT_ANNOTATION
from agonize.program.file import Program
from agonize.program.player import Played, Player
from agonize.program.scope import Scope
from agonize.program.steps.faults import Inject
from agonize.program.steps.timing import Pause
from agonize.record.recorder import RecordingFailed
from agonize.run.attempt import Attempt
from agonize.scenario.workspace import Refused, WaitFailed

# How long a step waits for what may never come, as when a quota holds a Fleet back.
PATIENCE = 15.0
_MOST_FAILED_WAITS, _A_WAIT = 2, 3.0
_LONGEST_PLAY = 90.0
# In development servers. A few Fleets that churn without end would saturate the API server for all trials.
_MOST_COST, _COST_OF_A_POD = 100, 5
_CLEAN_UP_LIMIT = 60.0
_BREAK_A_WATCH = {Effect.DISCONNECT, Effect.FREEZE}
# Deleting its objects can crash Agones too, and only a trial that still records can be blamed for that.
_AFTER_THE_LAST_DELETION = 1.5
# For the watches to show what led to a crash.
_AFTER_A_CRASH = 1.0
# A program is free to ask for what cannot be, and the public API says so with the last four.
_TOLERATED = (
    Refused,
    WaitFailed,
    Unsupported,
    SetupError,
    ApiError,
    ValueError,
    LookupError,
    TypeError,
    AttributeError,
)

RECOVERS = "agones-recovers"
HIDDEN = "a new Ready server was not allocated until it was edited"

Purpose = Literal["exploring", "shrinking", "measuring"]


@dataclass(eq=False)
class Outcome:
    program: Program
    folder: Path
    namespace: str
    played: list[Played] = field(default_factory=list)
    violations: dict[str, Violation] = field(default_factory=dict)  # the first of each signature
    every_violation: list[Violation] = field(default_factory=list)
    crash: str = ""  # the signature of a crash of Agones, which any trial at that time may have caused
    crashed_at: float = 0.0
    undecided: str = ""  # why it may have missed something
    features: set[str] = field(default_factory=set)
    operations: int = 0
    tallies: dict[str, Tally] = field(default_factory=dict)
    landed: list[str] = field(default_factory=list)  # kinds of fault
    purpose: Purpose = "exploring"
    cut_short: bool = False
    is_suspect: bool = False  # it was cut short as it seemed to show a violation

    def forget_unplayed_steps(self) -> None:
        if self.played:
            self.program = replace(self.program, steps=self.program.steps[: self.played[-1].step + 1])


class Trial:
    def __init__(self, attempt: Attempt, program: Program, bounded: bool) -> None:
        """One that is `bounded` is abandoned once it has made many servers."""
        self.attempt = attempt
        self.outcome = Outcome(program, attempt.folder, attempt.namespace)
        self.plays_on = True  # or it passes over its remaining steps, and ends as usual
        self._recorder = attempt.workspace.recorder
        self._features = Features()
        self._cost, self._most_cost = 0, _MOST_COST if bounded else math.inf
        self._crashed: str | None = None  # the Pod
        self._unhealed: FaultHealed | None = None

    def run(self) -> Outcome:
        attempt, workspace = self.attempt, self.attempt.workspace
        # Or the first violation would end the wait for those that take time to show.
        workspace.outlook.expects_violations = True
        self._recorder.listeners += [self._features.observe, self._notice]
        try:
            attempt.begin()
            workspace.wait_limit = PATIENCE
            self._play()
            workspace.wait_limit = _CLEAN_UP_LIMIT
            attempt.end(failed=False, keep_failure=False, linger=_AFTER_THE_LAST_DELETION)
        except CannotWrite:
            raise
        except (RecordingFailed, WaitFailed, ApiError, SetupError) as error:
            if not attempt.abandoned:
                self.outcome.undecided = in_general(str(error).partition("\n")[0])
                attempt.abandon()
        finally:
            attempt.close()
        if self._recorder.unwritable:
            raise self._recorder.unwritable
        return self._judged()

    def hear(self, panic: Panicked) -> None:
        """Only the run reads Agones's logs, and a panic that Go recovers from shows nowhere else."""
        self._recorder.record(panic)

    def _play(self) -> None:
        attempt, program = self.attempt, self.outcome.program
        variables: dict[str, object] = {"agones": attempt.agones}
        if any(isinstance(each, Inject) for each in program.steps):
            variables["chaos"] = attempt.chaos
        player = Player(Scope(variables, program.simulated), self._recorder.now, _TOLERATED)
        self.outcome.played = player.played
        limit = _LONGEST_PLAY
        for step in program.steps:
            failed_waits = sum(bool(each.error) and each.ended - each.began > _A_WAIT for each in player.played)
            is_late = self._recorder.now() > limit
            if failed_waits >= _MOST_FAILED_WAITS or is_late or (player.played and not self.plays_on):
                return
            player.play(step)
            limit += step.seconds if isinstance(step, Pause) else 0

    def _notice(self, event: Event) -> None:
        if isinstance(event, FaultHealed) and not event.healed:
            self._unhealed = event
        elif isinstance(event, GameServerSeen) and event.change == "added":
            self._cost += 1 if DEVELOPMENT_ANNOTATION in event.object.metadata.annotations else _COST_OF_A_POD
            if self._cost > self._most_cost:
                self.outcome.undecided = "its Fleet kept replacing its servers"
                self.attempt.abandon()
        elif isinstance(event, Panicked | SystemPodSeen) and not self._crashed:
            pod = f"{event.pod.namespace}/{event.pod.name}" if isinstance(event, Panicked) else event.object.ref
            if self._recorder.judge.first_violation(pod):
                self._crashed, self.outcome.crashed_at = pod, event.time
                threading.Timer(_AFTER_A_CRASH, self.attempt.abandon).start()

    def _judged(self) -> Outcome:
        outcome, attempt, running = self.outcome, self.attempt, Judge(CHECKS)
        for event in read_history(attempt.history):
            running.observe(event)
        certain, judgement = running.violations(), running.finish()
        # The rest rests on what is missing, and the watches of an abandoned trial never caught up.
        outcome.every_violation = certain if attempt.abandoned else judgement.violations
        outcome.is_suspect = len(judgement.violations) > len(outcome.every_violation)
        for violation in outcome.every_violation:
            outcome.violations.setdefault(signature := signature_of(violation), violation)
            if violation.object == self._crashed:
                outcome.crash = signature
        if self._unhealed and attempt.requirements.may_disturb:
            self.blame_for(self._unhealed.error or "a fault could not be undone")
        outcome.cut_short = attempt.abandoned
        outcome.undecided = (
            outcome.undecided or "it was cut short as it seemed to show a violation" * outcome.is_suspect
        )
        doubts = [each for each in judgement.doubts if not each.startswith("faults-landed")]
        if not (outcome.undecided or attempt.abandoned):
            outcome.undecided = in_general(doubts[0]) if doubts else why_idle(outcome.played)
        outcome.tallies, outcome.operations = judgement.tallies, self._features.operations
        outcome.features = self._features.found | {
            f"judged {name}" for name, each in judgement.tallies.items() if each.judged
        }
        outcome.landed = landed_kinds(outcome)
        return outcome

    def blame_for(self, breakage: str) -> str:
        """Agones did not work again after this trial. Returns the signature of that."""
        message = f"Agones did not work again after the trial: {breakage}"
        promise = "Agones works again once every fault is undone."
        evidence = [Evidence(self._recorder.now(), message)]
        was_cut_off = any(_cuts_off_an_allocator(FAULT_KINDS[each]) for each in self.outcome.landed)
        known = "relisted-server-never-allocated" if breakage == HIDDEN and was_cut_off else None
        violation = Violation(RECOVERS, promise, self.attempt.namespace, message, evidence, known)
        self.outcome.violations.setdefault(signature := signature_of(violation), violation)
        return signature


def _cuts_off_an_allocator(kind: FaultKind) -> bool:
    reaches_one = kind.aim.disruptive and "controller" not in kind.aim.arguments
    return reaches_one and not _BREAK_A_WATCH.isdisjoint(kind.fault.effects or ())


def why_idle(played: list[Played]) -> str:
    """Errors that a program may meet must not add up to a pass."""
    if slip := next((each.error for each in played if isinstance(each.error, TypeError | AttributeError)), None):
        return f"a step raised {type(slip).__name__}: {in_general(str(slip))}"
    is_done = (not each.error and each.value is not None for each in played)
    return "" if any(is_done) or any(isinstance(each.error, Refused) for each in played) else "no step did anything"


def landed_kinds(outcome: Outcome) -> list[str]:
    return [
        step.fault
        for each in outcome.played
        if isinstance(step := outcome.program.steps[each.step], Inject)
        and isinstance(each.value, Injection)
        and each.value.has_landed
    ]
