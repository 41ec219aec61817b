"""A deleted GameServer leaves nothing behind."""

from agonize.checks.servers.eventual import EventualCheck, Lapse, Pair

# Servers made by old releases carry the second.
_FINALIZERS = frozenset({"agones.dev/controller", "agones.dev"})


class FinalizersReleased(EventualCheck):
    name = "finalizers-released"
    promise = "Agones deletes the Pod of a GameServer that is being deleted, and lets the server go once the Pod has."
    judges_clean_up = True

    def tests_promise(self, pair: Pair) -> bool:
        return _held(pair)

    def lapse(self, pair: Pair) -> Lapse | None:
        if pair.server is None or not _held(pair):
            return None
        ref = pair.server.object.ref
        if pair.pod is None or pair.pod.gone:
            return Lapse(ref, f"GameServer {ref} keeps Agones's finalizer although it has no Pod")
        # A Pod that is being deleted may use all of its grace period, however long.
        if pair.pod.object.terminating:
            return None
        return Lapse(ref, f"GameServer {ref} is being deleted while its Pod is not")


class NoOrphanedPods(EventualCheck):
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
