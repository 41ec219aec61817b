"""Whole comparisons of a simulated Agones on a simulated noisy machine."""

import math
import random

import pytest

from agonize.compare.ratios import Ratio
from agonize.compare.rounds import Rounds
from agonize.compare.workloads import WORKLOADS, Figure

SECONDS = {"": 8, "scaling": 11, "rollout": 8, "allocation": 16, "burst": 12, "sessions": 6, "sdk": 6}


def judged(before, after, better="lower", floor=0.001, figures=30, paces=()):
    ratio = Ratio(name="x", workload="w", unit="s", better=better, before=before, after=after, paces=list(paces))
    ratio.judge(floor, figures)
    return ratio


def played(chance, slowdowns=None, seconds=800, noise=0.06):
    """A time moves with the machine's pace, which varies twice as much as all else. A count hardly moves."""

    def turn(side, workload):
        pace, measured = chance.gauss(0, 2 * noise), {}
        for each in workload.figures:
            log = chance.gauss(pace, noise) if each.kind.unit in ("s", "ms") else chance.gauss(0, noise / 3)
            slowdown = (slowdowns or {}).get(each.name, 1) if side == "to" else 1
            measured[each.name.replace("allocators", "allocator")] = 10 * math.exp(log) * slowdown
            measured[f"{each.name.partition('.')[0]}.pace"] = math.exp(pace)
        return measured

    rounds, spent = Rounds(WORKLOADS), 0
    while workloads := rounds.next(seconds - spent):
        for name in ("", *(each.name for each in workloads)):
            rounds.took(name, SECONDS[name])
            spent += 2 * SECONDS[name]
        rounds.add(*({each.name: turn(side, each) for each in workloads} for side in ("from", "to")))
    return {each.name: each for each in rounds.ratios()}, spent


@pytest.mark.parametrize(
    ("after", "better", "verdict"),
    [
        ([12, 24.1, 35.9, 12], "lower", "worse"),
        ([12, 24.1, 35.9, 12], "higher", "better"),
        ([8, 16.1, 23.9, 8], "lower", "better"),
        ([8, 16.1, 23.9, 8], "higher", "worse"),
        ([10, 20.1, 29.9, 10], "lower", "no change"),
        ([10.3, 20.6, 30.9, 10.3], "lower", "no change"),
        ([13, 19, 36, 9], "lower", "could not tell"),
    ],
)
def test_the_sides_are_compared_at_equal_pace(after, better, verdict):
    assert judged([10, 20, 30, 10], after, better, paces=[1, 2, 3, 1] * 2).verdict == verdict


def test_a_side_that_only_met_a_slower_machine_is_no_worse():
    before, after = [10, 11, 10.5, 12], [13, 14, 12.5, 15]

    assert judged(before, after, figures=1).verdict == "worse"
    assert judged(before, after, figures=1, paces=[*before, *after]).verdict == "no change"


def test_one_stall_does_not_hide_what_the_other_turns_show():
    before, after = [10, 10.4, 9.7, 10.1, 9.8], [40, 12.3, 11.8, 12.1, 11.7]

    ratio = judged(before, after, paces=[1, 1.1, 1.05, 0.9, 1] * 2)

    assert (ratio.verdict, ratio.outliers, round(ratio.ratio, 1)) == ("worse", [5], 1.2)


def test_the_interval_is_students_and_widens_with_the_number_of_figures():
    after = [math.exp(each) for each in (0.1, 0.2, 0.3)]

    alone, among_many = judged([1] * 3, after, figures=1), judged([1] * 3, after)

    assert math.log(alone.low) == pytest.approx(0.2 - 2.132 * 0.1 / math.sqrt(3), abs=1e-3)
    assert (alone.verdict, among_many.verdict, among_many.looks_changed) == ("worse", "could not tell", True)


def test_two_pairs_tell_nothing():
    assert (judged([1, 1], [9, 9]).verdict, judged([1, 1], [9, 9]).low) == ("could not tell", None)


@pytest.mark.parametrize(("after", "verdict"), [([0, 1.6, 0], "no change"), ([50, 51, 50], "worse")])
def test_a_figure_that_was_zero_has_a_ratio_too(after, verdict):
    assert judged([0, 0, 0], after, floor=2).verdict == verdict


def test_the_programs_that_allocate_count_as_one():
    measured = {"a.allocator.cpu": 1, "a.processor.cpu": 2, "a.controller.cpu": 4}

    assert [Figure(name).value_in(measured) for name in ("a.allocators.cpu", "a.controller.cpu", "b.cpu")] == [
        3,
        4,
        None,
    ]


def test_a_build_is_seldom_worse_than_itself():
    chance = random.Random(1)

    alarms = [any(each.verdict == "worse" for each in played(chance)[0].values()) for _ in range(60)]

    assert sum(alarms) <= 6


@pytest.mark.parametrize("name", ["scale_up.converge", "grpc.p50", "scale_up.stored_writes_per_server"])
def test_a_fifth_more_is_caught_four_times_in_five(name):
    chance = random.Random(name)

    assert sum(played(chance, {name: 1.2})[0][name].verdict == "worse" for _ in range(25)) >= 20


def test_further_turns_go_where_a_figure_looks_changed_and_stay_within_the_time():
    figures, spent = played(random.Random(1), {"rollout.converge": 1.12})

    assert len(figures["rollout.converge"].before) > len(figures["counter.took"].before) >= 3
    assert spent <= 800


def test_a_large_change_that_is_unsure_goes_before_a_small_one_that_is_likely():
    rounds = Rounds(WORKLOADS[:2])
    for scaled, rolled_out in ((0.9, 1.04), (1.6, 1.09), (1.2, 1.07)):
        before = {"scaling": {"scale_up.converge": 1}, "rollout": {"rollout.converge": 1}}
        rounds.add(before, {"scaling": {"scale_up.converge": scaled}, "rollout": {"rollout.converge": rolled_out}})
    rounds.add(before, {"scaling": {"scale_up.converge": 0.95}})

    assert [each.name for each in rounds.ratios() if each.looks_changed] == ["rollout.converge"]
    assert [each.name for each in rounds.next(100)] == ["scaling"]


def test_it_ends_as_soon_as_all_is_clear():
    figures, spent = played(random.Random(1), seconds=10_000, noise=0.001)

    assert ({each.verdict for each in figures.values()}, spent < 800) == ({"no change"}, True)


def test_the_sides_take_turns_to_go_first_and_half_a_pair_counts_for_nothing():
    rounds, orders = Rounds(WORKLOADS[1:2]), []
    for after in ({"rollout": {"rollout.converge": 2}}, {}):
        orders.append(rounds.order)
        rounds.add({"rollout": {"rollout.converge": 1}}, after)

    assert orders == [("to", "from"), ("from", "to")]
    assert [(each.before, each.after) for each in rounds.ratios() if each.before] == [([1], [2])]
