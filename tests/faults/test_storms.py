"""From a storm's options to its faults."""

from types import SimpleNamespace

import pytest
from fault_rig import rig as rig

from agonize.errors import BadInput, Unsupported
from agonize.faults import NotYet
from agonize.faults.base import STORM_KINDS
from agonize.faults.plan import StormPlan, StormStep, drawn_plan, replayed_plan
from agonize.faults.targets import EVERYTHING
from agonize.history.events import FaultBegun, FaultHealed
from agonize.settings import Settings

NAMED_OTHERWISE = {"delete-game-pod": "delete-game", "force-delete-game-pod": "force-delete-game"}
WAITS_FOR = {"node": EVERYTHING, "api-server": EVERYTHING, "sidecar": "servers", "game": "servers"}
WAITS_FOR |= {"quota": "extensions"} | {role: role for role in ("controller", "extensions", "allocator")}


def step(kind, pick=0.0):
    return StormStep(kind, pause=0, hold=0, pick=pick)


def fleet_of(*servers):
    return SimpleNamespace(name="fleet", servers=lambda: list(servers))


def victim_of(rig, step, fleet):
    fault = step.make_fault(fleet, rig.cluster.nodes)
    fault.site = rig.site
    return fault.choose()[0].name


@pytest.mark.parametrize("kind", STORM_KINDS)
def test_every_kind_gives_the_fault_that_it_names(rig, kind):
    fault = step(kind, 0.999).make_fault(fleet_of(rig.server("a")), rig.cluster.nodes)

    assert fault.name == NAMED_OTHERWISE.get(kind, kind.replace("controller", "leader"))
    held = StormPlan.draw("", 0, [kind]).steps[0].hold > 0
    assert fault.lasts == held
    assert STORM_KINDS[kind].aim.waits_for == next(each for word, each in WAITS_FOR.items() if word in kind)


@pytest.mark.parametrize(("kind", "names"), [("kill-game", {"b", "d"}), ("drain-node", {"node-1", "node-2"})])
def test_picks_reach_every_node_and_every_server_in_service(rig, kind, names):
    rig.api.answers["POST", "/eviction"] = {}
    states = {"a": "Scheduled", "b": "Ready", "c": "Unhealthy", "d": "Allocated"}
    fleet = fleet_of(*(rig.server(name, state) for name, state in states.items()))

    assert {victim_of(rig, step(kind, pick), fleet) for pick in (0, 0.49, 0.5, 0.999)} == names


def test_picks_spread_evenly_over_replicas(rig):
    rig.component("allocator", "a", "b", "c")

    victims = [victim_of(rig, step("kill-allocator", (number + 0.5) / 60), None) for number in range(60)]

    assert [victims.count(name) for name in "abc"] == [20, 20, 20]


def test_fleet_with_no_server_in_service_is_waited_for(rig):
    with pytest.raises(NotYet, match="fleet has no Ready or Allocated server"):
        step("kill-sidecar").make_fault(fleet_of(rig.server("a", "Scheduled")), [])


def test_storm_saves_its_plan_leaves_out_what_cannot_be_done_and_heals_a_subject_before_its_next_fault(rig):
    rig.cluster.owned = False
    servers = [rig.server("a"), rig.server("b")]
    rig.api.answers["DELETE", "/pods/a"] = lambda body: rig.remove_pod("a")
    rig.api.answers["DELETE", "/pods/b"] = lambda body: rig.remove_pod("b")
    steps = [step("delete-game-pod"), step("force-delete-game-pod", 0.5), step("pause-node")]

    rig.chaos(*steps).storm(fleet_of(*servers))

    assert StormPlan.read(rig.folder / "plan.json").steps == steps
    assert [type(each) for each in rig.events(FaultBegun | FaultHealed)] == [FaultBegun, FaultHealed] * 2
    assert rig.workspace.findings.notices == [
        "the storm left out pause-node: a fault of a node takes a cluster that agonize made"
    ]


def test_storm_of_which_nothing_can_be_done_skips(rig):
    rig.cluster.owned = False

    with pytest.raises(Unsupported, match="this cluster can do no fault of the storm"):
        rig.chaos(step("restart-api-server")).storm(fleet_of())


@pytest.mark.parametrize(("storm", "seconds"), [(None, 45), (" 10m ", 600)])
def test_plan_is_drawn_from_the_seed_for_the_time_given(storm, seconds):
    assert drawn_plan(Settings(storm=storm), "7") == StormPlan.draw("7", seconds)


def test_saved_plan_is_played_whatever_the_seed(tmp_path):
    saved = StormPlan.draw("saved", 20)
    saved.write(tmp_path / "plan.json")

    assert replayed_plan(Settings(storm_plan=str(tmp_path / "plan.json"))) == saved


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"storm": "1m", "storm_plan": "plan.json"}, "Give --storm or --storm-plan, not both"),
        ({"storm": "90"}, "--storm: '90' is no duration such as 90s"),
        ({"storm": "-5s"}, "--storm: "),
        ({"storm": "25h"}, r"--storm: A storm cannot last 90000 s\. Give from 0 to 86,400 s\.$"),
        ({"storm_plan": "missing.json"}, "Cannot read the plan missing.json: No such file"),
    ],
)
def test_bad_option_is_refused(tmp_path, monkeypatch, given, message):
    monkeypatch.chdir(tmp_path)

    with pytest.raises(BadInput, match=message):
        replayed_plan(Settings(**given))
