"""Agones does not take away a server that is in use."""

from dataclasses import dataclass
from typing import Literal

from agonize.checks.base import Check
from agonize.checks.fleets.marks import LostWithSet
from agonize.history.events import Completed, Effect, Event, GameServerSeen, Invoked, KubernetesEventSeen, PodSeen
from agonize.history.kubectl import GameServerPrinted
from agonize.history.objects import FLEET_LABEL
from agonize.model import states
from agonize.model.coverage import CUT_SHORT, follows_directly
from agonize.model.fleets.endings import Ending, Endings
from agonize.model.fleets.families import IN_USE, Families, SetFamily
from agonize.model.fleets.lag import WORST_SKEW
from agonize.model.fleets.quotas import Quotas
from agonize.model.intents import patched_state, routes_called
from agonize.model.stamps import seconds
from agonize.model.strategy import is_current

_EXAMPLES = 3
_FEW = 64
_GAME_UNHEARD = "neither the writer nor a whole SDK log tells whether its game asked for that"
# How much later than a server's deletion its owner's may be seen or stamped.
_LAG_SECONDS = 1

_How = Literal["deleted", "shut down", "lost in a gap"]


@dataclass(slots=True)
class _Loss:
    """A server in use went away, and nothing has explained it yet."""

    how: _How
    before: GameServerSeen
    after: GameServerSeen
    family: SetFamily | None
    ending: Ending
    # Requests that will explain it, unless they turn out to have failed.
    unanswered: set[str]
    under_quota: bool
    was_outdated: bool  # its set, then. The Fleet may yet go back to that template

    @property
    def may_be_the_game(self) -> bool:
        """A known writer outweighs the SDK log, since a game may call Shutdown as it is being stopped."""
        return self.how == "lost in a gap" or (self.how == "shut down" and not self.after.writer)

    @property
    def explained_by_its_game(self) -> bool:
        called = self.may_be_the_game and self.ending.called_shutdown
        return self.how != "deleted" and (called or self.ending.pod == "succeeded")

    def __str__(self) -> str:
        state = (self.after if self.how == "deleted" else self.before).object.status.state
        return f"GameServer {self.after.object.ref} was {self.how} while {state}"


class AllocatedSpared(Check):
    name = "allocated-spared"
    promise = "An Allocated or Reserved GameServer is removed only by its game or by a user."
    observes = (GameServerSeen, KubernetesEventSeen, Completed)
    consults = (Families, Endings, Quotas)

    def __init__(self) -> None:
        self._losses: dict[str, _Loss] = {}  # by the GameServer's UID
        self._hanging_on: dict[str, list[str]] = {}  # by operation, the losses that wait for its outcome
        # When a Fleet recorded that it deleted a set that had reported no server, by the set's UID.
        self._discarded: dict[str, str | None] = {}
        self._review_at = _FEW
        self._doomed: set[str] = set()  # brought back from Shutdown by a user, when their deletion may be under way

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, Completed):
            if self._hanging_on:
                self._complete(event)
        elif isinstance(event, KubernetesEventSeen) and event.object.reason == "DeletingGameServerSet":
            self._see_discarding(event)

    def finish(self) -> None:
        unattributed = []
        for loss in self._losses.values():
            if loss.unanswered or loss.explained_by_its_game:
                continue
            if not self.coverage.observed:
                if reason := self._blind_spot(loss):
                    (self.cannot_tell if reason == _GAME_UNHEARD else self.cannot_see)(f"{loss}, and {reason}")
                else:
                    self._blame(loss)
            elif self._plainly_agones(loss):
                self._blame(loss)
            elif loss.how == "shut down" or not _went_with_a_users_object(loss):
                unattributed.append(loss)
        if unattributed:
            examples = "; ".join(map(str, unattributed[:_EXAMPLES]))
            more = f"; and {len(unattributed) - _EXAMPLES} more" if len(unattributed) > _EXAMPLES else ""
            self.cannot_tell(f"an observed history does not show who removed these servers: {examples}{more}")

    def _blame(self, loss: _Loss) -> None:
        ref, family = loss.after.object.ref, loss.family
        if loss.how != "deleted":
            self.violated(
                ref, f"{loss}, though its game had neither asked for that nor exited.", loss.before, loss.after
            )
        elif family and family.seen and family.seen.gone and family.fleet:
            # Saved kubectl output may lack the Fleet.
            outdated = not family.fleet.editions or loss.was_outdated or _is_outdated(family)
            ever_full, gone = family.most_servers >= family.most_asked, family.seen.time
            ages = gone - family.first_seen, gone - family.first_reported
            facts = LostWithSet(family.ever_reported, ever_full, loss.under_quota, outdated, *ages)
            why = "nobody asked to delete" if family.ever_reported else "had never reported a server"
            self.violated(
                ref, f"{loss}, along with its set, which {why}.", loss.before, family.seen, loss.after, facts=facts
            )
        else:
            message = f"{loss}, though nobody asked to delete it, its set, its Fleet or its namespace."
            self.violated(ref, message, loss.before, loss.after)

    def _plainly_agones(self, loss: _Loss) -> bool:
        """With no log of what users and games asked for, only Agones's own signature counts."""
        if loss.how != "deleted":
            return not loss.may_be_the_game and (loss.ending.pod == "stopped" or not self._blind_spot(loss))
        removal = loss.family and loss.family.seen
        if not (removal and removal.gone and removal.object.metadata.uid in self._discarded):
            return False
        # The Fleet deleted the set, and the server had not gone before that.
        if not isinstance(loss.after, GameServerPrinted):
            return removal.time <= loss.after.time + _LAG_SECONDS
        recorded = seconds(self._discarded[removal.object.metadata.uid])
        deleted = seconds(loss.after.object.metadata.deletion_timestamp)
        return recorded is not None and deleted is not None and recorded <= deleted + _LAG_SECONDS

    def _see_discarding(self, event: KubernetesEventSeen) -> None:
        note = event.object
        for family in self.view[Families].by_set.values() if self.coverage.observed else ():
            if family.seen and family.fleet and not family.ever_reported:
                named = family.fleet.uid, family.seen.object.metadata.name
                if named == (note.involved_object.uid, note.message.rpartition(" ")[2]):
                    self._discarded.setdefault(family.uid, note.metadata.creation_timestamp)

    def _see_server(self, after: GameServerSeen) -> None:
        before, state = self.view.before(after), after.object.status.state
        if state in IN_USE and (before is None or before.object.status.state not in IN_USE):
            self.judged()
        if before and before.object.status.state == "Shutdown" and states.is_revival(before, after):
            self._doomed.add(after.object.metadata.uid)
        is_doomed = after.object.metadata.uid in self._doomed
        if after.gone:
            self._doomed.discard(after.object.metadata.uid)
        if before is None or not (after.gone or not after.object.live) or not before.object.live:
            return
        in_use = before.object.status.state in IN_USE
        if after.change == "vanished":
            if in_use:
                self._suspect("lost in a gap", before, after)
        elif state in IN_USE and is_doomed:
            self.not_judged("a user brought the server back after it had been shut down")
        elif state in IN_USE:
            # Deletion freezes the state, so this holds even after a gap.
            self._suspect("deleted", before, after)
        elif in_use and state == "Shutdown" and _may_be_agones(after.writer):
            self._suspect("shut down" if follows_directly(after) else "lost in a gap", before, after)

    def _suspect(self, how: _How, before: GameServerSeen, after: GameServerSeen) -> None:
        metadata, quotas = before.object.metadata, self.view[Quotas]
        family, ending = self.view[Families].of(before.object), self.view[Endings].of(after)
        eased_lately = quotas.eased_at(metadata.namespace, "servers") >= after.time - WORST_SKEW
        under_quota = eased_lately or quotas.used_up(metadata.namespace, "servers")
        loss = _Loss(how, before, after, family, ending, set(), under_quota, _is_outdated(family))
        requests = self._requests_behind(loss)
        if loss.explained_by_its_game or self._struck(loss) or not all(map(self.view.intents.unanswered, requests)):
            return
        self._losses[metadata.uid], ending.kept = loss, True
        for request in requests:
            loss.unanswered.add(request.operation)
            self._hanging_on.setdefault(request.operation, []).append(metadata.uid)
        if len(self._losses) >= self._review_at:
            for uid in [uid for uid, each in self._losses.items() if each.explained_by_its_game]:
                self._acquit(uid)
            self._review_at = max(_FEW, 2 * len(self._losses))

    def _struck(self, loss: _Loss) -> bool:
        """A fault took its game. The Pod may then succeed while it terminates, for which Agones shuts it down."""
        # A controller that was down acts long after the Pod began to stop.
        moments = loss.after.time, loss.ending.stopped_at or loss.after.time
        return loss.how != "deleted" and any(
            fault.hits_server(loss.before.object, "game", Effect.KILL, Effect.REMOVE)
            for moment in moments
            for fault in self.faults.during(moment, moment)
        )

    def _requests_behind(self, loss: _Loss) -> list[Invoked]:
        server, intents = loss.before.object, self.view.intents
        namespace, own = server.metadata.namespace, intents.aimed_at_server(server.metadata)
        endings = [] if loss.how == "deleted" else [each for each in own if _ends_game(each)]
        if loss.how == "shut down":
            return endings
        requests = own + intents.aimed_at("Namespace", namespace, namespace)
        if owner := server.owner("GameServerSet"):
            fleet_uid = loss.family.fleet.uid if loss.family and loss.family.fleet else ""
            requests += intents.aimed_at("GameServerSet", namespace, owner.name, owner.uid)
            requests += intents.aimed_at("Fleet", namespace, server.metadata.labels.get(FLEET_LABEL, ""), fleet_uid)
        return endings + [each for each in requests if each.action == "delete"]

    def _complete(self, reply: Completed) -> None:
        for uid in self._hanging_on.pop(reply.operation, ()):
            if reply.outcome != "failed":
                self._acquit(uid)
            elif loss := self._losses.get(uid):
                loss.unanswered.discard(reply.operation)

    def _acquit(self, uid: str) -> None:
        if loss := self._losses.pop(uid, None):
            loss.ending.kept = False

    def _blind_spot(self, loss: _Loss) -> str | None:
        if loss.how == "lost in a gap":
            return "nothing shows why"
        if not self.coverage.ended:
            return CUT_SHORT
        if loss.how == "deleted":
            return None
        if loss.may_be_the_game and not loss.ending.log_is_whole:
            return _GAME_UNHEARD
        runs_on = not loss.ending.pod and self.view.pod_of(loss.after.object) and self.coverage.current(PodSeen.watch)
        if not (loss.ending.pod == "stopped" or runs_on or self.coverage.unbroken(PodSeen.watch)):
            return "a gap in the watch of Pods hides whether its game had exited"
        return None


def _is_outdated(family: SetFamily | None) -> bool:
    if not (family and family.seen and family.fleet):
        return False
    return not all(is_current(family.seen.object, each.object) for each in family.fleet.editions)


def _went_with_a_users_object(loss: _Loss) -> bool:
    """With its Fleet, or with a set that has none. Agones deletes neither."""
    removed_at = (loss.family.fleet or loss.family).removed_at if loss.family else None
    # Saved kubectl output has no times, so it does not tell which went first.
    return removed_at is not None and 0 < removed_at <= loss.after.time + _LAG_SECONDS


def _may_be_agones(writer: str) -> bool:
    """The sidecar speaks for the game, and other clients for a user."""
    return not writer or writer in states.AGONES - states.SIDECAR


def _ends_game(request: Invoked) -> bool:
    match request.action, request.request:
        case "game", {"do": "sdk" | "calls"}:
            return "/shutdown" in routes_called(request)
        case "game", {"do": "exit"}:
            return not request.request.get("code")
    return patched_state(request) == "Shutdown"
