"""Each known fault of rollouts, as a whole history: every check that it trips must name it."""

import pytest
from fleet_builder import (
    AT_REST,
    KEEPS_SURGE,
    SERVERS,
    awaited,
    events,
    family,
    fleet,
    fleet_deletes,
    quota,
    server_set,
    servers,
)
from history_builder import SETTLED, deleted, server, wait

from agonize.checks.catalog import CHECKS
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.judge import judge

FLEET_CHECKS = [check for check in CHECKS if ".fleets." in check.__module__]

QUOTA = quota({SERVERS: 3})
DELETES_ALLOCATED = (
    fleet(5),
    server_set("old", 5),
    *servers("old", "ARR"),
    wait(15),
    fleet(5, image="new", generation=2),
    server_set("old", 4),
    deleted(server_set("old", 4)),
    fleet_deletes("old"),
    server_set("new", 2),
    *map(deleted, servers("old", "ARR")),
    fleet(5, image="new", generation=2, allocations=1),
    server_set("new", 5),
    *servers("new", "RRR"),
)
FREEZES_FLEET = (
    fleet(5),
    *family("old", 5, "AAAAA"),
    fleet(2, "AAAAA", generation=2, allocations=5),
    server_set("old", 2, "AAAAA"),
    fleet(2, "AAAAA", image="new", generation=3, allocations=5),
    deleted(server("Shutdown", "old-4", owner="old", by="sdk-server")),
    server_set("old", 2, "AAAA"),
)


@pytest.mark.parametrize(
    ("steps", "fault", "checks"),
    [
        ((QUOTA, *DELETES_ALLOCATED, SETTLED), "rollout-deletes-allocated", ["allocated-spared"]),
        ((QUOTA, *DELETES_ALLOCATED, *AT_REST), "rollout-deletes-allocated", ["allocated-spared", "status-converges"]),
        ((*DELETES_ALLOCATED, *AT_REST), None, ["allocated-spared", "status-converges", "size-converges"]),
        ((*FREEZES_FLEET, *AT_REST), "rollout-freezes-fleet", ["status-converges", "size-converges"]),
    ],
)
def test_every_violation_names_the_fault(steps, fault, checks):
    judgement = judge(events(*steps), FLEET_CHECKS)

    assert [(each.check, each.known_fault) for each in judgement.violations] == [(check, fault) for check in checks]
    assert judgement.doubts == []


def test_a_loss_is_named_though_the_fleet_later_goes_back_to_that_template():
    back = fleet(5, generation=3, allocations=1), wait(60), fleet(6, generation=4, allocations=1)

    violations = judge(events(QUOTA, *DELETES_ALLOCATED, *back, SETTLED), [AllocatedSpared]).violations

    assert [each.known_fault for each in violations] == ["rollout-deletes-allocated"]


def test_freeze_is_a_new_fault_where_the_surge_is_kept():
    judgement = judge(events(KEEPS_SURGE, *FREEZES_FLEET, *AT_REST), FLEET_CHECKS)

    assert {each.check: each.known_fault for each in judgement.violations} == {
        "status-converges": None,
        "size-converges": None,
    }


@pytest.mark.parametrize("check", FLEET_CHECKS)
def test_nothing_waits_for_a_quota(check):
    assert awaited(check, QUOTA, *DELETES_ALLOCATED) == []
