"""Scaling a Fleet, and all that depends on its size."""

import math
from collections.abc import Iterator
from fractions import Fraction

from agonize.cluster.kube import RESOURCE_QUOTAS, Json
from agonize.errors import BadInput
from agonize.rehearse.documents import Document
from agonize.rehearse.fitting.policies import policies_in, uses
from agonize.rehearse.fitting.quantities import amount_of, quantity
from agonize.rehearse.manifests import Manifests

SERVER_COUNT = "count/gameservers.agones.dev"
_SIZED = ("buffer", "counter", "list")
_POLICY_SIZES = ("bufferSize", "minReplicas", "maxReplicas", "minCapacity", "maxCapacity")
_PER_SERVER = (SERVER_COUNT, "pods", "count/pods", "cpu", "memory", "ephemeral-storage")


def fit_size(manifests: Manifests, replicas: int | None, earlier: Manifests | None) -> Iterator[str]:
    spec, full = manifests.fleet.body["spec"], _size_of(earlier or manifests)
    size, written = starting_size(earlier or manifests, replicas), spec.get("replicas")
    factor = Fraction(size, full or size)
    if earlier is None:
        spec["replicas"] = size
    elif manifests.autoscalers or earlier.autoscalers:
        if spec.pop("replicas", None) is not None:
            yield f"{manifests.fleet}: the new replicas are not applied, since its autoscaler sets them"
    else:
        spec["replicas"] = math.ceil(written * factor) if written and full else size
    if spec.get("replicas", written) != written:
        yield f"{manifests.fleet}: replicas {written or 0} to {spec['replicas']}"
    yield from _resize(manifests, factor)


def _size_of(manifests: Manifests) -> int:
    """Its replicas, or the least that its autoscaler allows whatever the time."""
    least = [0]
    for autoscaler in manifests.autoscalers:
        for policy in policies_in(autoscaler.body["spec"]["policy"], scheduled=False):
            least += [_least(policy[kind], kind, manifests) for kind in _SIZED if uses(policy, kind)]
    replicas: int = manifests.fleet.body["spec"].get("replicas", 0)
    return max(replicas, *least)


def starting_size(manifests: Manifests, replicas: int | None) -> int:
    if size := replicas or _size_of(manifests):
        return size
    fleet = manifests.fleet
    raise BadInput(
        f"{fleet.place}: {fleet} has no replicas, and no autoscaler gives it a fixed minimum. Give --replicas."
    )


def largest_size(manifests: Manifests) -> int:
    """The most servers that its autoscaler may ask for, or that a rollout may hold."""
    most = [2 * _size_of(manifests)]
    for policy in (
        each for autoscaler in manifests.autoscalers for each in policies_in(autoscaler.body["spec"]["policy"])
    ):
        for kind in (each for each in _SIZED if uses(policy, each)):
            sizes = policy[kind]
            most.append(
                _servers_for(max(sizes.get("maxReplicas", 0), sizes.get("maxCapacity", 0)), sizes, kind, manifests)
            )
    return max(most)


def _resize(manifests: Manifests, factor: Fraction) -> Iterator[str]:
    """Scale all that depends on the Fleet's size, in place. Yields what was changed."""
    limits = manifests.fleet.body["spec"].get("strategy", {}).get("rollingUpdate", {})
    yield from _told(manifests.fleet, _scale(limits, ("maxSurge", "maxUnavailable"), factor))
    for autoscaler in manifests.autoscalers:
        policies = policies_in(autoscaler.body["spec"]["policy"])
        sizes = [policy[kind] for policy in policies for kind in _SIZED if uses(policy, kind)]
        yield from _told(autoscaler, [change for each in sizes for change in _scale(each, _POLICY_SIZES, factor)])
    for quota in manifests.of_kind(RESOURCE_QUOTAS):
        yield from _told(quota, _scale_quota(quota, factor))


def _least(sizes: Json, kind: str, manifests: Manifests) -> int:
    buffer = sizes.get("bufferSize", 0)
    least = max(sizes.get("minReplicas", 0), sizes.get("minCapacity", 0), buffer if isinstance(buffer, int) else 0)
    return _servers_for(least, sizes, kind, manifests)


def _servers_for(amount: int, sizes: Json, kind: str, manifests: Manifests) -> int:
    if kind == "buffer":
        return amount
    # Where it is not given, Agones gives a counter or a list room for 1,000.
    capacity = manifests.template.get("spec", {}).get(f"{kind}s", {}).get(sizes.get("key"), {}).get("capacity")
    return math.ceil(Fraction(amount, capacity or 1000))


def _scale(fields: Json, names: tuple[str, ...], factor: Fraction) -> list[str]:
    """Percentages need no scaling."""
    old = {name: fields[name] for name in names if isinstance(fields.get(name), int)}
    fields |= {name: math.ceil(value * factor) for name, value in old.items()}
    return [f"{name} {value} to {fields[name]}" for name, value in old.items() if value != fields[name]]


def _scale_quota(quota: Document, factor: Fraction) -> list[str]:
    hard, changes = quota.body["spec"].get("hard", {}), []
    for name, value in hard.items():
        if factor != 1 and (name in _PER_SERVER or name.startswith(("requests.", "limits."))):
            hard[name] = quantity(name, amount_of(value, name, quota) * factor)
            changes.append(f"{name} {value} to {hard[name]}")
    return changes


def _told(document: Document, changes: list[str]) -> list[str]:
    return [f"{document}: {', '.join(dict.fromkeys(changes))}"] if changes else []
