"""A model of Agones and Kubernetes that keeps every guarantee, for one Fleet."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from agones_model import shapes
from agones_model.shapes import Json

Step = Callable[[], object]

SURGE = 1
BUFFER = 2
IN_USE = ("Allocated", "Reserved")
OVERFLOW = {"example.com/draining": "true"}

_SUMS = ("count", "capacity", "allocatedCount", "allocatedCapacity")


@dataclass(eq=False)
class Stored:
    """An object's latest version. Each is a new dict, so the log can keep the older ones."""

    now: Json
    gone: bool = False
    writer: str = "controller"
    members: list["Stored"] = field(default_factory=list)  # a Fleet's sets, a set's servers or a server's Pod

    def __getitem__(self, path: str) -> Any:
        found: Any = self.now
        for key in path.split("."):
            found = (found or {}).get(key)
        return found

    @property
    def state(self) -> str:
        return str(self.now.get("status", {}).get("state"))

    @property
    def terminating(self) -> bool:
        return "deletionTimestamp" in self.now["metadata"]

    @property
    def live(self) -> bool:
        return not self.terminating and self.state != "Shutdown"

    @property
    def present(self) -> list["Stored"]:
        return [member for member in self.members if not member.gone]


def merged(base: Any, patch: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(patch, dict)):
        return patch
    return base | {key: merged(base.get(key), value) for key, value in patch.items()}


class Cluster:
    """Appends to `log` what happens, in its true order and without times. Nothing moves until a step is taken."""

    def __init__(self, name: str, log: list[Json]) -> None:
        self.name = name
        self.log = log
        self.fleet = Stored({}, gone=True)
        self.autoscaler = Stored({}, gone=True)
        self.allocations = 0
        self._numbers = itertools.count(1)

    def servers(self) -> list[Stored]:
        return [server for server_set in self.fleet.members for server in server_set.present]

    def due(self) -> Iterator[Step]:
        """What may happen next. Taking one step makes the others stale."""
        for server in self.servers():
            if step := self._server_step(server):
                yield step
        sets_at_rest = True
        for server_set in self.fleet.members:
            for step in self._set_steps(server_set):
                sets_at_rest &= server_set.gone
                yield step
        if not self.fleet.gone and sets_at_rest:  # a Fleet goes by what its sets report, so it waits for them
            yield from self._fleet_steps()
        if not self.fleet.gone and not self.autoscaler.gone:
            yield from self._autoscaler_steps()

    def settle(self) -> None:
        while step := next(self.due(), None):
            step()

    def create(self, found: Json, owner: Stored | None = None) -> Stored:
        stored = Stored(found)
        if owner:
            owner.members.append(stored)
        self._show(stored, "added")
        return stored

    def write(self, stored: Stored, **patch: Json) -> None:
        if "spec" in patch:
            patch = merged(patch, {"metadata": {"generation": stored["metadata.generation"] + 1}})
        stored.now = merged(stored.now, patch)
        self._show(stored, "modified")

    def move(self, server: Stored, state: str, writer: str = "controller", **patch: Json) -> None:
        if state != server.state:
            server.writer = writer
            self.allocations += state == "Allocated"
        self.write(server, **merged(patch, {"status": {"state": state}}))
        self.announce(server, state)

    def terminate(self, stored: Stored) -> None:
        self.write(stored, metadata={"deletionTimestamp": shapes.MOMENT})
        self.announce(stored, "Killing")

    def remove(self, stored: Stored) -> None:
        stored.gone = True
        self._show(stored, "deleted")

    def end_game(self, server: Stored, phase: str) -> None:
        self.log.append({"type": "sdk-log-end", "server": shapes.target(server.now), "whole": True})
        self.write(server.members[0], status=shapes.pod_status(phase))

    def log_call(self, server: Stored, method: str, path: str, body: Any = None, reply: Any = None) -> None:
        call = {"method": method, "path": path, "start": 1767225600.123456, "end": 1767225600.125678, "status": 200}
        self.log.append({"type": "sdk", "server": shapes.target(server.now), **call, "body": body, "reply": reply})

    def announce(self, subject: Stored, *reasons: str) -> None:
        for reason in reasons:
            self.create(shapes.kubernetes_event(subject.now, reason, len(self.log)))

    def _show(self, stored: Stored, change: str) -> None:
        stored.now = merged(stored.now, {"metadata": {"resourceVersion": str(len(self.log) + 2)}})
        line = {"type": stored["kind"].lower(), "change": change, "object": stored.now}
        self.log.append(line | {"writer": stored.writer} if stored["kind"] == "GameServer" else line)

    def _server_step(self, server: Stored) -> Step | None:
        pod = next(iter(server.present), None)
        if server.terminating:
            return partial(self._dismantle, server, pod) if pod else partial(self.remove, server)
        if server.state == "Shutdown":
            return partial(self.terminate, server)
        if server.members and (pod is None or pod["status.phase"] == "Failed"):
            return partial(self.move, server, "Unhealthy") if server.state != "Unhealthy" else None
        steps: dict[str, Callable[[Stored], None]] = {
            "PortAllocation": self._give_port,
            "Creating": self._give_pod,
            "Starting": self._place,
            "Scheduled": self._start_game,
            "RequestReady": lambda server: self.move(server, "Ready"),
        }
        return partial(steps[server.state], server) if server.state in steps else None

    def _give_port(self, server: Stored) -> None:
        taken = {other["spec.ports"][0].get("hostPort") for other in self.servers()}
        port = next(number for number in itertools.count(7000) if number not in taken)
        self.move(server, "Creating", spec={"ports": [server["spec.ports"][0] | {"hostPort": port}]})

    def _give_pod(self, server: Stored) -> None:
        self.create(shapes.pod(server.now, server["spec.ports"][0]["hostPort"]), server)
        self.move(server, "Starting")

    def _place(self, server: Stored) -> None:
        pod, node = server.members[0], f"node-{self.name}"
        self.write(pod, spec={"nodeName": node})
        self.announce(pod, "Scheduled")
        self.move(server, "Scheduled", status=shapes.placement(node, server["spec.ports"][0]["hostPort"]))

    def _start_game(self, server: Stored) -> None:
        for phase in ("Pending", "Pending", "Running"):
            self.write(server.members[0], status=shapes.pod_status(phase))
        self.announce(server.members[0], *("Pulled", "Created", "Started") * 2)
        own = {"address": server.members[0]["status.podIP"], "type": "PodIP"}
        self.write(server, status={"addresses": [*server["status.addresses"], own]})
        for path in ("/health", "/ready", "/health"):
            self.log_call(server, "POST", path, {}, {})
        self.move(server, "RequestReady", "sdk-server")

    def _dismantle(self, server: Stored, pod: Stored) -> None:
        if not pod.terminating:
            self.terminate(pod)
        elif pod["status.phase"] == "Running":
            self.write(pod)
            self.end_game(server, "Succeeded")
        else:
            self.write(pod)
            self.remove(pod)

    def _set_steps(self, server_set: Stored) -> Iterator[Step]:
        servers = server_set.present
        if server_set.gone:
            yield from (partial(self.terminate, server) for server in servers if not server.terminating)
            return
        if self.fleet.gone:
            yield partial(self.remove, server_set)
            return
        live, replicas = [server for server in servers if server.live], server_set["spec.replicas"]
        if len(live) < replicas:
            yield partial(self._add_server, server_set)
        for server in live:
            if server.state == "Unhealthy" or (len(live) > replicas and server.state not in IN_USE):
                yield partial(self.move, server, "Shutdown")
        allocated = [server for server in live if server.state == "Allocated"]
        unmarked = [server for server in allocated if not OVERFLOW.items() <= server["metadata.labels"].items()]
        if len(unmarked) > replicas:
            yield partial(self.write, unmarked[0], metadata={"labels": OVERFLOW})
        status = _summary(servers) | {"shutdownReplicas": len(servers) - len(live)}
        if status != server_set["status"]:
            yield partial(self.write, server_set, status=status)

    def _add_server(self, server_set: Stored) -> None:
        self.create(shapes.server(f"{server_set['metadata.name']}-{next(self._numbers)}", server_set.now), server_set)
        self.announce(server_set, "SuccessfulCreate")

    def _fleet_steps(self) -> Iterator[Step]:
        fleet, sets = self.fleet, self.fleet.present
        if (status := _summary(self.servers()) | {"allocations": self.allocations}) != fleet["status"]:
            yield partial(self.write, fleet, status=status)
        if not sets or sets[-1]["spec.template"] != fleet["spec.template"]:
            yield self._add_set
            return
        *old, new = sets
        wanted = max(0, fleet["spec.replicas"] - sum(each["status.replicas"] for each in old if _drained(each)))
        room = fleet["spec.replicas"] + SURGE - status["replicas"]
        if draining := [each for each in old if not _drained(each)]:
            if new["spec.replicas"] < wanted and room > 0:
                yield partial(self._resize, new, new["spec.replicas"] + SURGE)
            elif all(server.state in ("Ready", *IN_USE) for server in new.present):
                yield partial(self._resize, draining[0], draining[0]["spec.replicas"] - 1)
        elif new["spec.replicas"] != wanted:
            yield partial(self._resize, new, wanted)
        yield from (partial(self.remove, each) for each in old if _drained(each) and not each.present)

    def _add_set(self) -> None:
        name, labels = f"{self.name}-{next(self._numbers)}", {"agones.dev/fleet": self.name}
        spec = {"replicas": 0, "template": self.fleet["spec.template"], "allocationOverflow": {"labels": OVERFLOW}}
        self.create(shapes.resource("GameServerSet", name, self.fleet.now, labels=labels) | {"spec": spec}, self.fleet)
        self.announce(self.fleet, "CreatingGameServerSet")

    def _resize(self, server_set: Stored, replicas: int) -> None:
        self.write(server_set, spec={"replicas": replicas})
        self.announce(self.fleet, "ScalingGameServerSet")

    def _autoscaler_steps(self) -> Iterator[Step]:
        desired = (self.fleet["status.allocatedReplicas"] or 0) + BUFFER
        status = {"ableToScale": True, "currentReplicas": self.fleet["status.replicas"], "desiredReplicas": desired}
        if self.fleet["spec.replicas"] != desired:
            yield partial(self.write, self.fleet, spec={"replicas": desired})
        elif status != self.autoscaler["status"]:
            yield partial(self.write, self.autoscaler, status=status)


def _drained(server_set: Stored) -> bool:
    return not server_set["spec.replicas"]


def _summary(servers: list[Stored]) -> Json:
    live = [server.now["status"] for server in servers if server.live]
    states = Counter(status["state"] for status in live)

    def sums(count: Callable[[Json], int]) -> Json:
        allocated = sum(count(status) for status in live if status["state"] == "Allocated")
        figures = sum(map(count, live)), len(live) * shapes.CAPACITY, allocated, states["Allocated"] * shapes.CAPACITY
        return dict(zip(_SUMS, figures, strict=True))

    return {
        "replicas": len(live),
        **{f"{state.lower()}Replicas": states[state] for state in ("Ready", *IN_USE)},
        "counters": {"rooms": sums(lambda status: status["counters"]["rooms"]["count"])},
        "lists": {"players": sums(lambda status: len(status["lists"]["players"]["values"]))},
    }
