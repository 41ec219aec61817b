"""How large a Fleet is, and making it and all that depends on its size smaller in proportion."""

import math
from collections.abc import Iterator
from fractions import Fraction

from agonize.cluster.kube import RESOURCE_QUOTAS, Json
from agonize.errors import BadInput
from agonize.rehearse.documents import Document
from agonize.rehearse.manifests import Manifests

SERVER_COUNT = "count/gameservers.agones.dev"
_SIZED = ("buffer", "counter", "list")
_POLICY_SIZES = ("bufferSize", "minReplicas", "maxReplicas", "minCapacity", "maxCapacity")
_PER_SERVER = (SERVER_COUNT, "pods", "count/pods", "cpu", "memory", "ephemeral-storage")


def size_of(manifests: Manifests) -> int:
    """Its replicas, or the least that its autoscaler allows whatever the time."""
    least = [0]
    for autoscaler in manifests.autoscalers:
        for policy in policies_in(autoscaler.body["spec"]["policy"], scheduled=False):
            least += [_least(policy[kind], kind, manifests) for kind in _SIZED if uses(policy, kind)]
    replicas: int = manifests.fleet.body["spec"].get("replicas", 0)
    return max(replicas, *least)


def starting_size(manifests: Manifests, replicas: int | None) -> int:
    if size := replicas or size_of(manifests):
        return size
    fleet = manifests.fleet
    raise BadInput(
        f"{fleet.place}: {fleet} has no replicas, and no autoscaler gives it a fixed minimum. Give --replicas."
    )


def uses(policy: Json, kind: str) -> bool:
    """Agones ignores the settings of other types, which a chart may render all the same."""
    return kind in policy and str(policy.get("type", kind)).lower() == kind


def policies_in(policy: Json, scheduled: bool = True) -> Iterator[Json]:
    yield policy
    within = [policy["schedule"].get("policy", {})] if scheduled and uses(policy, "schedule") else []
    for each in [*(policy["chain"] if uses(policy, "chain") else ()), *within]:
        yield from policies_in(each, scheduled)


def resize(manifests: Manifests, factor: Fraction) -> Iterator[str]:
    """In place. Yields what was changed, but for the Fleet's replicas."""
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
    if kind == "buffer":
        return int(least)
    # Where it is not given, Agones gives a counter or a list room for 1,000.
    capacity = manifests.template.get("spec", {}).get(f"{kind}s", {}).get(sizes.get("key"), {}).get("capacity")
    return math.ceil(Fraction(least, capacity or 1000))


def _scale(fields: Json, names: tuple[str, ...], factor: Fraction) -> list[str]:
    """Percentages need no scaling."""
    old = {name: fields[name] for name in names if isinstance(fields.get(name), int)}
    fields |= {name: math.ceil(value * factor) for name, value in old.items()}
    return [f"{name} {value} to {fields[name]}" for name, value in old.items() if value != fields[name]]


def _scale_quota(quota: Document, factor: Fraction) -> list[str]:
    from kubernetes.utils import parse_quantity

    hard, changes = quota.body["spec"].get("hard", {}), []
    for name, value in hard.items():
        if factor != 1 and (name in _PER_SERVER or name.startswith(("requests.", "limits."))):
            try:
                amount = Fraction(parse_quantity(value)) * factor
            except (ValueError, ArithmeticError):
                raise BadInput(f"{quota.place}: {name} of {quota} is no quantity: {value!r}.") from None
            hard[name] = f"{math.ceil(amount * 1000)}m" if name.endswith("cpu") else str(math.ceil(amount))
            changes.append(f"{name} {value} to {hard[name]}")
    return changes


def _told(document: Document, changes: list[str]) -> list[str]:
    return [f"{document}: {', '.join(dict.fromkeys(changes))}"] if changes else []
