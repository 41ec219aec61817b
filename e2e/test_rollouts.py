"""Changing a Fleet's template, above all around servers that are in use."""

import pytest

pytestmark = pytest.mark.component("fleets")

STRATEGIES = ["RollingUpdate", "Recreate"]
OLD, NEW = {"version": "1"}, {"version": "2"}

# Development servers are Ready at once and have no Pod. The Pods of the second are never scheduled.
DEVELOPMENT = {"development": "127.0.1.2"}
NEVER_STARTS = {"development": "", "pod": {"nodeSelector": {"agonize.dev/nowhere": "true"}}}


def limits(surge, unavailable):
    return {"strategy": {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}}


def versions(servers):
    return [server.labels["version"] for server in servers]


def spare(agones):
    """With this gate, a Fleet of up to four has one more server while an old one is in use."""
    return 1 if agones.gates.get("RollingUpdateSurge") else 0


@pytest.mark.pods(4)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_rollout_spares_allocated_and_reserved_servers(agones, strategy):
    fleet = agones.fleet(replicas=4, strategy=strategy, labels=OLD).ready()
    match = agones.allocate(fleet)
    reserved = fleet.servers("Ready")[0]
    reserved.game.reserve(seconds=0)
    reserved.becomes("Reserved")

    fleet.roll_out(labels=NEW).settled()

    assert set(versions(fleet.servers("Ready"))) == {"2"}
    assert (fleet.servers("Allocated"), fleet.servers("Reserved")) == ([match.server], [reserved])
    assert match.server.game.echo("still here") == "still here"


def test_rollout_ends_when_the_last_old_match_does(agones):
    fleet = agones.fleet(replicas=2, labels=OLD).ready()
    match = agones.allocate(fleet)
    fleet.roll_out(labels=NEW).settled()

    match.server.game.shutdown()
    match.server.gone()

    assert versions(fleet.settled().servers()) == ["2", "2"]


@pytest.mark.pods(4)
def test_template_that_never_becomes_ready_does_not_empty_the_fleet(agones):
    fleet = agones.fleet(replicas=3, labels=OLD).ready()

    fleet.roll_out(labels=NEW, never_ready=True)

    survivor, *_ = fleet.has(2, "Ready", labels=OLD)
    survivor.stays("Ready", seconds=5)
    assert versions(fleet.roll_out(labels=OLD, never_ready=False).settled().servers()) == ["1"] * 3


@pytest.mark.pods(0)
@pytest.mark.needs("real-agones")
def test_rolling_update_rounds_its_surge_up_and_its_share_of_ready_servers_down(agones):
    if not agones.gates.get("RollingUpdateFix", True):
        pytest.skip("without RollingUpdateFix, maxUnavailable is a share of the replicas")
    fleet = agones.fleet(replicas=10, fleet_spec=limits("21%", "40%"), labels=OLD, **DEVELOPMENT).ready()
    for server in fleet.servers()[:3]:
        server.patch({"status": {"state": "Allocated"}})

    fleet.ready().roll_out(labels=NEW, **NEVER_STARTS)

    # It gives up 40% of 7, which is 2, and fills up to 10 and 21% of that, which is 13.
    fleet.shows(status={"replicas": 13, "readyReplicas": 5, "allocatedReplicas": 3})
    fleet.servers("Ready")[0].stays("Ready", seconds=2)
    assert (len(fleet.servers("Ready")), len(fleet.servers())) == (5, 13)

    fleet.roll_out(labels={"version": "3"}, pod={}, **DEVELOPMENT).settled()
    assert set(versions(fleet.servers("Ready"))) == {"3"}


@pytest.mark.pods(0)
@pytest.mark.parametrize(("surge", "unavailable"), [(1, 3), (3, 1)])
def test_rolling_update_keeps_to_the_limits_that_come_with_its_template(agones, surge, unavailable):
    fleet = agones.fleet(replicas=8, fleet_spec=limits(6, 6), labels=OLD, **DEVELOPMENT).ready()
    (old_set,) = fleet.sets()
    marks = {"allocationOverflow": {"labels": {"surplus": "yes"}}}

    fleet.patch({"spec": limits(surge, unavailable) | marks}).roll_out(labels=NEW).settled()

    assert versions(fleet.servers()) == ["2"] * 8
    old_set.gone()


@pytest.mark.pods(0)
def test_recreate_gives_up_all_old_servers_without_waiting_for_new_ones(agones):
    fleet = agones.fleet(replicas=3, strategy="Recreate", labels=OLD, **DEVELOPMENT).ready()
    match = agones.allocate(fleet)

    fleet.ready().roll_out(labels=NEW, **NEVER_STARTS).has(0, "Ready")

    assert versions(fleet.has(2, "Starting")) == ["2", "2"]
    assert fleet.servers("Allocated") == [match.server]


@pytest.mark.pods(0)
def test_replicas_and_template_change_together(agones):
    fleet = agones.fleet(replicas=1, labels=OLD, **DEVELOPMENT).ready()

    fleet.scale(2).roll_out(labels=NEW).settled()

    assert versions(fleet.servers("Ready")) == ["2", "2"]


def test_rollout_changes_the_servers_ports(agones):
    fleet = agones.fleet(replicas=1, protocol="UDP").ready()

    (server,) = fleet.roll_out(protocol="TCP").settled().servers()

    assert server.game.echo("new", over="TCP") == "new"


def test_fleet_scales_to_zero_in_mid_rollout_around_a_match(agones):
    fleet = agones.fleet(replicas=2, labels=OLD).ready()
    match = agones.allocate(fleet)
    fleet.roll_out(labels=NEW).has(1 + spare(agones), "Ready", labels=NEW)

    fleet.scale(0).has(0, "Ready")

    assert fleet.ready().servers() == [match.server]


@pytest.mark.pods(0)
def test_fleet_scales_with_matches_on_both_templates(agones):
    fleet = agones.fleet(replicas=2, labels=OLD, **DEVELOPMENT).ready()
    old = agones.allocate(fleet).server
    new = agones.allocate(fleet.roll_out(labels=NEW).settled()).server

    assert versions(fleet.scale(3).settled().servers("Ready")) == ["2"] * (1 + spare(agones))
    assert set(fleet.scale(2).settled().servers("Allocated")) == {old, new}
    assert len(fleet.servers()) == 2 + spare(agones)


@pytest.mark.pods(5)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_allocation_racing_with_a_rollout_loses_no_match(agones, strategy):
    fleet = agones.fleet(replicas=4, strategy=strategy, labels=OLD).ready()
    matches = {agones.allocate(fleet).server}

    fleet.roll_out(labels=NEW)
    matches |= {answer.server for answer in agones.allocate_at_once(fleet, clients=2) if answer.allocated}

    assert matches <= set(fleet.settled().servers("Allocated"))
