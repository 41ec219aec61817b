"""The ResourceQuotas that the harness has set. Nothing else in a history shows that a creation was refused."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from agonize.history.events import Completed, Event, GameServerSeen, GameServerSetSeen, Invoked, PodSeen, Seen
from agonize.model.view import Model, View

Kind = Literal["servers", "sets", "pods"]

_COUNTED: dict[str, Kind] = {
    "count/gameservers.agones.dev": "servers",
    "count/gameserversets.agones.dev": "sets",
    "count/pods": "pods",
    "pods": "pods",
}
_USED_BY_PODS = ("cpu", "memory", "ephemeral-storage", "hugepages-", "requests.", "limits.")
_KINDS: dict[str, Kind] = {GameServerSeen.watch: "servers", GameServerSetSeen.watch: "sets", PodSeen.watch: "pods"}


@dataclass(slots=True)
class _Quota:
    namespace: str
    name: str
    # How many of a kind it allows. Zero also stands for a limit that the history cannot count, as on CPU.
    limits: list[tuple[Kind, int]]


class Quotas(Model):
    observes = (Invoked, Completed, GameServerSeen, GameServerSetSeen, PodSeen)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        self._in_force: list[_Quota] = []
        self._unanswered: dict[str, tuple[_Quota | None, list[_Quota]]] = {}  # what each adds and lifts
        self._eased: dict[tuple[str, Kind], float] = {}

    def used_up(self, namespace: str, *kinds: Kind) -> bool:
        return any(self._count(namespace, kind) >= limit for kind in kinds for limit in self._limits(namespace, kind))

    def eased_at(self, namespace: str, *kinds: Kind) -> float:
        """When a quota that was used up last got room, or was lifted."""
        return max(self._eased.get((namespace, kind), -math.inf) for kind in kinds)

    def observe(self, event: Event) -> None:
        if isinstance(event, Invoked):
            if event.target.kind == "ResourceQuota":
                self._ask(event)
        elif not (self._in_force or self._unanswered):
            return
        elif isinstance(event, Seen):
            self._see(event)
        elif isinstance(event, Completed) and event.operation in self._unanswered:
            added, lifted = self._unanswered.pop(event.operation)
            if event.outcome == "failed":
                self._in_force = [each for each in self._in_force if each is not added]
            if event.outcome != "ok":
                self._in_force += lifted

    def _ask(self, request: Invoked) -> None:
        """An edit states every limit, so it lifts all the old ones."""
        namespace, name, added = request.target.namespace, request.target.name, None
        namesakes = [each for each in self._in_force if (each.namespace, each.name) == (namespace, name)]
        lifted = [] if request.action == "create" else namesakes
        for quota in lifted:
            for kind, limit in quota.limits:
                if self._count(namespace, kind) >= limit:
                    self._eased[namespace, kind] = request.time
            self._in_force.remove(quota)
        if request.action != "delete":
            hard = request.request.get("patch", request.request).get("spec", {}).get("hard") or {}
            self._in_force.append(added := _Quota(namespace, name, list(_limits_in(hard))))
        self._unanswered[request.operation] = added, lifted

    def _see(self, event: Seen) -> None:
        if event.gone:
            namespace, kind = event.object.metadata.namespace, _KINDS[event.watch]
            if any(self._count(namespace, kind) + 1 >= limit for limit in self._limits(namespace, kind)):
                self._eased[namespace, kind] = event.time

    def _limits(self, namespace: str, kind: Kind) -> Iterator[int]:
        quotas = (each for each in self._in_force if each.namespace == namespace)
        return (limit for quota in quotas for limited, limit in quota.limits if limited == kind)

    def _count(self, namespace: str, kind: Kind) -> int:
        present: Mapping[str, Seen] = getattr(self.view, kind)
        return sum(each.object.metadata.namespace == namespace for each in present.values())


def _limits_in(hard: Mapping[str, object]) -> Iterator[tuple[Kind, int]]:
    for resource, amount in hard.items():
        if amount is None:  # as a patch removes one
            continue
        if resource in _COUNTED:
            yield _COUNTED[resource], int(str(amount)) if str(amount).isdecimal() else 0
        elif resource.startswith(_USED_BY_PODS) and resource != "requests.storage":
            yield "pods", 0
