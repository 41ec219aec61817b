from fault_steps import game, sidecar, under
from history_builder import (
    CUT,
    assert_verdict,
    awaited_after_each,
    case,
    deleted,
    gap,
    history,
    server,
    table,
    tell_game,
    wait,
)
from sdk_steps import AT_REST, call, logged, rooms

from agonize.checks.judge import Judge
from agonize.checks.sdk.shown import SdkShowsServer


def stored(count):
    """Its version is its count, if they come in order."""
    return server("Ready", **rooms(count))


def summary(version, count=None, labels=None, **status):
    metadata = {"name": "a", "namespace": "demo", "uid": "uid-a", "resource_version": str(version), "generation": "0"}
    health = {"period_seconds": 5, "failure_threshold": 3, "initial_delay_seconds": 5}
    place = {"state": "Ready", "address": "10.0.0.1", "ports": [{"name": "game", "port": 7001}]}
    counters = {"rooms": {"count": str(count or version), "capacity": "5"}}
    return {
        "object_meta": metadata | {"labels": {"agones.dev/fleet": "fleet"} | (labels or {})},
        "spec": {"health": health},
        "status": place | {"counters": counters} | status,
    }


def read(version, **changes):
    return call("GET", "/gameserver", reply=summary(version, **changes))


def shown(*versions):
    return [logged("/watch/gameserver", 0, reply={"result": summary(each)}) for each in versions]


ONE, TWO, THREE = map(stored, (1, 2, 3))
CLOSED = logged("/watch/gameserver", 0, status=0)


@table(
    case("a read", ONE, *read(1), verdict="valid"),
    case("a read ahead of the recorder", ONE, *read(2), TWO, verdict="valid"),
    case("a field of a later release", ONE, *read(1, colour="red"), verdict="valid"),
    case("a wrong count", ONE, *read(1, count=4), verdict="invalid", says="rooms.count is 4 and should be 1"),
    case("no ports", ONE, *read(1, ports=[]), verdict="invalid", says="ports.0.port is missing"),
    case("an empty label too many", ONE, *read(1, labels={"x": ""}), verdict="invalid", says="labels.x"),
    case("a version that never comes", ONE, *read(2), verdict="invalid", says="never had"),
    case("it may yet", ONE, *read(2), CUT, verdict="not-checked"),
    case("a little stale", ONE, TWO, wait(30), *read(1), verdict="valid"),
    case("too stale", ONE, TWO, wait(40), *read(1), verdict="invalid", says="40 s after the next"),
    case("stale when cut off", ONE, TWO, *under("partition", sidecar(), wait(40), *read(1)), verdict="valid"),
    case("a watch", ONE, *shown(1), TWO, *shown(2, 3), THREE, *AT_REST, verdict="valid"),
    case("it skips a version", ONE, *shown(1), TWO, THREE, *shown(3), verdict="invalid", says="without the earlier 2"),
    case("one written as it opens", ONE, TWO, *shown(1), THREE, *shown(3), *AT_REST, verdict="valid"),
    case("it goes back", ONE, *shown(1), TWO, *shown(2, 1), CLOSED, verdict="invalid", says="after version 2"),
    case("it stops", ONE, *shown(1), TWO, *AT_REST, verdict="invalid", says="has not shown version 2"),
    *(
        case(f"its game is told to {deed}", ONE, *shown(1), tell_game(do=deed), TWO, *AT_REST, verdict="valid")
        for deed in ("hang", "exit")
    ),
    case("its game is killed", ONE, *shown(1), *under("kill", game(), TWO), *AT_REST, verdict="valid"),
    case("its game is frozen", ONE, *shown(1), *under("pause", game(), TWO, wait(60)), *shown(2), verdict="valid"),
    case("and stays deaf", ONE, *shown(1), *under("pause", game(), TWO), *AT_REST, verdict="invalid"),
    case("it is closed", ONE, *shown(1), CLOSED, TWO, *AT_REST, verdict="valid"),
    case("a gap", ONE, gap("gameserver", THREE), *read(1), verdict="not-checked"),
)
def test_sdk_shows_server(steps, verdict, says):
    assert_verdict(SdkShowsServer, steps, verdict, says)


def test_a_server_whose_game_was_stopped_is_forgotten_with_it():
    running = Judge([SdkShowsServer])
    [(check, _)], sizes = running._accounts, []

    for event in history(ONE, tell_game(do="hang"), deleted(TWO)):
        running.observe(event)
        sizes.append(len(check._stopped))

    assert (max(sizes), sizes[-1]) == (1, 0)


def test_health_checks_that_are_off_have_no_defaults():
    unchecked = ONE | {"object": ONE["object"] | {"spec": {"health": {"disabled": True}}}}

    for disabled, verdict in ((True, "valid"), (False, "invalid")):
        reply = summary(1) | {"spec": {"health": {"disabled": disabled}}}
        assert_verdict(SdkShowsServer, (unchecked, *call("GET", "/gameserver", reply=reply)), verdict, "disabled")


def test_a_version_is_awaited_until_the_watch_shows_it():
    assert [len(each) for each in awaited_after_each(SdkShowsServer, ONE, *shown(1), TWO, *shown(2))] == [0, 0, 1, 0]
