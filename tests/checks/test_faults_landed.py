from fault_steps import begun, healed, landed, sidecar, under
from history_builder import CUT, assert_verdict, case, server, table
from pod_builder import judged

from agonize.checks.faults import FaultsLanded

KILL = begun("kill", sidecar())


@table(
    case("no faults", server("Ready"), verdict="not-checked"),
    case("landed and healed", KILL, landed(), healed(), verdict="valid"),
    case("a user's own", *under("unplug", sidecar()), verdict="valid"),
    case("missed", KILL, landed(well=False), healed(), verdict="unknown", says="(my-kill) did not land: it runs on"),
    case("not healed", KILL, landed(), healed(well=False), verdict="unknown", says="was not healed: still down"),
    case("no word of landing", KILL, healed(), verdict="unknown", says="whether fault f1 (my-kill) landed"),
    case("no word of healing", KILL, landed(), CUT, verdict="unknown", says="(my-kill) was healed"),
    case("one of two", KILL, *under("pause", sidecar(), fault="f2"), verdict="unknown", says="f1"),
)
def test_faults_landed(steps, verdict, says):
    assert_verdict(FaultsLanded, steps, verdict, says)


def test_the_history_of_the_run_leaves_faults_to_their_tests():
    assert judged(FaultsLanded, KILL, landed(well=False), namespace="").verdict == "not-checked"
