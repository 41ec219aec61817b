"""A kind of fault is one class: storms, the history and the checks all go by what that declares."""

import json

import pytest
from fault_rig import rig as rig
from fault_steps import begun, game
from history_builder import history

from agonize import faults
from agonize.checks.judge import judge
from agonize.checks.servers.stability import ComponentsStable
from agonize.faults import Effect, Fault, Kill
from agonize.faults.base import FAULT_KINDS, FaultKind
from agonize.faults.targets import A_SIDECAR
from agonize.history.events import FaultBegun
from agonize.history.file import HistoryError, read_history
from agonize.history.objects import SIDECAR_CONTAINER
from agonize.program.storm_plan import StormPlan, StormStep
from agonize.rehearse.upgrade import HelmChange

OLD_ACTIONS = {
    "kill": Effect.KILL,
    "pause": Effect.FREEZE,
    "delete": Effect.REMOVE,
    "evict": Effect.REMOVE,
    "scale-to-zero": Effect.REMOVE,
    "drain": Effect.REMOVE,
    "upgrade": Effect.REMOVE,
    "partition": Effect.DISCONNECT,
    "lose-replies": Effect.DISCONNECT,
    "delay": Effect.SLOW,
    "stress": Effect.SLOW,
    "quota": Effect.BLOCK_CREATION,
}
BUILT_IN = [each for each in vars(faults).values() if isinstance(each, type) and Fault in each.__mro__[1:]]


@pytest.fixture(autouse=True)
def only_the_built_in_kinds_are_left():
    built_in = dict(FAULT_KINDS)
    yield
    FAULT_KINDS.clear()
    FAULT_KINDS.update(built_in)


class Idle(Fault):
    name = "idle"

    def inject(self):
        pass

    def proof(self):
        return "it shows"


def recorded(rig):
    return [each for each in read_history(rig.recorder.path) if isinstance(each, FaultBegun)]


@pytest.mark.parametrize(
    ("declared", "verdict"),
    [
        ((Effect.KILL,), "valid"),
        ((Effect.REMOVE, Effect.KILL), "valid"),
        ((Effect.REMOVE,), "invalid"),
        ((), "invalid"),
    ],
)
def test_new_fault_is_drawn_by_a_storm_recorded_and_excused_by_its_effects(rig, declared, verdict):
    class Smite(Idle):
        name, effects, lasts = "smite", declared, False
        kinds = (FaultKind("smite-sidecar", A_SIDECAR, order=99),)

        def __init__(self, target):
            self.target = target

        def choose(self):
            return [each.victim for each in self.target.find(self.site)]

        def inject(self):
            pod = rig.api.objects["/api/v1/namespaces/test/pods/a"]
            pod["status"]["containerStatuses"][1]["restartCount"] = 1
            rig.kill("a", SIDECAR_CONTAINER)

    server = rig.server("a")
    drawn = next(step for step in StormPlan.draw("1", 3600).steps if step.fault == "smite-sidecar")
    assert drawn.hold == 0

    rig.chaos(StormStep(drawn.fault, 0, 0, drawn.pick)).storm(rig.fleet_of(server))

    [event] = recorded(rig)
    assert (event.name, event.effects, event.victims[0].role) == ("smite", declared, "sidecar")
    assert judge(read_history(rig.recorder.path), [ComponentsStable]).verdict == verdict


def test_package_exports_its_faults_and_none_of_its_modules():
    assert {"Fault", "Unsupported", "Leader", "new_set", *(each.__name__ for each in BUILT_IN)} <= set(faults.__all__)
    assert "nodes" not in faults.__all__


def test_subclass_inherits_no_step_and_cannot_take_the_name_of_one():
    class Gentle(Kill):
        pass

    assert FAULT_KINDS["kill-sidecar"].fault is Kill
    with pytest.raises(ValueError, match="kill-sidecar is a step of Kill already"):
        type("Rival", (Fault,), {"kinds": (FaultKind("kill-sidecar", A_SIDECAR),)})


def test_fault_that_declares_nothing_has_no_effects(rig):
    rig.chaos().inject(Idle())

    assert [each.effects for each in recorded(rig)] == [()]


def test_misspelt_effect_is_refused_before_anything_is_done(rig):
    fault = Idle()
    fault.effects = ("kil",)

    with pytest.raises(ValueError, match="'kil' is not a valid Effect"):
        rig.chaos().inject(fault)

    assert recorded(rig) == []


def test_history_with_a_misspelt_effect_is_refused(tmp_path):
    lines = [{"type": "history", "format": 1, "name": "x", "started": 0}, begun("kill", game()) | {"effects": ["kil"]}]
    (path := tmp_path / "history.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))

    with pytest.raises(HistoryError, match=r"history.jsonl:2: .*'kil'"):
        list(read_history(path))


@pytest.mark.parametrize(
    ("fields", "effects"),
    [
        *(({"action": action}, (effect,)) for action, effect in OLD_ACTIONS.items()),
        ({"action": "other"}, ()),
        ({"action": "kill", "effects": []}, ()),
        ({"action": "kill", "effects": ["slow"]}, (Effect.SLOW,)),
    ],
)
def test_only_a_history_from_before_effects_gets_them_from_the_action(fields, effects):
    [event] = (each for each in history(begun("", game()) | fields) if isinstance(each, FaultBegun))

    assert event.effects == effects


@pytest.mark.parametrize("fault", [*BUILT_IN, HelmChange])
def test_built_in_fault_declares_effects_that_mean_what_its_action_did(fault):
    assert fault.effects
    assert fault.action not in OLD_ACTIONS or fault.effects == (OLD_ACTIONS[fault.action],)
