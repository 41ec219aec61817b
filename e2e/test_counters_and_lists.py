"""Counters, lists and players, as a game keeps them through its SDK."""

import pytest

from agonize import Refused

pytestmark = pytest.mark.pods(1)


@pytest.mark.gates(CountsAndLists=True)
def test_game_keeps_a_counter_within_its_bounds(agones):
    server = agones.server(counters={"rooms": {"count": 1, "capacity": 5}}).ready()
    game = server.game

    game.count("rooms", 3)
    game.count("rooms", -2)

    assert int(game.sdk("GET", "/v1beta1/counters/rooms")["count"]) == 2
    server.shows(status={"counters": {"rooms": {"count": 2}}})
    for name, difference, complaint in [("rooms", 4, "out of range"), ("rooms", -3, "out of range"), ("x", 1, "found")]:
        with pytest.raises(Refused, match=complaint):
            game.count(name, difference)


@pytest.mark.gates(CountsAndLists=True)
def test_game_sets_a_count_and_a_capacity(agones):
    server = agones.server(counters={"rooms": {"count": 1, "capacity": 5}}).ready()

    server.game.sdk("PATCH", "/v1beta1/counters/rooms", {"count": 4})
    server.shows(status={"counters": {"rooms": {"count": 4}}})
    server.game.sdk("PATCH", "/v1beta1/counters/rooms", {"capacity": 3})

    server.shows(status={"counters": {"rooms": {"count": 3, "capacity": 3}}})


@pytest.mark.gates(CountsAndLists=True)
def test_game_keeps_a_list_unique_and_within_its_capacity(agones):
    server = agones.server(lists={"players": {"values": ["ann"], "capacity": 2}}).ready()
    game = server.game

    with pytest.raises(Refused, match="already"):
        game.add_value("players", "ann")
    game.add_value("players", "bob")
    with pytest.raises(Refused, match="capacity"):
        game.add_value("players", "cy")
    game.remove_value("players", "ann")

    assert game.sdk("GET", "/v1beta1/lists/players")["values"] == ["bob"]
    server.shows(status={"lists": {"players": {"values": ["bob"]}}})


@pytest.mark.gates(CountsAndLists=True)
def test_game_and_allocator_lose_none_of_each_others_updates(agones):
    server = agones.allocate(agones.server(counters={"rooms": {"count": 0, "capacity": 100}}).ready()).server
    one_more = {
        "selectors": [{"gameServerState": "Allocated"}],
        "counters": {"rooms": {"action": "Increment", "amount": 1}},
    }

    for _ in range(5):
        server.game.count("rooms", 10)
        agones.allocate(server, spec=one_more)

    server.shows(status={"counters": {"rooms": {"count": 55}}})


@pytest.mark.gates(PlayerTracking=True)
def test_players_come_and_go_within_the_capacity(agones):
    fleet = agones.fleet(replicas=1, spec={"players": {"initialCapacity": 0}}).ready()
    (server,) = fleet.servers()
    game = server.game
    with pytest.raises(Refused, match="capacity"):
        game.sdk("POST", "/alpha/player/connect", {"playerID": "ann"})

    game.sdk("PUT", "/alpha/player/capacity", {"count": 2})
    for player in ("ann", "bob"):
        game.sdk("POST", "/alpha/player/connect", {"playerID": player})
    game.sdk("POST", "/alpha/player/disconnect", {"playerID": "ann"})

    assert game.sdk("GET", "/alpha/player/connected")["list"] == ["bob"]
    server.shows(status={"players": {"count": 1, "capacity": 2, "ids": ["bob"]}})
    fleet.shows(status={"players": {"count": 1, "capacity": 2}})
