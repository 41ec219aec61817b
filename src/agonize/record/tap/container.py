"""The tap's place in a GameServer's Pod."""

from agonize.cluster.kube import PODS, ApiError, Json, Kube
from agonize.history.pod_spec import TAP_CONTAINER

GAME_CODE = "agonize-game"  # the ConfigMap of every test's namespace
_DEFAULT_PORTS = {"grpcPort": 9357, "httpPort": 9358}
_VOLUME = {"name": TAP_CONTAINER, "configMap": {"name": GAME_CODE}}
_RUN = ["python", "-I", "-S", f"/{TAP_CONTAINER}/tap.py"]
_NOTHING = {"cpu": "0", "memory": "0"}


def add_tap(server: Json, image: str, free: bool = True) -> None:
    """To a GameServer's spec, in place. If `free`, it uses up no quota, which a LimitRange may not allow."""
    pod, given = server["template"]["spec"], server.get("sdkServer") or {}
    tap = _container(image, [given.get(name) or port for name, port in _DEFAULT_PORTS.items()])
    if free:
        tap["resources"] = {"requests": dict(_NOTHING), "limits": dict(_NOTHING)}
    pod["initContainers"] = [tap, *(pod.get("initContainers") or ())]
    pod["volumes"] = [*(pod.get("volumes") or ()), dict(_VOLUME)]


def objection_to_the_tap(kube: Kube, namespace: str, image: str) -> str | None:
    """A cluster's policy may forbid root or raw sockets. Nothing is stored."""
    pod = {"containers": [{"name": "game", "image": image}]}
    add_tap({"template": {"spec": pod}}, image)
    try:
        kube.create(PODS.path(namespace), PODS.manifest(metadata={"name": TAP_CONTAINER}, spec=pod), dryRun="All")
    except ApiError as error:
        if not error.refused:
            raise
        return None if "serviceaccount" in error.message and "not found" in error.message else error.message
    return None


def _container(image: str, ports: list[int]) -> Json:
    """As a sidecar container it starts before the game and ends after it, and does not keep the Pod running."""
    return {
        "name": TAP_CONTAINER,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "restartPolicy": "Always",
        "command": list(_RUN),
        "args": list(map(str, ports)),
        "lifecycle": {"postStart": {"exec": {"command": list(_RUN)}}},
        "volumeMounts": [{"name": TAP_CONTAINER, "mountPath": f"/{TAP_CONTAINER}"}],
        "securityContext": {
            "runAsUser": 0,
            "runAsNonRoot": False,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"], "add": ["NET_RAW"]},
        },
    }
