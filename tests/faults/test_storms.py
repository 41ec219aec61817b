"""From a storm's options to its faults."""

from types import SimpleNamespace

import pytest
from fault_rig import rig as rig

from agonize import faults
from agonize.errors import BadInput, Inconclusive, Unsupported
from agonize.faults.base import FAULT_KINDS
from agonize.faults.targets import EVERYTHING
from agonize.history.events import FaultBegun, FaultHealed
from agonize.history.objects import ROLES
from agonize.program.player import Player
from agonize.program.scope import Held, Scope
from agonize.program.storm_plan import StormPlan, StormStep, drawn_plan, replayed_plan
from agonize.settings import Settings

NAMED_OTHERWISE = {"controller": "leader", "processor": "processor-leader", "game-pod": "game"}
WAITS_FOR = {"node": EVERYTHING, "api-server": EVERYTHING, "sidecar": "servers", "game": "servers"}
WAITS_FOR |= {"quota": "extensions"} | {role: role for role in ROLES}


def step(kind, pick=0.0):
    return StormStep(kind, pause=0, hold=0, pick=pick)


def fault_of(rig, step, fleet):
    """What the step would inject."""
    scope = Scope({"chaos": SimpleNamespace(inject=lambda fault: fault, nodes=rig.cluster.nodes), "fleet": fleet})
    scope.add(Held("fleet", "fleet", has_pods=True, has_game=True))
    Player(scope).play(step.as_steps()[1])
    return scope.variables["fault"]


def victim_of(rig, step, fleet):
    fault = fault_of(rig, step, fleet)
    fault.site = rig.site
    return fault.choose()[0].name


@pytest.mark.parametrize("kind", FAULT_KINDS)
def test_every_kind_gives_the_fault_that_it_names(rig, kind):
    fault = fault_of(rig, step(kind, 0.999), rig.fleet_of(rig.server("a")))

    assert kind in (
        fault.name,
        *(fault.name.replace(own, ours) for ours, own in NAMED_OTHERWISE.items()),
        f"{fault.name}-pod",
    )
    assert FAULT_KINDS[kind].aim.waits_for == next(each for word, each in WAITS_FOR.items() if word in kind)
    assert FAULT_KINDS[kind].aim.disruptive != any(word in kind for word in ("sidecar", "game", "quota"))


def test_every_fault_is_of_some_kind():
    exported = (getattr(faults, name) for name in faults.__all__)
    classes = {each for each in exported if isinstance(each, type) and issubclass(each, faults.Fault)}

    assert {kind.fault for kind in FAULT_KINDS.values()} == classes - {faults.Fault, faults.LoseNode, faults.MoveAgones}


@pytest.mark.parametrize(("kind", "names"), [("kill-game", {"b", "d"}), ("drain-node", {"node-1", "node-2"})])
def test_picks_reach_every_node_and_every_server_in_service(rig, kind, names):
    rig.api.answers["POST", "/eviction"] = {}
    states = {"a": "Scheduled", "b": "Ready", "c": "Unhealthy", "d": "Allocated"}
    fleet = rig.fleet_of(*(rig.server(name, state) for name, state in states.items()))

    assert {victim_of(rig, step(kind, pick), fleet) for pick in (0, 0.49, 0.5, 0.999)} == names


def test_picks_spread_evenly_over_replicas(rig):
    rig.component("allocator", "a", "b", "c")

    victims = [victim_of(rig, step("kill-allocator", (number + 0.5) / 60), None) for number in range(60)]

    assert [victims.count(name) for name in "abc"] == [20, 20, 20]


def test_fleet_with_no_server_in_service_is_waited_for(rig):
    with pytest.raises(Inconclusive, match="nothing to aim at: Waited 0 s for fleet to have a server to pick"):
        rig.chaos(step("kill-sidecar")).storm(rig.fleet_of(rig.server("a", "Scheduled")))


def test_storm_saves_its_plan_leaves_out_what_cannot_be_done_and_heals_a_subject_before_its_next_fault(rig):
    rig.cluster.owned = False
    servers = [rig.server("a"), rig.server("b")]
    rig.api.answers["DELETE", "/pods/a"] = lambda body: rig.remove_pod("a")
    rig.api.answers["DELETE", "/pods/b"] = lambda body: rig.remove_pod("b")
    steps = [step("delete-game-pod"), step("force-delete-game-pod", 0.5), step("pause-node")]

    rig.chaos(*steps).storm(rig.fleet_of(*servers))

    assert StormPlan.read(rig.folder / "plan.json").steps == steps
    assert [type(each) for each in rig.events(FaultBegun | FaultHealed)] == [FaultBegun, FaultHealed] * 2
    assert rig.workspace.findings.notices == [
        "the storm left out pause-node: a fault of a node takes a cluster that agonize made"
    ]


def test_storm_of_which_nothing_can_be_done_skips(rig):
    rig.cluster.owned = False

    with pytest.raises(Unsupported, match="this cluster can do no fault of the storm"):
        rig.chaos(step("restart-api-server")).storm(rig.fleet_of())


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
