"""Which servers an allocation may take and what it does to them, by every route.

No two numbers in a table are alike unless they must be, so that a field which is dropped or swapped shows.
"""

from datetime import datetime

import pytest

pytestmark = [pytest.mark.component("allocation"), pytest.mark.pods(0), pytest.mark.gates(CountsAndLists=True)]


def counter(count, capacity):
    return {"count": count, "capacity": capacity}


def listed(values, capacity):
    return {"values": values.split(), "capacity": capacity}


def only(name, **selector):
    return selector | {"matchLabels": {"name": name} | selector.get("matchLabels", {})}


def trying(*selectors):
    return {"selectors": list(selectors)}


def where(*tests):
    return {"matchExpressions": [{"key": key, "operator": test, "values": values} for key, test, *values in tests]}


# Its rooms have 7 free, and its players 5.
SPECIMEN = {
    "labels": {"map": "dust", "mode": "duel"},
    "counters": {"rooms": counter(3, 10), "full": counter(4, 4), "idle": counter(0, 6)},
    "lists": {"players": listed("ann bob", 7), "crowd": listed("cy", 1), "guests": listed("", 2)},
}
MATCHING = {
    "on-every-bound": {
        "matchLabels": {"map": "dust", "mode": "duel"},
        "counters": {"rooms": {"minCount": 3, "maxCount": 3, "minAvailable": 7, "maxAvailable": 7}},
        "lists": {"players": {"containsValue": "bob", "minAvailable": 5, "maxAvailable": 5}},
    },
    "within-every-bound": {
        "gameServerState": "Ready",
        "counters": {"rooms": {"minCount": 2, "maxCount": 4, "minAvailable": 6, "maxAvailable": 8}},
        "lists": {"players": {"containsValue": "ann", "minAvailable": 4, "maxAvailable": 6}},
    },
    "zero-is-no-maximum": {
        "counters": {"rooms": {"minCount": 1, "maxCount": 0, "minAvailable": 2, "maxAvailable": 0}},
        "lists": {"players": {"minAvailable": 1, "maxAvailable": 0}},
    },
    "no-bounds": {"counters": {"full": {}, "idle": {}}, "lists": {"crowd": {}, "guests": {}}},
}
NOT_MATCHING = {
    "one label of two differs": {"matchLabels": {"map": "dust", "mode": "solo"}},
    "a label is missing": {"matchLabels": {"tier": ""}},
    "Ready is not Allocated": {"gameServerState": "Allocated"},
    "count below minCount": {"counters": {"rooms": {"minCount": 4}}},
    "count above maxCount": {"counters": {"rooms": {"maxCount": 2}}},
    "counter below minAvailable": {"counters": {"rooms": {"minAvailable": 8}}},
    "counter above maxAvailable": {"counters": {"rooms": {"maxAvailable": 6}}},
    "one counter of three is full": {"counters": {"rooms": {}, "full": {"minAvailable": 1}, "idle": {}}},
    "one counter of three is idle": {"counters": {"rooms": {}, "full": {}, "idle": {"minCount": 1}}},
    "no such counter": {"counters": {"players": {}}},
    "list below minAvailable": {"lists": {"players": {"minAvailable": 6}}},
    "list above maxAvailable": {"lists": {"players": {"maxAvailable": 4}}},
    "only part of a value": {"lists": {"players": {"containsValue": "an"}}},
    "one list of three is full": {"lists": {"players": {}, "crowd": {"minAvailable": 1}, "guests": {}}},
    "one list of three lacks a value": {"lists": {"players": {}, "crowd": {}, "guests": {"containsValue": "cy"}}},
    "no such list": {"lists": {"rooms": {}}},
    "the counter matches and the list not": {"counters": {"rooms": {}}, "lists": {"players": {"minAvailable": 6}}},
    "the list matches and the counter not": {"counters": {"rooms": {"minCount": 4}}, "lists": {"players": {}}},
}
MATCHING_EXPRESSIONS = {
    "every-operator": where(
        ("map", "In", "lake", "dust"),
        ("mode", "NotIn", "solo", "team"),
        ("tier", "NotIn", "gold"),
        ("mode", "Exists"),
        ("tier", "DoesNotExist"),
    )
}
FAILING_EXPRESSIONS = {
    "In": where(("map", "In", "lake", "snow")),
    "NotIn": where(("map", "NotIn", "lake", "dust")),
    "Exists": where(("tier", "Exists")),
    "DoesNotExist": where(("map", "DoesNotExist")),
    "the second expression": where(("map", "Exists"), ("mode", "In", "solo")),
}

# The decoy stays Ready. It comes early by name, by which Agones goes between equals.
NOBODY, DECOY = only("nobody"), only("decoy")
IN_ORDER = {
    "the first selector": (trying(only("first"), DECOY), "first"),
    "the first that matches": (trying(NOBODY, only("second"), DECOY), "second"),
    "the last selector": (trying(NOBODY, NOBODY, only("last")), "last"),
    "selectors overrule the older fields": (trying(NOBODY) | {"preferred": [DECOY], "required": DECOY}, None),
    "a server without counters": (trying(only("bare", counters={"rooms": {}})), None),
    "a server without lists": (trying(only("bare", lists={"players": {}})), None),
}
OLDER_FIELDS = {
    "preferred in order": ({"preferred": [NOBODY, only("preferred"), DECOY], "required": DECOY}, "preferred"),
    "required after preferred": ({"preferred": [NOBODY], "required": only("required")}, "required"),
    "required matches nothing": ({"required": NOBODY}, None),
}
ONCE_ALLOCATED = {
    "Allocated before Ready": (trying(only("second", gameServerState="Allocated"), DECOY), "second"),
    "Ready before Allocated": (trying(only("spare"), only("first", gameServerState="Allocated")), "spare"),
    "Allocated is not Ready": (trying(only("first", gameServerState="Ready")), None),
    "Ready is the default": (trying(NOBODY, only("first")), None),
}
OLDER_FIELDS_ONCE_ALLOCATED = {
    "required takes a state": ({"required": only("required", gameServerState="Allocated")}, "required"),
    "Ready is their default too": ({"preferred": [only("first")], "required": only("first")}, None),
}


def test_selectors_take_only_what_matches_and_are_tried_in_order(agones, lobby, route):
    matching = MATCHING | (MATCHING_EXPRESSIONS if lobby.has_expressions else {})
    not_matching = NOT_MATCHING | (FAILING_EXPRESSIONS if lobby.has_expressions else {})
    # test_processor_ignores_required covers that route.
    older = not (route == "kubernetes" and agones.gates.get("ProcessorAllocator"))
    plain = ["first", "second", "last", "spare", "bare", *["preferred", "required"] * older]
    lobby.open(dict.fromkeys(["decoy", *matching], SPECIMEN) | {name: {} for name in plain})

    lobby.expect(
        {name: (trying(only(name, **selector)), name) for name, selector in matching.items()}
        | {case: (trying(only("decoy", **selector)), None) for case, selector in not_matching.items()}
        | IN_ORDER
        | (OLDER_FIELDS if older else {}),
        ONCE_ALLOCATED | (OLDER_FIELDS_ONCE_ALLOCATED if older else {}),
    )


def step(amount, **more):
    return {"action": "Increment" if amount > 0 else "Decrement", "amount": abs(amount), **more}


# Before, the action, and after.
COUNTERS = {
    "rises": (counter(2, 10), step(+3), counter(5, 10)),
    "falls": (counter(7, 11), step(-4), counter(3, 11)),
    "fills": (counter(7, 12), step(+5), counter(12, 12)),
    "stops-at-capacity": (counter(8, 13), step(+6), counter(13, 13)),
    "stops-at-zero": (counter(1, 14), step(-2), counter(0, 14)),
    "grows-and-then-rises": (counter(4, 4), step(+3, capacity=9), counter(7, 9)),
    "shrinks-to-its-count": (counter(8, 15), {"capacity": 5}, counter(5, 5)),
    "shrinks-and-then-falls": (counter(9, 16), step(-1, capacity=6), counter(5, 6)),
    "closes": (counter(3, 17), {"capacity": 0}, counter(0, 0)),
    "passes-32-bits": (counter(1, 18), step(2**33, capacity=2**40), counter(2**33 + 1, 2**40)),
    "is-left-alone": (counter(6, 19), None, counter(6, 19)),
}
LISTS = {
    "gains": (listed("cy", 5), {"addValues": ["bob", "ann"]}, listed("cy bob ann", 5)),
    "drops-repeats": (listed("ann bob", 6), {"addValues": ["ann", "cy", "cy"]}, listed("ann bob cy", 6)),
    "stops-at-capacity": (listed("ann", 2), {"addValues": ["bob", "cy"]}, listed("ann bob", 2)),
    "loses": (listed("ann bob cy di", 7), {"deleteValues": ["di", "eve", "bob"]}, listed("ann cy", 7)),
    "empties": (listed("ann", 8), {"deleteValues": ["ann"]}, listed("", 8)),
    "swaps": (listed("ann bob", 9), {"addValues": ["cy"], "deleteValues": ["ann"]}, listed("bob cy", 9)),
    "grows-and-then-gains": (listed("ann", 1), {"capacity": 3, "addValues": ["bob"]}, listed("ann bob", 3)),
    "shrinks": (listed("ann bob cy", 10), {"capacity": 2}, listed("ann bob", 2)),
    "closes": (listed("ann", 11), {"capacity": 0}, listed("", 0)),
    "grows-to-the-limit": (listed("ann", 12), {"capacity": 1000}, listed("ann", 1000)),
    "is-left-alone": (listed("bob ann", 13), None, listed("bob ann", 13)),
}
PORTS = [
    {"name": name, "portPolicy": "Static", "hostPort": port, "containerPort": port + 1}
    for name, port in (("game", 6001), ("voice", 6003))
]


def column(number):
    tables = {"counters": COUNTERS, "lists": LISTS}
    return {kind: {name: row[number] for name, row in rows.items() if row[number]} for kind, rows in tables.items()}


def test_counter_and_list_actions_stop_at_the_bounds(agones, lobby, route):
    """`allocation-stored` compares the rest of each write, and all of each reply."""
    before, actions, after = map(column, range(3))
    server = lobby.open({"arena": before | {"labels": {"map": "dust", "mode": "duel"}, "ports": PORTS}})["arena"]
    marks = {"labels": {"mode": "team", "tier": ""}, "annotations": {"ticket": "7", "example.com/Note": "a b"}}

    agones.allocate(server, spec=actions | {"metadata": marks}, route=route)

    server.shows(status=after, labels=marks["labels"] | {"map": "dust"}, annotations=marks["annotations"], timeout=0)
    first = last_allocated(server)

    again = trying({"gameServerState": "Allocated", "counters": {"rises": {"minCount": 5}}})
    more = {"counters": {"rises": step(+1), "unknown": step(+1)}, "lists": {"unknown": {"addValues": ["ann"]}}}
    agones.allocate(server, spec=again | more | {"metadata": {"annotations": {"ticket": "8"}}}, route=route)

    assert (server.status["counters"]["rises"], server.annotations["ticket"]) == (counter(6, 10), "8")
    assert last_allocated(server) > first


def last_allocated(server):
    return datetime.fromisoformat(server.annotations["agones.dev/last-allocated"])


@pytest.mark.needs("real-agones")
def test_action_that_cannot_be_done_leaves_the_others_to_be_done(agones):
    holdings = {"counters": {"rooms": counter(2, 5)}, "lists": {"players": listed("ann", 3)}}
    server = agones.server(development="127.0.0.1", **holdings).ready()
    actions = {
        "counters": {"rooms": {"action": "Double", "amount": 1, "capacity": 7}},
        "lists": {"players": {"capacity": 1001, "addValues": ["bob"]}},
    }

    status = agones.allocate(server, spec=actions).server.status

    assert (status["counters"]["rooms"], status["lists"]["players"]) == (counter(2, 7), listed("ann bob", 3))


@pytest.mark.needs("allocator", "grpc")
def test_service_reads_the_older_meta_patch_unless_there_is_metadata(agones):
    older = {"metaPatch": {"labels": {"map": "dust"}, "annotations": {"ticket": "7"}}}
    one, other = (agones.server(development="127.0.0.1") for _ in range(2))

    agones.allocate(one.ready(), spec=older, route="grpc")
    agones.allocate(other.ready(), spec=older | {"metadata": {"labels": {"mode": "duel"}}}, route="rest")

    assert (one.labels["map"], one.annotations["ticket"]) == ("dust", "7")
    assert (other.labels["mode"], other.labels.get("map"), other.annotations.get("ticket")) == ("duel", None, None)


@pytest.mark.pods(1)
@pytest.mark.parametrize("route", ["kubernetes"])
def test_allocator_follows_what_becomes_of_a_server(agones, lobby):
    leaving = agones.server(labels={"name": "leaving"}, linger=8, pod={"terminationGracePeriodSeconds": 8})
    servers = lobby.open({name: {"labels": {"open": "no"}} for name in ("opened", "reopened", "reused", "reserved")})
    lobby.expect({name: (trying(only(name)), name) for name in ("reopened", "reused")})

    for name in ("opened", "reopened"):
        servers[name].patch({"metadata": {"labels": {"open": "yes"}}})
    servers["reused"].patch({"status": {"state": "RequestReady"}}).ready()
    servers["reserved"].patch({"status": {"state": "Reserved"}})
    leaving.ready().delete().pod.terminating()
    lobby.catch_up()

    is_open = {"matchLabels": {"open": "yes"}}
    lobby.expect(
        {
            "a new label": (trying(only("opened", **is_open)), "opened"),
            "a label lock": (trying(only("reopened", gameServerState="Allocated", **is_open)), "reopened"),
            "Ready again": (trying(only("reused")), "reused"),
            "Reserved": (trying(only("reserved"), only("reserved", gameServerState="Allocated")), None),
            "being deleted": (trying(only("leaving")), None),
        }
    )
