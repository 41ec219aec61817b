"""Steps for the checks of servers and Pods, which read more of both than `history_builder` writes."""

import history_builder as basic
import msgspec

from agonize.checks.judge import judge
from agonize.history.objects import GAME_SERVER_LABEL, SIDECAR_CONTAINER

RUNNING = {"state": {"running": {}}}
LONG = basic.wait(40)


def exited(code, *, lived=59):
    times = {"startedAt": "2026-01-01T00:00:00Z", "finishedAt": f"2026-01-01T00:00:{lived:02}Z"}
    return {"state": {"terminated": {"exitCode": code} | times}}


def restarted(code, times=1):
    return RUNNING | {"restartCount": times, "lastState": exited(code)["state"], "containerID": f"life-{times}"}


def backing_off(code):
    return {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": exited(code)["state"]}


def server(state, *, spec=None, finalizers=("agones.dev/controller",), **options):
    step = basic.server(state, **options)
    step["object"]["spec"] = {"container": "game"} | (spec or {})
    step["object"]["metadata"]["finalizers"] = list(finalizers)
    return step


def pod(phase="Running", *, game=RUNNING, sidecar=RUNNING, helper=None, gate=True, policy=None, **options):
    """`gate` is SidecarContainers. `helper` is the status of a second container."""
    metadata, conditions = options.pop("metadata", {}), options.pop("conditions", [])
    step = basic.pod(phase, **options)
    made = step["object"]
    made["metadata"] |= {"labels": {GAME_SERVER_LABEL: made["metadata"]["name"]}} | metadata
    main = {"game": game} | ({"helper": helper} if helper else {})
    init = {}
    (init if gate else main)[SIDECAR_CONTAINER] = sidecar
    [game_container] = made["spec"]["containers"]
    made["spec"] |= {
        "restartPolicy": policy or ("Never" if gate else "Always"),
        "containers": [game_container if name == "game" else {"name": name} for name in main],
        "initContainers": [{"name": name} for name in init],
    }
    made["status"] |= {
        "conditions": conditions,
        "containerStatuses": [{"name": name} | status for name, status in main.items()],
        "initContainerStatuses": [{"name": name} | status for name, status in init.items()],
    }
    return step


def system_pod(status=RUNNING, *, owner="ReplicaSet", **options):
    step = pod(name="controller", game=status, **options) | {"type": "system-pod"}
    step["object"]["metadata"]["ownerReferences"][0]["kind"] = owner
    return step


def by_agones(step, version="1.60.0"):
    """A server or a Pod with the marks that Agones gives it. Without them, some checks leave it alone."""
    labels = {"agones.dev/role": "gameserver"} if step["type"] == "pod" else {}
    return changed(step, metadata={"annotations": {"agones.dev/sdk-version": version}, "labels": labels})


def changed(step, **patch):
    """With a merge patch applied to its object."""
    return step | {"object": patched(step["object"], patch)}


def patched(base, patch):
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    merged = base | {key: patched(base.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if key not in patch or value is not None}


def warning(reason, message):
    """A Kubernetes Event about the server."""
    about = {"kind": "GameServer", "name": "a", "uid": "uid-a"}
    fields = {"involvedObject": about, "type": "Warning", "reason": reason, "message": message}
    return {"type": "event", "object": {"metadata": {"name": reason, "uid": reason}, **fields}}


def node_has(op="node", **addresses):
    """The test gives node-1 these addresses."""
    status = {"addresses": [{"type": kind, "address": address} for kind, address in addresses.items()]}
    return basic.invoke(op, "patch", "Node", "node-1", request={"patch": {"status": status}}, namespace="")


def listed(step):
    return step | {"change": "listed"}


def judged(check, *steps, without=(), **header):
    """The judgement of a history with these fields in its header, and `without` some watches."""
    first, *rest = basic.history(*steps)
    kept = [event for event in rest if getattr(event, "watch", None) not in without]
    judgement = judge([msgspec.structs.replace(first, **header), *kept], [check])
    assert not any("check crashed" in doubt for doubt in judgement.doubts), judgement
    return judgement
