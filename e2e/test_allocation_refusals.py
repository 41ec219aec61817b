"""Requests that Agones must turn down as invalid, those just short of that, and the codes of both answers."""

import pytest

pytestmark = pytest.mark.component("allocation")


def selecting(**selector):
    return {"selectors": [{}, selector]}


def counter_within(**bounds):
    return selecting(counters={"rooms": bounds})


def list_within(**bounds):
    return selecting(lists={"players": bounds})


def counting(**action):
    return {"counters": {"rooms": action}}


def expression(operator, *values):
    return selecting(matchExpressions=[{"key": "map", "operator": operator, "values": list(values)}])


NONSENSE = {"not a key": "x"}
VALID = {
    "nothing": {},
    "the longest label": {"metadata": {"labels": {"example.com/" + "k" * 63: "v" * 63}}},
    "any text in an annotation": {"metadata": {"annotations": {"Note": "not a label's value"}}},
    "equal bounds on a counter": counter_within(minCount=2, maxCount=2, minAvailable=3, maxAvailable=3),
    "no maximum on a counter": counter_within(minCount=2, minAvailable=3),
    "equal bounds on a list": list_within(minAvailable=2, maxAvailable=2),
    "no maximum on a list": list_within(minAvailable=2),
    "capacities of zero": counting(capacity=0) | {"lists": {"players": {"capacity": 0}}},
}
INVALID = {
    "a label's key": {"metadata": {"labels": NONSENSE}},
    "a label's value": {"metadata": {"labels": {"map": "v" * 64}}},
    "an annotation's key": {"metadata": {"annotations": NONSENSE}},
    "a selector's label": selecting(matchLabels=NONSENSE),
    "required": {"required": {"matchLabels": NONSENSE}},
    "preferred": {"preferred": [{}, {"matchLabels": NONSENSE}]},
    **{
        f"a counter's {bound} is negative": counter_within(**{bound: -1})
        for bound in ("minCount", "maxCount", "minAvailable", "maxAvailable")
    },
    **{f"a list's {bound} is negative": list_within(**{bound: -1}) for bound in ("minAvailable", "maxAvailable")},
    "maxCount below minCount": counter_within(minCount=3, maxCount=2),
    "a counter's maxAvailable below minAvailable": counter_within(minAvailable=3, maxAvailable=2),
    "a list's maxAvailable below minAvailable": list_within(minAvailable=3, maxAvailable=2),
    "a negative amount": counting(action="Increment", amount=-1),
    "an action with no amount": counting(action="Increment"),
    "an amount with no action": counting(amount=1),
    "a counter's negative capacity": counting(capacity=-1),
    "a list's negative capacity": {"lists": {"players": {"capacity": -1}}},
    "a priority with no key": {"priorities": [{"type": "Counter", "key": "rooms"}, {"type": "List", "key": ""}]},
}
INVALID_EXPRESSIONS = {"In with no values": expression("In"), "Exists with a value": expression("Exists", "dust")}
# The allocator service has enums for these.
INVALID_WORDS = {
    "scheduling": {"scheduling": "Random"},
    "a state": selecting(gameServerState="Reserved"),
    "an operator": expression("Near", "dust"),
    "a priority's type": {"priorities": [{"type": "Gauge", "key": "rooms"}]},
    "a priority's order": {"priorities": [{"type": "Counter", "key": "rooms", "order": "Random"}]},
}
# For no match, and for an invalid request.
CODES = {"kubernetes": ("201", "422"), "grpc": ("RESOURCE_EXHAUSTED", "422"), "rest": ("429", "500")}


@pytest.mark.pods(0)
@pytest.mark.gates(CountsAndLists=True)
@pytest.mark.needs("real-agones")
def test_refusals_look_the_same_with_and_without_the_processor(lobby, route):
    invalid = INVALID | (INVALID_EXPRESSIONS if lobby.has_expressions else {})
    invalid |= INVALID_WORDS if route == "kubernetes" else {}

    answers = lobby.answers(VALID | invalid)

    no_match, turned_down = CODES[route]
    expected = dict.fromkeys(VALID, ("UnAllocated", no_match)) | dict.fromkeys(invalid, ("Invalid", turned_down))
    assert {case: (answer.state, answer.code) for case, answer in answers.items()} == expected
    assert "not a key" in answers["a label's key"].message
