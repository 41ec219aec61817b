import fleet_builder as build
from fleet_builder import OBSERVED, SAVED, assert_judged, row
from history_builder import (
    CUT,
    assert_verdict,
    case,
    complete,
    delete,
    deleted,
    gap,
    patch_state,
    pod,
    sdk_call,
    sdk_log_ends,
    server,
    server_set,
    table,
    tell_game,
    wait,
)

from agonize.checks.fleets.spared import AllocatedSpared

MATCH = (pod("Running"), server("Allocated"))
DELETION = (server("Allocated", deleting=True), deleted(server("Allocated", deleting=True)))
SHUTDOWN = (server("Shutdown", by="controller"), deleted(server("Shutdown", by="controller", deleting=True)))
UNSIGNED_SHUTDOWN = (server("Shutdown"), deleted(server("Shutdown", deleting=True)))
DELETE = delete("GameServer", "a")


@table(
    case("a match goes on", *MATCH, verdict="valid"),
    case("a Ready server is scaled away", server("Ready"), *SHUTDOWN, verdict="not-checked"),
    case(
        "an Allocated server is scaled away",
        *MATCH,
        *SHUTDOWN,
        verdict="invalid",
        says="shut down while Allocated",
    ),
    case(
        "a Reserved server is scaled away",
        server("Reserved"),
        *SHUTDOWN,
        verdict="invalid",
        says="while Reserved",
    ),
    case("Ready again, then scaled away", *MATCH, server("RequestReady"), *SHUTDOWN, verdict="valid"),
    case("Unhealthy, then cleared away", *MATCH, server("Unhealthy"), *SHUTDOWN, verdict="valid"),
    case(
        "a user brings it back from Shutdown, too late",
        server("Shutdown", by="controller"),
        server("Allocated", by="kubectl-edit"),
        *DELETION,
        verdict="valid",
    ),
    case(
        "Agones brings it back from Shutdown, and deletes it",
        server("Shutdown", by="controller"),
        server("Allocated", by="extensions"),
        *DELETION,
        verdict="invalid",
    ),
    case("the sidecar shuts it down", *MATCH, server("Shutdown", by="sdk-server"), verdict="valid"),
    case("an outsider shuts it down", *MATCH, server("Shutdown", by="kubectl-edit"), verdict="valid"),
    case("the game exits", *MATCH, pod("Succeeded"), deleted(pod("Succeeded")), *SHUTDOWN, verdict="valid"),
    case("the exit is seen late", *MATCH, *SHUTDOWN, pod("Succeeded"), verdict="valid"),
    case(
        "the Pod's whole life is seen first",
        pod("Succeeded"),
        deleted(pod("Succeeded")),
        server("Allocated"),
        *SHUTDOWN,
        verdict="valid",
    ),
    case("another game exits", *MATCH, pod("Succeeded", "b"), *SHUTDOWN, verdict="invalid"),
    case(
        "the game exits because it is stopped",
        *MATCH,
        *SHUTDOWN,
        pod("Running", deleting=True),
        pod("Succeeded", deleting=True),
        verdict="invalid",
    ),
    case(
        "the game calls Shutdown because it is stopped",
        *MATCH,
        *SHUTDOWN,
        sdk_call("/shutdown"),
        verdict="invalid",
    ),
    case("the game is told to exit", *MATCH, tell_game(do="exit", code=0), *SHUTDOWN, verdict="valid"),
    case(
        "no writer, but a burst of calls shuts it down",
        *(*MATCH, tell_game(do="calls", calls=[{"path": "/shutdown"}]), complete("game"), *UNSIGNED_SHUTDOWN),
        verdict="valid",
    ),
    case("the game is told to crash", *MATCH, tell_game(do="exit", code=1), *SHUTDOWN, verdict="invalid"),
    case(
        "no writer, but the game is told to shut down",
        *MATCH,
        tell_game(do="sdk", method="POST", path="/shutdown"),
        complete("game"),
        *UNSIGNED_SHUTDOWN,
        verdict="valid",
    ),
    case("no writer, but a patch", *MATCH, patch_state("Shutdown"), *UNSIGNED_SHUTDOWN, verdict="valid"),
    case(
        "no writer, and a call is logged early",
        sdk_call("/shutdown"),
        *MATCH,
        *UNSIGNED_SHUTDOWN,
        verdict="valid",
    ),
    case(
        "no writer, and a call is logged late",
        *MATCH,
        *UNSIGNED_SHUTDOWN,
        sdk_call("/shutdown"),
        verdict="valid",
    ),
    case(
        "no writer, and a whole log has no call",
        *MATCH,
        *UNSIGNED_SHUTDOWN,
        sdk_call("/ready"),
        sdk_log_ends(),
        verdict="invalid",
    ),
    case(
        "no writer, and one log broke off",
        *MATCH,
        sdk_log_ends(whole=False),
        *UNSIGNED_SHUTDOWN,
        sdk_log_ends(),
        verdict="unknown",
    ),
    case("no writer and no log", *MATCH, *UNSIGNED_SHUTDOWN, verdict="unknown", says="SDK log"),
    case("deleted by nobody", *MATCH, *DELETION, verdict="invalid", says="deleted while Allocated"),
    case("deleted at once by nobody", *MATCH, deleted(server("Allocated")), verdict="invalid"),
    case("deleted by the harness", *MATCH, DELETE, complete("delete"), *DELETION, verdict="valid"),
    case("deleted before the reply", *MATCH, DELETE, *DELETION, complete("delete"), verdict="valid"),
    case("a delete with no answer", *MATCH, DELETE, complete("delete", "unknown"), *DELETION, verdict="valid"),
    case("a delete that failed", *MATCH, DELETE, complete("delete", "failed"), *DELETION, verdict="invalid"),
    case(
        "a delete that fails later",
        *MATCH,
        DELETE,
        *DELETION,
        complete("delete", "failed"),
        verdict="invalid",
    ),
    case("its set is deleted", *MATCH, delete("GameServerSet", "set"), *DELETION, verdict="valid"),
    case("its Fleet is deleted", *MATCH, delete("Fleet", "fleet"), *DELETION, verdict="valid"),
    case("its namespace is deleted", *MATCH, delete("Namespace", "demo"), *DELETION, verdict="valid"),
    case(
        "its namespace is deleted afterwards",
        *MATCH,
        *DELETION,
        delete("Namespace", "demo"),
        verdict="invalid",
    ),
    case("its Pod is deleted", *MATCH, delete("Pod", "a", uid=""), *DELETION, verdict="invalid"),
    case(
        "an earlier server of its name was deleted",
        delete("GameServer", "a", uid="old"),
        *MATCH,
        *DELETION,
        verdict="invalid",
    ),
    case(
        "an earlier Fleet of that name was deleted",
        delete("Fleet", "fleet", uid="old"),
        server_set(fleet_uid="new"),
        *MATCH,
        *DELETION,
        verdict="invalid",
    ),
    case("it vanishes in a gap", *MATCH, gap("gameserver"), verdict="unknown", says="gap"),
    case("it vanishes in a gap after a delete", *MATCH, DELETE, gap("gameserver"), verdict="valid"),
    case("it vanishes in a gap after a call", *MATCH, gap("gameserver"), sdk_call("/shutdown"), verdict="valid"),
    case("it is shut down in a gap", *MATCH, gap("gameserver", SHUTDOWN[0]), verdict="unknown"),
    case("it is deleted in a gap, still Allocated", *MATCH, gap("gameserver", DELETION[0]), verdict="invalid"),
    case("it outlives a gap", *MATCH, gap("gameserver", server("Allocated")), verdict="valid"),
    case("a gap hides the Pod's end", *MATCH, *SHUTDOWN, gap("pod"), verdict="unknown", says="watch of Pods"),
    case("a gap hides the whole Pod", server("Allocated"), *SHUTDOWN, gap("pod"), verdict="unknown"),
    case(
        "the Pod outlives a gap",
        *MATCH,
        gap("pod", pod("Running")),
        *SHUTDOWN,
        deleted(pod("Running")),
        verdict="invalid",
    ),
    case("cut short before the Pod's end", *MATCH, *SHUTDOWN, CUT, verdict="unknown", says="cut short"),
)
def test_allocated_spared(steps, verdict, says):
    assert_verdict(AllocatedSpared, steps, verdict, says)


COUNTED, BLANK = build.server_set("set", 1, "A"), build.server_set("set", 5)
FULL, EDITED, SMALL = build.quota({build.SERVERS: 1}), build.fleet(5, image="new"), build.server_set("set", 1)
FLEET_GOES = deleted(build.fleet(1))
POD_STOPS = deleted(pod("Running", deleting=True))
KNOWN, QUICK = "rollout-deletes-allocated", "quick-rollout-deletes-allocated"


@table(
    row("its set seemed empty", FULL, EDITED, BLANK, *MATCH, deleted(BLANK), *DELETION, verdict="invalid", fault=KNOWN),
    row("that is seen late", FULL, EDITED, BLANK, *MATCH, *DELETION, deleted(BLANK), verdict="invalid", fault=KNOWN),
    row("there was no quota", EDITED, BLANK, *MATCH, wait(20), deleted(BLANK), *DELETION, verdict="invalid"),
    row("its set was new", EDITED, BLANK, *MATCH, deleted(BLANK), *DELETION, verdict="invalid", fault=QUICK),
    row("it had just reported", EDITED, COUNTED, *MATCH, deleted(COUNTED), *DELETION, verdict="invalid", fault=QUICK),
    row(
        "it had room",
        build.quota({build.SERVERS: 5}),
        EDITED,
        BLANK,
        *MATCH,
        wait(20),
        deleted(BLANK),
        *DELETION,
        verdict="invalid",
    ),
    row(
        "its set was the newest",
        FULL,
        build.fleet(5, image="set"),
        BLANK,
        *MATCH,
        deleted(BLANK),
        *DELETION,
        verdict="invalid",
    ),
    row(
        "its set lacked no server", FULL, EDITED, SMALL, *MATCH, wait(20), deleted(SMALL), *DELETION, verdict="invalid"
    ),
    row("its set had counted it", FULL, EDITED, COUNTED, *MATCH, wait(5), deleted(BLANK), *DELETION, verdict="invalid"),
    row("its set seems empty, and stays", FULL, EDITED, BLANK, *MATCH, *DELETION, verdict="invalid"),
    row(
        "observed deletions",
        OBSERVED,
        *(step(server("Allocated", name)) for name in "abcde" for step in (dict, deleted)),
        verdict="unknown",
        says="and 2 more",
    ),
    row("observed with its Fleet", OBSERVED, COUNTED, *MATCH, *DELETION, FLEET_GOES, verdict="valid"),
    row("observed before its Fleet", OBSERVED, COUNTED, *MATCH, *DELETION, wait(5), FLEET_GOES, verdict="unknown"),
    row(
        "observed with a lone set",
        OBSERVED,
        *MATCH,
        deleted(build.server_set("set", 1, in_fleet=False)),
        *DELETION,
        verdict="valid",
    ),
    row("observed with a Fleet's set", OBSERVED, BLANK, *MATCH, deleted(BLANK), *DELETION, verdict="unknown"),
    row(
        "observed, and the Fleet owns up",
        OBSERVED,
        BLANK,
        *MATCH,
        deleted(BLANK),
        *DELETION,
        build.fleet_deletes("set"),
        verdict="invalid",
        fault=KNOWN,
    ),
    row(
        "observed, and the Fleet tidies up",
        OBSERVED,
        COUNTED,
        *MATCH,
        *DELETION,
        deleted(BLANK),
        build.fleet_deletes("set"),
        verdict="unknown",
    ),
    row("observed being scaled away", OBSERVED, *MATCH, *SHUTDOWN, verdict="invalid", says="shut down"),
    row("observed as its game exits", OBSERVED, *MATCH, *SHUTDOWN, pod("Succeeded"), verdict="valid"),
    row("saved with its Fleet", SAVED, FLEET_GOES, COUNTED, *MATCH, *DELETION, verdict="unknown"),
    row("saved with no writer", SAVED, *MATCH, *UNSIGNED_SHUTDOWN, verdict="unknown", says="who removed"),
    row("saved with no Pods", SAVED, server("Allocated"), *SHUTDOWN, verdict="unknown"),
    row("saved with Pods first", SAVED, pod("Running"), POD_STOPS, server("Allocated"), *SHUTDOWN, verdict="invalid"),
)
def test_who_is_blamed(steps, verdict, says):
    assert_judged(AllocatedSpared, steps, verdict, says)
