"""What became of the sets and Fleets above a server that was deleted."""

from agonize.checks.stamps import seconds
from agonize.history.events import FleetSeen, GameServerSeen, GameServerSetSeen, KubernetesEventSeen
from agonize.history.kubectl import GameServerPrinted
from agonize.history.objects import GameServer

# How much later than its effect another watch may show a cause.
_LAG_SECONDS = 1


class Owners:
    def __init__(self) -> None:
        self._fleet_of_set: dict[str, str] = {}  # empty for a set that has none
        self._removed_at: dict[str, float] = {}
        self._blank: dict[str, GameServerSetSeen] = {}  # sets of Fleets that have never reported a server
        # When a Fleet recorded that it deleted a set, by the Fleet's UID and the set's name.
        self._discarded: dict[tuple[str, str], str | None] = {}

    def observe(self, event: KubernetesEventSeen | GameServerSetSeen | FleetSeen) -> None:
        if isinstance(event, KubernetesEventSeen):
            note = event.object
            if note.reason == "DeletingGameServerSet":
                key = note.involved_object.uid, note.message.rpartition(" ")[2]
                self._discarded.setdefault(key, note.metadata.creation_timestamp)
            return
        if event.gone or event.object.terminating:
            self._removed_at.setdefault(event.object.metadata.uid, event.time)
        if isinstance(event, GameServerSetSeen):
            self._see_set(event)

    def _see_set(self, event: GameServerSetSeen) -> None:
        server_set, uid = event.object, event.object.metadata.uid
        if uid in self._blank or uid not in self._fleet_of_set:
            fleet = server_set.owner("Fleet")
            self._fleet_of_set[uid] = fleet.uid if fleet else ""
            if fleet and not server_set.status.replicas and not server_set.status.shutdown_replicas:
                self._blank[uid] = event
            else:
                self._blank.pop(uid, None)

    def fleet_uid(self, set_uid: str) -> str:
        return self._fleet_of_set.get(set_uid, "")

    def removed_by_a_user(self, deletion: GameServerSeen) -> bool:
        """The server went with its Fleet, or with a set that has none. Agones deletes neither."""
        owner = deletion.object.owner("GameServerSet")
        if owner is None or owner.uid not in self._fleet_of_set:
            return False
        removed_at = self._removed_at.get(self._fleet_of_set[owner.uid] or owner.uid)
        # Saved kubectl output has no times, so it does not tell which went first.
        return removed_at is not None and 0 < removed_at <= deletion.time + _LAG_SECONDS

    def taken_for_empty(self, server: GameServer) -> GameServerSetSeen | None:
        """The deletion of the server's set, if that never reported a server."""
        owner = server.owner("GameServerSet")
        last = self._blank.get(owner.uid) if owner else None
        return last if last is not None and last.gone else None

    def discarded_by_its_fleet(self, removal: GameServerSetSeen, deletion: GameServerSeen) -> bool:
        """The Fleet recorded that it deleted the set, and the server had not gone before that."""
        metadata = removal.object.metadata
        if (key := (self._fleet_of_set[metadata.uid], metadata.name)) not in self._discarded:
            return False
        if not isinstance(deletion, GameServerPrinted):
            return removal.time <= deletion.time + _LAG_SECONDS
        recorded, deleted = seconds(self._discarded[key]), seconds(deletion.object.metadata.deletion_timestamp)
        return recorded is not None and deleted is not None and recorded <= deleted + _LAG_SECONDS
