"""Each GameServer with its Pod, for as long as either exists. Their two watches have no common order."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from agonize.history.events import Effect, Event, GameServerSeen, KubernetesEventSeen, PodSeen
from agonize.history.objects import Pod
from agonize.model.coverage import follows_directly, repeats
from agonize.model.intents import may_edit
from agonize.model.pods import is_disrupted, lacks_ports, server_uid
from agonize.model.states import AGONES, BEFORE_THE_POD
from agonize.model.view import Model, View

WATCHES = (GameServerSeen, PodSeen)
_UNCLAIMED_KEPT = 100


@dataclass(slots=True, eq=False)
class Pair:
    # The last version of each, even if it is gone.
    server: GameServerSeen | None = None
    pod: PodSeen | None = None
    # The last version that changed the server's state, or began or ended its deletion.
    entered: GameServerSeen | None = None
    # The last that changed the Pod's phase, node, addresses or want of ports, or began or ended its deletion.
    turned: PodSeen | None = None
    # The Pod's last version before its deletion began, which is the last to say anything of its health.
    intact: PodSeen | None = None
    first_pod: PodSeen | None = None  # the Pod's first version
    # Its first to run once the server was past Creating. One that is lost sooner may rightly be made again.
    running: PodSeen | None = None
    predecessor: PodSeen | None = None  # an earlier Pod's `running`
    # The version that the Pod was made from: the last in Creating. None if that is not certain.
    blueprint: GameServerSeen | None = None
    edited: bool = False  # its spec changed while it was Creating
    # The Pod was deleted by somebody else, and not for its server's deletion.
    pod_taken: bool = False
    lacked_ports: bool = False  # at any time
    warning: KubernetesEventSeen | None = None  # the last about the server
    sent_back: int = 0  # how often somebody put the server back before Starting
    hurried_at: float = -math.inf  # when a user last moved it on from Creating, or from before that

    @property
    def has_server(self) -> bool:
        return self.server is not None and not self.server.gone

    @property
    def has_pod(self) -> bool:
        return self.pod is not None and not self.pod.gone


class Pairs(Model):
    observes = (GameServerSeen, PodSeen, KubernetesEventSeen)

    def __init__(self, view: View) -> None:
        super().__init__(view)
        # The one that the latest server, Pod or Event is about, even if that was the last of it.
        self.latest: Pair | None = None
        self._pairs: dict[str, Pair] = {}  # by the server's UID
        self._unclaimed: dict[str, Pair] = {}  # what came and went while the other watch was behind

    def present(self) -> Iterable[Pair]:
        return self._pairs.values()

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, PodSeen):
            self._see_pod(event)
        elif isinstance(event, KubernetesEventSeen):
            self.latest = None
            if event.object.type == "Warning" and event.object.involved_object.kind == "GameServer":
                uid = event.object.involved_object.uid
                self.latest = pair = self._pair(uid)
                pair.warning = event
                self._drop_if_over(uid, pair)

    def _pair(self, uid: str) -> Pair:
        return self._pairs.get(uid) or self._pairs.setdefault(uid, self._unclaimed.pop(uid, Pair()))

    def _see_server(self, event: GameServerSeen) -> None:
        server = event.object
        self.latest = pair = self._pair(server.metadata.uid)
        before, pair.server = pair.server, event
        if before is None:
            pair.entered = event
        elif (old := before.object.status.state) != server.status.state:
            pair.entered = event
            pair.sent_back += server.status.state in BEFORE_THE_POD and old not in BEFORE_THE_POD
            if old in BEFORE_THE_POD and event.writer and event.writer not in AGONES:
                pair.hurried_at = event.time
            if old == "Creating" and follows_directly(event) and not (pair.edited or pair.sent_back):
                pair.blueprint = before
        elif before.object.metadata.deletion_timestamp != server.metadata.deletion_timestamp:
            pair.entered = event
        elif old == "Creating":
            pair.edited |= before.object.spec != server.spec
        if event.change != "modified" and event.gone:
            pair.entered = event
            self._drop_if_over(server.metadata.uid, pair)

    def _see_pod(self, event: PodSeen) -> None:
        pod, self.latest = event.object, None
        if (uid := server_uid(pod)) is None:
            self._disown(event)
            return
        pair = self._pair(uid)
        before, gone = pair.pod, event.gone
        if before and before.object.metadata.uid != pod.metadata.uid:
            if gone:
                return  # a list names a successor before it says what has vanished
            before, pair.predecessor, pair.running = None, pair.running, None
        self.latest = pair
        if not repeats(event, before):
            self._follow_pod(pair, before, event)
        if gone:
            self._drop_if_over(uid, pair)

    def _follow_pod(self, pair: Pair, before: PodSeen | None, event: PodSeen) -> None:
        pod, gone = event.object, event.gone
        pair.pod = event
        if before is None:
            pair.first_pod = event
        if pair.running is None and pod.status.phase == "Running" and pair.server:
            pair.running = None if pair.server.object.status.state in BEFORE_THE_POD else event
        if gone or before is None or _has_turned(before.object, pod):
            pair.turned = event
            pair.lacked_ports |= lacks_ports(pod)
        if not (gone or pod.terminating):
            pair.intact = event
        elif before is pair.intact or before is None:
            pair.pod_taken = self._was_taken(pair, pod)

    def _disown(self, event: PodSeen) -> None:
        """A deletion that orphans its dependents takes the Pod from its server."""
        before = self.view.before(event)
        if before and (uid := server_uid(before.object)) and (pair := self._pairs.get(uid)):
            pair.pod, pair.turned, pair.pod_taken = None, None, True
            self.latest = pair
            self._drop_if_over(uid, pair)

    def _was_taken(self, pair: Pair, pod: Pod) -> bool:
        if pair.server is None or not (pair.server.gone or pair.server.object.terminating) or is_disrupted(pod):
            return True
        # The Pod's watch may be behind, so the server's deletion is not proved to have come first.
        metadata = pod.metadata
        for request in self.view.intents.aimed_at("Pod", metadata.namespace, metadata.name, metadata.uid):
            if request.action == "delete" or may_edit(request.request.get("patch"), "metadata", "labels"):
                return True
        return any(
            each.hits_server(pair.server.object, "game", Effect.REMOVE, Effect.KILL) for each in self.view.faults
        )

    def _drop_if_over(self, uid: str, pair: Pair) -> None:
        # Saved kubectl output shows the whole life of every server before the first Pod.
        if not (pair.has_server or pair.has_pod or self.view.coverage.untimed):
            del self._pairs[uid]
            if pair.server is None or (pair.blueprint and pair.first_pod is None):
                self._unclaimed[uid] = pair
                if len(self._unclaimed) > _UNCLAIMED_KEPT:
                    del self._unclaimed[next(iter(self._unclaimed))]


def _has_turned(old: Pod, new: Pod) -> bool:
    return (
        old.status.phase != new.status.phase
        or old.spec.node_name != new.spec.node_name
        or old.terminating != new.terminating
        or old.status.host_ip != new.status.host_ip
        or old.status.pod_ips != new.status.pod_ips
        or (not new.spec.node_name and lacks_ports(old) != lacks_ports(new))
    )
