"""Counters, lists and players, as a game keeps them through its SDK."""

import pytest

from agonize import Refused

pytestmark = [pytest.mark.component("sdk"), pytest.mark.pods(1)]


def counting(test):
    return pytest.mark.gates(CountsAndLists=True)(pytest.mark.spoiled_by("counter-update-answers-zeros")(test))


def update(name, **fields):
    return "PATCH", f"/v1beta1/counters/{name}", fields


def add(name, value):
    return "POST", f"/v1beta1/lists/{name}:addValue", {"value": value}


def remove(name, value):
    return "POST", f"/v1beta1/lists/{name}:removeValue", {"value": value}


def read(group, name):
    return "GET", f"/v1beta1/{group}/{name}", None


def stores_what_it_reads(server):
    for group in ("counters", "lists"):
        for name in server.status.get(group) or ():
            found = server.game.sdk(*read(group, name))
            assert found["name"] == name
            held = {"count": int(found["count"])} if group == "counters" else {"values": found["values"]}
            server.shows(status={group: {name: held | {"capacity": int(found["capacity"])}}})


@counting
def test_game_keeps_a_counter_within_its_bounds(agones, refuses):
    server = agones.server(counters={"rooms": {"count": 1, "capacity": 5}}).ready()
    game = server.game

    steps = game.calls(*(update("rooms", countDiff=each) for each in (4, 1, -5, -1, 2)), read("counters", "rooms"))
    assert [reply and int(reply["count"]) for reply in steps] == [5, None, 0, None, 2, 2]
    assert {reply["name"] for reply in steps if reply} == {"rooms"}
    server.shows(status={"counters": {"rooms": {"count": 2}}})

    # Each call must go by the count and the capacity that are still pending.
    changes = [{"countDiff": 1}, {"count": 1}, {"countDiff": -2}, {"count": 5}, {"countDiff": 1}, {"count": 6}]
    changes += [{"count": -1}, {"capacity": 8}, {"countDiff": 2}, {"count": 9, "capacity": 9}, {"capacity": -1}]
    game.calls(*(update("rooms", **each) for each in changes), read("counters", "rooms"))
    server.shows(status={"counters": {"rooms": {"count": 9, "capacity": 9}}})

    for capacity in (3, 0):
        game.calls(update("rooms", capacity=capacity), read("counters", "rooms"))
        server.shows(status={"counters": {"rooms": {"count": capacity, "capacity": capacity}}})
    wrong = [
        (update("rooms", count=1), "out of range"),
        (update("x", count=0), "found"),
        (read("counters", "x"), "found"),
    ]
    refuses(lambda call: game.sdk(*call), wrong)


@counting
def test_game_keeps_a_list_unique_and_within_its_capacity(agones, refuses):
    server = agones.server(lists={"players": {"values": ["ann"], "capacity": 3}}).ready()
    game = server.game
    game.calls(add("players", "cy"), add("players", "cy"), add("players", "ann"), add("players", "bob"))

    wrong = [
        (add("players", "di"), "capacity"),
        (remove("players", "di"), "found"),
        (add("x", "di"), "found"),
        (read("lists", "x"), "found"),
    ]
    refuses(lambda call: game.sdk(*call), wrong)
    server.shows(status={"lists": {"players": {"values": ["ann", "cy", "bob"]}}})

    game.calls(remove("players", "cy"), remove("players", "cy"), remove("players", "ann"), add("players", "ann"))
    with pytest.raises(Refused, match="already"):
        game.add_value("players", "bob")
    assert game.sdk(*read("lists", "players"))["values"] == ["bob", "ann"]
    server.shows(status={"lists": {"players": {"values": ["bob", "ann"]}}})


# These stay clear of the known faults. A capacity is cut last, no value is removed that was just added, and no batch
# has both counters and lists.
def random_counter_calls(random, server):
    calls, capacities = [], {name: each["capacity"] for name, each in server.status["counters"].items()}
    for name in random.choices("ab", k=20):
        if random.random() < 0.25:
            capacities[name] += 1
            calls.append(update(name, capacity=capacities[name]))
        change = (
            {"count": random.randint(-1, 7)} if random.random() < 0.2 else {"countDiff": random.choice([-2, -1, 1, 2])}
        )
        calls += [update(name, **change), read("counters", random.choice("ab"))]
    return [*calls, update(random.choice("ab"), capacity=random.randint(2, 5))]


def random_list_calls(random, server):
    calls, added = [], set()
    for name in random.choices("ab", k=20):
        value = random.choice("uvwxyz")
        if (name, value) in added or random.random() < 0.5:
            added.add((name, value))
        calls += [(add if (name, value) in added else remove)(name, value), read("lists", random.choice("ab"))]
    return calls


@counting
def test_random_calls_behave_as_on_a_plain_counter_and_list(agones):
    counters = {"a": {"count": 1, "capacity": 4}, "b": {"count": 3, "capacity": 5}}
    server = agones.server(
        counters=counters, lists={"a": {"values": ["u"], "capacity": 3}, "b": {"capacity": 5}}
    ).ready()

    for random_calls in [random_counter_calls, random_list_calls] * 4:
        server.game.calls(*random_calls(agones.random, server))
        stores_what_it_reads(server)


@counting
@pytest.mark.needs("real-agones")  # the stand-in has no batches
def test_calls_at_once_and_across_batches_lose_no_count(agones):
    server = agones.server(
        counters={"rooms": {"count": 0, "capacity": 1000}, "seats": {"count": 0, "capacity": 7}}
    ).ready()

    seats = server.game.calls(*[update("seats", countDiff=1)] * 12, at_once=True)
    for _ in range(4):  # for long enough that the sidecar writes a batch in between
        server.game.calls(*[update("rooms", countDiff=1)] * 100)

    assert sorted(int(reply["count"]) for reply in seats if reply) == [1, 2, 3, 4, 5, 6, 7]
    server.shows(status={"counters": {"rooms": {"count": 400}, "seats": {"count": 7}}})


@counting
def test_pending_batch_is_cut_to_fit_what_another_client_wrote(agones):
    counters = {name: {"count": 5, "capacity": 10} for name in ("up", "down", "within")}
    server = agones.server(counters=counters, lists={name: {"capacity": 3} for name in ("full", "twice")}).ready()
    game = server.game
    counts = {"up": {"count": 9}, "down": {"count": 1}, "within": {"count": 7, "capacity": 12}}
    lists = {"full": {"values": ["a", "b"]}, "twice": {"values": ["x"]}}
    pending = {
        "counters": ([update("up", countDiff=3), update("down", countDiff=-3), update("within", countDiff=1)], counts),
        "lists": ([add("full", "x"), add("full", "y"), add("twice", "x")], lists),
    }

    for group, (calls, others) in pending.items():
        game.calls(*calls)
        server.patch({"status": {group: others}})
        game.caught_up()
        stores_what_it_reads(server)

    # Once it has written, it must go on to see what others write.
    server.patch({"status": {"counters": {"within": {"count": 2}}, "lists": {"full": {"values": ["b"]}}}})
    game.caught_up()
    game.calls(update("within", countDiff=1), add("full", "z"))
    server.shows(status={"counters": {"within": {"count": 3}}, "lists": {"full": {"values": ["b", "z"]}}})


@counting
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
    fleet = agones.fleet(replicas=1, spec={"players": {"initialCapacity": 1}}).ready()
    (server,) = fleet.servers()
    game = server.game

    def player(verb, name):
        return game.sdk("POST", f"/alpha/player/{verb}", {"playerID": name})["bool"]

    def ask(route):
        return game.sdk("GET", f"/alpha/player/{route}")

    assert [player("connect", "ann"), player("connect", "ann")] == [True, False]
    with pytest.raises(Refused, match="capacity"):
        player("connect", "bob")

    game.sdk("PUT", "/alpha/player/capacity", {"count": 4})
    assert [player("connect", "bob"), player("connect", "cy")] == [True, True]
    assert (int(ask("count")["count"]), int(ask("capacity")["count"])) == (3, 4)
    server.shows(status={"players": {"count": 3, "capacity": 4, "ids": ["ann", "bob", "cy"]}})

    assert [player("disconnect", "bob"), player("disconnect", "bob")] == [True, False]
    assert [ask(f"connected/{name}")["bool"] for name in ("ann", "bob", "cy")] == [True, False, True]
    assert ask("connected")["list"] == ["ann", "cy"]
    server.shows(status={"players": {"count": 2, "capacity": 4, "ids": ["ann", "cy"]}})
    fleet.shows(status={"players": {"count": 2, "capacity": 4}})
    game.caught_up()  # a read, which `sdk-shows-server` compares with the server
