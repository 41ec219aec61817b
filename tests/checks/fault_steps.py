"""Steps of a history in which the harness breaks something."""

from history_builder import NAMESPACE
from pod_builder import RUNNING, system_pod

from agonize.history.objects import SIDECAR_CONTAINER

API_SERVER = {"kind": "APIServer"}


def node(name="node-1"):
    return {"kind": "Node", "name": name}


def _pod(name, role, container, **fields):
    identity = {"kind": "Pod", "namespace": NAMESPACE, "name": name, "uid": f"pod-{name}"}
    return identity | {"role": role, "container": container} | fields


def sidecar(name="a"):
    return _pod(name, "sidecar", SIDECAR_CONTAINER, server=f"uid-{name}")


def game(name="a"):
    return _pod(name, "game", "game", server=f"uid-{name}")


def component(role, name=None):
    return _pod(name or role, role, "main")


def component_pod(role, status=RUNNING, **options):
    """The Pod that `component` aims at."""
    label = "multicluster.agones.dev/role" if role == "allocator" else "agones.dev/role"
    step = system_pod(status, metadata={"name": role, "uid": f"pod-{role}", "labels": {label: role}}, **options)
    step["object"]["status"]["containerStatuses"][0]["name"] = "main"
    return step


def begun(action, *victims, fault="f1"):
    return {"type": "fault", "fault": fault, "name": f"my-{action}", "action": action, "via": "native"} | {
        "victims": list(victims)
    }


def landed(*, fault="f1", well=True):
    return {"type": "fault-landed", "fault": fault, "landed": well, "proof": "it ended" if well else "it runs on"}


def healed(*, fault="f1", well=True):
    """`history` sets `undone` to the time of this step."""
    return {"type": "fault-healed", "fault": fault, "healed": well, "error": "" if well else "still down"}


def under(action, victim, *steps, fault="f1"):
    """A whole fault, with these steps between its landing and its healing."""
    return begun(action, victim, fault=fault), landed(fault=fault), *steps, healed(fault=fault)


def outage(*steps):
    return under("kill", API_SERVER, *steps)
