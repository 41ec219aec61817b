"""Which of the servers that match comes first: by how full its node is, and by priorities."""

import pytest

pytestmark = [
    pytest.mark.component("allocation"),
    pytest.mark.pods(0),
    pytest.mark.gates(CountsAndLists=True),
    pytest.mark.needs("real-agones"),
]

# What is taken, and the capacity. Only the free room puts them in this order: neither of the two numbers does.
TIGHTEST, TIGHT, ROOMY, ROOMIEST = (5, 7), (1, 5), (6, 12), (2, 11)
NEARLY_FULL, BOUNDLESS = (1, 2), (0, 99)


def holding(counters=None, lists=None):
    return {
        "counters": {key: {"count": taken, "capacity": size} for key, (taken, size) in (counters or {}).items()},
        "lists": {
            key: {"values": [f"player-{each}" for each in range(taken)], "capacity": size}
            for key, (taken, size) in (lists or {}).items()
        },
    }


def by(kind, key, order=None):
    return {"type": kind, "key": key} | ({"order": order} if order else {})


def packed(*priorities, **spec):
    return {"selectors": [{"matchLabels": {"packed": "yes"}}], "priorities": list(priorities), **spec}


def distributed(*priorities):
    selectors = [{"matchLabels": {"distributed": "yes"}}]
    return {"scheduling": "Distributed", "selectors": selectors, "priorities": list(priorities)}


FOR_PACKED = {"labels": {"packed": "yes"}}
# On an emptier node, which must make no difference.
FOR_DISTRIBUTED = {"labels": {"distributed": "yes"}, "node": "emptier"}
KEYS = ("rooms", "seats", "level")
FOR_BOTH = {"labels": {"packed": "yes", "distributed": "yes"}}

SERVERS = {
    # Between equals Agones goes by name, so these stand at either end. They stay Ready.
    "a-bare": FOR_BOTH,
    "a-decoy": FOR_BOTH | holding(dict.fromkeys(KEYS, TIGHT), {"players": TIGHT, "queue": TIGHT}),
    "a-runner-up": FOR_BOTH | holding({"level": TIGHTEST}, {"bench": TIGHT}),
    "z-decoy": FOR_BOTH | holding(dict.fromkeys(KEYS, ROOMY), {"players": ROOMY, "bench": BOUNDLESS}),
    # Packed must pass it over, though priorities alone would take it.
    "alone": FOR_PACKED | {"node": "alone"} | holding({"rooms": NEARLY_FULL}, {"players": BOUNDLESS}),
    "fewest-rooms": FOR_PACKED | holding({"rooms": TIGHTEST}),
    "most-rooms": FOR_PACKED | holding({"rooms": ROOMIEST}),
    "most-players": FOR_PACKED | holding(lists={"players": ROOMIEST}),
    "fewest-seats": FOR_PACKED | holding({"seats": TIGHTEST}),
    "tie-breaker": FOR_PACKED | holding({"level": TIGHTEST}, {"bench": ROOMY}),
    "most-seats": FOR_DISTRIBUTED | holding({"seats": ROOMIEST}),
    "fewest-players": FOR_DISTRIBUTED | holding(lists={"players": TIGHTEST}),
    "longest-queue": FOR_DISTRIBUTED | holding(lists={"queue": ROOMIEST}),
}
PRIORITIES = {
    "Packed, a counter, Ascending": (packed(by("Counter", "rooms", "Ascending"), scheduling="Packed"), "fewest-rooms"),
    "Packed, a counter, Descending": (packed(by("Counter", "rooms", "Descending"), scheduling="Packed"), "most-rooms"),
    "Packed is the default": (packed(by("List", "players", "Descending")), "most-players"),
    "Ascending is the default": (packed(by("Counter", "seats")), "fewest-seats"),
    "a tie goes to the next": (packed(by("Counter", "level"), by("List", "bench", "Descending")), "tie-breaker"),
    "Distributed, a counter, Descending": (distributed(by("Counter", "seats", "Descending")), "most-seats"),
    "Distributed, a list, Ascending": (distributed(by("List", "players", "Ascending")), "fewest-players"),
    "a key that nobody has": (distributed(by("Counter", "queue"), by("List", "queue", "Descending")), "longest-queue"),
}


def test_priorities_order_servers_by_free_room(lobby):
    lobby.open(SERVERS)

    lobby.expect(PRIORITIES)


# The states that each pair of nodes comes to hold. Packed must choose the second, which is later by name.
NODES = {
    "more-allocated": (["Ready", "Ready", "Ready"], ["Ready", "Allocated"]),
    "more-ready": (["Ready"], ["Ready", "Ready"]),
    "deleted-counts-for-nothing": (["Ready", "deleted"], ["Ready", "Ready"]),
    "reused-counts-as-ready": (["reused"], ["Ready", "Ready"]),
    "equal-nodes-go-by-priority": (["Ready"], ["Ready"]),
}


@pytest.mark.parametrize("route", ["kubernetes"])
def test_packed_fills_the_fullest_node(lobby):
    fates, options = {}, {}
    for case, pair in NODES.items():
        for node, states in enumerate(pair):
            for number, fate in enumerate(states):
                # The priority favours the wrong node, unless it is what must decide.
                favoured = node == (case == "equal-nodes-go-by-priority")
                rooms = holding({"rooms": NEARLY_FULL if favoured else ROOMY if number else TIGHT})
                fates[name := f"{case}-{node}-{number}"] = fate
                options[name] = {"labels": {"case": case}, "node": f"{case}-{node}", **rooms}
    servers = lobby.open(options)
    used = [name for name, fate in fates.items() if fate != "Ready"]
    lobby.expect({name: ({"selectors": [{"matchLabels": {"name": name}}]}, name) for name in used})
    for name in used:
        if fates[name] == "deleted":
            servers[name].delete().gone()
        elif fates[name] == "reused":
            servers[name].patch({"status": {"state": "RequestReady"}}).ready()
    lobby.catch_up()

    fewest_rooms = {"priorities": [by("Counter", "rooms")]}
    lobby.expect(
        {case: ({"selectors": [{"matchLabels": {"case": case}}]} | fewest_rooms, f"{case}-1-0") for case in NODES}
    )
