"""Running FleetAutoscalers, each in a thread of its own because a webhook may be slow."""

import base64
import json
import math
import ssl
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from threading import Event
from urllib.parse import urlsplit

from agonize.standin.api import Api, ApiError, path, path_of
from agonize.standin.holdings import GROUPS, LARGEST_LIST, room
from agonize.standin.objects import Json, annotations, labels, name, percentage, planted
from agonize.standin.web import spawn

_UNABLE = {"ableToScale": False, "currentReplicas": 0, "desiredReplicas": 0, "scalingLimited": False}
_RETRY_SECONDS = 0.5
_WEBHOOK_TIMEOUT = 10


class PolicyFailed(Exception):
    pass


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
                as_seen = {"resourceVersion": fleet["metadata"]["resourceVersion"]}
                self._api.request(
                    "PATCH", path_of(fleet, "scale"), {"metadata": as_seen, "spec": {"replicas": replicas}}
                )
            status = {
                "ableToScale": True,
                "currentReplicas": fleet["status"]["replicas"],
                "desiredReplicas": replicas,
                "scalingLimited": limited,
            }
        if status != scaler.get("status"):
            self._api.request("PUT", path_of(scaler, "status"), scaler | {"status": status})


def decide(policy: Json, fleet: Json) -> tuple[int, bool]:
    """The replicas, and whether a limit decided them."""
    kind = policy["type"]
    settings = policy[kind.lower()]
    if kind == "Webhook":
        return _ask(settings, fleet) + planted("adds-to-webhook"), False
    wanted, least, most = _buffer(settings, fleet) if kind == "Buffer" else _capacity(settings, GROUPS[kind], fleet)
    replicas = min(max(wanted, least), most)
    return replicas, replicas != wanted


def _buffer(settings: Json, fleet: Json) -> tuple[int, int, int]:
    allocated = fleet["status"]["allocatedReplicas"]
    most = settings["maxReplicas"] + planted("exceeds-max-replicas")
    return allocated + _spare(settings, allocated), settings.get("minReplicas", 0), most


def _capacity(settings: Json, group: str, fleet: Json) -> tuple[int, int, int]:
    fresh = fleet["spec"]["template"]["spec"].get(group, {}).get(settings["key"])
    if fresh is None or room(fresh := {"capacity": LARGEST_LIST} | fresh) <= 0:
        raise PolicyFailed(f"a new server would have no room in {settings['key']}")
    sums = fleet["status"].get(group, {}).get(settings["key"], {})
    short = _spare(settings, sums.get("allocatedCount", 0)) - room(sums)
    least = 0 if planted("ignores-min-capacity") else math.ceil(settings.get("minCapacity", 0) / fresh["capacity"])
    wanted = max(1, fleet["status"]["replicas"] + math.ceil(short / room(fresh)))
    return wanted, least, max(1, settings["maxCapacity"] // fresh["capacity"])


def _spare(settings: Json, used: int) -> int:
    share = percentage(settings["bufferSize"])
    return int(settings["bufferSize"]) if share is None else math.ceil(used * 100 / (100 - share)) - used


def _ask(settings: Json, fleet: Json) -> int:
    request = {
        "uid": str(uuid.uuid4()),
        "name": name(fleet),
        "namespace": "default" if planted("misinforms-webhook") else fleet["metadata"]["namespace"],
        "labels": labels(fleet),
        "annotations": annotations(fleet),
        "status": fleet["status"],
    }
    try:
        connection, target = _connect(settings)
        with closing(connection):
            connection.request("POST", target, json.dumps({"request": request}), {"Content-Type": "application/json"})
            reply = connection.getresponse()
            if reply.status != 200:
                raise PolicyFailed(f"the webhook answered {reply.status}")
            response = json.load(reply)["response"]
        return int(response["replicas"] if response["scale"] else fleet["spec"]["replicas"])
    except (OSError, HTTPException, KeyError, TypeError, ValueError) as error:
        raise PolicyFailed(f"the webhook failed: {error!r}") from None


def _connect(settings: Json) -> tuple[HTTPConnection, str]:
    authority = base64.b64decode(settings.get("caBundle", "")).decode()
    if service := settings.get("service"):
        host = f"{service['name']}.{service.get('namespace', 'default')}.svc:{service.get('port', 8000)}"
        url = urlsplit(f"{'https' if authority else 'http'}://{host}/{service.get('path', '').lstrip('/')}")
    else:
        url = urlsplit(settings["url"])
    if url.scheme == "http":
        return HTTPConnection(url.netloc, timeout=_WEBHOOK_TIMEOUT), url.path
    tls = ssl.create_default_context(cadata=authority or None)
    return HTTPSConnection(url.netloc, timeout=_WEBHOOK_TIMEOUT, context=tls), url.path
