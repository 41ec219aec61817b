"""With trials that only wait until they are released."""

import threading
import time
from collections import Counter
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from fuzzing import outcome, program

from agonize.errors import Unavailable
from agonize.fuzz import scheduler
from agonize.fuzz.scheduler import Job, Scheduler
from agonize.program.steps.faults import Inject
from agonize.program.steps.objects import CreateFleet, CreateServer

PODLESS = program(CreateServer({"development": "127.0.0.1"}))
TWO_PODS = program(CreateFleet(2))
RANGED = program(CreateServer({"ports": [{"range": "few"}]}))
DISRUPTIVE = program(Inject("kill-controller"))
NEVER = float("inf")


class Trial:
    def __init__(self, ran, bench):
        self.outcome, self.over, self.breakage = outcome(ran), threading.Event(), None
        workspace = SimpleNamespace(recorder=SimpleNamespace(now=lambda: 0))
        self.attempt = SimpleNamespace(abandon=self.abandon, workspace=workspace)
        self.plays_on = True
        bench.script(self)

    def abandon(self):
        self.outcome.cut_short |= not self.over.is_set()
        self.over.set()

    def run(self):
        assert self.over.wait(10)


class Stage:
    """Both the bench and the campaign."""

    def __init__(self, *programs, pods=10):
        self.gates, self.programs, self.script = {}, list(programs), lambda trial: None
        self.begun, self.live, self.done, self.crashes, self.mendings, self.ticks = [], [], [], [], 0, 0
        self.scheduler = Scheduler(self, self, pods)

    def begin(self, ran):
        self.begun.append(trial := Trial(ran, self))
        self.live.append(trial)
        return trial

    def end(self, trial):
        self.live.remove(trial)

    def running(self):
        return list(self.live)

    def mend(self):
        assert not self.live
        self.mendings += 1
        return "the controller has no leader"

    def next_program(self, disruptive):
        return self.programs.pop(0) if self.programs else None

    def ended(self, job, trial):
        self.done.append(trial)

    def crashed(self, witnesses):
        self.crashes.append(witnesses)
        return witnesses[0]

    def left_broken(self, trial, breakage):
        trial.breakage = breakage

    def tick(self):
        self.ticks += 1

    def for_ticks(self, count, deadline=0):
        return self.scheduler.side_by_side(lambda: self.ticks >= count, deadline)

    def asked(self, *jobs):
        """Their outcomes will be in the list."""
        results = []
        thread = threading.Thread(target=lambda: results.extend(self.scheduler.ask(jobs)), daemon=True)
        thread.start()
        while not any(self.scheduler.has_work(alone) for alone in (True, False)):
            time.sleep(0.001)
        return thread, results


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(scheduler, "_LOOK_EVERY", 0.002)
    monkeypatch.setattr(scheduler, "_BETWEEN_ASKS", 0)
    monkeypatch.setattr(scheduler.psutil, "cpu_percent", lambda: 0)


def test_pods_stay_in_their_budget_and_go_to_those_that_wait_longest_while_the_rest_go_past():
    stage = Stage(*[TWO_PODS] * 4, RANGED, PODLESS, PODLESS)

    stage.for_ticks(7)

    assert [each.outcome.program for each in stage.begun] == [*[TWO_PODS] * 3, PODLESS, PODLESS]


def test_a_port_range_has_one_user():
    stage = Stage(RANGED, RANGED, PODLESS)

    stage.for_ticks(4)

    assert [each.outcome.program for each in stage.begun] == [RANGED, PODLESS]


def test_findings_get_the_pods_that_explorers_must_leave():
    stage = Stage(*[TWO_PODS] * 5)

    def is_over():
        if stage.ticks == 6:
            stage.asked(*(Job(TWO_PODS, "shrinking") for _ in range(4)))
        return stage.ticks == 12

    stage.scheduler.side_by_side(is_over, 0)

    assert Counter(each.outcome.purpose for each in stage.begun) == {"exploring": 3, "shrinking": 2}


def test_a_busy_machine_gets_one_trial_at_a_time(monkeypatch):
    monkeypatch.setattr(scheduler.psutil, "cpu_percent", lambda: 99)
    stage = Stage(PODLESS, PODLESS)

    stage.for_ticks(9)

    assert len(stage.begun) == 1


def test_what_still_runs_at_the_deadline_is_abandoned():
    stage = Stage(PODLESS, PODLESS)

    assert stage.for_ticks(2)

    assert [each.outcome.cut_short for each in stage.done] == [True, True]


def test_at_the_end_of_a_batch_only_explorers_skip_their_remaining_steps():
    stage = Stage(PODLESS)
    stage.asked(Job(TWO_PODS, "shrinking"))

    stage.for_ticks(2, time.monotonic() + 0.5)
    stage.scheduler.close()

    assert [(each.outcome.program, each.plays_on) for each in stage.begun] == [(PODLESS, False), (TWO_PODS, True)]


@pytest.mark.parametrize(
    ("facts", "runs"),
    [
        ({}, 2),
        ({"violations": {"a known fault": None}}, 2),
        ({"undecided": "it seemed to show a violation", "is_suspect": True}, 2),
        ({"undecided": "its Fleet kept replacing its servers"}, 1),
        ({"crash": "a panic", "is_suspect": True}, 1),
    ],
)
def test_an_explorer_that_the_end_of_a_batch_cut_short_runs_again_under_the_next_gates(facts, runs):
    stage = Stage(program(*PODLESS.steps, gates={"A": True}))
    stage.gates, stage.script = {"A": True}, lambda trial: vars(trial.outcome).update(facts)

    stage.for_ticks(2)
    stage.gates = {}
    stage.for_ticks(stage.ticks + 2)

    assert len(stage.begun) == runs


def test_an_explorers_program_ends_with_the_last_step_that_it_played():
    stage = Stage(program(*PODLESS.steps, *TWO_PODS.steps))

    def stops_early(trial):
        trial.outcome.played = [each for each in trial.outcome.played if each.step == 0]
        trial.over.set()

    stage.script = stops_early
    stage.for_ticks(2, NEVER)

    assert [each.outcome.program for each in stage.done] == [PODLESS]


def test_a_findings_trial_that_is_cut_short_runs_again_and_one_that_never_can_gives_none():
    stage = Stage()
    thread, results = stage.asked(
        Job(PODLESS, "shrinking"), Job(program(*PODLESS.steps, gates={"A": True}), "shrinking")
    )

    stage.for_ticks(2)
    stage.script = lambda trial: trial.over.set()
    stage.for_ticks(stage.ticks + 2, NEVER)
    stage.scheduler.close()
    thread.join()

    assert (len(stage.begun), results) == (2, [stage.begun[1].outcome, None])


@pytest.mark.parametrize(("signature", "runs"), [("sought", 1), ("another", 2)])
def test_a_findings_trial_that_is_cut_short_counts_only_if_it_showed_that_finding(signature, runs):
    stage = Stage()
    stage.script = lambda trial: trial.outcome.violations.update({signature: None})
    stage.asked(Job(PODLESS, "measuring", sought="sought"))

    stage.for_ticks(2)
    stage.for_ticks(stage.ticks + 2)
    stage.scheduler.close()

    assert len(stage.begun) == runs


def test_a_trial_whose_gates_have_gone_is_refused_at_once():
    assert Stage().scheduler.ask([Job(program(*PODLESS.steps, gates={"A": True}), "measuring")]) == [None]


def test_a_disruptive_trial_runs_alone_and_answers_for_a_cluster_that_had_to_be_mended():
    stage = Stage()
    stage.script = lambda trial: trial.over.set()
    thread, _ = stage.asked(Job(DISRUPTIVE, "measuring"))

    stage.for_ticks(3, NEVER)
    assert not stage.begun
    stage.scheduler.alone(5, NEVER, explore=False)
    thread.join()

    assert (stage.mendings, stage.done[0].breakage) == (1, "the controller has no leader")


def test_an_explorer_that_runs_alone_skips_its_remaining_steps_once_the_allowance_is_spent():
    stage = Stage(DISRUPTIVE)
    stage.tick = lambda: [each.over.set() for each in stage.running() if not each.plays_on]
    began = time.monotonic()

    stage.scheduler.alone(0.2, NEVER, explore=True)

    assert time.monotonic() - began >= 0.2
    assert [(each.plays_on, each.outcome.cut_short) for each in stage.done] == [(False, False)]


def test_a_crash_stops_every_trial_and_the_cluster_is_mended_before_the_next():
    stage = Stage(PODLESS, TWO_PODS)

    def second_crashes(trial):
        if trial.outcome.program == TWO_PODS:
            trial.outcome.crash, trial.outcome.crashed_at = "crash", 1
            trial.over.set()

    stage.script = second_crashes

    assert not stage.for_ticks(NEVER, NEVER)
    assert (stage.crashes, stage.mendings, stage.begun[0].outcome.cut_short) == ([[stage.begun[1]]], 1, True)
    assert stage.begun[1].breakage == "the controller has no leader"


def test_a_witness_that_ends_after_a_crash_was_dealt_with_does_not_report_it_again(monkeypatch):
    monkeypatch.setattr(scheduler, "_ABANDON_PATIENCE", 0.05)
    stage = Stage(PODLESS, TWO_PODS)

    def both_see_it(trial):
        vars(trial.outcome).update(crash="crash", crashed_at=1, violations={"crash": None})
        trial.attempt.abandon = lambda: None
        if trial.outcome.program == TWO_PODS:
            trial.over.set()

    stage.script, stage.mend = both_see_it, lambda: ""

    assert not stage.for_ticks(NEVER)
    stage.begun[0].over.set()
    assert stage.for_ticks(stage.ticks + 1, NEVER)
    assert (len(stage.crashes), stage.begun[0].outcome.violations) == (1, {})


def test_a_trial_that_leaves_agones_past_mending_keeps_its_findings_and_ends_the_run():
    stage = Stage(DISRUPTIVE)
    stage.script, stage.mend = lambda trial: trial.over.set(), Mock(side_effect=Unavailable("broken"))

    def run():
        stage.scheduler.alone(5, NEVER, explore=True)
        stage.scheduler.raise_failure()

    with pytest.raises(Unavailable):
        run()

    assert [each.breakage for each in stage.done] == ["broken"]


def test_mending_that_outlasts_the_run_is_not_taken_for_done(monkeypatch):
    monkeypatch.setattr(scheduler, "_ABANDON_PATIENCE", 0.2)
    stage, mended = Stage(DISRUPTIVE), threading.Event()
    stage.script, stage.mend = lambda trial: trial.over.set(), mended.wait

    stage.scheduler.alone(5, time.monotonic() + 0.2, explore=True)

    assert (stage.scheduler.close(), len(stage.done)) == (False, 1)
    mended.set()


def test_a_trial_that_hangs_is_stopped_and_could_not_tell(monkeypatch):
    monkeypatch.setattr(scheduler, "_LONGEST_TRIAL", -1)
    stage = Stage(PODLESS)

    stage.for_ticks(2, NEVER)

    assert "had not ended" in stage.done[0].outcome.undecided


def test_an_error_in_a_trial_ends_the_run():
    stage = Stage(PODLESS)
    stage.script = lambda trial: setattr(trial, "run", lambda: 1 / 0)

    with pytest.raises(ZeroDivisionError):
        stage.for_ticks(NEVER)
