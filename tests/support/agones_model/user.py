"""What a test can do to the model of a cluster, logged as the harness logs it."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

from agones_model import shapes
from agones_model.cluster import BUFFER, IN_USE, SURGE, Cluster, Stored, merged
from agones_model.shapes import Json


class User:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._numbers = itertools.count(1)

    def games(self, *states: str) -> list[Stored]:
        """The servers whose game answers, in these states or in any in which it serves."""
        return [
            server
            for server in self.cluster.servers()
            if server.live
            and server.state in (states or ("Ready", *IN_USE))
            and any(pod["status.phase"] == "Running" for pod in server.present)
        ]

    def create_fleet(self, replicas: int) -> None:
        strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": SURGE, "maxUnavailable": 1}}
        spec = {"replicas": replicas, "strategy": strategy, "template": shapes.template(0)}
        self.cluster.fleet = self._create(shapes.resource("Fleet", self.cluster.name) | {"spec": spec})

    def create_autoscaler(self) -> None:
        policy = {"type": "Buffer", "buffer": {"bufferSize": BUFFER, "minReplicas": 0, "maxReplicas": 1000}}
        sync = {"type": "FixedInterval", "fixedInterval": {"seconds": 1}}
        spec = {"fleetName": self.cluster.name, "policy": policy, "sync": sync}
        self.cluster.autoscaler = self._create(shapes.resource("FleetAutoscaler", self.cluster.name) | {"spec": spec})

    def scale(self, replicas: int) -> None:
        self._patch_fleet({"replicas": replicas})

    def edit_template(self) -> None:
        self._patch_fleet({"template": shapes.template(next(self._numbers))})

    def clean_up(self) -> None:
        for stored in (self.cluster.autoscaler, self.cluster.fleet):
            if not stored.gone:
                with self._performing("delete", shapes.target(stored.now), {}):
                    self.cluster.remove(stored)

    def allocate(self, state: str = "Ready", choice: int = 0) -> Stored | None:
        """Ask for a server in this state, and take one of its rooms."""
        operation = self._next_operation()
        marks = {"annotations": {"agonize.dev/operation": operation}}
        request = {
            "selectors": [{"matchLabels": {"agones.dev/fleet": self.cluster.name}, "gameServerState": state}],
            "counters": {"rooms": {"action": "Increment", "amount": 1}},
            "metadata": marks,
        }
        target = {"kind": "GameServerAllocation", "namespace": shapes.NAMESPACE}
        offered = [server for server in self.cluster.servers() if server.live and server.state == state]
        with self._performing("allocate", target, request, operation) as reply:
            if not offered:
                reply |= {"outcome": "failed", "result": {"state": "UnAllocated"}}
                return None
            server = offered[choice % len(offered)]
            stamped = merged(marks, {"annotations": {"agones.dev/last-allocated": f"{shapes.MOMENT}+{operation}"}})
            self.cluster.move(server, "Allocated", "extensions", metadata=stamped, status=_counted(server, 1))
            metadata = {key: server[f"metadata.{key}"] for key in ("labels", "annotations")}
            reply["result"] = server["status"] | {"gameServerName": server["metadata.name"], "metadata": metadata}
        return server

    def delete(self, server: Stored) -> None:
        with self._performing("delete", shapes.target(server.now), {}):
            self.cluster.terminate(server)

    def delete_pod(self, server: Stored) -> None:
        [pod] = server.members
        with self._performing("delete", shapes.target(pod.now), {}):
            self.cluster.terminate(pod)
        self.cluster.end_game(server, "Succeeded")
        self.cluster.remove(pod)

    def crash(self, server: Stored) -> None:
        with self._performing("game", shapes.target(server.now), {"do": "exit", "code": 1}):
            self.cluster.end_game(server, "Failed")

    def ready(self, server: Stored) -> None:
        self._ask_for_state(server, "/ready", "RequestReady")

    def reserve(self, server: Stored) -> None:
        self._ask_for_state(server, "/reserve", "Reserved")

    def shut_down(self, server: Stored) -> None:
        self._ask_for_state(server, "/shutdown", "Shutdown")

    def label(self, server: Stored, value: str = "one") -> None:
        self._call(server, "PUT", "/metadata/label", {"key": "map", "value": value})
        if server["metadata.labels"].get("agones.dev/sdk-map") != value:
            self.cluster.write(server, metadata={"labels": {"agones.dev/sdk-map": value}})

    def count(self, server: Stored, difference: int = 1) -> None:
        if server["status.counters.rooms.count"] + difference >= 0:
            self._call(server, "PATCH", "/v1beta1/counters/rooms", {"countDiff": difference})
            self.cluster.write(server, status=_counted(server, difference))
            self.cluster.announce(server, "UpdateCounter")

    def join_or_leave(self, server: Stored, player: str = "ann") -> None:
        players = server["status.lists.players.values"]
        verb = "remove" if player in players else "add"
        self._call(server, "POST", f"/v1beta1/lists/players:{verb}Value", {"value": player})
        self.cluster.write(server, status={"lists": {"players": {"values": sorted({*players} ^ {player})}}})
        self.cluster.announce(server, "UpdateList")

    def read_players(self, server: Stored) -> None:
        self._call(server, "GET", "/v1beta1/lists/players", None, server["status.lists.players"])

    def _create(self, found: Json) -> Stored:
        with self._performing("create", shapes.target(found) | {"uid": ""}, found):
            return self.cluster.create(found)

    def _patch_fleet(self, spec: Json) -> None:
        with self._performing("patch", shapes.target(self.cluster.fleet.now), {"patch": {"spec": spec}}):
            self.cluster.write(self.cluster.fleet, spec=spec)

    def _ask_for_state(self, server: Stored, path: str, state: str) -> None:
        self._call(server, "POST", path, {})
        self.cluster.move(server, state, "sdk-server")

    def _call(self, server: Stored, method: str, path: str, body: Json | None, answer: Json | None = None) -> None:
        request = {"do": "sdk", "method": method, "path": path, "body": body}
        with self._performing("game", shapes.target(server.now), request) as reply:
            self.cluster.log_call(server, method, path, body, answer or {})
            reply["result"] = {"status": 200, "reply": answer or {}, "error": None}

    def _next_operation(self) -> str:
        return f"op-{self.cluster.name}-{next(self._numbers)}"

    @contextmanager
    def _performing(self, action: str, target: Json, request: Json, operation: str = "") -> Iterator[Json]:
        named = {"operation": operation or self._next_operation()}
        self.cluster.log.append({"type": "invoke", **named, "action": action, "target": target, "request": request})
        reply: Json = {"type": "complete", **named, "outcome": "ok"}
        yield reply
        self.cluster.log.append(reply)


def _counted(server: Stored, difference: int) -> Json:
    return {"counters": {"rooms": {"count": server["status.counters.rooms.count"] + difference}}}
