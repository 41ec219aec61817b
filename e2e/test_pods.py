"""The Pod that Agones makes for a GameServer. `defaults-applied` and `pod-as-specified` judge each one here."""

import pytest

from agonize import Refused

pytestmark = [pytest.mark.component("gameservers"), pytest.mark.pods(0), pytest.mark.needs("real-agones")]

NOWHERE = {"nodeSelector": {"agonize.dev/nowhere": "true"}}
SIDECAR = "agones-gameserver-sidecar"
NO_HOST_PORT = [{"name": "game", "portPolicy": "None", "containerPort": 7654}]
# The least that the restricted standard asks of the user's own part of a Pod.
HARDENED = {
    "ports": NO_HOST_PORT,
    "pod": NOWHERE | {"securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}},
    "container": {"securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}},
}
WAIT_FOR_THE_SDK = """
import os, socket, time
while socket.socket().connect_ex(("127.0.0.1", int(os.environ["AGONES_SDK_HTTP_PORT"]))):
    time.sleep(0.1)
"""


def containers_of(server):
    spec = server.pod.manifest["spec"]
    return {each["name"]: each for each in spec.get("initContainers", []) + spec["containers"]}


def variables_of(container):
    return {each["name"]: each.get("value") for each in container["env"]}


def marked(**metadata):
    return {"template": {"metadata": metadata}}


@pytest.mark.gates(CountsAndLists=True)
def test_what_is_left_out_gets_its_default(agones):
    server = agones.server(
        ports=[{"containerPort": 7654}],
        counters={"rooms": {}, "seats": {"count": 3, "capacity": 8}},
        lists={"guests": {}, "maps": {"capacity": 5, "values": ["dust", "lake"]}},
        spec={"container": None},
        pod=NOWHERE,
    ).becomes("Starting")

    # The checks know Agones's own work by this annotation, so they cannot tell that it is missing.
    assert server.annotations["agones.dev/sdk-version"] == server.pod.annotations["agones.dev/sdk-version"] != ""
    assert variables_of(containers_of(server)[SIDECAR])["LOG_LEVEL"] == "Info"
    assert server.manifest["spec"]["health"] == {"initialDelaySeconds": 5, "periodSeconds": 5, "failureThreshold": 3}


def test_what_is_asked_for_reaches_the_pod(agones):
    term = {"topologyKey": "topology.kubernetes.io/zone", "labelSelector": {"matchLabels": {"map": "dust"}}}
    near = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 7, "podAffinityTerm": term}]}
    own = NOWHERE | {"hostname": "arena", "subdomain": "eu", "restartPolicy": "OnFailure"}
    game = {
        "name": "game",
        "image": "unused",
        "args": ["--map=dust"],
        "resources": {"limits": {"cpu": "2"}, "requests": {"cpu": "1"}},
    }
    variables = [{"name": "AGONES_SDK_GRPC_PORT", "value": "1"}, {"name": "MAP", "value": "dust"}]
    containers = [
        {"name": "logs", "image": "unused"},
        game | {"env": variables, "ports": [{"containerPort": 9090, "protocol": "TCP"}]},
    ]
    sdk = {"logLevel": "Debug", "grpcPort": 9401, "httpPort": 9402}

    server = agones.server(
        health={"initialDelaySeconds": 7, "periodSeconds": 11, "failureThreshold": 2},
        ports=[
            {"name": "game", "portPolicy": "Static", "containerPort": 7654, "hostPort": 6020, "protocol": "TCP"},
            {"name": "logs", "portPolicy": "Passthrough", "container": "logs"},
        ],
        spec={"sdkServer": sdk} | marked(labels={"map": "dust"}, annotations={"note": "ours"}),
        pod=own | {"containers": containers, "affinity": {"podAffinity": near, "podAntiAffinity": near}},
    )
    another = agones.server(
        spec={"scheduling": "Distributed", "sdkServer": {"httpPort": 9403}},
        health={"periodSeconds": 9},
        container={"livenessProbe": {"tcpSocket": {"port": 7654}, "periodSeconds": 13}},
        pod=NOWHERE | {"serviceAccountName": agones.service_account()},
    )

    server.becomes("Starting").pod.shows(spec=own)
    made = containers_of(server)
    assert game.items() <= made["game"].items()
    sdk_ports = {"AGONES_SDK_GRPC_PORT": "9401", "AGONES_SDK_HTTP_PORT": "9402"}
    assert variables_of(made["game"]).items() >= (sdk_ports | {"MAP": "dust"}).items()
    assert variables_of(made["logs"]).items() >= sdk_ports.items()
    assert variables_of(made[SIDECAR])["LOG_LEVEL"] == "Debug"
    another.becomes("Starting")


def test_each_eviction_setting_marks_the_pod(agones):
    annotation, label = "cluster-autoscaler.kubernetes.io/safe-to-evict", "agones.dev/safe-to-evict"
    own_marks = marked(annotations={annotation: "false"}, labels={label: "false"})
    cases = [
        ({"eviction": {"safe": "Never"}}, "false", "false"),
        ({"eviction": {"safe": "OnUpgrade"}}, "false", "true"),
        ({"eviction": {"safe": "Always"}}, "true", "true"),
        (marked(annotations={annotation: "true"}), "true", "true"),
        ({"eviction": {"safe": "Always"}} | own_marks, "false", "false"),
    ]

    for spec, *marks in cases:
        pod = agones.server(spec=spec, pod=NOWHERE).becomes("Starting").pod
        assert [pod.annotations[annotation], pod.labels[label]] == marks, spec


@pytest.mark.pods(1)
@pytest.mark.since("1.57")
@pytest.mark.gates(SidecarContainers=True)
def test_init_containers_can_use_the_sdk_and_those_that_keep_running_can_have_ports(agones):
    setup = {"name": "setup", "command": ["python", "-I", "-S", "-c", WAIT_FOR_THE_SDK]}
    voice = {"name": "voice", "restartPolicy": "Always"}
    ports = [{"name": "voice", "containerPort": 7655, "container": "voice"}]

    server = agones.server(init_containers=[setup], spec={"sdkServer": {"grpcPort": 9401, "httpPort": 9402}})

    assert server.ready().game.echo("hello") == "hello"
    # Only some networks map an init container's host port, so it is enough that the Pod asks for it.
    with_voice = agones.server(init_containers=[setup, voice], ports=ports, pod=NOWHERE).becomes("Starting")
    assert [each["containerPort"] for each in containers_of(with_voice)["voice"]["ports"]] == [7655]
    with pytest.raises(Refused, match="Container must be empty or the name"):
        agones.server(init_containers=[{"name": "voice"}], ports=ports)
    with pytest.raises(Refused, match="Could not find a container"):
        agones.server(init_containers=[voice], companion=True, spec={"container": "voice"})
    with pytest.raises(Refused, match=r"initContainers\[0\].resources"):
        agones.server(init_containers=[setup | {"resources": {"requests": {"memory": "-1"}}}])


@pytest.mark.gates(PortPolicyNone=True)
def test_pod_security_admits_a_server_that_has_no_host_port(agones):
    agones.pod_security("baseline")

    assert "hostPort" in agones.server().refusal()
    admitted = agones.server(ports=NO_HOST_PORT, pod=NOWHERE).becomes("Starting")

    context = containers_of(admitted)[SIDECAR]["securityContext"]
    assert (context["runAsNonRoot"], context["allowPrivilegeEscalation"]) == (True, False)
    assert context["runAsUser"] > 0
    if "capabilities" not in context:
        agones.pod_security("restricted")
        assert f'unrestricted capabilities (container "{SIDECAR}"' in agones.server(**HARDENED).refusal()
        agones.notice("the sidecar drops no capabilities, so no server meets the restricted Pod Security Standard")


@pytest.mark.since("1.61")
def test_hardened_server_meets_the_restricted_standard(agones):
    agones.pod_security("restricted")

    agones.server(**HARDENED).becomes("Starting")
