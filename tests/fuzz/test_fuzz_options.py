"""Mistakes show before a cluster starts, and a studio's Fleet becomes a program's opening."""

import pytest
import yaml
from command_line import invoke

from agonize.fuzz.opening import opening_from
from agonize.history.redact import redact_text
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet

POD = {
    "containers": [{"name": "arena", "image": "studio/arena:9", "env": [{"name": "KEY", "value": "hunter2hunter2"}]}]
}
SERVER = {
    "container": "arena",
    "ports": [{"name": "play", "containerPort": 26000, "protocol": "TCP", "container": "arena"}],
    "counters": {"tables": {"capacity": 4}},
    "eviction": {"safe": "Always"},
    "template": {"spec": POD},
}
BUFFER = {"type": "Buffer", "buffer": {"bufferSize": 100, "minReplicas": 300, "maxReplicas": 900}}


def autoscaler(name, policy):
    spec = {"fleetName": "arena", "policy": policy}
    return {
        "apiVersion": "autoscaling.agones.dev/v1",
        "kind": "FleetAutoscaler",
        "metadata": {"name": name},
        "spec": spec,
    }


@pytest.fixture(autouse=True)
def no_cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("agonize.fuzz.command_line.start_run", lambda *_, **__: pytest.fail("A cluster was started"))


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        (["--for=20"], "--for: '20' is no duration such as 90s"),
        (["--for=1s"], "--for takes from 5s to 168h"),
        (["--area=fleet"], "There is no area 'fleet'. Did you mean fleets?"),
        (["--cluster=existing", "--context=theirs"], "it takes --allow-disruption"),
        (["--cluster=existing", "--context=theirs", "--replay=damaged/a.json"], "it takes --allow-disruption"),
        (["--replay=damaged/a.json"], "The program damaged/a.json is not valid"),
        (["--cluster=existing", "--context=theirs", "--allow-disruption", "--for=1s"], "--for takes from 5s"),
        (["--replay=missing.json"], "Cannot read the program missing.json: No such file"),
        (["--replay=damaged/a.json", "--no-faults"], "it takes no --no-faults"),
        (["--corpus=damaged"], "The program damaged/a.json is not valid"),
        (["--from=damaged/a.json"], "damaged/a.json"),
    ],
)
def test_a_mistake_is_named_and_starts_nothing(tmp_path, arguments, says):
    (tmp_path / "damaged").mkdir()
    (tmp_path / "damaged/a.json").write_text('{"steps": [{"do": "dance"}]}')

    done = invoke("fuzz", *arguments)

    assert (done.exit_code, says in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(
    "policy", [BUFFER, {"type": "Chain", "chain": [{"type": "Webhook", "webhook": {"url": "http://x"}}]}]
)
def test_a_studios_fleet_keeps_what_agones_reads_at_a_small_size_and_nothing_of_its_pod(tmp_path, policy):
    spec = {
        "replicas": 300,
        "scheduling": "Distributed",
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": SERVER},
    }
    fleet = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "metadata": {"name": "arena"}, "spec": spec}
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump_all([fleet, autoscaler("scaler", policy)]))

    (made, *scalers), left_out = opening_from("fleet.yaml")

    options = {
        "labels": {"a": "b"},
        "counters": SERVER["counters"],
        "ports": [{"name": "play", "containerPort": 7654, "protocol": "TCP"}],
        "spec": {"eviction": {"safe": "Always"}},
    }
    small = {"type": "Buffer", "buffer": {"bufferSize": 1, "minReplicas": 3, "maxReplicas": 9}}
    assert made == CreateFleet(3, options, {"scheduling": "Distributed"})
    assert scalers == [CreateAutoscaler(small)] * (policy is BUFFER)
    assert ("calls a service of yours" in left_out[-1]) == (policy is not BUFFER)


def test_a_label_that_a_variable_repeats_is_not_masked_and_what_is_unused_is_listed(tmp_path):
    env = [{"name": "REGION", "value": "us-east-1"}, {"name": "KEY", "value": "hunter2hunter2"}]
    server = SERVER | {"template": {"spec": {"containers": [{"name": "arena", "image": "arena", "env": env}]}}}
    spec = {"template": {"metadata": {"labels": {"region": "us-east-1"}}, "spec": server}}
    fleet = {"apiVersion": "agones.dev/v1", "kind": "Fleet", "metadata": {"name": "lobby"}, "spec": spec}
    (tmp_path / "fleet.yaml").write_text(yaml.safe_dump_all([fleet, autoscaler("of-another", BUFFER)]))

    _, left_out = opening_from("fleet.yaml")

    assert redact_text("us-east-1 hunter2hunter2") == "us-east-1 REDACTED"
    assert "of-another" in left_out[-1]
