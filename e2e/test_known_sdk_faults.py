"""Known faults of the sidecar's counters and lists. Each scenario only pulls the trigger: the checks see the damage."""

import pytest

pytestmark = [pytest.mark.component("sdk"), pytest.mark.pods(1), pytest.mark.gates(CountsAndLists=True)]

ROOMS, PLAYERS = "/v1beta1/counters/rooms", "/v1beta1/lists/players"


@pytest.fixture
def server(agones):
    rooms, players = {"count": 5, "capacity": 10}, {"values": ["ann"], "capacity": 4}
    return agones.server(counters={"rooms": rooms}, lists={"players": players}).ready()


@pytest.mark.known_fault("counter-update-answers-zeros")
def test_counter_update_answers_zeros(server):
    server.game.count("rooms", 1)

    server.shows(status={"counters": {"rooms": {"count": 6}}})


@pytest.mark.known_fault("list-update-answers-empty")
def test_list_update_answers_empty(server):
    server.game.add_value("players", "bob")

    server.shows(status={"lists": {"players": {"values": ["ann", "bob"]}}})


@pytest.mark.spoiled_by("list-update-answers-empty")
@pytest.mark.known_fault("removal-reply-keeps-value")
def test_removal_reply_keeps_value(server):
    changes = [("add", "bob"), ("add", "cy"), ("remove", "bob")]

    server.game.calls(
        *(("POST", f"{PLAYERS}:{verb}Value", {"value": value}) for verb, value in changes), ("GET", PLAYERS, None)
    )

    server.shows(status={"lists": {"players": {"values": ["ann", "cy"]}}})


@pytest.mark.spoiled_by("list-update-answers-empty")
@pytest.mark.known_fault("list-calls-race")
def test_list_calls_race(agones):
    """Few of these races are lost, so there are many. One list with them all would be too much for the model."""
    teams, players = [f"team-{number}" for number in range(20)], [f"player-{number}" for number in range(8)]
    server = agones.server(lists={team: {"capacity": 99} for team in teams}).ready()
    for team in teams:
        for player in players:
            server.game.calls(*[("POST", f"/v1beta1/lists/{team}:addValue", {"value": player})] * 5, at_once=True)
        server.shows(status={"lists": {team: {"values": players}}})


@pytest.mark.spoiled_by("counter-update-answers-zeros")
@pytest.mark.known_fault("cut-count-refuses-decrement")
def test_cut_count_refuses_decrement(server):
    server.game.calls(("PATCH", ROOMS, {"capacity": 3}), ("PATCH", ROOMS, {"countDiff": -1}))

    server.shows(status={"counters": {"rooms": {"capacity": 3}}})


@pytest.mark.spoiled_by("counter-update-answers-zeros")
@pytest.mark.known_fault("cut-count-returns")
def test_cut_count_returns(server):
    server.game.calls(("PATCH", ROOMS, {"capacity": 3}), ("PATCH", ROOMS, {"capacity": 11}))

    server.shows(status={"counters": {"rooms": {"capacity": 11}}})


@pytest.mark.spoiled_by("counter-update-answers-zeros")
@pytest.mark.known_fault("read-misses-written-batch")
def test_read_misses_written_batch(server):
    for number in range(6):
        # A read that waits for the counters to be written gets its turn just as the lists are.
        change = ("POST", f"{PLAYERS}:{'remove' if number % 2 else 'add'}Value", {"value": "bob"})
        server.game.calls(("PATCH", ROOMS, {"count": number}), change)
        server.stays("Ready", seconds=0.4).game.calls(*[("GET", PLAYERS, None)] * 200)
        server.shows(status={"lists": {"players": {"values": ["ann"] if number % 2 else ["ann", "bob"]}}})
