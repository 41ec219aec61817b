from history_builder import CUT, SETTLED, assert_verdict, case, deleted, gap, table, wait
from pod_builder import LONG, judged, listed, pod, server
from sdk_steps import edit

from agonize.checks.servers.leftovers import FinalizersReleased, NoOrphanedPods

READY, GOING = server("Ready"), server("Ready", deleting=True)
POD, STOPPING = pod(), pod(deleting=True)
STUCK = (GOING, STOPPING, deleted(STOPPING))
EARLY = (GOING, STOPPING, deleted(GOING))
RELABELLED = server("Ready", deleting=True, labels={"map": "dust"})
HELD_BY_ANOTHER = server("Ready", deleting=True, finalizers=["x/y"])
UNPLACED = server("Starting", deleting=True, nodeName="")


@table(
    case("nothing is deleted", READY, POD, LONG, SETTLED, verdict="not-checked"),
    case("released", *STUCK, deleted(GOING), LONG, SETTLED, verdict="valid"),
    case("stuck", *STUCK, LONG, SETTLED, verdict="invalid", says="finalizer"),
    case("stuck in the clean-up", READY, POD, SETTLED, *STUCK, LONG, verdict="invalid"),
    case("released in the clean-up", *STUCK, SETTLED, deleted(GOING), verdict="valid"),
    case("stuck, and released in the end", *STUCK, LONG, deleted(GOING), SETTLED, verdict="invalid"),
    case("stuck while its labels change", *STUCK, wait(20), RELABELLED, wait(20), SETTLED, verdict="invalid"),
    case("released, but for another's finalizer", *STUCK, HELD_BY_ANOTHER, LONG, SETTLED, verdict="valid"),
    case("the Pod is never deleted", GOING, POD, LONG, SETTLED, verdict="invalid", says="its Pod is not"),
    case("a game that lingers", GOING, STOPPING, LONG, LONG, SETTLED, verdict="valid"),
    case("the wait starts with the Pod's end", GOING, STOPPING, LONG, deleted(STOPPING), verdict="unknown"),
    case("released early", *EARLY, LONG, SETTLED, verdict="invalid", says="gone before its Pod"),
    case("and the Pod goes much later", *EARLY, LONG, deleted(STOPPING), SETTLED, verdict="invalid"),
    case("the Pod's watch lags", *EARLY, deleted(STOPPING), LONG, SETTLED, verdict="valid"),
    case("or has a gap", *EARLY, LONG, gap("pod"), SETTLED, verdict="valid"),
    case("the controller had not seen the Pod", UNPLACED, STOPPING, deleted(UNPLACED), LONG, verdict="valid"),
    case("released by hand", edit({"metadata": {"finalizers": None}}), *EARLY, LONG, verdict="valid"),
    case("after another edit", edit({"metadata": {"labels": {}}}), *EARLY, LONG, verdict="invalid"),
    case("another's finalizer", HELD_BY_ANOTHER, LONG, verdict="not-checked"),
    case("in an open gap", *STUCK, gap("gameserver", GOING, finished=False), LONG, verdict="unknown", says="gap"),
    case("cut short", *STUCK, LONG, CUT, verdict="unknown", says="cut short"),
)
def test_finalizers_released(steps, verdict, says):
    assert_verdict(FinalizersReleased, steps, verdict, says)


@table(
    case("nothing is deleted", READY, POD, LONG, SETTLED, verdict="not-checked"),
    case("the Pod goes first", *STUCK, deleted(GOING), LONG, SETTLED, verdict="valid"),
    case("the Pod goes last", READY, POD, deleted(GOING), deleted(POD), LONG, SETTLED, verdict="valid"),
    case("left behind", READY, POD, deleted(GOING), LONG, SETTLED, verdict="invalid", says="GameServer is gone"),
    case("left behind by the clean-up", READY, POD, SETTLED, deleted(GOING), LONG, verdict="invalid"),
    case("found alone", listed(POD), LONG, SETTLED, verdict="invalid"),
    case("still stopping", READY, STOPPING, deleted(GOING), LONG, SETTLED, verdict="valid"),
    case(
        "orphaned on purpose",
        READY,
        POD,
        pod(metadata={"ownerReferences": []}),
        deleted(GOING),
        LONG,
        verdict="not-checked",
    ),
    case("the wait starts with the server's end", READY, POD, LONG, deleted(GOING), verdict="unknown"),
    case("the server goes in a gap", READY, POD, gap("gameserver"), LONG, verdict="invalid"),
    case("cut short", READY, POD, deleted(GOING), LONG, CUT, verdict="unknown", says="cut short"),
)
def test_no_orphaned_pods(steps, verdict, says):
    assert_verdict(NoOrphanedPods, steps, verdict, says)


def test_a_history_of_pods_alone_has_no_orphans():
    assert judged(NoOrphanedPods, POD, LONG, without=["gameserver"]).verdict == "not-checked"


def test_an_observer_cannot_tell_who_released_a_server_early():
    [doubt] = judged(FinalizersReleased, *EARLY, LONG, SETTLED, observed=True).doubts

    assert "another client" in doubt


def test_an_observer_may_stop_in_the_middle_of_a_deletion():
    judgement = judged(FinalizersReleased, *STUCK, SETTLED, observed=True)

    assert judgement.verdict == "not-checked"
    assert judgement.tallies["finalizers-released"].skipped == {"the history ended while Agones was at work": 1}
