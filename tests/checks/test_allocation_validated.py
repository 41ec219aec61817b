import pytest
from allocation_steps import ask, in_a_load, refusal
from history_builder import CUT, assert_verdict, case, complete, gates, granted, table
from pod_builder import judged

from agonize.checks.allocation.validated import AllocationValidated

TURNED_DOWN = complete("1", "failed", state="Invalid") | {"error": '"" is invalid: spec'}
FORBIDDEN = TURNED_DOWN | {"error": "the namespace is being terminated"}
BARE_IN = {"selectors": [{"matchExpressions": [{"key": "map", "operator": "In"}]}]}


def selecting(**selector):
    return {"selectors": [{}, selector]}


def counting(**action):
    return {"counters": {"rooms": action}}


def verdicts(spec):
    """If it is accepted, and if it is turned down."""
    return [judged(AllocationValidated, ask("1", **spec), answer).verdict for answer in (refusal("1"), TURNED_DOWN)]


@pytest.mark.parametrize(
    "spec",
    [
        {"scheduling": ""},
        {"labels": {"example.com/" + "k" * 63: "v" * 63, "a_b.c": ""}},
        {"annotations": {"Example.com/Note": "any text"}},
        selecting(counters={"rooms": {"minCount": 2, "maxCount": "2", "minAvailable": 3}}),
        selecting(matchExpressions=[{"key": "map", "operator": "Exists", "values": []}]),
        counting(action="Decrement", amount=1, capacity=0),
        {"lists": {"players": {"capacity": 1000}}, "priorities": [{"type": "List", "key": "players"}]},
    ],
)
def test_a_valid_request(spec):
    assert verdicts(spec) == ["valid", "invalid"]


@pytest.mark.parametrize(
    "spec",
    [
        {"scheduling": "Random"},
        {"labels": {"k" * 64: ""}},
        {"labels": {"Example.com/map": ""}},
        {"labels": {"map": "dust-"}},
        {"annotations": {"not a key": ""}},
        {"annotations": {"big": "x" * 2**18}},
        BARE_IN,
        selecting(matchExpressions=[{"key": "map", "operator": "Exists", "values": ["dust"]}]),
        selecting(matchExpressions=[{"key": "map", "operator": "Near"}]),
        selecting(gameServerState="Reserved"),
        selecting(counters={"rooms": {"minCount": 3, "maxCount": 2}}),
        selecting(counters={"rooms": {"maxAvailable": -1}}),
        selecting(lists={"players": {"minAvailable": -1}}),
        {"selectors": None, "required": {"matchLabels": {"not a key": ""}}},
        counting(amount=1),
        counting(action="Increment"),
        counting(action="Increment", amount=-1),
        counting(capacity=-1),
        {"lists": {"players": {"capacity": -1}}},
        {"priorities": [{"type": "Counter"}]},
        {"priorities": [{"type": "Gauge", "key": "rooms"}]},
        {"priorities": [{"type": "List", "key": "players", "order": "Random"}]},
    ],
)
def test_an_invalid_request(spec):
    assert verdicts(spec) == ["invalid", "valid"]


@pytest.mark.parametrize(
    "spec",
    [
        counting(action="Double", amount=1),
        counting(action="Increment", amount=0),
        counting(amount="many"),
        {"lists": {"players": {"capacity": 1001}}},
        {"required": {}},
        selecting(players={"minAvailable": 1}),
        {"labels": {"token": "redacted:0123abcd"}},
    ],
)
def test_a_request_that_no_rule_settles(spec):
    assert verdicts(spec) == ["not-checked"] * 2


@table(
    case("granted", ask("1", scheduling="Random"), granted("1"), verdict="invalid", says="no scheduling Random"),
    case("turned down", ask("1", "kubernetes"), TURNED_DOWN, CUT, verdict="invalid", says="it is valid"),
    case("a whole load", *[in_a_load(ask("1")), TURNED_DOWN] * 3, verdict="invalid"),
    case("by the API server", ask("1", "kubernetes"), FORBIDDEN, verdict="not-checked"),
    case("no answer", ask("1", scheduling="Random"), complete("1", "unknown"), verdict="not-checked"),
    case("a gate", gates(CountsAndLists=False), ask("1", **counting(capacity=1)), TURNED_DOWN, verdict="not-checked"),
)
def test_answers(steps, verdict, says):
    assert_verdict(AllocationValidated, steps, verdict, says)


@pytest.mark.parametrize(("version", "verdict"), [("1.58.0", "not-checked"), ("1.59.0", "invalid")])
def test_an_older_service_does_not_read_expressions(version, verdict):
    judgement = judged(AllocationValidated, ask("1", **BARE_IN), refusal("1"), system={"version": version})

    assert judgement.verdict == verdict
