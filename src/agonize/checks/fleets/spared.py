"""Agones does not take away a server that is in use."""

from dataclasses import dataclass
from typing import Literal

from agonize.checks.base import Check
from agonize.checks.fleets.census import IN_USE, Owners
from agonize.history.events import (
    Completed,
    Effect,
    Event,
    FleetSeen,
    GameServerSeen,
    GameServerSetSeen,
    Invoked,
    KubernetesEventSeen,
    PodSeen,
    SdkCall,
    SdkLogEnded,
)
from agonize.history.objects import FLEET_LABEL, GameServer
from agonize.model import states
from agonize.model.coverage import CUT_SHORT, follows_directly
from agonize.model.intents import Intents, patched_state

_EXAMPLES = 3
_GAME_UNHEARD = "neither the writer nor a whole SDK log tells whether its game asked for that"

# "stopped" is deletion. A game may exit cleanly after that, but as its effect, not as its cause.
PodFate = Literal["running", "succeeded", "stopped", "hidden"]


@dataclass(slots=True)
class _Loss:
    """A server in use went away, and nothing has explained it yet."""

    how: Literal["deleted", "shut down", "lost in a gap"]
    before: GameServerSeen
    after: GameServerSeen
    # Requests that will explain it, unless they turn out to have failed.
    unanswered: set[str]

    @property
    def may_be_the_game(self) -> bool:
        """A known writer outweighs the SDK log, since a game may call Shutdown as it is being stopped."""
        return self.how == "lost in a gap" or (self.how == "shut down" and not self.after.writer)

    def __str__(self) -> str:
        state = (self.after if self.how == "deleted" else self.before).object.status.state
        return f"GameServer {self.after.object.ref} was {self.how} while {state}"


class AllocatedSpared(Check):
    name = "allocated-spared"
    promise = "An Allocated or Reserved GameServer is removed only by its game or by a user."
    observes = (
        GameServerSeen,
        GameServerSetSeen,
        FleetSeen,
        PodSeen,
        KubernetesEventSeen,
        Invoked,
        Completed,
        SdkCall,
        SdkLogEnded,
    )

    def __init__(self) -> None:
        self._intents = Intents(lambda request: request.action == "delete" or _ends_game(request))
        self._owners = Owners()
        self._hanging_on: dict[str, list[str]] = {}  # by operation, the losses that wait for its outcome
        # The rest go by the GameServer's UID.
        self._servers: dict[str, GameServerSeen] = {}
        self._losses: dict[str, _Loss] = {}
        self._pods: dict[str, PodFate] = {}
        self._stopped_at: dict[str, float] = {}
        self._called_shutdown: set[str] = set()
        self._log_is_whole: dict[str, bool] = {}

    def observe(self, event: Event) -> None:
        match event:
            case GameServerSeen():
                self._see_server(event)
            case PodSeen():
                self._see_pod(event)
            case KubernetesEventSeen() | GameServerSetSeen() | FleetSeen():
                self._owners.observe(event)
            case Invoked():
                self._intents.observe(event)
            case Completed():
                self._complete(event)
            case SdkCall() | SdkLogEnded():
                self._read_log(event)

    def finish(self) -> None:
        unattributed = []
        for uid, loss in self._losses.items():
            if loss.unanswered:
                continue
            if not self.coverage.observed:
                if reason := self._blind_spot(uid, loss):
                    (self.cannot_tell if reason == _GAME_UNHEARD else self.hidden_by_gap)(f"{loss}, and {reason}")
                else:
                    self._blame(loss)
            elif self._plainly_agones(uid, loss):
                self._blame(loss)
            elif loss.how == "shut down" or not self._owners.removed_by_a_user(loss.after):
                unattributed.append(loss)
        if unattributed:
            examples = "; ".join(map(str, unattributed[:_EXAMPLES]))
            more = f"; and {len(unattributed) - _EXAMPLES} more" if len(unattributed) > _EXAMPLES else ""
            self.cannot_tell(f"an observed history does not show who removed these servers: {examples}{more}")

    def _blame(self, loss: _Loss) -> None:
        server = loss.after.object
        if loss.how != "deleted":
            message = f"{loss}, though its game had neither asked for that nor exited."
            self.violated(server.ref, message, loss.before, loss.after)
        elif removal := self._owners.taken_for_empty(server):
            message = f"{loss}, along with its set, which had never reported a server and was removed as empty."
            self.violated(
                server.ref, message, loss.before, removal, loss.after, known_fault="rollout-deletes-allocated"
            )
        else:
            message = f"{loss}, though nobody asked to delete it, its set, its Fleet or its namespace."
            self.violated(server.ref, message, loss.before, loss.after)

    def _plainly_agones(self, uid: str, loss: _Loss) -> bool:
        """With no log of what users and games asked for, only Agones's own signature counts."""
        if loss.how == "deleted":
            removal = self._owners.taken_for_empty(loss.after.object)
            return removal is not None and self._owners.discarded_by_its_fleet(removal, loss.after)
        return not loss.may_be_the_game and (self._pods.get(uid) == "stopped" or not self._blind_spot(uid, loss))

    def _see_server(self, after: GameServerSeen) -> None:
        uid = after.object.metadata.uid
        before = self._servers.get(uid)
        self._servers[uid] = after
        if after.object.status.state in IN_USE:
            self.judged()
        if before is not None and (after.gone or not after.object.live) and before.object.live:
            self._suspect(before, after)
        if after.gone:
            del self._servers[uid]
            self._stopped_at.pop(uid, None)
            self._intents.forget(after.object.metadata)
            self._tidy(uid)

    def _suspect(self, before: GameServerSeen, after: GameServerSeen) -> None:
        state, in_use = after.object.status.state, before.object.status.state in IN_USE
        if after.change == "vanished":
            loss = _Loss("lost in a gap", before, after, set()) if in_use else None
        elif state in IN_USE:
            # Deletion freezes the state, so this holds even after a gap.
            loss = _Loss("deleted", before, after, set())
        elif in_use and state == "Shutdown" and _may_be_agones(after.writer):
            loss = _Loss("shut down" if follows_directly(after) else "lost in a gap", before, after, set())
        else:
            loss = None
        if loss is None or (loss.how != "deleted" and self._struck(before.object, after.time)):
            return
        requests = self._requests_behind(loss)
        if all(map(self._intents.unanswered, requests)):
            uid = after.object.metadata.uid
            self._losses[uid] = loss
            for request in requests:
                loss.unanswered.add(request.operation)
                self._hanging_on.setdefault(request.operation, []).append(uid)
            self._review(uid)

    def _struck(self, server: GameServer, now: float) -> bool:
        """A fault took its game. The Pod may then succeed while it terminates, for which Agones shuts it down."""
        # A controller that was down acts long after the Pod began to stop.
        moments = now, self._stopped_at.get(server.metadata.uid, now)
        return any(
            fault.hits_server(server, "game", Effect.KILL, Effect.REMOVE)
            for moment in moments
            for fault in self.faults.during(moment, moment)
        )

    def _requests_behind(self, loss: _Loss) -> list[Invoked]:
        server = loss.before.object
        requests = self._intents.aimed_at_server(server.metadata)
        if loss.how == "shut down":
            return [request for request in requests if request.action != "delete"]
        if loss.how == "deleted":
            requests = [request for request in requests if request.action == "delete"]
        return requests + self._deletions_of_owners(server)

    def _deletions_of_owners(self, server: GameServer) -> list[Invoked]:
        namespace = server.metadata.namespace
        requests = self._intents.aimed_at("Namespace", namespace, namespace)
        if owner := server.owner("GameServerSet"):
            fleet, fleet_uid = server.metadata.labels.get(FLEET_LABEL, ""), self._owners.fleet_uid(owner.uid)
            requests += self._intents.aimed_at("GameServerSet", namespace, owner.name, owner.uid)
            requests += self._intents.aimed_at("Fleet", namespace, fleet, fleet_uid)
        return requests

    def _complete(self, reply: Completed) -> None:
        self._intents.observe(reply)
        for uid in self._hanging_on.pop(reply.operation, ()):
            if reply.outcome != "failed":
                self._acquit(uid)
            elif loss := self._losses.get(uid):
                loss.unanswered.discard(reply.operation)

    def _see_pod(self, event: PodSeen) -> None:
        pod = event.object
        owner = pod.owner("GameServer")
        if owner is None:
            return
        if self._pods.get(owner.uid, "running") == "running":
            if pod.terminating or event.gone:
                self._pods[owner.uid] = "stopped" if follows_directly(event) else "hidden"
                if owner.uid in self._servers:
                    self._stopped_at[owner.uid] = event.time
            elif pod.status.phase == "Succeeded":
                self._pods[owner.uid] = "succeeded"
                self._review(owner.uid)
            else:
                self._pods[owner.uid] = "running"
        # Saved kubectl output, which has no times, may show every Pod before any server.
        if event.gone and event.time and self._pods.get(owner.uid) == "stopped" and not self._followed(owner.uid):
            del self._pods[owner.uid]

    def _read_log(self, event: SdkCall | SdkLogEnded) -> None:
        uid = event.server.uid
        if isinstance(event, SdkLogEnded):
            self._log_is_whole[uid] = event.whole and self._log_is_whole.get(uid, True)
        elif event.path == "/shutdown":
            self._called_shutdown.add(uid)
            self._review(uid)

    def _review(self, uid: str) -> None:
        loss = self._losses.get(uid)
        if loss is None or loss.how == "deleted":
            return
        if self._pods.get(uid) == "succeeded" or (loss.may_be_the_game and uid in self._called_shutdown):
            self._acquit(uid)

    def _acquit(self, uid: str) -> None:
        self._losses.pop(uid, None)
        self._tidy(uid)

    def _followed(self, uid: str) -> bool:
        return uid in self._servers or uid in self._losses

    def _tidy(self, uid: str) -> None:
        if not self._followed(uid):
            self._pods.pop(uid, None)
            self._called_shutdown.discard(uid)
            self._log_is_whole.pop(uid, None)

    def _blind_spot(self, uid: str, loss: _Loss) -> str | None:
        if loss.how == "lost in a gap":
            return "nothing shows why"
        if not self.coverage.ended:
            return CUT_SHORT
        if loss.how == "deleted":
            return None
        if loss.may_be_the_game and not self._log_is_whole.get(uid):
            return _GAME_UNHEARD
        fate = self._pods.get(uid)
        seen_to_the_end = fate == "stopped" or (fate == "running" and self.coverage.current(PodSeen.watch))
        if not seen_to_the_end and not self.coverage.unbroken(PodSeen.watch):
            return "a gap in the watch of Pods hides whether its game had exited"
        return None


def _may_be_agones(writer: str) -> bool:
    """The sidecar speaks for the game, and other clients for a user."""
    return not writer or writer in states.AGONES - states.SIDECAR


def _ends_game(request: Invoked) -> bool:
    match request.action, request.request:
        case "game", {"do": "sdk", "path": "/shutdown"}:
            return True
        case "game", {"do": "exit"}:
            return not request.request.get("code")
    return patched_state(request) == "Shutdown"
