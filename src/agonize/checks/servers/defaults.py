"""A new GameServer is what was asked for, with the documented defaults for the rest."""

from collections.abc import Iterator
from typing import Any

from agonize.checks.base import Check
from agonize.checks.servers.differences import Comparison, in_words
from agonize.history.events import Event, GameServerSeen, Invoked
from agonize.history.objects import Counter, GameServer, ValueList
from agonize.model.pods import NOT_FROM_AGONES, SAFE_TO_EVICT_ANNOTATION, chosen_by_agones, release_of

_FINALIZER = "agones.dev/controller"
_CAPACITY = 1000


class DefaultsApplied(Check):
    name = "defaults-applied"
    promise = (
        "A new GameServer keeps what was asked for, gets the documented defaults for the rest, and starts with the "
        "state, counters, lists, eviction and players that its spec calls for."
    )
    observes = (GameServerSeen, Invoked)

    def __init__(self) -> None:
        self._requests: dict[str, Invoked] = {}  # to create a server, until it is seen

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            # In saved kubectl output, an old server can look new.
            if event.change == "added" and event.object.metadata.generation <= 1:
                self._judge(event)
        elif isinstance(event, Invoked) and event.action == "create" and event.target.kind == "GameServer":
            self._requests[f"{event.target.namespace}/{event.target.name}"] = event

    def _judge(self, event: GameServerSeen) -> None:
        server = event.object
        source, asked = self._origin(server)
        if release_of(server) is None:
            self.not_judged(NOT_FROM_AGONES)
            return
        self.judged()
        comparisons = list(_status(server))
        if asked is None:
            self.not_judged("only the status, as the history does not show what was asked for")
        else:
            comparisons += _spec(server, asked.get("spec") or {})
            first = "PortAllocation" if chosen_by_agones(server) else "Creating"
            comparisons.append(("status.state", server.status.state, (asked.get("status") or {}).get("state") or first))
        if flaws := in_words(comparisons):
            self.violated(server.ref, f"In the new GameServer {server.ref}, {flaws}.", *filter(None, (source, event)))

    def _origin(self, server: GameServer) -> tuple[Event | None, dict[str, Any] | None]:
        """The request or the set that it came from, and the manifest in that."""
        if request := self._requests.pop(server.ref, None):
            return request, request.request
        if (owner := server.owner("GameServerSet")) and (seen := self.view.sets.get(owner.uid)):
            spec = (seen.object.spec.template.get("spec") or {}) | {"scheduling": server.spec.scheduling}
            return seen, {"spec": spec}  # a set's own scheduling, which may change, overrules its template's
        return None, None


def _status(server: GameServer) -> Iterator[Comparison]:
    spec, status = server.spec, server.status
    yield f"the finalizer {_FINALIZER}", _FINALIZER in server.metadata.finalizers, True
    evictable = (spec.template.metadata.annotations or {}).get(SAFE_TO_EVICT_ANNOTATION) == "true"
    safe = "Always" if evictable else (spec.eviction and spec.eviction.safe) or "Never"
    yield "status.eviction.safe", status.eviction and status.eviction.safe, safe
    if spec.counters:
        yield "status.counters", status.counters, spec.counters
    if spec.lists:
        yield "status.lists", _lists(status.lists), _lists(spec.lists)
    if spec.players:
        yield "status.players.capacity", status.players and status.players.capacity, spec.players.initial_capacity


def _spec(server: GameServer, asked: dict[str, Any]) -> Iterator[Comparison]:
    spec, containers = server.spec, server.spec.template.spec.containers
    health, sdk = asked.get("health") or {}, asked.get("sdkServer") or {}
    game = containers[0].name if len(containers) == 1 else asked.get("container") or ""
    yield "container", spec.container, game
    yield "scheduling", spec.scheduling, asked.get("scheduling") or "Packed"
    yield "eviction.safe", spec.eviction and spec.eviction.safe, (asked.get("eviction") or {}).get("safe") or "Never"
    yield "health.disabled", spec.health.disabled, bool(health.get("disabled"))
    yield "health.initialDelaySeconds", spec.health.initial_delay_seconds, _positive(health, "initialDelaySeconds") or 5
    yield "health.periodSeconds", spec.health.period_seconds, _positive(health, "periodSeconds") or 5
    yield "health.failureThreshold", spec.health.failure_threshold, _positive(health, "failureThreshold") or 3
    yield "sdkServer.logLevel", spec.sdk_server.log_level, sdk.get("logLevel") or "Info"
    yield "sdkServer.grpcPort", spec.sdk_server.grpc_port, sdk.get("grpcPort") or 9357
    yield "sdkServer.httpPort", spec.sdk_server.http_port, sdk.get("httpPort") or 9358
    yield "the number of ports", len(spec.ports or ()), len(asked.get("ports") or ())
    for place, (port, wish) in enumerate(zip(spec.ports or (), asked.get("ports") or (), strict=False)):
        yield f"ports[{place}].portPolicy", port.port_policy, wish.get("portPolicy") or "Dynamic"
        yield f"ports[{place}].range", port.range, wish.get("range") or "default"
        yield f"ports[{place}].protocol", port.protocol, wish.get("protocol") or "UDP"
        yield f"ports[{place}].container", port.container, wish.get("container") or game
        yield f"ports[{place}].containerPort", port.container_port, wish.get("containerPort") or 0
        yield f"ports[{place}].hostPort", port.host_port, wish.get("hostPort") or 0
    for name, wish in (asked.get("counters") or {}).items():
        wanted = Counter(wish.get("count") or 0, _capacity(wish))
        yield f"counters.{name}", (spec.counters or {}).get(name), wanted
    for name, wish in (asked.get("lists") or {}).items():
        yield f"lists.{name}", _lists(spec.lists).get(name), ValueList(_capacity(wish), wish.get("values") or [])


def _positive(health: dict[str, Any], field: str) -> int:
    """Defaults come before validation, so a negative number is taken for none and not refused."""
    return max(0, int(health.get(field) or 0))


def _capacity(wish: dict[str, Any]) -> int:
    return _CAPACITY if wish.get("capacity") is None else int(wish["capacity"])


def _lists(lists: dict[str, ValueList] | None) -> dict[str, ValueList]:
    """Go writes an empty list as null."""
    return {name: ValueList(each.capacity, each.values or []) for name, each in (lists or {}).items()}
