import fleet_builder as build
from fleet_builder import OBSERVED, SAVED, assert_judged, row
from history_builder import (
    CUT,
    SETTLED,
    assert_verdict,
    awaited_after_each,
    case,
    deleted,
    fleet,
    gap,
    gates,
    pod,
    server,
    server_set,
    table,
    wait,
)

from agonize.checks.fleets.status import StatusConverges
from agonize.checks.judge import judge

AT_REST = (wait(40), SETTLED)
ONE_READY = {"replicas": 1, "readyReplicas": 1}
STALE = (server_set(**ONE_READY), server("Allocated"))
LARGEST = 2**63 - 1


def rooms(count, capacity):
    return {"rooms": {"count": count, "capacity": capacity}}


def players(values, capacity):
    return {"players": {"values": list(values), "capacity": capacity}}


def total(name, *figures):
    return {name: dict(zip(("count", "capacity", "allocatedCount", "allocatedCapacity"), figures, strict=True))}


def in_fleet(name, **status):
    """A set that is being deleted: its Fleet counts it, but its own status is not judged."""
    return server_set(name, fleet_uid="uid-fleet", deleting=True, **status)


def seats(count, capacity):
    return {"count": count, "capacity": capacity}


PLAYING = (
    server("Reserved", "a", players=seats(1, 4)),
    server("Allocated", "b", players=seats(2, 5)),
    server("Scheduled", "c", players=seats(0, 7)),
)
PLAYING_COUNTS = {"replicas": 3, "reservedReplicas": 1, "allocatedReplicas": 1}
BUSY = (
    server("Ready", "a", counters=rooms(1, 5), lists=players("x", 3)),
    server("Allocated", "b", counters=rooms(2, 5), lists=players("xy", 3)),
    server("Shutdown", "c", counters=rooms(4, 5), lists=players("z", 3)),
)
BUSY_COUNTS = {"replicas": 2, "readyReplicas": 1, "allocatedReplicas": 1, "shutdownReplicas": 1}
BUSY_SUMS = {"counters": total("rooms", 3, 10, 2, 5), "lists": total("players", 3, 6, 2, 3)}


@table(
    case("no set", server("Ready", owner=None), *AT_REST, verdict="not-checked"),
    case("right at once", server("Ready"), server_set(**ONE_READY), SETTLED, verdict="valid"),
    case(
        "right in the end",
        *STALE,
        wait(30),
        server_set(replicas=1, allocatedReplicas=1),
        SETTLED,
        verdict="valid",
    ),
    case(
        "every kind of server",
        server("Reserved", "a"),
        server("Unhealthy", "b"),
        server("Error", "c"),
        server("Shutdown", "d"),
        server("Allocated", "e", deleting=True),
        server("Ready", "f", owner="other"),
        server_set(replicas=3, reservedReplicas=1, shutdownReplicas=2),
        *AT_REST,
        verdict="valid",
    ),
    case("wrong at rest", *STALE, *AT_REST, verdict="invalid", says="readyReplicas is 1 and should be 0"),
    case("wrong at two rests", *STALE, *AT_REST, *AT_REST, verdict="invalid"),
    case(
        "a deleted server is still counted",
        *STALE,
        deleted(server("Allocated")),
        *AT_REST,
        verdict="invalid",
        says="replicas is 1 and should be 0",
    ),
    case(
        "an orphan is no longer counted",
        server("Ready"),
        server("Ready", owner=None),
        server_set(),
        *AT_REST,
        verdict="valid",
    ),
    case("wrong, but not for long", *STALE, wait(30), SETTLED, verdict="unknown", says="only 30 s"),
    case(
        "wrong, but a server has just changed",
        *STALE,
        wait(30),
        server("Reserved"),
        wait(10),
        SETTLED,
        verdict="unknown",
    ),
    case(
        "wrong, but a server has just gone",
        *STALE,
        wait(30),
        deleted(server("Allocated")),
        wait(10),
        SETTLED,
        verdict="unknown",
    ),
    case(
        "wrong while another set is busy",
        *STALE,
        wait(40),
        server("Ready", "b", owner="other"),
        SETTLED,
        verdict="invalid",
    ),
    case(
        "wrong during the clean-up",
        server("Ready"),
        server_set(**ONE_READY),
        SETTLED,
        deleted(server("Ready")),
        wait(40),
        verdict="valid",
    ),
    case(
        "its only server is slow to go",
        server_set(**ONE_READY),
        server("Ready", deleting=True),
        *AT_REST,
        verdict="not-checked",
    ),
    case("counters and lists add up", *BUSY, server_set(**BUSY_COUNTS, **BUSY_SUMS), *AT_REST, verdict="valid"),
    case(
        "a counter does not",
        *BUSY,
        server_set(**BUSY_COUNTS, **BUSY_SUMS | {"counters": total("rooms", 3, 10, 3, 5)}),
        *AT_REST,
        verdict="invalid",
        says="counters.rooms.allocatedCount is 3 and should be 2",
    ),
    case(
        "a list is missing",
        *BUSY,
        server_set(**BUSY_COUNTS, **BUSY_SUMS | {"lists": None}),
        *AT_REST,
        verdict="invalid",
        says="lists.players.count is 0",
    ),
    case(
        "the gate is off",
        gates(CountsAndLists=False),
        *BUSY,
        server_set(**BUSY_COUNTS),
        *AT_REST,
        verdict="valid",
    ),
    case("players add up", *PLAYING, server_set(**PLAYING_COUNTS, players=seats(3, 9)), *AT_REST, verdict="valid"),
    case(
        "those of a server that is not in service do not count",
        *PLAYING,
        server_set(**PLAYING_COUNTS, players=seats(3, 16)),
        *AT_REST,
        verdict="invalid",
        says="players.capacity is 16 and should be 9",
    ),
    case(
        "a Fleet drops a set's players",
        in_fleet("old", players=seats(1, 4)),
        in_fleet("new", players=seats(2, 4)),
        fleet(players=seats(2, 8)),
        *AT_REST,
        verdict="invalid",
        says="players.count is 2 and should be 3",
    ),
    case(
        "players are left over from when their gate was on",
        gates(PlayerTracking=False),
        fleet(players=seats(2, 8)),
        *AT_REST,
        verdict="valid",
    ),
    case("wrong for long, then right", *STALE, wait(600), server("Ready"), SETTLED, verdict="invalid"),
    case(
        "wrong while a counter keeps changing",
        *STALE,
        *(step for count in range(9) for step in (wait(5), server("Allocated", counters=rooms(count, 9)))),
        SETTLED,
        verdict="invalid",
        says="readyReplicas is 1",
    ),
    case(
        "a status is seen before its cause",
        server("Ready"),
        server_set(**ONE_READY),
        wait(600),
        server_set(replicas=1, allocatedReplicas=1),
        wait(10),
        server("Allocated"),
        SETTLED,
        verdict="valid",
    ),
    case("an empty set has zeros", server_set(counters=total("rooms", 0, 0, 0, 0)), *AT_REST, verdict="valid"),
    case(
        "a sum stops at the largest integer",
        *(server("Creating", name, counters=rooms(0, LARGEST)) for name in "ab"),
        server_set(replicas=2, counters=total("rooms", 0, LARGEST, 0, 0)),
        *AT_REST,
        verdict="valid",
    ),
    case(
        "a Fleet adds up its sets",
        in_fleet("old", **BUSY_COUNTS, **BUSY_SUMS),
        in_fleet("new", **ONE_READY),
        fleet(replicas=3, readyReplicas=2, allocatedReplicas=1, **BUSY_SUMS),
        *AT_REST,
        verdict="valid",
    ),
    case(
        "a Fleet is frozen",
        in_fleet("old", replicas=4, allocatedReplicas=4),
        fleet(replicas=5, allocatedReplicas=5),
        *AT_REST,
        verdict="invalid",
        says="Fleet demo/fleet",
    ),
    case("a Fleet is being deleted", fleet(deleting=True, replicas=5), *AT_REST, verdict="not-checked"),
    case(
        "a Fleet repeats its set's mistake",
        server("Allocated"),
        server_set(fleet_uid="uid-fleet", **ONE_READY),
        fleet(**ONE_READY),
        *AT_REST,
        verdict="invalid",
        says="GameServerSet demo/set",
    ),
    case(
        "a gap hides nothing",
        *STALE,
        wait(40),
        gap("gameserver", STALE[1]),
        gap("gameserverset", STALE[0]),
        SETTLED,
        verdict="invalid",
    ),
    case(
        "a gap hides a change",
        *STALE,
        wait(40),
        gap("gameserver", server("Reserved")),
        SETTLED,
        verdict="unknown",
    ),
    case(
        "a gap is still open",
        *STALE,
        gap("gameserverset", STALE[0], finished=False),
        *AT_REST,
        verdict="unknown",
        says="gap",
    ),
    case(
        "cut short before the rest",
        *STALE,
        wait(30),
        pod("Running"),
        CUT,
        verdict="unknown",
        says="cut short",
    ),
    case("cut short after it", *STALE, *AT_REST, CUT, verdict="invalid"),
)
def test_status_converges(steps, verdict, says):
    assert_verdict(StatusConverges, steps, verdict, says)


def test_a_wrong_status_is_awaited_until_it_is_right():
    assert awaited_after_each(StatusConverges, server_set(), server("Starting"), server_set(replicas=1)) == [
        [],
        ["status-converges: In the status of GameServerSet demo/set, replicas is 0 and should be 1"],
        [],
    ]


KNOWN = "rollout-deletes-allocated"
FROZEN = (build.fleet(1, "AAA", image="new"), *build.family("old", 1, "AA"))
STARVED = (build.server_set("old", 5), *build.servers("old", "RRR"))


@table(
    row("observed in mid-action", OBSERVED, *STALE, SETTLED, verdict="not-checked"),
    row("observed for long", OBSERVED, *STALE, *AT_REST, verdict="invalid"),
    row("saved", SAVED, *STALE, verdict="not-checked"),
    row("a set cannot grow", build.QUOTA, *STARVED, *AT_REST, verdict="invalid", fault=KNOWN),
    row("the same, observed", OBSERVED, *STARVED, *AT_REST, verdict="invalid", fault=KNOWN),
    row("the same with no quota", *STARVED, *AT_REST, verdict="invalid"),
    row("the same with room in it", build.quota({build.SERVERS: 4}), *STARVED, *AT_REST, verdict="invalid"),
    row(
        "under a quota, a set writes a wrong status",
        build.QUOTA,
        *STARVED,
        wait(5),
        build.server_set("old", 5, "RR"),
        *AT_REST,
        verdict="invalid",
    ),
    row("a frozen Fleet", *FROZEN, *AT_REST, verdict="invalid", fault="rollout-freezes-fleet"),
    row(
        "the same, but it writes a wrong status",
        *FROZEN,
        wait(5),
        build.fleet(1, "A", image="new"),
        *AT_REST,
        verdict="invalid",
    ),
    row("the same, but its new set is busy", *FROZEN, *build.family("new", 1), *AT_REST, verdict="invalid"),
    row("a quota is not waited for", build.QUOTA, *STARVED, SETTLED, verdict="not-checked", notice="replicas is 0"),
    row("a full set reports nothing", build.QUOTA, *STARVED, build.server_set("old", 3), *AT_REST, verdict="invalid"),
    row(
        "a Fleet is stale with no rollout",
        build.fleet(1, "AAA"),
        *build.family("old", 1, "AA"),
        *AT_REST,
        verdict="invalid",
    ),
)
def test_observed_histories_and_known_faults(steps, verdict, says):
    assert_judged(StatusConverges, steps, verdict, says)


def test_a_set_is_not_judged_where_servers_were_never_watched():
    events = [event for event in build.events(SAVED, STALE[0]) if getattr(event, "watch", "") != "gameserver"]

    assert judge(events, [StatusConverges]).verdict == "not-checked"
