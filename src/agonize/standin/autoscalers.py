"""Running FleetAutoscalers, each in a thread of its own because a webhook may be slow."""

from dataclasses import dataclass, field
from threading import Event

from agonize.standin.api import Api, ApiError, path, path_of
from agonize.standin.objects import Json, name
from agonize.standin.planted import planted
from agonize.standin.policies import PolicyFailed, decide
from agonize.standin.web import spawn

_UNABLE = {"ableToScale": False, "currentReplicas": 0, "desiredReplicas": 0, "scalingLimited": False}
_RETRY_SECONDS = 0.5


@dataclass
class _Running:
    scaler: Json
    outdated: Event = field(default_factory=Event)


class Autoscalers:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._running: dict[tuple[str, int], _Running] = {}

    def follow(self, scalers: list[Json]) -> None:
        """An edit ends one thread and starts another."""
        latest = {(each["metadata"]["uid"], each["metadata"]["generation"]): each for each in scalers}
        for key in self._running.keys() - latest.keys():
            self._running.pop(key).outdated.set()
        for key, scaler in latest.items():
            if key in self._running:
                self._running[key].scaler = scaler
            else:
                self._running[key] = _Running(scaler)
                spawn(self._run, self._running[key])

    def _run(self, running: _Running) -> None:
        pause = 0.0
        while not running.outdated.wait(pause):
            pause = running.scaler["spec"]["sync"]["fixedInterval"]["seconds"]
            try:
                self._sync(running)
            except ApiError as error:
                print(f"FleetAutoscaler {name(running.scaler)}: {error}", flush=True)
                pause = min(pause, 30) if error.status == 404 else _RETRY_SECONDS

    def _sync(self, running: _Running) -> None:
        scaler = running.scaler
        fleet = self._api.request("GET", path("Fleet", scaler["metadata"]["namespace"], scaler["spec"]["fleetName"]))
        if "status" not in fleet:
            raise ApiError(409, "its Fleet has no status yet")
        try:
            replicas, limited = decide(scaler["spec"]["policy"], fleet)
        except PolicyFailed as error:
            print(f"FleetAutoscaler {name(scaler)}: {error}", flush=True)
            status = scaler.get("status", {}) | {"ableToScale": False} if planted("failure-keeps-figures") else _UNABLE
        else:
            if replicas != fleet["spec"]["replicas"] and not running.outdated.is_set():
                self._api.request("PATCH", path_of(fleet, "scale"), {"spec": {"replicas": replicas}})
            status = {
                "ableToScale": True,
                "currentReplicas": fleet["status"]["replicas"],
                "desiredReplicas": replicas,
                "scalingLimited": limited,
            }
        if status != scaler.get("status"):
            self._api.request("PUT", path_of(scaler, "status"), scaler | {"status": status})
