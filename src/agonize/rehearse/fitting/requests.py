"""Shrinking what a Fleet's Pods ask for to what this machine has, and its quotas in proportion."""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from agonize.cluster.kube import NODES, PODS, RESOURCE_QUOTAS, Json, Kube
from agonize.install.deployed import find_controller
from agonize.rehearse.fitting.pod import containers_in, pod_in
from agonize.rehearse.fitting.quantities import amount_of, parsed, quantity
from agonize.rehearse.fitting.size import largest_size
from agonize.rehearse.manifests import LIMIT_RANGES, Manifests

# The steps in which each is asked for.
_UNITS = {"cpu": Fraction(1, 1000), "memory": Fraction(2**20), "ephemeral-storage": Fraction(2**20)}
_USABLE = Fraction(9, 10)


class Room(NamedTuple):
    """What is left for game servers on all nodes but one, which may be drained or lost."""

    free: Mapping[str, Fraction]
    largest: Mapping[str, Fraction]  # what one Pod can have
    pods: int
    sidecar: Mapping[str, Fraction]  # what Agones's container asks for


def room_in(kube: Kube, names: Sequence[str]) -> Room:
    nodes = [kube.get(NODES.path("", name))["status"]["allocatable"] for name in names]
    others = [each["spec"] for each in kube.items(PODS.path()) if each["spec"].get("nodeName") in names]
    asked = [each.get("resources", {}).get("requests", {}) for pod in others for each in pod["containers"]]
    free, largest, usable = {}, {}, max(1, len(nodes) - 1)
    for name in _UNITS:
        each_node, taken = min(parsed(node.get(name, 0)) for node in nodes), sum(parsed(a.get(name, 0)) for a in asked)
        free[name], largest[name] = (_USABLE * max(count * each_node - taken, Fraction(0)) for count in (usable, 1))
    environment = controller.environment if (controller := find_controller(kube)) else {}
    sidecar = {name: parsed(environment.get(f"SIDECAR_{name.upper()}_REQUEST") or 0) for name in _UNITS}
    return Room(free, largest, usable * int(nodes[0]["pods"]), sidecar)


def shares_that_fit(versions: Sequence[Manifests], room: Room) -> dict[str, Fraction]:
    """For each resource that they ask too much of, how much of it they may keep. All versions keep the same."""
    servers, shares = max(1, min(max(map(largest_size, versions)), room.pods)), {}
    for name, unit in _UNITS.items():
        fixed = room.sidecar[name]
        allowed = max(min(room.free[name] / servers, room.largest[name]) - fixed, unit)
        if (asked := max(_of_a_pod(each, name, fixed) for each in versions) - fixed) > allowed:
            shares[name] = allowed / asked
    return shares


def shrink_requests(manifests: Manifests, shares: Mapping[str, Fraction], room: Room) -> Iterator[str]:
    """In place. Limits stay, and each quota goes on holding as many Pods as it did."""
    server = manifests.template["spec"]
    for name, share in shares.items():
        if not (before := _of_a_pod(manifests, name, room.sidecar[name])):
            continue
        for owner in (pod_in(server), *containers_in(server)):
            if (old := _own_request(owner, name)) is not None:
                new = _shrunk(name, amount_of(old, name, manifests.fleet), share)
                owner["resources"].setdefault("requests", {})[name] = new
                who = f"{manifests.fleet}: {owner.get('name', 'the Pod')}"
                yield f"{who} asks for {new} of {name}, not {old}, to fit this machine"
        yield from _shrink_limit_ranges(manifests, name, share)
        factor = _of_a_pod(manifests, name, room.sidecar[name]) / before
        for quota in manifests.of_kind(RESOURCE_QUOTAS):
            hard = quota.body["spec"].get("hard", {})
            for key in (each for each in (name, f"requests.{name}") if each in hard):
                old, hard[key] = hard[key], quantity(name, amount_of(hard[key], key, quota) * factor)
                yield f"{quota}: {key} {old} to {hard[key]}, in proportion"


def _shrink_limit_ranges(manifests: Manifests, name: str, share: Fraction) -> Iterator[str]:
    for document in manifests.of_kind(LIMIT_RANGES):
        for limits in document.body["spec"].get("limits", ()):
            default = _default_in(limits, name)
            dropped = [limits.get(part, {}).pop(name, None) for part in ("min", "maxLimitRequestRatio")]
            if default is not None:
                limits.setdefault("defaultRequest", {})[name] = _shrunk(name, amount_of(default, name, document), share)
            if default is not None or any(dropped):
                yield f"{document}: allows the smaller requests of {name}"


def _shrunk(name: str, amount: Fraction, share: Fraction) -> str:
    units = max(amount * share // _UNITS[name], amount > 0)
    return f"{units:d}{'m' if name == 'cpu' else 'Mi'}"


def _own_request(owner: Json, name: str) -> object:
    """A limit alone is a request too."""
    resources = owner.get("resources", {})
    return resources.get("requests", {}).get(name, resources.get("limits", {}).get(name))


def _default_in(limits: Json, name: str) -> object:
    found = (limits.get(part, {}).get(name) for part in ("defaultRequest", "default", "max", "min"))
    return next((each for each in found if each is not None), None) if limits.get("type") == "Container" else None


def _of_a_pod(manifests: Manifests, name: str, sidecar: Fraction) -> Fraction:
    """As the scheduler and quotas count it."""
    default = next((found for each in manifests.limits if (found := _default_in(each, name)) is not None), 0)

    def asked(owner: Json, otherwise: object = default) -> Fraction:
        own = _own_request(owner, name)
        return amount_of(otherwise if own is None else own, name, manifests.fleet)

    pod = pod_in(manifests.template.setdefault("spec", {}))
    starters = pod.get("initContainers", ())
    beside = sum(asked(each) for each in starters if each.get("restartPolicy") == "Always") + (sidecar or asked({}))
    once = [asked(each) for each in starters if each.get("restartPolicy") != "Always"]
    return max(asked(pod, 0), beside + max([sum(map(asked, pod.get("containers", ())), Fraction(0)), *once]))
