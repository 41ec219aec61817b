"""The latest picture that the watches give, which scenarios read and wait on."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Generic, TypeVar, cast

import msgspec

from agonize.cluster.kube import Json
from agonize.history import events, objects

View = TypeVar("View", bound=objects.Object)


@dataclass(slots=True)
class Tracked(Generic[View]):
    """One object. Whoever holds this goes on seeing its latest version, and its last once it is gone."""

    view: View
    encoded: bytes  # as dicts, thousands of manifests would take ten times the memory
    gone: bool = False
    writer: str = ""  # of a GameServer, who last changed its state
    states: list[str] = field(default_factory=list)  # of a GameServer, each that it has entered
    # Of a GameServer: each allocation stored on it, and where in `states` that left it.
    allocations: dict[str, int] = field(default_factory=dict)

    @property
    def manifest(self) -> Json:
        """A copy, unredacted, so never for a history or a report."""
        return msgspec.json.decode(self.encoded, type=Json)


class World:
    def __init__(self) -> None:
        self._by_watch: defaultdict[str, dict[str, Tracked[objects.Object]]] = defaultdict(dict)
        self._pods_by_server: dict[str, Tracked[objects.Object]] = {}
        self._by_fleet: defaultdict[str | None, dict[str, Tracked[objects.Object]]] = defaultdict(dict)
        # The UIDs of the servers whose games have called the SDK.
        self.started_games: set[str] = set()
        # For each of them, when the last call that its sidecar answered was recorded.
        self.sdk_answered: dict[str, float] = {}

    def apply(self, event: events.Event, manifest: bytes) -> None:
        if isinstance(event, events.Seen):
            self._track(event, manifest)
        elif isinstance(event, events.SdkCall):
            self.started_games.add(event.server.uid)
            if event.status:
                self.sdk_answered[event.server.uid] = event.time

    def _track(self, seen: events.Seen, encoded: bytes) -> None:
        view, known = seen.object, self._by_watch[seen.watch]
        tracked = known.get(view.metadata.uid) or known.setdefault(view.metadata.uid, Tracked(view, encoded))
        before, tracked.view, tracked.encoded, tracked.gone = tracked.view, view, encoded, seen.gone
        if isinstance(seen, events.PodSeen) and (owner := view.owner("GameServer")):
            self._pods_by_server.setdefault(owner.uid, tracked)
        if isinstance(seen, events.GameServerSeen):
            view, tracked.writer = seen.object, seen.writer
            self._by_fleet[before.metadata.labels.get(objects.FLEET_LABEL)].pop(view.metadata.uid, None)
            if not seen.gone:
                self._by_fleet[view.metadata.labels.get(objects.FLEET_LABEL)][view.metadata.uid] = tracked
            if tracked.states[-1:] != [view.status.state]:
                tracked.states.append(view.status.state)
            if operation := view.operation:
                tracked.allocations.setdefault(operation, len(tracked.states) - 1)

    def forget(self, seen: events.Seen) -> None:
        known = self._by_watch[seen.watch]
        if (tracked := known.get(seen.object.metadata.uid)) and tracked.gone:
            del known[seen.object.metadata.uid]
            if (owner := seen.object.owner("GameServer")) and self._pods_by_server.get(owner.uid) is tracked:
                del self._pods_by_server[owner.uid]

    def of_watch(self, watch: str) -> dict[str, Tracked[objects.Object]]:
        """By UID, those that are gone included."""
        return self._by_watch[watch]

    def present(self, watch: str, kind: type[View]) -> list[Tracked[View]]:
        return cast("list[Tracked[View]]", [each for each in self._by_watch[watch].values() if not each.gone])

    def servers(self) -> list[Tracked[objects.GameServer]]:
        return self.present(events.GameServerSeen.watch, objects.GameServer)

    def servers_of(self, fleet: str) -> list[Tracked[objects.GameServer]]:
        return cast("list[Tracked[objects.GameServer]]", list(self._by_fleet[fleet].values()))

    def server(self, uid: str) -> Tracked[objects.GameServer]:
        return cast("Tracked[objects.GameServer]", self._by_watch[events.GameServerSeen.watch][uid])

    def sets(self) -> list[Tracked[objects.GameServerSet]]:
        return self.present(events.GameServerSetSeen.watch, objects.GameServerSet)

    def pods(self) -> list[Tracked[objects.Pod]]:
        return self.present(events.PodSeen.watch, objects.Pod)

    def pod_of(self, server: objects.GameServer) -> objects.Pod | None:
        """Its Pod, or the last that was seen of it."""
        pod = self._pods_by_server.get(server.metadata.uid)
        return cast(objects.Pod, pod.view) if pod else None

    def events_about(self, name: str, reason: str | None = None) -> list[objects.KubernetesEvent]:
        """The Events about objects of this name, such as a GameServer and its Pod."""
        found = (each.view for each in self.present(events.KubernetesEventSeen.watch, objects.KubernetesEvent))
        return [each for each in found if each.involved_object.name == name and reason in (None, each.reason)]

    def warnings(self, name: str) -> list[objects.KubernetesEvent]:
        return [each for each in self.events_about(name) if each.type == "Warning"]
