"""A deleted GameServer leaves nothing behind."""

from agonize.checks.servers.eventual import Lapse, LapseCheck, Pair
from agonize.history.events import Event, Invoked
from agonize.history.objects import GameServer
from agonize.model.intents import may_edit

# Servers made by old releases carry the second.
_FINALIZERS = frozenset({"agones.dev/controller", "agones.dev"})


class FinalizersReleased(LapseCheck):
    name = "finalizers-released"
    promise = (
        "Agones deletes the Pod of a GameServer that is being deleted, and lets the server go once the Pod has, "
        "not before."
    )
    observes = (*LapseCheck.observes, Invoked)
    judges_clean_up = True

    def __init__(self) -> None:
        super().__init__()
        self._forced: set[str] = set()  # servers whose finalizers the harness has edited

    def observe(self, event: Event) -> None:
        if not isinstance(event, Invoked):
            super().observe(event)
        elif event.action == "patch" and may_edit(event.request.get("patch"), "metadata", "finalizers"):
            self._forced.add(f"{event.target.namespace}/{event.target.name}")

    def tests_promise(self, pair: Pair) -> bool:
        return _held(pair)

    def lapse(self, pair: Pair) -> Lapse | None:
        if pair.server and pair.server.gone and pair.pod and not pair.pod.gone:
            return self._early_release(pair.server.object)
        if pair.server is None or not _held(pair):
            return None
        ref = pair.server.object.ref
        if pair.pod is None or pair.pod.gone:
            return Lapse(ref, f"GameServer {ref} keeps Agones's finalizer although it has no Pod")
        # A Pod that is being deleted may use all of its grace period, however long.
        if pair.pod.object.terminating:
            return None
        return Lapse(ref, f"GameServer {ref} is being deleted while its Pod is not")

    def _early_release(self, server: GameServer) -> Lapse | None:
        # The controller goes by its cache. Only a node in the status shows that the Pod had reached that.
        if not server.status.node_name or server.ref in self._forced:
            return None
        excuse = "another client may have removed its finalizer" if self.coverage.observed else ""
        return Lapse(server.ref, f"GameServer {server.ref} is gone before its Pod", irreparable=True, excuse=excuse)


class NoOrphanedPods(LapseCheck):
    name = "no-orphaned-pods"
    promise = "A game's Pod is deleted once its GameServer is gone."
    judges_clean_up = True

    def tests_promise(self, pair: Pair) -> bool:
        return pair.pod is not None and pair.server is not None and pair.server.gone

    def lapse(self, pair: Pair) -> Lapse | None:
        if pair.pod is None or pair.pod.gone or pair.pod.object.terminating:
            return None
        if pair.server is not None and not pair.server.gone:
            return None
        ref = pair.pod.object.ref
        return Lapse(ref, f"Pod {ref} is not being deleted although its GameServer is gone")


def _held(pair: Pair) -> bool:
    if pair.server is None or pair.server.gone:
        return False
    server = pair.server.object
    return server.terminating and not _FINALIZERS.isdisjoint(server.metadata.finalizers)
