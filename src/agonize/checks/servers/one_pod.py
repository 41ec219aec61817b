"""A GameServer has one Pod in its life."""

from dataclasses import dataclass

from agonize.checks.base import Check
from agonize.history.events import Event, GameServerSeen, PodSeen
from agonize.history.objects import GAME_SERVER_LABEL
from agonize.model.pods import has_sidecar
from agonize.model.stamps import ServerTimes
from agonize.model.states import BEFORE_THE_POD


@dataclass(slots=True)
class _Life:
    past_creating: bool = False
    sent_back: bool = False  # to Creating, by hand, which asks for a new Pod
    running_pod: PodSeen | None = None
    replaced: bool = False


class OnePodPerServer(Check):
    name = "one-pod-per-server"
    promise = "A GameServer has one Pod, which bears its name and is never replaced."
    observes = (GameServerSeen, PodSeen, *ServerTimes.EVENTS)

    def __init__(self) -> None:
        self._lives: dict[str, _Life] = {}
        self._saved_servers = ServerTimes()
        # Judged at the end, since the server's watch may be late to show what excuses one.
        self._replacements: list[tuple[_Life, PodSeen, PodSeen]] = []

    def observe(self, event: Event) -> None:
        self._saved_servers.observe(event)
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, PodSeen):
            self._see_pod(event)

    def finish(self) -> None:
        for life, first, second in self._replacements:
            if not life.sent_back:
                ref = second.object.ref
                self.violated(ref, f"GameServer {ref} was given a second Pod after its first had run.", first, second)

    def _see_server(self, event: GameServerSeen) -> None:
        uid = event.object.metadata.uid
        if event.gone and not self._saved_servers:
            self._lives.pop(uid, None)
            return
        life = self._lives.get(uid) or self._lives.setdefault(uid, _Life())
        if event.object.status.state not in BEFORE_THE_POD:
            life.past_creating = True
        elif life.past_creating:
            life.sent_back = True

    def _see_pod(self, event: PodSeen) -> None:
        pod = event.object
        owner = pod.owner("GameServer")
        if owner is None or event.gone:
            return
        if event.change == "added" and has_sidecar(pod):
            self._judge_names(event, owner.name)
        life = self._lives.get(owner.uid)
        if life is None or life.replaced or owner.name != pod.metadata.name:
            return
        if life.running_pod is None:
            # A Pod that is lost sooner may be made again by a controller that has yet to store Starting.
            if life.past_creating and pod.status.phase == "Running":
                life.running_pod = event
                self.judged()
        elif life.running_pod.object.metadata.uid != pod.metadata.uid:
            # In saved output the server's whole life has been read, so the first Pod may have run before it started.
            started, created = self._saved_servers.started(owner.uid), pod.metadata.creation_timestamp
            if not self._saved_servers or started.is_before(created):
                life.replaced = True
                self._replacements.append((life, life.running_pod, event))
            elif started.is_after(created):
                life.running_pod = event if pod.status.phase == "Running" else None
            elif not life.sent_back:
                life.replaced = True
                self.cannot_tell(
                    f"GameServer {pod.ref} got a second Pod, and the files do not show whether it was still Creating"
                )

    def _judge_names(self, event: PodSeen, server: str) -> None:
        self.judged()
        pod = event.object
        label = pod.metadata.labels.get(GAME_SERVER_LABEL)
        if pod.metadata.name != server:
            self.violated(pod.ref, f"Pod {pod.ref} does not bear the name of its GameServer, {server}.", event)
        elif label != server:
            found = "is missing" if label is None else f"is {label!r}"
            self.violated(pod.ref, f"The label {GAME_SERVER_LABEL} of Pod {pod.ref} {found}.", event)
