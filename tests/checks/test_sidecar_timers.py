"""The checks that read a game's own log: the states that it asked for, reservations and health pings."""

from datetime import UTC, datetime

from fault_steps import sidecar, under
from history_builder import SETTLED, assert_verdict, case, complete, pod, sdk_log_ends, server, table, tell_game, wait
from sdk_steps import AT_REST, logged, set_label, sidecar_restarted

from agonize.checks.sdk.health import HealthOnTime
from agonize.checks.sdk.states import ReservationEnds, SdkStatesAsked

READY, ENDS = server("Ready"), sdk_log_ends()


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def wrote(state, until=None, allocated=None, **options):
    return server(state, by="sdk-server", reservedUntil=until and stamp(until), stamp=allocated, **options)


def started_pod(**game):
    step = pod("Running")
    step["object"]["spec"]["containers"][0] |= game
    step["object"]["status"]["containerStatuses"] = [{"name": "game", "state": {"running": {}}}]
    return step


def reserve(seconds, at=0):
    return logged("/reserve", at, {"seconds": seconds})


RESERVED = READY, reserve(10), wrote("Reserved", until=10)


@table(
    case("as asked", READY, logged("/shutdown", 0), wrote("Shutdown"), ENDS, verdict="valid"),
    case("logged late", READY, wrote("Shutdown"), logged("/shutdown", 0), ENDS, verdict="valid"),
    case(
        "its server is seen last",
        pod("Running"),
        logged("/shutdown", 0),
        READY,
        wrote("Shutdown"),
        ENDS,
        verdict="valid",
    ),
    case(
        "even after the log's end",
        pod("Running"),
        logged("/ready", 0),
        ENDS,
        READY,
        wrote("Shutdown"),
        verdict="invalid",
    ),
    case("another state", READY, logged("/ready", 0), wrote("Shutdown"), ENDS, verdict="invalid", says="not asked"),
    case("asked only later", READY, wrote("Shutdown"), wait(5), logged("/shutdown", 5), ENDS, verdict="invalid"),
    case("a broken log", READY, wrote("Shutdown"), sdk_log_ends(whole=False), verdict="not-checked"),
    case(
        "the log begins before the server is seen",
        started_pod(),
        logged("/shutdown", 0),
        READY,
        wrote("Shutdown"),
        ENDS,
        verdict="valid",
    ),
    case("only the Pod comes first", pod("Pending"), READY, wrote("Shutdown"), ENDS, verdict="invalid"),
    case("written twice", READY, logged("/ready", 0), *(wrote("RequestReady"), READY) * 2, ENDS, verdict="invalid"),
    case(
        "after a lost reply",
        READY,
        logged("/ready", 0),
        *under("lose-replies", sidecar(), *(wrote("RequestReady"), READY) * 2),
        ENDS,
        verdict="valid",
    ),
    case(
        "an allocation's time",
        READY,
        logged("/allocate", 0),
        wrote("Allocated", allocated=stamp(0.1).replace("Z", ".1Z")),
        ENDS,
        verdict="valid",
    ),
    case("no such time", READY, logged("/allocate", 0), wrote("Allocated"), ENDS, verdict="invalid", says="missing"),
    case(
        "in another format",
        READY,
        logged("/allocate", 0),
        wrote("Allocated", allocated="1970-01-01 00:00:00.1"),
        ENDS,
        verdict="invalid",
        says="RFC 3339",
    ),
    case("a reservation runs out", *RESERVED, wait(10), wrote("RequestReady"), ENDS, verdict="valid"),
    case("too early", *RESERVED, wait(9), wrote("RequestReady"), ENDS, verdict="invalid", says="reserved it for 10 s"),
    case(
        "rounded by a new sidecar",
        *RESERVED,
        sidecar_restarted(),
        wait(9),
        wrote("RequestReady"),
        ENDS,
        verdict="valid",
    ),
    case(
        "for ever",
        READY,
        reserve(0),
        wrote("Reserved"),
        wait(9),
        wrote("RequestReady"),
        ENDS,
        verdict="invalid",
        says="for ever",
    ),
    case(
        "the wrong end", READY, reserve(10), wrote("Reserved", until=20), ENDS, verdict="invalid", says="not 10 s later"
    ),
    case("no end", READY, reserve(10), wrote("Reserved"), ENDS, verdict="invalid", says="to nothing"),
    case(
        "the end stays",
        *RESERVED,
        logged("/shutdown", 0.2),
        wrote("Shutdown", until=10),
        ENDS,
        verdict="invalid",
        says="left reservedUntil",
    ),
    case(
        "the timer runs on",
        *RESERVED,
        reserve(0, 0.3),
        wrote("Reserved"),
        wait(10),
        wrote("RequestReady"),
        ENDS,
        verdict="invalid",
    ),
    case(
        "it was stopped too late",
        *RESERVED,
        wait(11),
        wrote("RequestReady"),
        reserve(0, 11),
        wrote("Reserved"),
        ENDS,
        verdict="valid",
    ),
)
def test_sdk_states_asked(steps, verdict, says):
    assert_verdict(SdkStatesAsked, steps, verdict, says)


def labels(*keys):
    for count, key in enumerate(keys, 1):
        yield from set_label(key, "1")
        yield wrote("Reserved", until=10, labels={f"agones.dev/sdk-{each}": "1" for each in keys[:count]})


@table(
    case("it ends", *RESERVED, wait(10), wrote("RequestReady"), *AT_REST, verdict="valid"),
    case("it never does", *RESERVED, wait(50), SETTLED, verdict="invalid", says="still Reserved"),
    case("it ends much later", *RESERVED, wait(60), wrote("RequestReady"), *AT_REST, verdict="invalid"),
    case("it may yet", *RESERVED, wait(30), SETTLED, verdict="not-checked"),
    case("for ever", READY, reserve(0), wrote("Reserved"), wait(60), SETTLED, verdict="not-checked"),
    case("the sidecar is held up", *RESERVED, *under("pause", sidecar(), wait(60)), SETTLED, verdict="not-checked"),
    case(
        "later writes overtake it",
        *RESERVED,
        wait(12),
        *labels("a", "b"),
        SETTLED,
        verdict="invalid",
        says="has stored",
    ),
    case("and then it ends", *RESERVED, wait(12), *labels("a", "b"), wrote("RequestReady"), SETTLED, verdict="invalid"),
    case("one may", *RESERVED, wait(12), *labels("a"), wrote("RequestReady"), SETTLED, verdict="valid"),
    case(
        "earlier ones may",
        *RESERVED,
        wait(8),
        *labels("a", "b"),
        wait(3),
        wrote("RequestReady"),
        SETTLED,
        verdict="valid",
    ),
)
def test_reservation_ends(steps, verdict, says):
    assert_verdict(ReservationEnds, steps, verdict, says)


def checked(state="Ready", by="", **health):
    step = server(state, by=by)
    step["object"]["spec"] = {"container": "game", "health": {"initialDelaySeconds": 1, "periodSeconds": 2} | health}
    step["object"]["metadata"]["creationTimestamp"] = stamp(1)
    return step


def running(**health):
    return checked(**health), started_pod()


def calls(path, first, last, every=1.0):
    """At these times on the node's clock. Each step of a history takes 0.1 s by itself."""
    for number in range(round((last - first) / every) + 1):
        yield from (wait(every - 0.1), logged(path, first + number * every))


OWN_PROBE = {"httpGet": {"path": "/alive"}}
FAILED = checked("Unhealthy", "sdk-server")
PINGING = *running(), *calls("/health", 1, 10)
MUTED = tell_game(do="health", on=False), complete("game")


def skipped(seconds, every=0.2):
    return *calls("/gameserver", 10 + every, 10 + seconds, every), logged("/health", 10 + seconds)


@table(
    case("after three periods", *PINGING, wait(6.2), FAILED, verdict="valid"),
    case("after two", *PINGING, wait(4.5), FAILED, verdict="invalid", says="more than 4.9 s"),
    case("while it pings", *PINGING, FAILED, verdict="invalid"),
    case(
        "misses that are not in a row", *PINGING, *skipped(5), wait(1), logged("/health", 16), FAILED, verdict="invalid"
    ),
    case("a failure that is stored late", *PINGING, *skipped(7), *calls("/health", 18, 25), FAILED, verdict="valid"),
    case("pings that fail", *PINGING, wait(7), logged("/health", 14, status=0), FAILED, verdict="valid"),
    case("a slow start", *running(), wait(8), logged("/health", 8), FAILED, verdict="valid"),
    case(
        "within the initial delay",
        *running(),
        wait(9),
        logged("/gameserver", 9),
        checked("Unhealthy", "sdk-server", initialDelaySeconds=60),
        verdict="invalid",
        says="initial delay of 60 s",
    ),
    case(
        "checks are off",
        *running(disabled=True),
        checked("Unhealthy", "sdk-server", disabled=True),
        verdict="invalid",
        says="are off",
    ),
    case("a game with no log", *running(), wait(1), FAILED, verdict="not-checked"),
    case("a pause that it may survive", *PINGING, *skipped(8.4), *AT_REST, verdict="valid"),
    case("one that it must not", *PINGING, *skipped(9.4), *AT_REST, verdict="invalid", says="sent no ping for 9.4 s"),
    case("unless the sidecar stalled", *PINGING, *skipped(10, every=2), *AT_REST, verdict="valid"),
    case("or the log has lost lines", *PINGING, wait(20), logged("/health", 30), *AT_REST, verdict="valid"),
    case("it fails in time", *PINGING, *skipped(9.4), FAILED, *AT_REST, verdict="valid"),
    case("pings stop for good", *PINGING, *MUTED, wait(10), *AT_REST, verdict="invalid", says="has stopped pinging"),
    case("and the Pod came first", started_pod(), checked(), *MUTED, wait(20), *AT_REST, verdict="invalid"),
    case(
        "with a probe of its own",
        *(started_pod(livenessProbe=OWN_PROBE), checked(), started_pod(livenessProbe=OWN_PROBE)),
        *(*MUTED, wait(20), *AT_REST),
        verdict="not-checked",
    ),
    case(
        "and start again",
        *PINGING,
        *MUTED,
        tell_game(do="health", on=True),
        complete("game"),
        wait(10),
        *AT_REST,
        verdict="not-checked",
    ),
)
def test_health_on_time(steps, verdict, says):
    assert_verdict(HealthOnTime, steps, verdict, says)
