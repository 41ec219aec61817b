from random import Random

import pytest
from fuzzing import outcome, program, violation

from agonize import ApiError, Refused
from agonize.fuzz.findings import Finding
from agonize.fuzz.guesses import by_suspicion, guesses, likely_causes
from agonize.fuzz.investigation import Investigation
from agonize.program.listing import tolerance_for
from agonize.program.steps.matches import Allocate, Sdk, SdkCall
from agonize.program.steps.objects import CreateFleet, CreateServer, RollOut, Scale
from agonize.program.steps.timing import Pause, Together

FLEET = CreateFleet(
    5, {"labels": {"a": "b"}, "health": {"disabled": True, "periodSeconds": 3}}, {"scheduling": "Packed"}
)
ROLL_OUT = RollOut({"linger": 1})
NOISE = [Pause(1), Scale(2), CreateServer(), Sdk([SdkCall("GET", "/gameserver")]), Pause(2), Scale(3)]
LONG = program(*NOISE, FLEET, *NOISE, Together([Allocate(clients=4), Scale(1)]), *NOISE, ROLL_OUT, *NOISE)


def has_the_bug(candidate):
    """A Fleet of two or more with no health checks, an allocation, and then a rollout."""
    wanted = [
        lambda step: (
            isinstance(step, CreateFleet) and step.replicas > 1 and step.options.get("health", {}).get("disabled")
        ),
        lambda step: isinstance(step, Allocate),
        lambda step: isinstance(step, RollOut),
    ]
    for step in candidate.every_step():
        wanted = wanted[1:] if wanted and wanted[0](step) else wanted
    return not wanted


class Cluster:
    def __init__(self, shows=has_the_bug):
        self.shows, self.jobs = shows, []

    def ask(self, jobs):
        self.jobs += jobs
        return [outcome(each.program, *["bug"] * bool(self.shows(each.program))) for each in jobs]

    def investigated(self, first, *, expected=False, may_shrink=True, likely=()):
        finding = Finding("bug", first, 0, expected)
        Investigation(finding, self.ask, lambda: may_shrink, lambda finding: None).carry_out(likely)
        return finding


def test_steps_and_then_values_are_shrunk_and_the_result_is_measured():
    finding = Cluster().investigated(outcome(LONG, "bug"))

    assert finding.best.program.steps == [CreateFleet(2, {"health": {"disabled": True}}), Allocate(), ROLL_OUT]
    assert finding.rate == (10, 10)


def test_a_bug_that_shows_only_sometimes_is_shrunk_too_and_gets_its_rate():
    chance = Random(0)
    cluster = Cluster(lambda each: has_the_bug(each) and chance.random() < 0.6)

    findings = [cluster.investigated(outcome(LONG, "bug")) for _ in range(20)]

    assert all(has_the_bug(each.best.program) for each in findings)
    assert sum(len(each.best.program.steps) <= 5 for each in findings) >= 17
    assert 0.5 < sum(each.rate[0] / each.rate[1] for each in findings) / len(findings) < 0.75


def test_a_program_that_showed_it_by_luck_gives_way_to_a_larger_one_that_always_does():
    steady, luck = program(CreateServer(), Pause(1), Allocate()), [True]

    def shows(candidate):
        is_racy = candidate.steps == [CreateServer(), Allocate()]
        return candidate == steady or (is_racy and bool(luck and luck.pop()))

    finding = Cluster(shows).investigated(outcome(steady, "bug"))

    assert (luck, finding.best.program, finding.rate) == ([], steady, (10, 10))


@pytest.mark.parametrize("signatures", [[], ["bug"]])
def test_tries_do_not_count_where_the_slower_trials_beside_them_were_cut_short(signatures):
    cluster = Cluster()
    cluster.ask = lambda jobs: [outcome(jobs[0].program, *signatures), *[None] * (len(jobs) - 1)]

    assert cluster.investigated(outcome(LONG, "bug"), may_shrink=False).rate == (1, 1)


def test_a_bug_that_never_shows_again_keeps_its_program_and_says_so():
    finding = Cluster(lambda each: False).investigated(outcome(LONG, "bug"))

    assert (finding.best.program, finding.rate, finding.confirmed) == (LONG, (1, 10), False)


def test_the_steps_that_the_evidence_cites_are_tried_first_with_what_they_use():
    cluster, cited = (
        Cluster(),
        [LONG.steps.index(each) + 0.5 for each in LONG.steps if each.kind in ("together", "roll-out")],
    )

    cluster.investigated(outcome(LONG, "bug", at=cited))

    assert [each.kind for each in cluster.jobs[0].program.steps] == ["fleet", "together", "roll-out"]


def test_the_first_guess_has_none_of_the_options_that_make_trials_wait():
    ported = CreateServer({"ports": [{"portPolicy": "Static"}], "lists": {"guests": {}}})
    cluster = Cluster(shows=lambda candidate: True)

    cluster.investigated(outcome(program(ported), "bug"))

    assert cluster.jobs[0].program == program(CreateServer({"lists": {"guests": {}}}))


def test_an_early_guess_has_only_the_steps_that_deal_with_what_the_violation_names():
    label, count = Sdk([SdkCall("PUT", "/metadata/label", {})]), Sdk([SdkCall("GET", "/v1beta1/counters/rooms")])
    first = outcome(program(CreateServer(), count, label, count, label, count))

    tried = guesses(first, violation("Its label is wrong.", at=[4.5, 5.5]))

    assert [each.steps[1:] for each in tried[:2]] == [[label, count], [label, label, count]]


def test_in_a_long_program_the_steps_just_before_the_violation_are_an_early_guess():
    labels = [Sdk([SdkCall("PUT", "/metadata/label", {"key": str(each)})]) for each in range(60)]

    tried = guesses(outcome(program(CreateServer(), *labels)), violation("Its label is wrong.", at=[50.5]))

    assert [each.steps[1:] for each in tried[1:3]] == [labels[42:50], labels[18:50]]


def test_a_guess_leaves_out_the_steps_that_were_refused():
    first = outcome(program(FLEET, Scale(-1), Scale(2), Scale(3)))
    next(each for each in first.played if each.step == 1).error = Refused("no")

    assert program(FLEET, Scale(2), Scale(3)) in guesses(first, violation(at=[3.5]))


def test_a_known_fault_that_is_a_few_lines_already_is_only_measured():
    short, cluster = program(CreateServer(), Sdk([SdkCall("GET", "/gameserver")]), Pause(1)), Cluster(lambda _: True)

    finding = cluster.investigated(outcome(short, "bug", at=[1.5, 2.5]), expected=True)

    assert ([each.program for each in cluster.jobs], finding.rate) == ([short] * 4, (5, 5))


def test_no_trial_is_spent_on_a_program_that_does_nothing():
    cluster = Cluster(lambda each: len(each.steps) == 2)

    cluster.investigated(outcome(program(CreateServer(), Sdk([SdkCall("GET", "/gameserver")])), "bug"))

    assert {each.program.steps[0].kind for each in cluster.jobs} == {"server"}


def test_a_known_fault_gets_fewer_trials_and_waits_for_other_findings():
    known, new = Cluster(), Cluster()

    known.investigated(outcome(LONG, "bug"), expected=True)
    new.investigated(outcome(LONG, "bug"))

    assert len(known.jobs) < len(new.jobs)
    assert max(each.rank for each in new.jobs) < min(each.rank for each in known.jobs)


def test_with_no_time_to_shrink_it_is_still_measured():
    finding = Cluster().investigated(outcome(LONG, "bug"), may_shrink=False)

    assert (finding.best.program, finding.rate) == (LONG, (10, 10))


@pytest.mark.parametrize("needs_gate", [True, False])
def test_gates_are_kept_only_if_the_bug_needs_them(needs_gate):
    first = outcome(program(FLEET, Allocate(), ROLL_OUT, gates={"Example": True}), "bug")

    finding = Cluster(lambda each: has_the_bug(each) and bool(each.gates) >= needs_gate).investigated(first)

    assert (bool(finding.best.program.gates), finding.rate) == (needs_gate, (10, 10))


def witness(*steps):
    seen = outcome(program(*steps), "bug")
    seen.crash, seen.crashed_at = "bug", len(steps)
    return seen


def test_a_finding_whose_gates_went_before_it_could_be_shrunk_is_shrunk_without_them():
    cluster = Cluster()
    runs = cluster.ask
    cluster.ask = lambda jobs: [None] * len(jobs) if jobs[0].program.gates else runs(jobs)

    finding = cluster.investigated(outcome(program(*LONG.steps, gates={"A": True}), "bug"))

    assert (finding.best.program.gates, len(finding.best.program.steps), finding.rate) == ({}, 3, (10, 10))


def test_a_crash_is_put_down_to_the_trial_that_brings_it_back_alone():
    witnesses = [
        witness(CreateServer(), Scale(1)),
        witness(FLEET, Allocate(), ROLL_OUT, Pause(1)),
        witness(FLEET, ROLL_OUT),
    ]

    def untried(steps):
        return ROLL_OUT in steps

    ranked, cluster = by_suspicion(witnesses, untried), Cluster()
    finding = cluster.investigated(ranked[0], likely=likely_causes(ranked, untried))

    assert ranked == witnesses[::-1]
    assert [each.kind for each in finding.best.program.steps] == ["fleet", "allocate", "roll-out"]
    assert all(each.runs_alone for each in cluster.jobs)


def test_a_step_that_broke_off_with_a_servers_error_is_a_suspect_and_a_refused_one_is_not():
    refused, broke_off = witness(FLEET, Scale(1)), witness(FLEET, Scale(1))
    refused.played[-1].error, broke_off.played[-1].error = Refused("no"), ApiError(500, "the webhook hung up")

    assert by_suspicion([refused, broke_off], lambda steps: Scale(1) in steps) == [broke_off, refused]
    assert tolerance_for(broke_off.played[-1].error) == "ApiError"
