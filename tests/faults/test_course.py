"""The life of a fault that a user wrote, through the `chaos` fixture."""

import os
import signal
import threading
import time
from contextlib import suppress
from unittest.mock import Mock

import pytest
from fault_rig import be_patient, eventually
from fault_rig import rig as rig

from agonize.cluster.kube import ApiError
from agonize.cluster.undo import Reboot, UndoLog
from agonize.errors import BadInput, Inconclusive
from agonize.faults import Fault, NotYet, Quota, Unsupported, enters, new_set
from agonize.history.events import FaultBegun, FaultHealed, FaultLanded, Victim
from agonize.history.file import read_history
from agonize.plugin.markers import requirements_of

STEPS = FaultBegun | FaultLanded | FaultHealed


class Own(Fault):
    """Writes what is done to it into `diary`. A keyword gives the effect of that method, as for a `Mock`."""

    def __init__(self, name="own", diary=None, **effects):
        self.name, self.diary = name, [] if diary is None else diary
        self._effects = {step: Mock(side_effect=effect) for step, effect in effects.items()}

    def inject(self):
        self.diary.append(f"inject {self.name}")
        self._do("inject")

    def proof(self):
        self._do("proof")
        return "it shows"

    def undo(self):
        self.diary.append(f"undo {self.name}")
        self._do("undo")

    def recovered(self):
        self._do("recovered")

    def _do(self, step):
        self._effects.get(step, Mock())()


class OfNode(Own):
    def choose(self):
        return [Victim("Node", name="node-1")]

    def undoings(self):
        return [Reboot("node-1")]


def show_set(rig, name="set", change="added"):
    rig.show("gameserverset", {"metadata": {"name": name}}, change)


def landings(rig):
    return [(each.landed, each.proof) for each in rig.events(FaultLanded)]


def test_history_and_run_are_told_of_each_step_in_order(rig):
    rig.chaos().inject(Own()).heal()

    _, begun, landed, healed = read_history(rig.recorder.path, warn=pytest.fail)
    assert (begun.name, begun.action, begun.victims) == ("own", "other", [Victim("Namespace", "test", "test")])
    assert (landed.fault, landed.landed, landed.proof) == (begun.fault, True, "it shows")
    assert (healed.fault, healed.healed, healed.error) == (begun.fault, True, "")
    assert [type(each) for each in rig.announced] == [FaultBegun, FaultLanded, FaultHealed]


def test_fault_is_declared_before_anything_is_done(rig):
    known = []

    rig.chaos().inject(Own(inject=lambda: known.extend([*rig.events(STEPS), *rig.announced])))

    assert [type(each) for each in known] == [FaultBegun, FaultBegun]


def test_proof_undoing_and_recovery_are_asked_for_again_but_injection_is_not(rig, monkeypatch):
    be_patient(monkeypatch)
    slow = [NotYet("no"), ApiError(0, "refused"), None]
    fault = Own(proof=slow, undo=slow, recovered=slow)

    rig.chaos().inject(fault).heal()

    assert fault.diary == ["inject own", *["undo own"] * 3]
    assert [each.healed for each in rig.events(FaultHealed)] == [True]


@pytest.mark.parametrize(
    ("effect", "reason"),
    [({"proof": NotYet("all is well")}, "all is well"), ({"inject": ApiError(500, "halfway")}, "500: halfway")],
)
def test_fault_that_does_not_land_is_inconclusive_and_undone_at_once(rig, effect, reason):
    fault = Own(**effect)

    with pytest.raises(Inconclusive, match=f"The fault own did not land: {reason}"):
        rig.chaos().inject(fault)

    assert fault.diary == ["inject own", "undo own"]
    assert landings(rig) == [(False, reason)]


@pytest.mark.parametrize("step", ["inject", "proof"])
@pytest.mark.parametrize("error", [ZeroDivisionError, KeyboardInterrupt])
def test_fault_that_is_cut_short_is_undone_when_the_test_ends(rig, step, error):
    fault = Own(**{step: error})

    with pytest.raises(error):
        rig.chaos().inject(fault)
    rig.end_the_test()

    assert fault.diary == ["inject own", "undo own"]
    assert landings(rig) == [(False, "the test ended first")]


def test_fault_is_undone_once_however_often_it_is_healed(rig):
    fault = Own()

    with rig.chaos().inject(fault) as injection:
        assert fault.diary == ["inject own"]
    assert fault.diary == ["inject own", "undo own"]
    injection.undo().heal()
    rig.end_the_test()

    assert fault.diary == ["inject own", "undo own"]
    assert len(rig.events(STEPS)) == 3


def test_fault_that_does_not_last_is_undone_as_it_lands(rig):
    fault = Own()
    fault.lasts = False

    rig.chaos().inject(fault)

    assert fault.diary == ["inject own", "undo own"]


def test_undo_goes_on_while_the_victims_recover(rig, monkeypatch):
    be_patient(monkeypatch)
    fault = Own()
    fault.recovered = Mock(side_effect=NotYet("down"))

    injection = rig.chaos().inject(fault).undo()
    assert rig.events(FaultHealed) == []

    fault.recovered.side_effect = None
    injection.heal()
    assert [each.healed for each in rig.events(FaultHealed)] == [True]


@pytest.mark.parametrize("step", ["undo", "recovered"])
@pytest.mark.parametrize("error", [NotYet("stuck"), RuntimeError("stuck")])
def test_fault_that_cannot_be_healed_is_inconclusive(rig, step, error):
    injection = rig.chaos().inject(Own(**{step: error}))

    with pytest.raises(Inconclusive, match=r"The fault own was not healed: .*stuck"):
        injection.heal()


def test_last_is_undone_first_and_a_failing_undo_stops_no_other(rig):
    chaos, diary = rig.chaos(), []
    for fault in (Own("a", diary), Own("b", diary, undo=RuntimeError("jammed")), Own("c", diary)):
        chaos.inject(fault)

    rig.end_the_test()

    assert diary[3:] == ["undo c", "undo b", "undo a"]
    errors = {each.fault: each.error for each in rig.events(FaultHealed)}
    assert errors == {"fault-1": "", "fault-2": "jammed", "fault-3": ""}


def test_error_in_a_block_stays_the_tests_and_the_end_of_the_test_heals(rig):
    fault = Own(recovered=NotYet("down"))

    with pytest.raises(AssertionError, match="the test's own"), rig.chaos().inject(fault):
        raise AssertionError("the test's own")
    rig.workspace.activities.close()

    assert fault.diary == ["inject own", "undo own"]


def test_fault_aimed_at_an_event_fires_once_and_not_before(rig, monkeypatch):
    be_patient(monkeypatch)
    show_set(rig, "earlier")
    fault = Own()
    aimed = rig.chaos().aim(fault, when=new_set)
    show_set(rig, "earlier", "modified")
    time.sleep(0.03)
    assert (fault.diary, rig.events(STEPS)) == ([], [])

    show_set(rig, "first")
    show_set(rig, "second")
    aimed.landed()
    time.sleep(0.03)

    assert fault.diary == ["inject own"]


def test_moment_of_entering_a_state_counts_different_servers(rig):
    moment, met = enters("Ready", servers=2), []

    for name, state in [("a", "Ready"), ("a", "Ready"), ("b", "Scheduled"), ("b", "Ready")]:
        rig.server(name, state)
        met.append(moment(rig.recorded[-1]))

    assert met == [False, False, False, True]
    with pytest.raises(ValueError, match="no state 'ready'"):
        enters("ready")


@pytest.mark.parametrize("when", [None, new_set])
def test_fault_aimed_by_the_clock_waits_its_time(rig, monkeypatch, when):
    be_patient(monkeypatch)
    chaos, start = rig.chaos(), rig.recorder.now()
    aimed = chaos.aim(Own(), when=when, after=0.05)
    if when:
        time.sleep(0.06)
        start = rig.recorder.now()
        show_set(rig)

    aimed.landed()

    assert rig.events(FaultBegun)[0].time - start >= 0.049


def test_moment_that_never_comes_is_inconclusive_and_is_too_late_afterwards(rig):
    fault = Own()
    aimed = rig.chaos().aim(fault, when=new_set)

    with pytest.raises(Inconclusive, match="did not land: its moment never came"):
        aimed.landed()
    show_set(rig)
    time.sleep(0.03)

    assert fault.diary == []


@pytest.mark.parametrize("moment", [{"when": new_set}, {"after": 0.2}])
def test_aimed_fault_does_not_fire_after_the_test_has_ended(rig, moment):
    fault = Own()
    rig.chaos().aim(fault, **moment)

    rig.end_the_test()
    show_set(rig)
    time.sleep(moment.get("after", 0) + 0.03)

    assert fault.diary == []
    assert landings(rig) == [(False, "its moment never came")]


def test_aimed_fault_that_nobody_waited_for_is_undone(rig):
    fault = Own()
    rig.chaos().aim(fault)
    assert eventually(lambda: fault.diary)

    rig.end_the_test()

    assert fault.diary == ["inject own", "undo own"]


def test_fault_that_lands_on_use_is_proven_just_before_it_is_undone(rig):
    fault = Own(proof=lambda: fault.diary.append("proof"))
    fault.lands_on_use = True

    with rig.chaos().inject(fault):
        assert landings(rig) == []

    assert fault.diary == ["inject own", "proof", "undo own"]
    assert landings(rig) == [(True, "it shows")]


@pytest.mark.parametrize("error", [NotYet("unused"), RuntimeError("unused")])
def test_fault_that_lands_on_use_and_was_not_used_is_inconclusive_and_undone(rig, error):
    fault = Own(proof=error)
    fault.lands_on_use = True
    injection = rig.chaos().inject(fault)

    with pytest.raises(Inconclusive, match="did not land: unused"):
        injection.heal()

    assert fault.diary == ["inject own", "undo own"]


@pytest.mark.parametrize(
    ("error", "outcome", "message"),
    [
        (Unsupported("it takes a moat"), Unsupported, "^it takes a moat$"),
        (NotYet("nobody is there"), Inconclusive, "found nothing to aim at: nobody is there"),
    ],
)
def test_fault_without_victims_leaves_no_trace(rig, error, outcome, message):
    fault = Own()
    fault.choose = Mock(side_effect=error)

    with pytest.raises(outcome, match=message):
        rig.chaos().inject(fault)
    rig.end_the_test()

    assert (fault.diary, rig.events(STEPS), rig.workspace.findings.faults) == ([], [], [])


@pytest.mark.parametrize("call", ["inject", "aim"])
@pytest.mark.parametrize("markers", [(), ("alone",), ("disruptive",)])
def test_fault_beyond_the_namespace_needs_both_markers(rig, request, markers, call):
    for marker in markers:
        request.node.add_marker(marker)
    chaos, fault = rig.chaos(may_disturb=requirements_of(request.node).may_disturb), OfNode()

    with pytest.raises(BadInput, match=r"beyond the test's namespace.*`disruptive` and `alone`"):
        getattr(chaos, call)(fault)
    rig.end_the_test()

    assert (fault.diary, rig.events(STEPS), UndoLog(rig.cluster).disturbed) == ([], [], False)


def test_both_markers_allow_it(rig, request):
    request.node.add_marker("alone")
    request.node.add_marker("disruptive")

    rig.chaos(may_disturb=requirements_of(request.node).may_disturb).inject(OfNode())

    assert landings(rig) == [(True, "it shows")]


def test_fault_within_the_namespace_needs_no_marker_and_disturbs_nobody(rig):
    rig.chaos(may_disturb=False).inject(Own())

    assert not UndoLog(rig.cluster).disturbed


def test_next_run_could_undo_a_fault_from_before_it_is_injected(rig):
    rig.chaos().inject(OfNode(inject=UndoLog(rig.cluster).play))

    assert rig.cluster.restarted == ["node-1"]


@pytest.mark.parametrize(("undo", "left_to_do"), [(None, False), (RuntimeError, True)])
def test_only_a_fault_that_was_not_undone_is_left_to_the_next_test(rig, undo, left_to_do):
    rig.chaos().inject(OfNode(undo=undo))
    rig.end_the_test()

    assert UndoLog(rig.cluster).disturbed
    assert UndoLog(rig.cluster).play() == left_to_do


def test_fault_object_serves_once(rig):
    chaos, fault = rig.chaos(), Own()
    chaos.inject(fault).heal()

    with pytest.raises(ValueError, match="This Own has been injected already"):
        chaos.inject(fault)

    assert fault.diary == ["inject own", "undo own"]


def test_summary_lists_every_fault_and_measures_those_that_landed(rig):
    chaos = rig.chaos()
    for fault in (Own("flood"), Own("dud", proof=NotYet("no")), Own("flood"), Own("fire")):
        with suppress(Inconclusive):
            chaos.inject(fault)

    rig.end_the_test()

    findings = rig.workspace.findings
    assert findings.faults == [
        {"name": name, "via": "native", "landed": name != "dud"} for name in ("flood", "dud", "flood", "fire")
    ]
    names = [each["name"] for each in findings.measurements]
    assert [each for each in names if each.endswith(".recover")] == ["flood.recover", "flood-2.recover", "fire.recover"]
    assert len(set(names)) == len(names)


def test_aimed_fault_that_fired_last_is_undone_first(rig, monkeypatch):
    be_patient(monkeypatch)
    chaos, diary = rig.chaos(), []
    aimed = chaos.aim(Own("node", diary), when=new_set)
    chaos.inject(Own("container", diary))
    show_set(rig)
    aimed.landed()

    rig.end_the_test()

    assert diary == ["inject container", "inject node", "undo node", "undo container"]


def test_pytest_fail_in_recovered_does_not_hang_the_end_of_the_test(rig):
    rig.chaos().inject(Own(recovered=lambda: pytest.fail("down")))
    ending = threading.Thread(target=rig.end_the_test, daemon=True)

    ending.start()
    ending.join(2)
    rig.workspace.epilogues.clear()

    assert not ending.is_alive()


def test_inject_does_not_return_without_a_landing_if_proof_returns_nothing(rig):
    fault = Own()
    fault.proof = lambda: None

    with pytest.raises(TypeError, match="must return what shows that it landed"):
        rig.chaos().inject(fault)


def test_quota_that_the_api_server_forbids_is_inconclusive(rig):
    rig.api.answers["POST", "/resourcequotas"] = ApiError(403, "forbidden")

    with pytest.raises(Inconclusive, match="forbidden"):
        rig.chaos().inject(Quota())


def test_ctrl_c_in_the_middle_of_an_undo_is_heeded_and_the_undo_is_done_again(rig):
    tries = []

    def undo():
        tries.append(len(tries))
        if len(tries) == 1:
            os.kill(os.getpid(), signal.SIGINT)

    fault = Own()
    fault.undo = undo
    injection = rig.chaos().inject(fault)

    with pytest.raises(KeyboardInterrupt):
        injection.heal()
    rig.end_the_test()

    assert (tries, [each.healed for each in rig.events(FaultHealed)]) == ([0, 1], [True])
