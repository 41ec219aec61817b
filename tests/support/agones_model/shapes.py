"""Objects with the fields and the size that Kubernetes and Agones give them, less what a history redacts."""

import hashlib
from datetime import UTC, datetime
from typing import Any

Json = dict[str, Any]

NAMESPACE = "a-namespace-named-after-its-test-0a1b2c"
EPOCH = 1767225600  # when a history starts
MOMENT = "2026-01-01T00:00:00Z"
SIDECAR = "agones-gameserver-sidecar"
FLEET = "agones.dev/fleet"
LAST_ALLOCATED = "agones.dev/last-allocated"
CAPACITY = 4
DIGEST = hashlib.sha256().hexdigest()

_GROUPS = {"Pod": "v1", "Event": "v1", "ReplicaSet": "apps/v1", "FleetAutoscaler": "autoscaling.agones.dev/v1"}
_ACCOUNT = {"name": "kube-api-access", "readOnly": True, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
_GAME = {
    "name": "game",
    "image": "example.invalid/game:1.0",
    "command": ["python", "-I", "-S", "/game/game.py"],
    "resources": {},
    "volumeMounts": [{"name": "game", "mountPath": "/game"}],
}
_GAME_VOLUME = {"name": "game", "configMap": {"name": "the-game"}}
_OWN_NAMESPACE = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.namespace"}}
_TOKEN_SOURCES = [
    {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
    {"downwardAPI": {"items": [{"path": "namespace", **_OWN_NAMESPACE}]}},
]
_HOST = "kubernetes.io/hostname"
_NEAR_OTHERS = {"labelSelector": {"matchLabels": {"agones.dev/role": "gameserver"}}, "topologyKey": _HOST}
_POD_DEFAULTS = {
    "volumes": [
        _GAME_VOLUME,
        {"name": "empty", "emptyDir": {}},
        {"name": "kube-api-access", "projected": {"sources": _TOKEN_SOURCES}},
    ],
    "restartPolicy": "Never",
    "terminationGracePeriodSeconds": 5,
    "dnsPolicy": "ClusterFirst",
    "serviceAccountName": "agones-sdk",
    "serviceAccount": "agones-sdk",
    "securityContext": {},
    "affinity": {
        "podAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "podAffinityTerm": _NEAR_OTHERS}]
        }
    },
    "schedulerName": "default-scheduler",
    "tolerations": [
        {"key": f"node.kubernetes.io/{taint}", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}
        for taint in ("not-ready", "unreachable")
    ],
    "priority": 0,
    "enableServiceLinks": True,
    "preemptionPolicy": "PreemptLowerPriority",
}
_CONDITIONS = [
    {"type": name, "observedGeneration": 1, "status": "True", "lastProbeTime": None, "lastTransitionTime": MOMENT}
    for name in ("PodScheduled", "PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
]


def stamp(time: float, *, exact: bool = False) -> str:
    """Of a time in the history. Kubernetes keeps whole seconds."""
    moment = datetime.fromtimestamp(EPOCH + time, UTC)
    return moment.isoformat(timespec="microseconds" if exact else "seconds").replace("+00:00", "Z")


def resource(kind: str, name: str, owner: Json | None = None, **metadata: Any) -> Json:
    uid = f"{kind[-3:]}-{name}-".ljust(36, "0")
    metadata = {"name": name, "namespace": NAMESPACE, "uid": uid, "creationTimestamp": MOMENT, **metadata}
    if owner:
        metadata["ownerReferences"] = [reference(owner) | {"controller": True, "blockOwnerDeletion": True}]
    return {"apiVersion": _GROUPS.get(kind, "agones.dev/v1"), "kind": kind, "metadata": {"generation": 1, **metadata}}


def reference(found: Json) -> Json:
    metadata = found["metadata"]
    return {"apiVersion": found["apiVersion"], "kind": found["kind"], "name": metadata["name"], "uid": metadata["uid"]}


def target(found: Json) -> Json:
    metadata = found["metadata"]
    return {"kind": found["kind"], "namespace": NAMESPACE, "name": metadata["name"], "uid": metadata["uid"]}


def template(edition: int) -> Json:
    pod_spec = {"containers": [_GAME], "terminationGracePeriodSeconds": 5, "volumes": [_GAME_VOLUME]}
    spec = {
        "container": "game",
        "counters": {"rooms": {"capacity": CAPACITY, "count": 0}},
        "lists": {"players": {"capacity": CAPACITY, "values": []}},
        "ports": [{"containerPort": 7654, "name": "game", "protocol": "UDP"}],
        "template": {"spec": pod_spec},
    }
    return {"metadata": {"annotations": {"example.com/edition": str(edition)}}, "spec": spec}


def server(name: str, owner: Json) -> Json:
    made_from = owner["spec"]["template"]
    labels = owner["metadata"]["labels"] | {"agones.dev/gameserverset": owner["metadata"]["name"]}
    annotations = made_from["metadata"]["annotations"] | {"agones.dev/sdk-version": "1.60.0"}
    spec = made_from["spec"] | {
        "health": {"failureThreshold": 3, "initialDelaySeconds": 5, "periodSeconds": 5},
        "sdkServer": {"grpcPort": 9357, "httpPort": 9358, "logLevel": "Info"},
        "eviction": {"safe": "Never"},
        "scheduling": owner["spec"]["scheduling"],
        "ports": [{"container": "game"} | port for port in made_from["spec"]["ports"]],
    }
    status = {"state": "PortAllocation", "counters": spec["counters"], "lists": spec["lists"], "reservedUntil": None}
    status["eviction"] = spec["eviction"]
    marks = {"labels": labels, "annotations": annotations, "finalizers": ["agones.dev/controller"]}
    return resource("GameServer", name, owner, **marks) | {"spec": spec, "status": status}


def summary(server: Json) -> Json:
    """As the SDK shows a GameServer."""
    metadata, health, status = server["metadata"], server["spec"]["health"], server["status"]
    object_meta = {key: metadata[key] for key in ("name", "namespace", "uid", "generation", "labels", "annotations")}
    object_meta["resource_version"] = metadata["resourceVersion"]
    for event in ("creation", "deletion"):
        moment = metadata.get(f"{event}Timestamp")
        object_meta[f"{event}_timestamp"] = str(int(datetime.fromisoformat(moment).timestamp()) if moment else 0)
    limits = {
        "period_seconds": health["periodSeconds"],
        "failure_threshold": health["failureThreshold"],
        "initial_delay_seconds": health["initialDelaySeconds"],
    }
    shown = {key: status.get(key) for key in ("state", "address", "addresses", "ports", "counters", "lists")}
    return {"object_meta": object_meta, "spec": {"health": limits}, "status": shown}


def placement(node: str, port: int, pod_address: str | None) -> Json:
    addresses = [{"address": "192.0.2.1", "type": "InternalIP"}, {"address": node, "type": "Hostname"}]
    addresses += [{"address": pod_address, "type": "PodIP"}] if pod_address else []
    return {"address": "192.0.2.1", "addresses": addresses, "nodeName": node, "ports": [{"name": "game", "port": port}]}


def pod(owner: Json) -> Json:
    name, port = owner["metadata"]["name"], owner["spec"]["ports"][0]["hostPort"]
    labels = {"agones.dev/gameserver": name, "agones.dev/role": "gameserver", "agones.dev/safe-to-evict": "false"}
    annotations = {"agones.dev/container": "game", "agones.dev/sdk-version": "1.60.0"}
    annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false"
    game = _GAME | _container("/gshealthz", 5, "AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT")
    game["ports"] = [{"hostPort": port, "containerPort": 7654, "protocol": "UDP"}]
    game["volumeMounts"] = [*_GAME["volumeMounts"], _ACCOUNT | {"name": "empty"}]
    variables = "GAMESERVER_NAME", "POD_NAMESPACE", "FEATURE_GATES", "LOG_LEVEL", "REQUESTS_RATE_LIMIT"
    sidecar = _container("/healthz", 3, *variables) | {
        "name": SIDECAR,
        "image": "example.invalid/agones-images/release/agones-sdk:1.60.0",
        "args": ["--grpc-port=9357", "--http-port=9358"],
        "restartPolicy": "Always",
        "securityContext": {"runAsUser": 1000, "runAsNonRoot": True, "allowPrivilegeEscalation": False},
    }
    spread: Json = {"affinity": {}} if owner["spec"]["scheduling"] == "Distributed" else {}
    return resource("Pod", name, owner, labels=labels, annotations=annotations) | {
        "spec": _POD_DEFAULTS | spread | {"hostname": name, "initContainers": [sidecar], "containers": [game]},
        "status": {"phase": "Pending", "qosClass": "BestEffort"},
    }


def pod_status(phase: str) -> Json:
    ended = {"reason": "Completed", "startedAt": MOMENT, "finishedAt": MOMENT, "exitCode": int(phase == "Failed")}
    state = {
        "Pending": {"waiting": {"reason": "PodInitializing"}},
        "Running": {"running": {"startedAt": MOMENT}},
    }.get(phase, {"terminated": ended})
    status = {
        "state": state,
        "lastState": {},
        "ready": phase == "Running",
        "restartCount": 0,
        "image": _GAME["image"],
        "imageID": f"sha256:{DIGEST}",
        "containerID": f"containerd://{DIGEST}",
        "started": phase == "Running",
        "volumeMounts": [_ACCOUNT | {"recursiveReadOnly": "Disabled"}],
    }
    return {
        "phase": phase,
        "conditions": _CONDITIONS,
        "hostIP": "192.0.2.1",
        "hostIPs": [{"ip": "192.0.2.1"}],
        "podIP": "198.51.100.1",
        "podIPs": [{"ip": "198.51.100.1"}],
        "startTime": MOMENT,
        "initContainerStatuses": [status | {"name": SIDECAR}],
        "containerStatuses": [status | {"name": "game"}],
    }


def kubernetes_event(subject: Json, reason: str, version: int) -> Json:
    name = subject["metadata"]["name"]
    return resource("Event", f"{name}.{version:016x}", resourceVersion=str(version)) | {
        "involvedObject": reference(subject) | {"namespace": NAMESPACE, "resourceVersion": "1"},
        "reason": reason,
        "message": f"{reason} is what became of {name}",
        "source": {"component": "gameserver-controller"},
        "firstTimestamp": MOMENT,
        "lastTimestamp": MOMENT,
        "count": 1,
        "type": "Normal",
        "eventTime": None,
        "reportingComponent": "gameserver-controller",
        "reportingInstance": "",
    }


def opening() -> list[Json]:
    """The header, and the first lists of a cluster that holds only Agones."""
    header = {"type": "history", "format": 1, "name": "generated", "started": EPOCH, "namespace": NAMESPACE}
    gates = dict.fromkeys(("CountsAndLists", "RollingUpdateFix", "SidecarContainers"), True)
    pods = (
        resource("Pod", role, resource("ReplicaSet", role), labels={"agones.dev/role": role}, resourceVersion="1")
        for role in ("controller", "extensions", "allocator")
    )
    watches = ("gameserver", "gameserverset", "fleet", "fleetautoscaler", "pod", "event", "system-pod")
    system = {"name": "agones", "version": "1.60.0"}
    lines: list[Json] = [
        header | {"system": system, "gates": gates, "port_ranges": {"default": [7000, 8000]}},
        *(
            {"type": "system-pod", "change": "listed", "object": pod | {"status": pod_status("Running")}}
            for pod in pods
        ),
        *({"type": "synced", "watch": watch} for watch in watches),
    ]
    return [{"type": line["type"], "time": 0.0} | line for line in lines]


def _container(probed: str, period: int, *variables: str) -> Json:
    timing = {"initialDelaySeconds": period, "timeoutSeconds": 1, "periodSeconds": period, "failureThreshold": 3}
    return {
        "env": [
            {"name": name, "value": f"redacted:{hashlib.sha256(name.encode()).hexdigest()[:8]}"} for name in variables
        ],
        "resources": {},
        "volumeMounts": [_ACCOUNT],
        "livenessProbe": {"httpGet": {"path": probed, "port": 8080, "scheme": "HTTP"}, **timing},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
        "imagePullPolicy": "IfNotPresent",
    }
