"""What a test can do to the model of a cluster, logged as the harness logs it."""

import itertools
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

from agones_model import shapes
from agones_model.cluster import Cluster
from agones_model.shapes import Json
from agones_model.sidecar import Sidecar
from agones_model.store import IN_USE, Stored

ROOMS, PLAYERS = "/v1beta1/counters/rooms", "/v1beta1/lists/players"
OVERFLOW = {"example.com/draining": "true"}

_ROUND_TRIP = 0.01
_LONGEST_WAIT = 300


def rolling(surge: int | str = 1, unavailable: int | str = 1) -> Json:
    return {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}


def buffer(size: int | str, least: int = 1, most: int = 6) -> Json:
    return {"type": "Buffer", "buffer": {"bufferSize": size, "minReplicas": least, "maxReplicas": most}}


class User:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.store, self.clock = cluster, cluster.store, cluster.store.clock
        self.wait = self.clock.wait
        self._numbers = itertools.count(1)

    def games(self, *states: str) -> list[Stored]:
        """The servers whose game answers, in these states or in any in which it serves."""
        serving = (each for each in self.cluster.kubelet.games if not each.members[0].now.terminating)
        return [each for each in serving if each.now.live and each.now.state in (states or ("Ready", *IN_USE))]

    def sidecar(self, server: Stored) -> Sidecar:
        return self.cluster.kubelet.games[server].sidecar

    def settle(self) -> None:
        """Wait until nothing has been written for longer than any queue, retry or autoscaler's interval takes."""
        began = self.clock.now
        while (left := max(began, self.store.last_write) + 4 + 2 * self.cluster.lag - self.clock.now) > 0:
            self.wait(left + _ROUND_TRIP)
            assert self.clock.now < began + _LONGEST_WAIT, "the model does not come to rest"

    def finish(self) -> None:
        self.settle()
        self.store.record("settled", waited=0)
        self.clean_up()
        self.store.record("end")

    def clean_up(self) -> None:
        for stored in self.store.objects["FleetAutoscaler"] + self.store.objects["Fleet"]:
            self.delete(stored)
        self.settle()

    def create_fleet(self, replicas: int, **spec: Any) -> Stored:
        usual = {"scheduling": "Packed", "strategy": rolling(), "allocationOverflow": {"labels": OVERFLOW}}
        return self._create("Fleet", usual | {"replicas": replicas, "template": shapes.template(0)} | spec)

    def create_autoscaler(self, fleet: Stored, policy: Json) -> Stored:
        sync = {"type": "FixedInterval", "fixedInterval": {"seconds": 2}}
        return self._create("FleetAutoscaler", {"fleetName": fleet.name, "policy": policy, "sync": sync})

    def create_stub(self, path: str) -> Json:
        """The Service that leads to it."""
        manifest = shapes.resource("Pod", self._name("stub"), labels={"agonize.dev/stub": "true"})
        with self._performing("create", shapes.target(manifest), manifest):
            return {"name": manifest["metadata"]["name"], "namespace": shapes.NAMESPACE, "path": path}

    def create_quota(self, hard: Json, *, refused: bool = False) -> str:
        manifest = shapes.resource("ResourceQuota", name := self._name("quota")) | {"spec": {"hard": hard}}
        with self._performing("create", shapes.target(manifest), manifest) as reply:
            if refused:
                reply |= {"outcome": "failed", "error": "403: forbidden"}
            else:
                self.store.quotas[name] = hard
        return name

    def delete_quota(self, name: str) -> None:
        with self._performing("delete", shapes.target(shapes.resource("ResourceQuota", name)), {}):
            del self.store.quotas[name]

    def edit(self, stored: Stored, **spec: Any) -> None:
        with self._performing("patch", shapes.target(stored.now.body), {"patch": {"spec": spec}}):
            self.store.update(stored.now, spec=spec)

    def edit_template(self, fleet: Stored) -> None:
        self.edit(fleet, template=shapes.template(next(self._numbers)))

    def delete(self, stored: Stored) -> None:
        with self._performing("delete", shapes.target(stored.now.body), {}):
            (self.store.terminate if stored.kind in ("GameServer", "Pod") else self.store.remove)(stored)

    def allocate(
        self, fleet: Stored, *selectors: Json, route: str = "kubernetes", times: int = 1, **spec: Any
    ) -> Stored | None:
        """Send this many requests at once. Gives the server in the last answer."""
        chosen = [{"matchLabels": {shapes.FLEET: fleet.name}} | each for each in selectors or [{}]]
        target = {"kind": "GameServerAllocation", "namespace": shapes.NAMESPACE}
        answers: list[Json] = []
        for operation in [self._name("op") for _ in range(times)]:
            request = {"selectors": chosen, "metadata": {"annotations": {"agonize.dev/operation": operation}}} | spec
            self.store.record(
                "invoke", operation=operation, action="allocate", target=target, request=request, route=route
            )
            self.clock.enqueue(partial(self._serve, operation, request, route, answers))
        while len(answers) < times:
            self.wait(0.05)
        named = (each for each in self.store.objects["GameServer"] if each.name == answers[-1].get("gameServerName"))
        return next(named, None)

    def call(self, server: Stored, method: str, path: str, body: Json | None = None) -> None:
        with self._commanding(server, do="sdk", method=method, path=path, body=body) as reply:
            reply["result"] = self.cluster.kubelet.games[server].call(method, path, body)

    def call_at_once(self, server: Stored, *calls: tuple[str, str, Json | None]) -> None:
        listed = [dict(zip(("method", "path", "body"), each, strict=True)) for each in calls]
        with self._commanding(server, do="calls", calls=listed, at_once=True) as reply:
            order = self.store.random.sample(range(len(calls)), len(calls))
            results = {place: self.cluster.kubelet.games[server].call(*calls[place]) for place in order}
            reply["result"] = {"results": [results[place] for place in sorted(results)]}

    def call_and_wait(self, server: Stored, method: str, path: str, body: Json) -> None:
        """Until it is stored. Otherwise a state may overwrite an allocation, and a cut count return: known faults."""
        self.call(server, method, path, body)
        self.wait(1.5 + 3 * self.cluster.lag)

    def count(self, server: Stored, difference: int = 1) -> None:
        self.call(server, "PATCH", ROOMS, {"countDiff": difference})

    def join(self, server: Stored, player: str = "ann") -> None:
        self.call(server, "POST", f"{PLAYERS}:addValue", {"value": player})

    def label(self, server: Stored, value: str = "one", kind: str = "label") -> None:
        self.call(server, "PUT", f"/metadata/{kind}", {"key": "map", "value": value})

    def ask_for(self, server: Stored, state: str, **body: int) -> None:
        self.call_and_wait(server, "POST", f"/{state}", body)

    def watch(self, server: Stored) -> None:
        with self._commanding(server, do="watch"):
            self.cluster.kubelet.games[server].watch()

    def skip_pings(self, server: Stored, seconds: float) -> None:
        with self._commanding(server, do="skip", seconds=seconds):
            game = self.cluster.kubelet.games[server]
            game.silent_until = max(game.silent_until, self.clock.now + seconds)

    def stop_pings(self, server: Stored) -> None:
        with self._commanding(server, do="health", on=False):
            self.cluster.kubelet.games[server].silent_until = float("inf")

    def exit(self, server: Stored, code: int) -> None:
        with self._commanding(server, do="exit", code=code):
            self.cluster.kubelet.exit(server, code)

    def read_metrics(self) -> None:
        samples = list(self.cluster.exporter.samples())
        self.store.record("metrics", role="controller", asked=self.clock.now, samples=samples)

    def _serve(self, operation: str, request: Json, route: str, answers: list[Json]) -> None:
        answers.append(result := self.cluster.allocators[route].allocate(request))
        outcome = (
            {"outcome": "ok"} if result["state"] == "Allocated" else {"outcome": "failed", "error": result["state"]}
        )
        self.store.record("complete", operation=operation, result=result, **outcome)

    def _create(self, kind: str, spec: Json) -> Stored:
        manifest = shapes.resource(kind, self._name(kind.removeprefix("Fleet").lower() or "fleet")) | {"spec": spec}
        with self._performing("create", shapes.target(manifest) | {"uid": ""}, manifest):
            return self.store.create(manifest)

    def _name(self, prefix: str) -> str:
        return f"{prefix}-{self.cluster.name}-{next(self._numbers)}"

    def _commanding(self, server: Stored, **command: Any) -> AbstractContextManager[Json]:
        return self._performing("game", shapes.target(server.now.body), command)

    @contextmanager
    def _performing(self, action: str, target: Json, request: Json) -> Iterator[Json]:
        operation = self._name("op")
        reply: Json = {"outcome": "ok"}
        self.store.record("invoke", operation=operation, action=action, target=target, request=request)
        self.clock.now += 1e-4  # too short for the target to go away
        yield reply
        self.wait(_ROUND_TRIP)
        self.store.record("complete", operation=operation, **reply)
        self.wait(_ROUND_TRIP)
