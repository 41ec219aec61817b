"""A studio's autoscaling policies: those that cannot run here, and Schedules that are not in force."""

import time
from collections.abc import Iterator, Sequence

from agonize.cluster.kube import Json
from agonize.errors import BadInput
from agonize.model.autoscaling.schedule import in_force
from agonize.model.stamps import seconds
from agonize.rehearse.documents import Document
from agonize.rehearse.manifests import Manifests

_NEVER = {"start": "2999-01-01T00:00:00Z"}


def require_self_contained(autoscaler: Document) -> None:
    for policy in policies_in(autoscaler.body["spec"]["policy"]):
        for kind, need in (("webhook", "calls a webhook"), ("wasm", "downloads a Wasm module")):
            if uses(policy, kind):
                raise BadInput(
                    f"{autoscaler.place}: {autoscaler} {need}, and the test cluster has nothing to serve that. "
                    "Leave the autoscaler out, or rehearse with --cluster existing where it is served."
                )


def uses(policy: Json, kind: str) -> bool:
    """Agones ignores the settings of other types, which a chart may render all the same."""
    return kind in policy and str(policy.get("type", kind)).lower() == kind


def policies_in(policy: Json, scheduled: bool = True) -> Iterator[Json]:
    yield policy
    within = [policy["schedule"].get("policy", {})] if scheduled and uses(policy, "schedule") else []
    for each in [*(policy["chain"] if uses(policy, "chain") else ()), *within]:
        yield from policies_in(each, scheduled)


def inactive_schedules(manifests: Manifests) -> list[str]:
    """Their names, as `activate` takes them."""
    now = time.time()
    return [name for name, _, policy in _schedules(manifests) if in_force(policy["schedule"], now, now) == {False}]


def fit_schedules(manifests: Manifests, activate: Sequence[str]) -> Iterator[str]:
    """In place."""
    for name, autoscaler, policy in list(_schedules(manifests)):
        schedule = policy["schedule"]
        if name in activate:
            policy |= {"type": ""} | policy.pop("schedule").get("policy", {})
            yield f"{autoscaler}: the Schedule {name} is always active"
        elif 0 < (seconds((schedule.get("between") or {}).get("end")) or 0) < time.time():
            schedule["between"] = dict(_NEVER)
            yield f"{autoscaler}: the Schedule {name} lies in the far future, since Agones refuses one that has ended"


def require_schedules(versions: Sequence[Manifests], activate: Sequence[str]) -> None:
    names = list(dict.fromkeys(name for each in versions for name, _, _ in _schedules(each)))
    if unknown := [each for each in activate if each not in names]:
        raise BadInput(
            f"There is no Schedule {unknown[0]!r} to activate" + f", only {', '.join(names)}" * bool(names) + "."
        )


def _schedules(manifests: Manifests) -> Iterator[tuple[str, Document, Json]]:
    """One in a Chain goes by its id, and any other by its autoscaler's name."""
    for autoscaler in manifests.autoscalers:
        for policy in policies_in(autoscaler.body["spec"]["policy"]):
            if uses(policy, "schedule"):
                yield str(policy.get("id") or autoscaler.name), autoscaler, policy
