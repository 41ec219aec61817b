"""What a campaign and a replay make of outcomes, with no cluster."""

from collections import Counter
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from fuzzing import outcome, program, subject

from agonize.checks.base import Violation
from agonize.errors import BadInput, Unsupported
from agonize.faults.course import Injection
from agonize.fuzz import campaign, timetable
from agonize.fuzz.corpus import Corpus
from agonize.fuzz.needs import needs_of
from agonize.fuzz.replay import _shortfall
from agonize.fuzz.scheduler import Job
from agonize.fuzz.subject import Wishes
from agonize.fuzz.trial import HIDDEN, Trial, landed_kinds, why_idle
from agonize.program.steps.faults import Inject
from agonize.program.steps.matches import Sdk, SdkCall
from agonize.program.steps.objects import CreateFleet, Scale
from agonize.program.steps.timing import Pause, Wait
from agonize.scenario.workspace import Refused, WaitFailed

FLEET = CreateFleet(1, {"development": "127.0.0.1"})


@pytest.fixture
def fuzzing(tmp_path, monkeypatch):
    for name in ("Bench", "Investigation"):
        monkeypatch.setattr(campaign, name, MagicMock())
    monkeypatch.setattr(campaign, "subject_of", lambda *_: subject())
    run, found = MagicMock(reported=set()), []
    wishes = Wishes(["fleets"], opening=[FLEET])
    return campaign.Campaign(run, wishes, 60, Corpus(tmp_path), MagicMock(found=found.append, landed=Counter())), found


def witness(folder, pod, signature):
    seen = outcome(program(FLEET), folder=folder)
    seen.crash, seen.violations[signature] = signature, Violation("components-stable", "", pod, "", [])
    folder.mkdir()
    return SimpleNamespace(outcome=seen, attempt=MagicMock())


def test_each_pod_that_crashes_is_one_finding_and_only_its_culprit_keeps_its_files(fuzzing, tmp_path):
    crashes = [("controller", "one"), ("controller", "one-as-others-saw-it"), ("allocator", "two")]
    witnesses = [witness(tmp_path / str(place), *each) for place, each in enumerate(crashes)]

    fuzzing[0].crashed(witnesses)

    assert [each.signature for each in fuzzing[1]] == ["one", "two"]
    assert [each.outcome.folder.exists() for each in witnesses] == [True, False, True]
    assert sorted(each.args[0].crash for each in fuzzing[0]._ledger.count.call_args_list) == ["", "one", "two"]


def test_a_studios_fleet_that_agones_refuses_ends_the_run(fuzzing):
    refused = outcome(program(FLEET, Scale(2)))
    trial = SimpleNamespace(outcome=refused)

    refused.played[-1].error = Refused("too many")
    fuzzing[0].ended(Job(refused.program), trial)
    refused.played[0].error = Refused("no such scheduling")
    with pytest.raises(BadInput, match="no such scheduling"):
        fuzzing[0].ended(Job(refused.program), trial)


def test_a_fault_that_this_machine_cannot_inject_is_drawn_no_more(fuzzing):
    def faults_drawn():
        programs = (fuzzing[0].next_program(disruptive=True) for _ in range(30))
        return {step.fault for each in programs if each for step in each.steps if isinstance(step, Inject)}

    kinds = faults_drawn()
    tried = outcome(program(FLEET, *map(Inject, kinds)))
    for each in tried.played[2:]:
        each.error = Unsupported("the kernel lacks it")

    fuzzing[0].ended(Job(tried.program), SimpleNamespace(outcome=tried))

    assert kinds
    assert kinds.isdisjoint(faults_drawn())


def test_in_the_last_minutes_only_what_takes_no_pod_runs_beside_a_finding(fuzzing, monkeypatch):
    def pods_drawn():
        programs = (fuzzing[0].next_program(disruptive=False) for _ in range(40))
        return {bool(needs_of(each).pods) for each in programs if each}

    monkeypatch.setattr(campaign.Timetable, "may_explore", False)
    assert pods_drawn() == {True, False}

    fuzzing[0]._findings["one"] = SimpleNamespace(is_busy=True)
    assert pods_drawn() == {False}
    assert not any(fuzzing[0].next_program(disruptive=True) for _ in range(40))

    monkeypatch.setattr(campaign.Scheduler, "has_work", lambda self: True)
    assert pods_drawn() == set()


@pytest.mark.parametrize(
    ("value", "error", "says"),
    [
        ("a Fleet", None, ""),
        (None, Refused("invalid"), ""),
        (None, ValueError("no"), "no step did anything"),
        (None, AttributeError("no scale"), "a step raised AttributeError: no scale"),
    ],
)
def test_a_trial_that_asked_agones_nothing_could_not_tell(value, error, says):
    made, *_ = outcome(program(FLEET)).played
    made.value, made.error = value, error

    assert why_idle([made]) == says


def test_a_trial_that_is_not_to_play_on_passes_over_its_remaining_steps():
    attempt = MagicMock()
    attempt.workspace.recorder.now.return_value = 0
    trial = Trial(attempt, program(FLEET, Scale(2), Scale(3)), bounded=True)
    attempt.agones.fleet().scale.side_effect = lambda replicas: setattr(trial, "plays_on", False)

    trial._play()

    assert {each.step for each in trial.outcome.played} == {0, 1}


def test_waits_for_the_checks_count_towards_a_trials_time_and_pauses_do_not():
    attempt, clock = MagicMock(), [0]
    attempt.workspace.recorder.now = lambda: sum(clock)
    attempt.agones.pause, attempt.agones.settle = clock.append, lambda: clock.append(50)
    trial = Trial(attempt, program(Pause(100), *[Wait("at-rest")] * 4), bounded=True)

    trial._play()

    assert clock == [0, 100, 50, 50]


@pytest.mark.parametrize(
    ("landed", "breakage", "is_known"),
    [
        (["partition-extensions"], HIDDEN, True),
        (["kill-extensions", "pause-controller", "pause-game"], HIDDEN, False),
        ([], HIDDEN, False),
        (["partition-extensions"], "no", False),
    ],
)
def test_a_server_hidden_after_a_partition_is_the_only_known_way_not_to_recover(landed, breakage, is_known):
    trial = Trial(MagicMock(), program(Inject("partition-extensions")), bounded=True)
    trial.outcome.landed = landed

    signature = trial.blame_for(breakage)

    assert (signature == "relisted-server-never-allocated") == is_known


def test_each_fault_that_landed_is_listed_by_its_own_kind():
    tried = outcome(program(Inject("kill-controller", when="Ready"), Inject("kill-extensions"), Inject("quota")))
    for played, has_landed in zip(tried.played[:2], (False, True), strict=True):
        played.value = Injection(SimpleNamespace(has_landed=has_landed))

    assert landed_kinds(tried) == ["kill-extensions"]


@pytest.mark.parametrize(("seconds", "a_finding_waits"), [(300, False), (600, True), (1200, True)])
def test_the_last_batch_has_time_for_trials_that_run_alone(fuzzing, monkeypatch, seconds, a_finding_waits):
    run, clock, times_alone = fuzzing[0], [0.0], []
    for module in (campaign, timetable):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    monkeypatch.setattr(campaign, "switchable", lambda _: {"A": True})
    monkeypatch.setattr(campaign, "other_gates", lambda *_: {"A": True})

    def side_by_side(until, deadline):
        while not until():
            clock[0] += 1
        return True

    def alone(allowance, deadline, explore):
        times_alone.append(clock[0])
        clock[0] += allowance
        run._scheduler.seconds_alone += allowance

    run._time = timetable.Timetable(seconds)
    run._scheduler = MagicMock(side_by_side=side_by_side, alone=alone, seconds_alone=0)
    run._scheduler.has_work.return_value = a_finding_waits

    run.explore()

    assert times_alone[-1] > [0, *run._time.batch_ends(True)][-2]
    assert 0.06 < run._scheduler.seconds_alone / seconds <= 0.15


def test_a_replay_names_the_first_step_that_did_not_run():
    whole, no_game = outcome(program(FLEET, Scale(2))), outcome(program(FLEET, Sdk([SdkCall("GET", "/gameserver")])))
    assert _shortfall(whole) == ""

    del whole.played[-1]
    whole.played[-1].error = WaitFailed.__new__(WaitFailed)

    assert [_shortfall(each)[:18] for each in (whole, no_game)] == ["step 2 did not run"] * 2
