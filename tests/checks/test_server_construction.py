"""defaults-applied and pod-as-specified, on a server and a Pod with the fields that Agones 1.60.0 gives them."""

import pytest
from history_builder import CUT, deleted, gap, history, invoke, server_set
from pod_builder import by_agones, changed, judged, listed, patched, pod, server

from agonize.checks.servers.construction import PodAsSpecified
from agonize.checks.servers.defaults import DefaultsApplied
from agonize.history.objects import SIDECAR_CONTAINER

EVICT_ANNOTATION, EVICT_LABEL = "cluster-autoscaler.kubernetes.io/safe-to-evict", "agones.dev/safe-to-evict"
TOKEN_PATH = "/var/run/secrets/kubernetes.io/serviceaccount"
ASKED = {"ports": [{"containerPort": 7654}], "template": {"spec": {"containers": [{"name": "game"}]}}}
PORT = {"containerPort": 7654, "container": "game", "portPolicy": "Dynamic", "protocol": "UDP", "range": "default"}
DEFAULTED = ASKED | {
    "ports": [PORT],
    "eviction": {"safe": "Never"},
    "sdkServer": {"logLevel": "Info", "grpcPort": 9357, "httpPort": 9358},
}
ROOMS = {"counters": {"rooms": {"count": 2, "capacity": 1000}}}
MAPS = {"lists": {"maps": {"capacity": 0, "values": []}}}
ALWAYS = {"eviction": {"safe": "Always"}}


def admitted(state="PortAllocation", owner=None, **patch):
    step = server(state, owner=owner, by="controller", spec=DEFAULTED, eviction={"safe": "Never"})
    return changed(by_agones(step), **patch)


def create(status=None, **spec):
    return invoke("create", "create", "GameServer", "a", request={"spec": ASKED | spec, "status": status})


def annotated(**annotations):
    return {"template": {"metadata": {"annotations": annotations}}}


def assert_says(judgement, says):
    assert [says in each.message for each in judgement.violations] == [True] * bool(says), judgement.violations
    assert judgement.verdict == ("invalid" if says else "valid")


@pytest.mark.parametrize(
    ("asked", "made", "says"),
    [
        (create(), admitted(), ""),
        (create(), admitted(spec={"sdkServer": {"grpcPort": 9358}}), "grpcPort is 9358 and should be 9357"),
        (create(), admitted(spec={"sdkServer": {"logLevel": None}}), "logLevel is unset"),
        (create(sdkServer={"httpPort": 1}), admitted(), "httpPort is 9358 and should be 1"),
        (create(), admitted(spec={"health": {"failureThreshold": 5}}), "failureThreshold"),
        (create(health={"periodSeconds": 2}), admitted(), "periodSeconds"),
        (create(health={"initialDelaySeconds": 0}), admitted(), ""),
        (
            create(health=dict.fromkeys(("initialDelaySeconds", "periodSeconds", "failureThreshold"), -1)),
            admitted(),
            "",
        ),
        (create(), admitted(spec={"scheduling": "Distributed"}), "scheduling"),
        (create(), admitted(spec={"container": None}), "container is unset"),
        (create(), admitted(spec={"ports": [PORT | {"protocol": "TCP"}]}), "ports[0].protocol"),
        (create(), admitted(spec={"ports": []}), "number of ports"),
        (create(), admitted("Creating"), "status.state"),
        (create({"state": "Creating"}), admitted("Creating"), ""),
        (create(), admitted(metadata={"finalizers": []}), "finalizer"),
        (create(), admitted(spec=ALWAYS, status=ALWAYS), "eviction.safe"),
        (create(**ALWAYS), admitted(spec=ALWAYS), "status.eviction.safe"),
        (create(), admitted(spec=annotated(**{EVICT_ANNOTATION: "true"}), status=ALWAYS), ""),
        (create(), admitted(spec=annotated(**{EVICT_ANNOTATION: "true"})), "status.eviction.safe"),
        (create(counters={"rooms": {"count": 2}}), admitted(spec=ROOMS, status=ROOMS), ""),
        (create(counters={"rooms": {"count": 3}}), admitted(spec=ROOMS, status=ROOMS), "counters.rooms"),
        (create(**ROOMS), admitted(spec=ROOMS), "status.counters"),
        (create(**MAPS), admitted(spec=MAPS, status={"lists": {"maps": {"capacity": 0}}}), ""),
        (create(**MAPS), admitted(spec=MAPS), "status.lists"),
        (create(), admitted(spec={"players": {"initialCapacity": 4}}, status={"players": {}}), "players.capacity"),
        (changed(server_set(), spec={"template": {"spec": ASKED}}), admitted(owner="set"), ""),
        (changed(server_set(), spec={"template": {"spec": ASKED | ALWAYS}}), admitted(owner="set"), "eviction.safe"),
    ],
)
def test_defaults_applied(asked, made, says):
    assert_says(judged(DefaultsApplied, asked, made, CUT), says)


def test_without_the_request_only_the_status_is_judged():
    assert judged(DefaultsApplied, admitted(spec={"scheduling": "Distributed"}), observed=True).verdict == "valid"
    assert judged(DefaultsApplied, admitted(spec=ROOMS), observed=True).verdict == "invalid"


@pytest.mark.parametrize("step", [listed(admitted("Ready")), server("Ready"), admitted(metadata={"generation": 7})])
def test_only_a_server_that_agones_has_just_admitted_is_judged(step):
    assert judged(DefaultsApplied, create(), step).verdict == "not-checked"


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


SDK = variables(AGONES_SDK_GRPC_PORT="redacted:1", AGONES_SDK_HTTP_PORT="redacted:2")
HOST_PORT = {"containerPort": 7654, "hostPort": 7001, "protocol": "UDP"}
PROBE = {"httpGet": {"path": "/gshealthz", "port": 8080}, "initialDelaySeconds": 5, "periodSeconds": 5}
HIDDEN = [{"name": "empty", "mountPath": TOKEN_PATH}]
GAME = {"name": "game", "ports": [HOST_PORT], "env": SDK, "livenessProbe": PROBE, "volumeMounts": HIDDEN}
SIDECAR = {
    "name": SIDECAR_CONTAINER,
    "args": ["--grpc-port=9357", "--http-port=9358"],
    "env": variables(LOG_LEVEL="redacted:3"),
    "restartPolicy": "Always",
    "livenessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
}
TERM = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"agones.dev/role": "gameserver"}}}
PACKED = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": TERM}]}
SETUP = {"name": "setup", "env": SDK}


def made(name="a", *, game=None, sidecar=None, version="1.60.0", metadata=None, **spec):
    usual = {
        "containers": [patched(GAME, game or {})],
        "initContainers": [patched(SIDECAR, sidecar or {})],
        "hostname": name,
        "serviceAccountName": "agones-sdk",
        "volumes": [{"name": "empty", "emptyDir": {}}, {"name": "token"}],
        "affinity": {"podAffinity": PACKED},
    }
    marks = {
        "labels": {EVICT_LABEL: "false"},
        "annotations": {EVICT_ANNOTATION: "false", "agones.dev/container": "game"},
    }
    step = by_agones(pod("Pending", name=name), version)
    return changed(step, spec=patched(usual, spec), metadata=patched(marks, metadata or {}))


def life(name="a", *, status=None, template=None, **spec):
    spec = {"ports": [PORT | {"hostPort": 7001}]} | spec | ({"template": {"spec": template}} if template else {})
    metadata = {"name": name, "uid": f"uid-{name}"}
    return [admitted(state, spec=spec, status=status or {}, metadata=metadata) for state in ("Creating", "Starting")]


def with_port(**fields):
    return life(ports=[PORT | {"hostPort": 7001} | fields])


def with_game(**fields):
    return life(template={"containers": [{"name": "game", **fields}]})


OWN_ACCOUNT, WITH_SETUP = life(template={"serviceAccountName": "own"}), life(template={"initContainers": [SETUP]})
TOKEN = {"volumeMounts": [{"name": "token", "mountPath": TOKEN_PATH}]}
ORDINARY = {"initContainers": [], "containers": [patched(SIDECAR, {"restartPolicy": None}), GAME]}


@pytest.mark.parametrize(
    ("versions", "pod_made", "says"),
    [
        (life(), made(), ""),
        (life("eu.1"), made("eu.1"), 'hostname is "eu.1" and should be "eu-1"'),
        (life(template={"hostname": "own"}), made(), "hostname"),
        (life(), made(restartPolicy="Always"), "restartPolicy"),
        (life(), made(**ORDINARY, restartPolicy="Always"), ""),
        (life(template={"restartPolicy": "OnFailure"}), made(), "restartPolicy"),
        (life(), made(serviceAccountName="default"), "serviceAccountName"),
        (life(), made(game=TOKEN), "token"),
        (OWN_ACCOUNT, made(game=TOKEN, serviceAccountName="own"), ""),
        (OWN_ACCOUNT, made(serviceAccountName="own"), "token"),
        (OWN_ACCOUNT, made(game=TOKEN), "serviceAccountName"),
        (life(), made(affinity=None), "podAffinity"),
        (life(scheduling="Distributed"), made(), "podAffinity"),
        (life(template={"affinity": {"podAffinity": PACKED}}), made(), "podAffinity"),
        (life(template={"affinity": {"nodeAffinity": {}}}), made(), "nodeAffinity"),
        (life(template={"volumes": [{"name": "maps"}]}), made(), "volumes"),
        (life(), made(metadata={"labels": {"agones.dev/role": "game"}}), "agones.dev/role"),
        (life(status={"eviction": {"safe": "OnUpgrade"}}), made(metadata={"labels": {EVICT_LABEL: "true"}}), ""),
        (life(status={"eviction": {"safe": "OnUpgrade"}}), made(), EVICT_LABEL),
        (life(status=ALWAYS), made(metadata={"labels": {EVICT_LABEL: "true"}}), EVICT_ANNOTATION),
        (life(), made(metadata={"annotations": {EVICT_ANNOTATION: "redacted:9"}}), ""),
        (life(), made(game={"ports": [HOST_PORT | {"protocol": "TCP"}]}), "game's ports"),
        (with_port(protocol="TCPUDP"), made(game={"ports": [HOST_PORT | {"protocol": "TCP"}, HOST_PORT]}), ""),
        (with_port(portPolicy="None"), made(), "game's ports"),
        (with_game(ports=[{"containerPort": 80}]), made(), "game's ports"),
        (life(health={"periodSeconds": 7}), made(), "livenessProbe"),
        (life(health={"failureThreshold": 7}), made(), "livenessProbe"),
        (life(health={"disabled": True}), made(), "livenessProbe"),
        (with_game(livenessProbe={}), made(), "livenessProbe"),
        (with_game(livenessProbe={}), made(game={"livenessProbe": dict.fromkeys(PROBE)}), ""),
        (with_game(env=variables(MAP="redacted:4")), made(), "lost variables"),
        (with_game(volumeMounts=[{"name": "maps"}]), made(), "lost mounts"),
        (life(), made(game={"env": SDK[:1]}), "AGONES_SDK_HTTP_PORT"),
        (life(), made(game={"env": SDK + SDK[:1]}), "set 2 times"),
        (life(), made(game={"env": [SDK[0], SDK[1] | {"value": "redacted:1"}]}), 'is "9357" and should be "9358"'),
        (life(), made(sidecar={"env": variables(LOG_LEVEL="Debug")}), "LOG_LEVEL"),
        (life(sdkServer={"httpPort": 1}), made(), "--http-port"),
        (life(), made(sidecar={"livenessProbe": None}), "the sidecar's livenessProbe"),
        (life(), made(sidecar={"restartPolicy": None}), "the sidecar's restartPolicy"),
        (WITH_SETUP, made(initContainers=[SIDECAR, SETUP]), ""),
        (WITH_SETUP, made(initContainers=[SETUP, SIDECAR]), "initContainers"),
        (WITH_SETUP, made(initContainers=[SIDECAR, {"name": "setup"}]), "setup's AGONES_SDK_GRPC_PORT"),
        (WITH_SETUP, made(initContainers=[{"name": "setup"}, SIDECAR], version="1.52.0"), ""),
    ],
)
def test_pod_as_specified_in_any_order_of_the_watches(versions, pod_made, says):
    for place in range(3):
        judgement = judged(PodAsSpecified, *versions[:place], pod_made, *versions[place:], pod_made, CUT)

        assert_says(judgement, says)
        assert judgement.tallies["pod-as-specified"].judged == 1


def test_two_log_levels_cannot_have_one_mask():
    steps = *life(), made(), *life("b", sdkServer={"logLevel": "Debug"}), made("b")

    assert_says(judged(PodAsSpecified, *steps), 'LOG_LEVEL is "Info" and should be "Debug"')


@pytest.mark.parametrize(("version", "says"), [("1.60.0", "init container"), ("1.55.0", "")])
def test_the_sidecar_is_where_its_gate_says_unless_another_release_made_the_pod(version, says):
    header = {"system": {"version": version}, "gates": {"SidecarContainers": False}}

    assert_says(judged(PodAsSpecified, *life(), made(), **header), says)


CREATING, STARTING = life()
WRONG = made(hostname="wrong")


def test_a_pod_is_judged_although_its_watch_shows_it_only_after_its_server_has_gone():
    assert_says(judged(PodAsSpecified, CREATING, STARTING, deleted(STARTING), WRONG), "hostname")


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param((CREATING, STARTING, listed(WRONG)), id="the Pod is old"),
        pytest.param((CREATING, gap("gameserver", STARTING), WRONG), id="a gap"),
        pytest.param((CREATING, WRONG, *life(scheduling="Distributed")), id="edited meanwhile"),
        pytest.param((CREATING, STARTING, made(containers=[GAME, {"name": "mesh"}])), id="a service mesh"),
        pytest.param((server("Creating"), server("Starting"), pod()), id="the stand-in"),
    ],
)
def test_what_is_not_certain_is_counted_and_not_judged(steps):
    judgement = judged(PodAsSpecified, *steps)

    assert (judgement.verdict, sum(judgement.tallies["pod-as-specified"].skipped.values())) == ("not-checked", 1)


def test_the_view_of_a_pod_keeps_no_free_text_since_the_runs_history_saves_it():
    secret = "the-password"
    term = {"labelSelector": {"matchLabels": {"key": secret}}}
    step = made(
        game={"args": [secret], "command": [secret], "livenessProbe": {"httpGet": {"path": f"/{secret}"}}},
        affinity={"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    )

    assert secret not in repr(history(step))
