"""What the stand-in must get right although no scenario reaches it."""

import threading
from unittest.mock import Mock

import pytest

from agonize.standin import fleets
from agonize.standin.autoscalers import decide
from agonize.standin.fleets import EMPTY_STATUS
from agonize.standin.sidecar import Sidecar


@pytest.mark.parametrize(("state", "writes"), [("Reserved", 1), ("Allocated", 0)])
def test_reservation_that_ends_does_not_undo_an_allocation(state, writes):
    api = Mock(request=Mock(return_value={"metadata": {}, "status": {"state": state}}))

    Sidecar(api, "test", "server")._release(threading.Event(), seconds=0)

    assert api.swap.call_count == writes


def test_list_with_no_capacity_given_has_the_largest():
    fleet = {"spec": {"template": {"spec": {"lists": {"players": {}}}}}, "status": EMPTY_STATUS}
    policy = {"type": "List", "list": {"key": "players", "bufferSize": 1500, "maxCapacity": 9000}}

    assert decide(policy, fleet) == (2, False)


def test_overflow_label_that_the_fleet_drops_leaves_its_set():
    spec = {"replicas": 0, "template": {}, "allocationOverflow": {"labels": {"new": "yes"}}}
    fleet = {"metadata": {"namespace": "test", "name": "fleet"}, "spec": spec | {"strategy": {"type": "Recreate"}}}
    store = Mock(allocations={("test", "fleet"): 0}, report=Mock(return_value=fleet))
    store.children.return_value = [{"spec": spec | {"allocationOverflow": {"labels": {"old": "yes"}}}}]

    fleets.reconcile_fleet(store, fleet)

    assert store.replace.call_args.args[0]["spec"] == spec
