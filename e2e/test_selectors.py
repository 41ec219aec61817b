"""Which server an allocation chooses and what it does to it, by every route."""

import pytest

pytestmark = pytest.mark.pods(0)


@pytest.fixture
def choose(agones, route):
    return lambda **spec: agones.allocate(spec=spec, route=route).server


def labelled(**labels):
    return {"labels": labels}


def rooms(count, capacity=10):
    return {"counters": {"rooms": {"count": count, "capacity": capacity}}}


def players(*values, capacity=3):
    return {"lists": {"players": {"values": list(values), "capacity": capacity}}}


def test_selectors_are_tried_in_order(lobby, choose):
    dust, lake, snow = lobby(labelled(map="dust"), labelled(map="lake"), labelled(map="snow"))
    selectors = [{"matchLabels": {"map": name}} for name in ("moon", "snow", "dust")]

    assert [choose(selectors=selectors), choose(selectors=selectors)] == [snow, dust]
    assert lake.state == "Ready"


def test_older_fields_prefer_and_then_require(agones, route, lobby, choose):
    if route == "kubernetes" and agones.gates["ProcessorAllocator"]:
        pytest.skip("test_processor_ignores_required covers this route")
    dust, _, snow = lobby(labelled(map="dust"), labelled(map="lake"), labelled(map="snow"))
    older = {"preferred": [{"matchLabels": {"map": "snow"}}], "required": {"matchLabels": {"map": "dust"}}}

    assert [choose(**older), choose(**older)] == [snow, dust]


@pytest.mark.since("1.59")  # the allocator service and the processor had none before
def test_match_expressions(lobby, choose):
    # Between equals Agones goes by name, so each test has to pass over an earlier server.
    _, snow, lake, duel, bare = lobby(
        labelled(map="dust"), labelled(map="snow"), labelled(map="lake"), labelled(map="dust", mode="duel"), {}
    )

    def where(key, operator, *values):
        return choose(selectors=[{"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}])

    assert [where("map", "DoesNotExist"), where("mode", "Exists")] == [bare, duel]
    assert [where("map", "In", "lake"), where("map", "NotIn", "dust")] == [lake, snow]


def test_state_filter_allocates_a_server_again(lobby, choose):
    lobby(labelled(map="dust"), labelled(map="dust"))
    first = choose()

    again = choose(selectors=[{"gameServerState": "Allocated", "matchLabels": {"map": "dust"}}])

    assert again == first


@pytest.mark.gates(CountsAndLists=True)
def test_counter_and_list_filters(lobby, choose):
    # The first is passed over by every filter, though its name would win.
    decoy = rooms(5) | players("bob", "cy")
    wanted = [
        (rooms(10), {"counters": {"rooms": {"minCount": 10}}}),
        (rooms(9), {"counters": {"rooms": {"maxAvailable": 1}}}),
        (rooms(0), {"counters": {"rooms": {"minAvailable": 10}}}),
        (rooms(1), {"counters": {"rooms": {"maxCount": 1}}}),
        (players(), {"lists": {"players": {"minAvailable": 3}}}),
        (players("ann"), {"lists": {"players": {"containsValue": "ann"}}}),
    ]
    _, *servers = lobby(decoy, *(options for options, _ in wanted))

    assert [choose(selectors=[selector]) for _, selector in wanted] == servers


@pytest.mark.gates(CountsAndLists=True)
def test_counter_and_list_actions_stop_at_the_bounds(lobby, choose):
    (server,) = lobby(rooms(1) | players("ann") | labelled(map="dust"))
    either = [{"gameServerState": state, "matchLabels": {"map": "dust"}} for state in ("Allocated", "Ready")]

    def act(counter, names):
        status = choose(selectors=either, counters={"rooms": counter}, lists={"players": names}).status
        return status["counters"]["rooms"]["count"], status["lists"]["players"]["values"]

    assert act({"action": "Increment", "amount": 2}, {"addValues": ["bob", "ann"]}) == (3, ["ann", "bob"])
    assert act({"action": "Increment", "amount": 99}, {"addValues": ["cy", "di"]}) == (10, ["ann", "bob", "cy"])
    assert act({"capacity": 4}, {"capacity": 2}) == (4, ["ann", "bob"])
    assert act({"action": "Decrement", "amount": 99}, {"deleteValues": ["ann"]}) == (0, ["bob"])
    assert server.status["counters"]["rooms"]["capacity"] == 4


@pytest.mark.gates(CountsAndLists=True)
def test_priorities_order_servers_by_free_room(lobby, choose):
    half, empty, tight = lobby(rooms(5), rooms(0), rooms(9))

    def best(scheduling, order):
        return choose(scheduling=scheduling, priorities=[{"type": "Counter", "key": "rooms", "order": order}])

    assert [best("Packed", "Ascending"), best("Distributed", "Descending")] == [tight, empty]
    assert half.state == "Ready"


def test_packed_fills_the_busiest_node_and_distributed_draws_at_random(agones, lobby, choose, route):
    # A development server's node is its address, and nodes are counted across all tests.
    busy, quiet = (f"127.{agones.random.randrange(1, 255)}.{agones.random.randrange(255)}.{n}" for n in (1, 2))
    lobby(*[{"development": quiet}] * 13, *[{"development": busy}] * 14)

    assert [choose(scheduling="Packed").node for _ in range(2)] == [busy, busy]

    # Packed would take the busy node's other twelve. Chance does that once in five million runs.
    drawn = agones.allocate_at_once(clients=12, spec={"scheduling": "Distributed"}, route=route)
    assert quiet in {answer.server.node for answer in drawn if answer.allocated}
