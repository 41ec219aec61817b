"""A silenced leader is healed only once it has kept its lease or given way."""

import pytest
from fault_rig import rig as rig

from agonize.faults import Component, NotYet
from agonize.faults.targets import LeaderTerms


@pytest.fixture
def pods(rig):
    made = rig.component("controller", "leader", "standby", election=True)
    rig.lease("controller", "first")
    rig.api.answers["GET", "/leader/log"] = b'{"id":"first"}'
    return made


def terms_of(rig, *numbers):
    containers = Component("controller").find(rig.site)
    return LeaderTerms(rig.site, [containers[number] for number in numbers])


def test_deposed_leader_is_awaited_until_it_has_restarted(rig, pods):
    terms = terms_of(rig, 0)
    terms.require_kept_or_ended()

    rig.lease("controller", "second")
    with pytest.raises(NotYet, match="leader has lost its lease"):
        terms.require_kept_or_ended()

    pods[0]["status"]["containerStatuses"][0]["containerID"] = "containerd://next"
    rig.show("system-pod", pods[0])
    terms.require_kept_or_ended()


def test_standby_has_no_term_to_lose(rig, pods):
    terms = terms_of(rig, 1)
    rig.lease("controller", "second")

    assert terms.require_kept_or_ended() is None
