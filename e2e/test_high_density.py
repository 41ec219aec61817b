"""Many sessions on one server: allocations count them up, and the game counts them down."""

import pytest

from agonize import Refused

pytestmark = [
    pytest.mark.component("allocation", "sdk"),
    pytest.mark.gates(CountsAndLists=True),
    pytest.mark.pods(2),
    pytest.mark.spoiled_by("counter-update-answers-zeros"),
]

ROOMS = {"rooms": {"count": 0, "capacity": 2}}
OLD, NEW = {"version": "1"}, {"version": "2"}


def session(**labels):
    """A server in use that has room, or else a Ready one."""
    with_room = {"matchLabels": labels, "counters": {"rooms": {"minAvailable": 1}}}
    return {
        "selectors": [with_room | {"gameServerState": state} for state in ("Allocated", "Ready")],
        "counters": {"rooms": {"action": "Increment", "amount": 1}},
    }


def holding(count):
    return {"counters": {"rooms": {"count": count}}}


def emptied(agones, source):
    """A server that is still Allocated after its only session."""
    server = agones.allocate(source, spec=session()).server
    end_session(server, left=0)
    return server


def end_session(server, left):
    # The sidecar refuses to count below the zero that it last saw, and sees an allocation a moment late.
    server.game.caught_up()
    server.game.count("rooms", -1)
    server.shows(status=holding(left))


def test_sessions_fill_one_server_before_the_next_and_free_their_rooms(agones):
    fleet = agones.fleet(replicas=2, counters=ROOMS).ready()
    first = agones.allocate(fleet, spec=session()).server
    only_in_use = session() | {"selectors": session()["selectors"][:1]}

    assert agones.allocate(fleet, spec=only_in_use).server == first
    second = agones.allocate(fleet, spec=session()).server
    assert second != first

    assert agones.allocate(fleet, spec=session()).server == second
    assert not agones.try_allocate(fleet, spec=session()).allocated
    end_session(first, left=1)
    assert agones.allocate(fleet, spec=session()).server == first


def test_empty_allocated_server_outlives_a_rollout_and_takes_new_sessions(agones):
    fleet = agones.fleet(replicas=2, counters=ROOMS, labels=OLD).ready()
    empty = emptied(agones, fleet)

    fleet.roll_out(labels=NEW).settled()

    assert agones.allocate(fleet, spec=session()).server == empty


@pytest.mark.pods(1)
@pytest.mark.parametrize(("call", "state"), [("ready", "Ready"), ("shutdown", "Shutdown")])
def test_game_that_leaves_at_count_zero_loses_the_session_that_races_it(agones, call, state):
    server = emptied(agones, agones.server(counters=ROOMS).ready())

    # The game has seen zero and decided. The session lands before its call does.
    agones.allocate(server, spec=session())
    getattr(server.game, call)()

    assert server.becomes(state).status["counters"]["rooms"]["count"] == 1


@pytest.mark.pods(3)
def test_overflow_labels_let_an_old_server_leave_with_no_session_lost(agones):
    overflow = {"allocationOverflow": {"labels": {"open": "false"}}}
    fleet = agones.fleet(replicas=2, counters=ROOMS, labels={"open": "true"}, fleet_spec=overflow).ready()
    old = emptied(agones, fleet)
    fleet.roll_out(annotations=NEW).settled()
    old.shows(labels={"open": "false"})
    for server_set in fleet.sets():  # or `overflow-crashes-controller` could fail this test and its neighbours
        server_set.patch({"spec": {"allocationOverflow": None}})

    before = agones.allocate(fleet, spec=session(open="true")).server
    old.game.shutdown()
    during = agones.allocate(fleet, spec=session(open="true")).server

    assert old.gone().status["counters"]["rooms"]["count"] == 0
    assert [server.game.echo("playing") for server in (before, during)] == ["playing", "playing"]


@pytest.mark.pods(1)
@pytest.mark.gates(SidecarContainers=True)  # an ordinary sidecar stops as soon as the server is Shutdown
def test_long_grace_period_lets_a_session_that_raced_shutdown_finish(agones):
    server = agones.server(counters=ROOMS, linger=600, pod={"terminationGracePeriodSeconds": 600}).ready()
    emptied(agones, server)

    agones.allocate(server, spec=session())
    server.game.shutdown()
    server.pod.terminating()

    assert server.game.echo("playing") == "playing"
    end_session(server, left=0)
    server.game.exit(0)
    server.gone()


@pytest.mark.pods(1)
def test_compare_and_swap_to_ready_at_count_zero_loses_no_session(agones):
    server = emptied(agones, agones.server(counters=ROOMS).ready())

    def release_as_seen():
        version = server.manifest["metadata"]["resourceVersion"]
        return {"metadata": {"resourceVersion": version}, "status": {"state": "RequestReady"}}

    at_zero = release_as_seen()
    agones.allocate(server, spec=session())
    with pytest.raises(Refused, match="has been modified"):
        server.patch(at_zero)
    assert server.state == "Allocated"

    end_session(server, left=0)
    assert server.patch(release_as_seen()).ready().status["counters"]["rooms"]["count"] == 0
