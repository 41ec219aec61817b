"""A GameServer has one Pod in its life."""

from collections import Counter

from agonize.checks.base import Check
from agonize.history.events import Event, PodSeen
from agonize.history.objects import GAME_SERVER_LABEL
from agonize.model.pairs import Pair, Pairs
from agonize.model.pods import has_sidecar
from agonize.model.stamps import ServerTimes


class OnePodPerServer(Check):
    name = "one-pod-per-server"
    promise = "A GameServer has one Pod, which bears its name and is never replaced."
    observes = (PodSeen,)
    consults = (Pairs, ServerTimes)

    def __init__(self) -> None:
        # Judged at the end, since the server's watch may be late to show what excuses one.
        self._replacements: list[tuple[Pair, PodSeen, PodSeen]] = []

    def observe(self, event: Event) -> None:
        if not isinstance(event, PodSeen) or event.gone:
            return
        pod, pair = event.object, self.view[Pairs].latest
        if event.change == "added" and has_sidecar(pod) and (owner := pod.owner("GameServer")):
            self._judge_names(event, owner.name)
        elif pair and event is pair.running:
            self.judged()
        if pair and pair.server and pair.predecessor and event is pair.first_pod:
            self._see_successor(pair, pair.server.object.metadata.uid, pair.predecessor, event)

    def finish(self) -> None:
        excused: Counter[Pair] = Counter()
        for pair, first, second in self._replacements:
            # Each time that somebody sends a server back to Creating, that asks for a new Pod.
            if excused[pair] < pair.sent_back:
                excused[pair] += 1
                self.not_judged("somebody sent the server back to Creating")
            else:
                ref = second.object.ref
                self.violated(ref, f"GameServer {ref} was given a second Pod after its first had run.", first, second)

    def _see_successor(self, pair: Pair, server: str, first: PodSeen, second: PodSeen) -> None:
        # In saved output the server's whole life has been read, so the first Pod may have run before it started.
        started, created = self.view[ServerTimes].started(server), second.object.metadata.creation_timestamp
        if not self.coverage.untimed or started.is_before(created):
            self._replacements.append((pair, first, second))
        elif not (started.is_after(created) or pair.sent_back):
            ref = second.object.ref
            self.cannot_tell(
                f"GameServer {ref} got a second Pod, and the files do not show whether it was still Creating"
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
