"""The frame for promises that Agones will, in time, bring a GameServer and its Pod into line."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from agonize.checks.base import Check
from agonize.history.events import Ended, Event, GameServerSeen, PodSeen, Settled, Synced, SystemPodSeen
from agonize.model.coverage import CUT_SHORT
from agonize.model.pods import server_uid
from agonize.model.quiet import PATIENCE, sidecar_free_since

_UNCLAIMED_KEPT = 100
_WATCHES = (GameServerSeen.watch, PodSeen.watch)


@dataclass(slots=True)
class Pair:
    """The last that was seen of a server and of its Pod. It is kept while either exists."""

    server: GameServerSeen | None = None
    pod: PodSeen | None = None
    reported: bool = False


class Lapse(NamedTuple):
    """What Agones has yet to put right."""

    ref: str
    text: str
    known_fault: str | None = None
    irreparable: bool = False  # the wait only rules out a watch that lags, so it counts even if the Pod then goes
    excuse: str = ""  # something that the history cannot rule out, and that would clear Agones


class LapseCheck(Check):
    """Awaits each lapse, and reports one that outlasts Agones's resync with nothing changing."""

    observes: ClassVar[tuple[type[Event], ...]] = (GameServerSeen, PodSeen, SystemPodSeen, Settled, Synced, Ended)
    # The clean-up after `Settled` puts the promise to the test, so the last word is said at `Ended`.
    judges_clean_up: ClassVar[bool] = False
    # The controller alone cannot keep the promise: it waits for the server's sidecar or kubelet.
    needs_the_node: ClassVar[bool] = False

    def __init__(self) -> None:
        self._pairs: dict[str, Pair] = {}
        self._unclaimed: dict[str, Pair] = {}  # Pods that came and went while their server's watch was behind
        self._servers_of_pods: dict[str, str] = {}
        self._tested = False
        self._concluded = False

    def lapse(self, pair: Pair) -> Lapse | None:
        raise NotImplementedError

    def tests_promise(self, pair: Pair) -> bool:
        """Whether this pair gives Agones something to do. It is asked after each change."""
        raise NotImplementedError

    def observe(self, event: Event) -> None:
        if isinstance(event, GameServerSeen):
            self._see_server(event)
        elif isinstance(event, PodSeen):
            self._see_pod(event)
        elif isinstance(event, Settled | Ended):
            self._take_stock(event)

    def awaited(self) -> list[str]:
        return [lapse.text for _, lapse in self._lapses()]

    def finish(self) -> None:
        for _, lapse in self._lapses():
            self._doubt(f"{lapse.text}, and {CUT_SHORT}")

    def _see_server(self, event: GameServerSeen) -> None:
        uid = event.object.metadata.uid
        pair = self._pairs.get(uid) or self._pairs.setdefault(uid, self._unclaimed.pop(uid, Pair()))
        deletion_begins = event.object.terminating and pair.server and not pair.server.object.terminating
        # Somebody who tires of waiting and deletes the server must not wipe out the evidence.
        if deletion_begins and not self._concluded and (lapse := self.lapse(pair)):
            self._report_if_overdue(pair, lapse, event)
        pair.server = event
        self._changed(uid, pair)

    def _see_pod(self, event: PodSeen) -> None:
        pod_uid = event.object.metadata.uid
        uid = server_uid(event.object)
        if uid is None:
            # A deletion that orphans its dependents takes the Pod from its server.
            if (uid := self._servers_of_pods.pop(pod_uid, None)) and (pair := self._pairs.get(uid)):
                pair.pod = None
                self._changed(uid, pair)
            return
        pair = self._pairs.get(uid) or self._pairs.setdefault(uid, Pair())
        if pair.server and pair.server.gone and (lapse := self.lapse(pair)) and lapse.irreparable:
            self._report_if_overdue(pair, lapse, event)
        if event.gone:
            self._servers_of_pods.pop(pod_uid, None)
            if pair.pod and pair.pod.object.metadata.uid != pod_uid:
                return  # a list names a successor before it says what has vanished
        else:
            self._servers_of_pods[pod_uid] = uid
        pair.pod = event
        self._changed(uid, pair)

    def _changed(self, uid: str, pair: Pair) -> None:
        if not self._tested:
            self._tested = self.tests_promise(pair)
        if (pair.server is None or pair.server.gone) and (pair.pod is None or pair.pod.gone):
            del self._pairs[uid]
            if pair.server is None:
                self._unclaimed[uid] = pair
                if len(self._unclaimed) > _UNCLAIMED_KEPT:
                    del self._unclaimed[next(iter(self._unclaimed))]

    def _lapses(self) -> list[tuple[Pair, Lapse]]:
        if self._concluded or not all(map(self.coverage.watched, _WATCHES)):
            return []
        return [(pair, lapse) for pair in self._pairs.values() if not pair.reported and (lapse := self.lapse(pair))]

    def _take_stock(self, now: Settled | Ended) -> None:
        last_word = isinstance(now, Ended) or not self.judges_clean_up
        if self._tested and not self._concluded and all(map(self.coverage.watched, _WATCHES)):
            self.judged()
        for pair, lapse in self._lapses():
            self._report_if_overdue(pair, lapse, now)
            if last_word and not pair.reported:
                reason = "Agones may yet act" if self._whole() else "a gap in a watch may hide the rest"
                self._doubt(f"{lapse.text}, but {reason}")
        self._concluded |= last_word

    def _report_if_overdue(self, pair: Pair, lapse: Lapse, now: Event) -> None:
        evidence = [event for event in (pair.server, pair.pod) if event]
        start = max(event.time for event in evidence)
        if pair.server and self.needs_the_node:
            start = max(start, sidecar_free_since(pair.server.object, self.faults))
        quiet = self.view.quiet.between(start, now.time)
        if quiet > PATIENCE and self._whole() and not pair.reported:
            pair.reported = True
            finding = f"{lapse.text}, and nothing has changed for {quiet:.0f} s"
            if lapse.excuse:
                self.cannot_tell(f"{finding}, but {lapse.excuse}")
            else:
                self.violated(lapse.ref, f"{finding}.", *evidence, now, known_fault=lapse.known_fault)

    def _whole(self) -> bool:
        return all(map(self.coverage.current, _WATCHES))

    def _doubt(self, reason: str) -> None:
        # An observer stops when it likes, so something is always under way.
        if not self.coverage.observed:
            self.cannot_tell(reason)
