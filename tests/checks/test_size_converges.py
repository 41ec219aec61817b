import pytest
from fleet_builder import (
    AT_REST,
    KEEPS_SURGE,
    OBSERVED,
    QUOTA,
    RECREATE,
    SAVED,
    SERVERS,
    assert_judged,
    awaited,
    change_quota,
    controller,
    family,
    fleet,
    quota,
    rolling,
    row,
    server_set,
    servers,
    tallied,
)
from history_builder import CUT, SETTLED, complete, delete, deleted, gap, pod, server, table, wait

from agonize.checks.fleets.convergence import OldSetsDeleted, SizeConverges

SHORT = (fleet(3), *family("old", 3, "RR"))
EDITED = fleet(3, image="new")
UP, CRASHED = controller(change="listed"), controller(state="waiting")
PAUSED = (EDITED, *family("old", 2, "RR"), *family("new", 2, "SS"))
STRAY = server("Ready", "stray", owner=None)
LIFTING_FAILS = (delete("ResourceQuota", "few"), complete("delete", "failed"))
SCALED_DOWN = (fleet(2), server_set("old", 2, "RR"))


def churn(state):
    """For ten minutes, a server's counter changes, and it goes to this state and back."""
    for count in range(60):
        rooms = {"rooms": {"count": count, "capacity": 100}}
        yield from (wait(10), server("Ready" if count % 2 else state, "old-0", owner="old", counters=rooms))


@table(
    row("the right size", fleet(2), *family("old", 2, "RS"), SETTLED, verdict="valid"),
    row("more in use than wanted", fleet(1), *family("old", 1, "AV"), SETTLED, verdict="valid"),
    row("a set is short", *SHORT, *AT_REST, verdict="invalid", says="number 2 and should number 3"),
    row("a set has too many", fleet(1), *family("old", 1, "AR"), *AT_REST, verdict="invalid", says="GameServerSet"),
    row(
        "an Unhealthy server stays",
        *family("old", 1, "U"),
        *AT_REST,
        verdict="invalid",
        says="old-0, which is Unhealthy",
    ),
    row("a Fleet does not resize its set", fleet(3), *family("old", 1, "R"), *AT_REST, verdict="invalid", says="Fleet"),
    row("a Fleet is misled", fleet(3), *servers("old", "R"), server_set("old", 1), *AT_REST, verdict="valid"),
    row("no new set", EDITED, *family("old", 3, "RRR"), *AT_REST, verdict="invalid", says="no GameServerSet"),
    row(
        "no new set, with more Allocated than wanted",
        fleet(1, image="new"),
        *family("old", 1, "AA"),
        *AT_REST,
        verdict="invalid",
        fault="rollout-freezes-fleet",
    ),
    row(
        "its frozen status keeps a Ready one",
        fleet(1, "ARR", image="new"),
        *family("old", 3, "AAR"),
        *AT_REST,
        verdict="invalid",
        fault="rollout-freezes-fleet",
    ),
    row("it keeps more", fleet(1, "ARRR", image="new"), *family("old", 4, "AARR"), *AT_REST, verdict="invalid"),
    row(
        "more in use than replicas, in Recreate",
        fleet(1, image="new", strategy=RECREATE),
        *family("old", 1, "AA"),
        *AT_REST,
        verdict="invalid",
    ),
    row("the same, with just as many", fleet(2, image="new"), *family("old", 2, "AA"), *AT_REST, verdict="invalid"),
    row("old servers in use", EDITED, *family("old", 0, "AV"), *family("new", 1, "R"), *AT_REST, verdict="valid"),
    row(
        "no room is left for them",
        EDITED,
        *family("old", 0, "A"),
        *family("new", 3, "RRR"),
        *AT_REST,
        verdict="invalid",
    ),
    row(
        "Reserved servers hold a surge",
        EDITED,
        *family("old", 1, "VV"),
        *family("new", 2, "RR"),
        *AT_REST,
        verdict="valid",
    ),
    row("a rollout pauses", *PAUSED, *AT_REST, verdict="valid"),
    row(
        "Recreate does not",
        *PAUSED,
        fleet(3, image="new", strategy=RECREATE),
        *AT_REST,
        verdict="invalid",
        says="old set old has 2 not in use",
    ),
    row("a rollout stalls", *PAUSED, *family("new", 2, "RR"), *AT_REST, verdict="invalid", says="not in use"),
    row(
        "one old set keeps another waiting",
        fleet(4, image="new"),
        *family("older", 1, "AA"),
        *family("old", 1, "R"),
        *family("new", 2, "RR"),
        *AT_REST,
        verdict="valid",
    ),
    row("a quota", QUOTA, *SHORT, *AT_REST, verdict="not-checked"),
    row("a quota is lifted", QUOTA, *SHORT, delete("ResourceQuota", "few"), *AT_REST, verdict="invalid"),
    row("its lifting fails", QUOTA, *SHORT, *LIFTING_FAILS, *AT_REST, verdict="not-checked"),
    row("a quota is raised", QUOTA, *SHORT, change_quota({SERVERS: 9}), *AT_REST, verdict="invalid"),
    row("its limit is taken out", QUOTA, *SHORT, change_quota({SERVERS: None}), *AT_REST, verdict="invalid"),
    row("a quota is lowered", quota({SERVERS: 9}), change_quota({SERVERS: 0}), *SHORT, *AT_REST, verdict="not-checked"),
    row(
        "a raise is refused",
        QUOTA,
        *SHORT,
        change_quota({SERVERS: 9}),
        complete("change", "failed"),
        *AT_REST,
        verdict="not-checked",
    ),
    row("a quota on ConfigMaps", quota({"configmaps": 0}), *SHORT, *AT_REST, verdict="invalid"),
    row("a quota on storage", quota({"requests.storage": 0}), *SHORT, *AT_REST, verdict="invalid"),
    row("a quota that was refused", QUOTA, complete("quota", "failed"), *SHORT, *AT_REST, verdict="invalid"),
    row("one that may have been", QUOTA, complete("quota", "unknown"), *SHORT, *AT_REST, verdict="not-checked"),
    row("a quota elsewhere", quota({SERVERS: 0}, namespace="other"), *SHORT, *AT_REST, verdict="invalid"),
    row("a quota with room", quota({SERVERS: "3"}), *SHORT, *AT_REST, verdict="invalid"),
    row("another server takes that room", quota({SERVERS: 3}), *SHORT, STRAY, *AT_REST, verdict="not-checked"),
    row(
        "and has just gone",
        quota({SERVERS: 3}),
        *SHORT,
        STRAY,
        wait(60),
        deleted(STRAY),
        SETTLED,
        verdict="not-checked",
    ),
    row("and went long ago", quota({SERVERS: 3}), *SHORT, STRAY, wait(60), deleted(STRAY), *AT_REST, verdict="invalid"),
    row("a quota on Pods with room", quota({"pods": 2}), *SHORT, pod("Running"), *AT_REST, verdict="invalid"),
    row("one without", quota({"pods": 1}), *SHORT, pod("Running"), *AT_REST, verdict="not-checked"),
    row("a quota that cannot be counted", quota({"requests.cpu": "500m"}), *SHORT, *AT_REST, verdict="not-checked"),
    row("a quota is no reason for too many", QUOTA, *family("old", 1, "RR"), *AT_REST, verdict="invalid"),
    row("but for broken ones that it cannot replace", QUOTA, *family("old", 1, "UU"), *AT_REST, verdict="not-checked"),
    row("a quota on sets", quota({"count/gameserversets.agones.dev": 0}), fleet(1), *AT_REST, verdict="not-checked"),
    row("stuck, then scaled down", *SHORT, wait(600), *SCALED_DOWN, SETTLED, verdict="invalid", says="should number 3"),
    row("the same while a counter changes", *SHORT, *churn("Ready"), *SCALED_DOWN, SETTLED, verdict="invalid"),
    row("the same while matches come and go", *SHORT, *churn("Allocated"), *SCALED_DOWN, SETTLED, verdict="invalid"),
    row(
        "a Fleet is stuck while a counter changes",
        fleet(3),
        *family("old", 2, "RR"),
        *churn("Ready"),
        fleet(2),
        SETTLED,
        verdict="invalid",
        says="its set asks for 2 servers and should ask for 3",
    ),
    row("a set keeps a size that matches hide", fleet(1), *family("old", 2, "AA"), *AT_REST, verdict="invalid"),
    row(
        "an Unhealthy server stays while others change",
        *family("old", 2, "RU"),
        *churn("Allocated"),
        SETTLED,
        verdict="invalid",
        says="Unhealthy",
    ),
    row("a server in Error has its delay", *family("old", 1, "E"), wait(60), SETTLED, verdict="valid"),
    row("and no more", *family("old", 1, "E"), wait(70), SETTLED, verdict="invalid", says="which is Error"),
    row(
        "old servers that never started stay",
        EDITED,
        *family("old", 1, "S"),
        *family("new", 3, "RRR"),
        *AT_REST,
        verdict="invalid",
        says="1 not in use",
    ),
    row(
        "frozen, but with an idle old server",
        fleet(1, image="new"),
        *family("old", 3, "AAR"),
        *AT_REST,
        verdict="invalid",
    ),
    row(
        "its only server is slow to go",
        server_set("old", 1),
        server("Ready", owner="old", deleting=True),
        *AT_REST,
        verdict="not-checked",
    ),
    row("short, but not for long", *SHORT, SETTLED, verdict="unknown", says="only 0 s"),
    row("the controller runs", UP, *SHORT, *AT_REST, verdict="invalid"),
    row("it restarts", *SHORT, controller(1), *AT_REST, verdict="unknown", says="only 20 s"),
    row("it restarted long ago", *SHORT, controller(1), wait(20), *AT_REST, verdict="invalid", says="after 40 s"),
    row("it stays down", *SHORT, CRASHED, wait(300), SETTLED, verdict="unknown", says="only 0 s"),
    row("it is removed", UP, *SHORT, controller(change="deleted"), wait(300), SETTLED, verdict="unknown"),
    row("only its twin is down", controller(name="twin"), *SHORT, CRASHED, wait(300), SETTLED, verdict="invalid"),
    row(
        "it returns in a gap", *SHORT, CRASHED, wait(300), gap("system-pod", controller(1)), *AT_REST, verdict="unknown"
    ),
    row("a gap is open", *SHORT, gap("gameserver", finished=False), *AT_REST, verdict="unknown", says="gap"),
    row("cut short", *SHORT, CUT, verdict="unknown", says="cut short"),
    row("observed in mid-action", OBSERVED, *SHORT, SETTLED, verdict="not-checked"),
    row("observed, and short for long", OBSERVED, *SHORT, *AT_REST, verdict="unknown", says="quota"),
    row("observed, and with no set for long", OBSERVED, fleet(1), *AT_REST, verdict="unknown", says="quota"),
    row("observed, and too many for long", OBSERVED, *family("old", 1, "RR"), *AT_REST, verdict="invalid"),
    row("saved", SAVED, *SHORT, verdict="not-checked"),
)
def test_size_converges(steps, verdict, says):
    assert_judged(SizeConverges, steps, verdict, says)


def rests(name, replicas, old, new, *, strategy=None, verdict="valid", says=""):
    """`old` and `new` are each a set's replicas and servers."""
    edited = fleet(replicas, image="new", strategy=strategy)
    return row(name, edited, *family("old", *old), *family("new", *new), *AT_REST, verdict=verdict, says=says)


TWINS = (fleet(3), *family("old", 3, "RRR"), *servers("twin", "A"), server_set("twin", 0, "A", image="old"))


@table(
    rests("the surge is kept", 3, (0, "AV"), (2, "RR")),
    rests("it is not", 3, (0, "AV"), (1, "R"), verdict="invalid", says="number 3 and should number 4"),
    rests("it is exceeded", 3, (0, "AV"), (3, "RRR"), verdict="invalid", says="number 5 and should number 4"),
    rests("Reserved servers add nothing to it", 3, (1, "VV"), (3, "RRR"), verdict="invalid", says="should number 4"),
    rests("fewer old servers than maxSurge", 3, (0, "A"), (3, "RRR"), strategy=rolling(2, 1)),
    rests("a new set beyond the replicas", 3, (0, "A"), (4, "RRRR"), strategy=rolling(2, 1), verdict="invalid"),
    rests("every old server is in use", 2, (0, "AA"), (1, "R")),
    rests("old servers take all the room", 1, (1, "AAA"), (0, "")),
    rests("new servers in use take the rest", 2, (0, "AA"), (1, "AA")),
    rests("scaled to zero", 0, (0, "A"), (0, ""), strategy=rolling(2, 1)),
    rests("Recreate keeps none", 3, (0, "A"), (2, "RR"), strategy=RECREATE),
    rests("Recreate keeps one", 3, (0, "A"), (3, "RRR"), strategy=RECREATE, verdict="invalid"),
    rests("a rollout pauses", 3, (2, "RR"), (2, "SS")),
    rests("a rollout stalls", 3, (2, "AR"), (2, "RR"), verdict="invalid", says="1 not in use"),
    row("no rollout", fleet(2), *family("old", 2, "AR"), *AT_REST, verdict="valid"),
    row("a surge with no rollout", fleet(2), *family("old", 3, "ARR"), *AT_REST, verdict="invalid"),
    row("a twin of the new set counts as old", *TWINS, *AT_REST, verdict="valid"),
    row("too many even so", *TWINS, *family("old", 4, "RRRR"), *AT_REST, verdict="invalid"),
    row("a freeze is no known fault", fleet(1, image="new"), *family("old", 1, "AA"), *AT_REST, verdict="invalid"),
)
def test_size_converges_where_the_surge_is_kept(steps, verdict, says):
    assert_judged(SizeConverges, (KEEPS_SURGE, *steps), verdict, says)


@pytest.mark.parametrize(("steps", "goals"), [(SHORT, 1), (PAUSED, 0), ((QUOTA, *SHORT), 0)])
def test_only_what_must_come_is_awaited(steps, goals):
    assert len(awaited(SizeConverges, *steps)) == goals


def test_judging_resumes_after_a_quota():
    steps = QUOTA, *SHORT, wait(60), delete("ResourceQuota", "few"), *family("old", 3, "RRR"), *AT_REST

    tally = tallied(SizeConverges, *steps)

    assert (tally.judged, tally.skipped["a quota held a set back"]) == (1, 1)


SPENT = (EDITED, *family("new", 3, "RRR"), server_set("old", 0))


@table(
    row("it goes", *SPENT, deleted(SPENT[-1]), *AT_REST, verdict="valid"),
    row("it stays", *SPENT, *AT_REST, verdict="invalid", says="demo/old is of an old template and empty"),
    row("not for long", *SPENT, SETTLED, verdict="not-checked"),
    row("it has a match", *SPENT, *family("old", 0, "A"), *AT_REST, verdict="not-checked"),
    row("a server is still going", *SPENT, server("Shutdown", owner="old"), *AT_REST, verdict="not-checked"),
    row("it is the newest", fleet(0), server_set("old", 0), *AT_REST, verdict="not-checked"),
    row(
        "it has only just become old", fleet(0), server_set("old", 0), wait(60), EDITED, SETTLED, verdict="not-checked"
    ),
    row(
        "a gap is open",
        *SPENT,
        gap("gameserverset", SPENT[-1], finished=False),
        *AT_REST,
        verdict="unknown",
        says="gap",
    ),
    row("cut short", *SPENT, CUT, verdict="not-checked"),
)
def test_old_sets_deleted(steps, verdict, says):
    assert_judged(OldSetsDeleted, steps, verdict, says)


def test_an_old_set_is_waited_for():
    assert len(awaited(OldSetsDeleted, *SPENT)) == 1
