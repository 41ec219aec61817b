"""The controller of FleetAutoscalers, with the seven policies and the stub that two of them call."""

import itertools
import math
from collections import Counter
from functools import partial
from typing import NamedTuple

from agones_model import shapes
from agones_model.sets import count_of, in_order_of_removal
from agones_model.shapes import Json
from agones_model.store import IN_USE, Cache, Store, Stored, Version

_UNABLE = {"ableToScale": False, "scalingLimited": False, "currentReplicas": 0, "desiredReplicas": 0}


class Size(NamedTuple):
    replicas: int
    limited: bool = False
    entry: str = ""  # of a Chain


class PolicyError(Exception):
    pass


class NotInForce(PolicyError):
    pass


class AutoscalerController:
    def __init__(self, store: Store, lag: float) -> None:
        self._store, self._clock = store, store.clock
        self._cache = Cache(store, lag)
        self._generations: dict[Stored, int] = {}  # each has a thread of its own
        self._calls = Counter[tuple[Stored, int]]()  # of each thread's Wasm module
        self._uids = itertools.count(1)
        store.watchers["FleetAutoscaler"].append(lambda each: self._clock.enqueue(self._notice, each, lag=lag))

    def tick(self, scaler: Version) -> None:
        if not scaler.of.gone and self._generations[scaler.of] == scaler["metadata.generation"]:
            self._clock.enqueue(self.sync, scaler.of)
            self._clock.after(scaler["spec.sync.fixedInterval.seconds"], partial(self.tick, scaler))

    def sync(self, stored: Stored) -> None:
        if (scaler := self._cache.get(stored)) is None or stored.gone:
            return
        named = (each for each in self._store.objects["Fleet"] if each.name == scaler["spec.fleetName"])
        try:
            if (fleet := next(map(self._cache.get, named), None)) is None:
                raise PolicyError
            size = self.decide(scaler["spec.policy"], fleet, scaler)
        except NotInForce:
            return
        except PolicyError:
            if scaler["status.ableToScale"]:
                self._store.update(scaler, status=_UNABLE | {"lastAppliedPolicy": ""})
        else:
            self._apply(size, fleet, scaler)

    def decide(self, policy: Json, fleet: Version, scaler: Version) -> Size:
        settings = policy[policy["type"].lower()]
        match policy["type"]:
            case "Buffer":
                wanted = _with_buffer(fleet["status.allocatedReplicas"] or 0, settings["bufferSize"])
                size = min(max(wanted, settings["minReplicas"]), settings["maxReplicas"])
                return Size(size, size != wanted)
            case "Webhook":
                return self._ask_webhook(settings["service"], fleet)
            case "Wasm":
                return self._call_module(settings["from"]["url"]["service"], scaler)
            case "Schedule":
                if not settings["between"]["start"] <= shapes.stamp(self._clock.now) < settings["between"]["end"]:
                    raise NotInForce
                return self.decide(settings["policy"], fleet, scaler)
            case "Chain":
                return self._follow_chain(settings, fleet, scaler)
        return self._keep_capacity(f"{policy['type'].lower()}s.{settings['key']}", settings, fleet)

    def _notice(self, stored: Stored) -> None:
        if (scaler := self._cache.get(stored)) and self._generations.get(stored) != scaler["metadata.generation"]:
            self._generations[stored] = scaler["metadata.generation"]
            self.tick(scaler)

    def _apply(self, size: Size, fleet: Version, scaler: Version) -> None:
        status = {
            "ableToScale": True,
            "scalingLimited": size.limited,
            "currentReplicas": fleet["status.replicas"] or 0,
            "desiredReplicas": size.replicas,
            "lastAppliedPolicy": size.entry or scaler["spec.policy.type"],
            "lastScaleTime": scaler["status.lastScaleTime"],
        }
        if size.replicas != fleet["spec.replicas"]:
            self._store.update(fleet, spec={"replicas": size.replicas})
            self._store.announce(scaler.of, "AutoScalingFleet")
            status["lastScaleTime"] = shapes.stamp(self._clock.now)
        if status != scaler["status"]:
            self._store.update(scaler, status=status)

    def _follow_chain(self, entries: list[Json], fleet: Version, scaler: Version) -> Size:
        for entry in entries:
            try:
                return self.decide(entry, fleet, scaler)._replace(entry=f"Chain:{entry['id']}:{entry['type']}")
            except PolicyError:
                if entry is entries[-1]:
                    raise
        raise PolicyError

    def _keep_capacity(self, path: str, settings: Json, fleet: Version) -> Size:
        """For a buffer that is a number."""
        fresh, sums = fleet[f"spec.template.spec.{path}"], fleet[f"status.{path}"]
        if not (fresh and sums):
            raise PolicyError
        buffer, least, most = (settings[key] for key in ("bufferSize", "minCapacity", "maxCapacity"))
        replicas, capacity, each = fleet["status.replicas"], sums["capacity"], fresh["capacity"]
        free = capacity - sums["count"]
        if capacity < least:
            return Size(replicas + math.ceil((least - capacity) / each), True)
        if free < buffer and capacity <= most:
            more = math.ceil((buffer - free) / (each - count_of(fresh)))
            return Size(replicas + min(more, (most - capacity) // each), capacity + more * each > most)
        servers = [server for owner in fleet.of.members for server in self._cache.members(owner)]
        idle = [server for server in servers if server.state not in IN_USE or server.terminating]
        holdings = [server[f"status.{path}"] for server in in_order_of_removal(idle, fleet, self._store)]
        if free > buffer:
            return _down_to_buffer(replicas, capacity, free, holdings, buffer, least)
        left = itertools.accumulate((-held["capacity"] for held in holdings), initial=capacity)
        surplus = min(len(holdings), sum(total > most for total in left))
        return Size(max(1, replicas - surplus), True) if capacity > most else Size(replicas)

    def _ask_webhook(self, service: Json, fleet: Version) -> Size:
        """The path is `replicas/N`, `hold` or one that fails."""
        uid, (verb, _, number) = f"{fleet.of.name}-{next(self._uids)}", service["path"].partition("/")
        request = {"uid": uid, "name": fleet.of.name, "namespace": shapes.NAMESPACE, "status": fleet["status"] or {}}
        if verb not in ("replicas", "hold"):
            self._log(service, 500, request={"request": request})
            raise PolicyError
        response = {"uid": uid, "scale": verb == "replicas", "replicas": int(number or 0)}
        self._log(service, 200, request={"request": request}, reply={"response": response})
        # Agones 1.60 takes a refusal for the size in the Fleet's status, which is a known fault.
        return Size(int(number or fleet["spec.replicas"]))

    def _call_module(self, service: Json, scaler: Version) -> Size:
        thread = scaler.of, scaler["metadata.generation"]
        if not self._calls[thread]:
            self._log(service, 200, reply={"sha256": shapes.DIGEST})
        self._calls[thread] += 1
        return Size(min(self._calls[thread], 3))

    def _log(self, service: Json, status: int, **rest: Json) -> None:
        stub = {"kind": "Pod", "namespace": shapes.NAMESPACE, "name": service["name"]}
        now = shapes.EPOCH + self._clock.now
        self._store.record("webhook", stub=stub, path=f"/{service['path']}", start=now, end=now, status=status, **rest)


def _with_buffer(allocated: int, size: int | str) -> int:
    return allocated + size if isinstance(size, int) else math.ceil(allocated * 100 / (100 - int(size[:-1])))


def _down_to_buffer(replicas: int, capacity: int, free: int, holdings: list[Json], buffer: int, least: int) -> Size:
    if capacity == least:
        return Size(replicas, True)
    for held in holdings:
        capacity, free = capacity - held["capacity"], free - held["capacity"] + count_of(held)
        if free < buffer or capacity < least:
            return Size(replicas, free >= buffer)
        replicas -= 1
        if free == buffer or capacity == least:
            return Size(replicas, free != buffer)
    return Size(max(1, replicas))
