"""The one picture of the cluster that all checks share."""

from typing import Any, ClassVar, TypeVar

from agonize.history import events
from agonize.history.events import Completed, Event, Invoked, Seen
from agonize.history.objects import GameServer, Metadata
from agonize.model.coverage import Coverage, keep_latest
from agonize.model.disruptions import Disruptions
from agonize.model.intents import Intents, routes_called
from agonize.model.pods import server_uid
from agonize.model.quiet import Quiet
from agonize.model.shared_specs import SharedSpecs
from agonize.model.states import STATE_ROUTES

_S = TypeVar("_S", bound=Seen)
_M = TypeVar("_M", bound="Model")


class Model:
    """Knowledge that several checks need. The judge keeps one of each, and shows it each event before the checks."""

    observes: ClassVar[tuple[type[Event], ...]] = ()
    consults: ClassVar[tuple[type["Model"], ...]] = ()

    def __init__(self, view: "View") -> None:
        self.view = view

    def observe(self, event: Event) -> None:
        raise NotImplementedError


class View:
    """The cluster after the latest event. Objects go by UID, and one that is gone has been dropped."""

    def __init__(self) -> None:
        self.coverage = Coverage()
        self.faults = Disruptions(self.coverage)
        self.quiet = Quiet(self.faults)
        # Patches, deletions, and the commands that change a game's state or end it.
        self.intents = Intents(_may_excuse)
        self.servers: dict[str, events.GameServerSeen] = {}
        self.sets: dict[str, events.GameServerSetSeen] = {}
        self.fleets: dict[str, events.FleetSeen] = {}
        self.autoscalers: dict[str, events.FleetAutoscalerSeen] = {}
        self.pods: dict[str, events.PodSeen] = {}
        self.system_pods: dict[str, events.SystemPodSeen] = {}
        self.events = 0  # so far
        self.server_versions = 0
        self.models: dict[type[Model], Model] = {}
        self._by_watch: dict[str, dict[str, Any]] = {
            events.GameServerSeen.watch: self.servers,
            events.GameServerSetSeen.watch: self.sets,
            events.FleetSeen.watch: self.fleets,
            events.FleetAutoscalerSeen.watch: self.autoscalers,
            events.PodSeen.watch: self.pods,
            events.SystemPodSeen.watch: self.system_pods,
        }
        self._game_pods: dict[str, str] = {}  # by the server's UID
        self._specs = SharedSpecs()
        self._podless: set[str] = set()
        self._latest: Seen | None = None
        self._before: Seen | None = None
        self._departed: tuple[Metadata, str] | None = None

    def __getitem__(self, kind: type[_M]) -> _M:
        return self.models[kind]  # type: ignore[return-value]  # `cast` is a call, and this is a hot path

    def add(self, kind: type[Model]) -> None:
        if kind not in self.models:
            for needed in kind.consults:
                self.add(needed)
            self.models[kind] = kind(self)

    def before(self, event: _S) -> _S | None:
        """The version that the latest event followed. None for an object that is new, or any other event."""
        return self._before if event is self._latest else None  # type: ignore[return-value]

    def pod_of(self, server: GameServer) -> events.PodSeen | None:
        return self.pods.get(self._game_pods.get(server.metadata.uid, ""))

    def has_lost_its_pod(self, server: GameServer) -> bool:
        """Its Pod is gone, has ended or is being deleted."""
        if pod := self.pod_of(server):
            return pod.object.terminating or pod.object.finished
        return server.metadata.uid in self._podless

    def apply(self, event: Event) -> None:
        self.events += 1
        if self._departed:  # only now, since the checks needed its requests to judge its end
            self.intents.forget(*self._departed)
            self._departed = None
        if isinstance(event, Seen):
            self._see(event)
        elif isinstance(event, (Invoked, Completed)):
            self.intents.observe(event)
        elif not isinstance(event, events.SdkCall):
            self.coverage.observe(event)
            self.faults.observe(event)

    def _see(self, event: Seen) -> None:
        watch, metadata = event.watch, event.object.metadata
        if (present := self._by_watch.get(watch)) is None:
            return
        self.coverage.heard[watch] = event.time
        self._latest = event
        if event.change == "modified":
            self._before = present.get(metadata.uid)
            present[metadata.uid] = event
        else:
            self._before = keep_latest(present, metadata.uid, event)
            if event.gone:
                self._departed = metadata, type(event.object).__name__
        self._specs.share(event, self._before)
        if present is self.servers:
            self.server_versions += 1
            if self._departed:
                self._podless.discard(metadata.uid)
        elif isinstance(event, events.PodSeen):
            if event.change != "modified" and (server := server_uid(event.object)):
                self._note_game_pod(server, event)
        elif isinstance(event, events.SystemPodSeen):
            self.faults.observe(event)
            self.quiet.observe(event)

    def _note_game_pod(self, server: str, event: events.PodSeen) -> None:
        if not event.gone:
            self._game_pods[server] = event.object.metadata.uid
        elif self._game_pods.get(server) == event.object.metadata.uid:
            del self._game_pods[server]
            if server in self.servers:
                self._podless.add(server)


def _may_excuse(request: Invoked) -> bool:
    if request.action == "game":
        return request.request.get("do") in ("exit", "hang") or not STATE_ROUTES.keys().isdisjoint(
            routes_called(request)
        )
    return request.action in ("patch", "delete")
