"""A deleted GameServer leaves nothing behind."""

from collections.abc import Iterator

from agonize.checks.eventual import Standing
from agonize.checks.servers.paired import PairCheck
from agonize.history.events import Event, GameServerSeen
from agonize.history.objects import GameServer
from agonize.model.pairs import WATCHES, Pair, Pairs

# Servers made by old releases carry the second.
_FINALIZERS = frozenset({"agones.dev/controller", "agones.dev"})


class FinalizersReleased(PairCheck):
    name = "finalizers-released"
    promise = (
        "Agones deletes the Pod of a GameServer that is being deleted, and lets the server go once the Pod has, "
        "not before."
    )
    observes = (GameServerSeen,)
    judges_clean_up = True

    def __init__(self) -> None:
        super().__init__()
        self._forced: set[Pair] = set()  # released by the harness, ahead of their Pods

    def observe(self, event: Event) -> None:
        if not (isinstance(event, GameServerSeen) and event.object.metadata.deletion_timestamp):
            return
        server, before = event.object, self.view.before(event)
        if not (event.gone or (before and _held(before.object) and not _held(server))):
            return
        pair = self.view[Pairs].latest
        if pair and self.view.intents.may_have_edited(server.metadata, "metadata", "finalizers"):
            self._forced = {each for each in (*self._forced, pair) if each.has_pod}
        if _held(server) or (before and _held(before.object)):
            self.kept()

    def standings(self) -> Iterator[Standing]:
        for pair in self.view[Pairs].present():
            if (entered := pair.entered) is None:
                continue
            causes = (entered, pair.turned) if pair.turned else (entered,)
            if entered.gone:
                if pair.has_pod:
                    yield self._released_early(pair, entered, causes)
            elif entered.object.terminating and pair.server and _held(pair.server.object):
                yield Standing(entered, _obstacle(pair, entered.object.ref), causes, WATCHES)

    def _released_early(self, pair: Pair, end: GameServerSeen, causes: tuple[Event, ...]) -> Standing:
        standing = Standing(end, f"GameServer {end.object.ref} is gone before its Pod", causes, WATCHES, "early")
        # The controller goes by its cache. Only a node in the status shows that the Pod had reached that.
        if not end.object.status.node_name:
            standing.skip = "the controller may not have seen the Pod yet"
        elif pair in self._forced:
            standing.skip = "the test edited the finalizers"
        elif self.coverage.observed:
            standing.excuse = "another client may have removed its finalizer"
        return standing


class NoOrphanedPods(PairCheck):
    name = "no-orphaned-pods"
    promise = "A game's Pod is deleted once its GameServer is gone."
    observes = WATCHES
    judges_clean_up = True

    def observe(self, event: Event) -> None:
        if isinstance(event, WATCHES) and event.change != "modified" and event.gone:
            pair = self.view[Pairs].latest
            if pair and pair.server and pair.pod and pair.server.gone and pair.pod.gone:
                self.kept()

    def standings(self) -> Iterator[Standing]:
        for pair in self.view[Pairs].present():
            if pair.turned and pair.has_pod and not pair.has_server:
                pod = pair.turned.object
                lapse = "" if pod.terminating else f"Pod {pod.ref} is not being deleted although its GameServer is gone"
                causes = (pair.turned, pair.entered) if pair.entered else (pair.turned,)
                yield Standing(pair.turned, lapse, causes, WATCHES)


def _held(server: GameServer) -> bool:
    return not _FINALIZERS.isdisjoint(server.metadata.finalizers)


def _obstacle(pair: Pair, ref: str) -> str:
    if pair.pod is None or pair.pod.gone:
        return f"GameServer {ref} keeps Agones's finalizer although it has no Pod"
    # A Pod that is being deleted may use all of its grace period, however long.
    return "" if pair.pod.object.terminating else f"GameServer {ref} is being deleted while its Pod is not"
