import copy

import pytest
from google.protobuf.json_format import MessageToDict

from agonize.scenario.allocation import request_for, stamped

SELECTOR = {
    "matchLabels": {"mode": "duel"},
    "matchExpressions": [{"key": "map", "operator": "NotIn", "values": ["ice"]}],
    "gameServerState": "Allocated",
    "counters": {"rooms": {"minCount": 1, "maxCount": 2, "minAvailable": 3, "maxAvailable": 4}},
    "lists": {"players": {"containsValue": "ann", "minAvailable": 5, "maxAvailable": 6}},
}
SENT_SELECTOR = {
    **SELECTOR,
    "gameServerState": "ALLOCATED",
    "counters": {"rooms": {"minCount": "1", "maxCount": "2", "minAvailable": "3", "maxAvailable": "4"}},
    "lists": {"players": {"containsValue": "ann", "minAvailable": "5", "maxAvailable": "6"}},
}
ALIKE = {
    "scheduling": "Distributed",
    "priorities": [{"type": "List", "key": "players", "order": "Descending"}],
    "metadata": {"labels": {"a": "b"}, "annotations": {"c": ""}},
    "metaPatch": {"labels": {"d": "e"}},
    "multiClusterSetting": {"enabled": True, "policySelector": {"matchLabels": {"region": "here"}}},
    "lists": {"players": {"addValues": ["bob"], "deleteValues": ["ann"]}},
}


@pytest.mark.parametrize(
    ("spec", "sent"),
    [
        (ALIKE, ALIKE),
        ({"selectors": [SELECTOR, {"gameServerState": "Ready"}]}, {"gameServerSelectors": [SENT_SELECTOR, {}]}),
        ({"required": SELECTOR}, {"requiredGameServerSelector": SENT_SELECTOR}),
        ({"preferred": [SELECTOR]}, {"preferredGameServerSelectors": [SENT_SELECTOR]}),
        (
            {"counters": {"rooms": {"action": "Increment", "amount": -1, "capacity": 0}}},
            {"counters": {"rooms": {"action": "Increment", "amount": "-1", "capacity": "0"}}},
        ),
        ({"scheduling": "", "selectors": None}, {}),
        ({"priorities": [{"type": "Counter", "key": "rooms", "order": ""}]}, {"priorities": [{"key": "rooms"}]}),
    ],
)
def test_a_spec_becomes_a_request(spec, sent):
    before = copy.deepcopy(spec)
    assert MessageToDict(request_for("ns", spec)) == {"namespace": "ns", **sent}
    assert spec == before


@pytest.mark.parametrize(
    ("spec", "named"),
    [
        ({"namespace": "other"}, "namespace"),
        ({"scheduling": "Random"}, "Random"),
        ({"selectors": [{"gameServerState": "Reserved"}]}, "Reserved"),
        ({"selectors": [{"players": {"minAvailable": 1}}]}, "players"),
        ({"required": {"matchExpressions": [{"key": "map"}]}}, "operator"),
        ({"priorities": [{"key": "rooms"}]}, "type"),
        ({"counters": {"rooms": {"amount": 2**63}}}, "amount|counters"),
        ({"multiClusterSetting": {"policySelector": {"matchExpressions": []}}}, "matchExpressions"),
    ],
)
def test_what_the_service_cannot_express_is_refused(spec, named):
    with pytest.raises(ValueError, match=named):
        request_for("ns", spec)


@pytest.mark.parametrize(
    ("given", "read"), [([], "metadata"), (["metaPatch"], "metaPatch"), (["metaPatch", "metadata"], "metadata")]
)
def test_the_operation_goes_in_the_field_that_agones_reads(given, read):
    spec = stamped({name: {} for name in given}, "op-1")
    assert [name for name, marks in spec.items() if marks] == [read]
