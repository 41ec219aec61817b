"""A set that shrinks chooses the servers that its scheduling and priorities name."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from agonize.checks.eventual import EventualCheck, Standing
from agonize.history.describe import title
from agonize.history.events import Event, GameServerSeen, GameServerSetSeen, PodSeen
from agonize.history.objects import ReplicaSpec
from agonize.model import states
from agonize.model.coverage import follows_directly
from agonize.model.fleets.controller import Controller
from agonize.model.fleets.endings import Endings
from agonize.model.fleets.families import Families, SetFamily
from agonize.model.fleets.nodes import SimulatedNodeLoads
from agonize.model.fleets.ranking import REMOVABLE, Ranking


@dataclass(slots=True)
class _Victim:
    before: GameServerSeen
    after: GameServerSeen
    horizon: float
    fullness: int  # the fewest servers that Agones can have counted on its node
    # A server that should have gone before it, and why.
    rival: GameServerSeen | None = None
    reason: str = ""

    def follows(self, other: GameServerSeen) -> bool:
        """Agones had seen that version. It shuts a server down by a compare-and-swap, on a cache of this same watch."""
        # It remembers a server that it has just created, however far behind the cache is.
        from_cache = self.before.change != "added" or self.before.object.status.state not in states.BEFORE_THE_POD
        return (from_cache and other.object.version < self.before.object.version) or other.time < self.horizon


class ScaleDownOrder(EventualCheck):
    """Servers are shut down side by side, so one that should have gone first gets time to go too."""

    name = "scale-down-order"
    promise = "A GameServerSet that shrinks removes its GameServers in the order of its scheduling and priorities."
    observes = (GameServerSeen,)
    consults = (Families, SimulatedNodeLoads, Endings, Controller)

    def __init__(self) -> None:
        super().__init__()
        self._victims: dict[SetFamily, list[_Victim]] = {}

    def observe(self, event: Event) -> None:
        if not isinstance(event, GameServerSeen) or event.object.status.state != "Shutdown":
            return
        before, family = self.view.before(event), self.view[Families].of(event.object)
        if not (before and family and before.object.live and before.object.status.state in REMOVABLE):
            return
        if self.coverage.untimed or not follows_directly(event) or not event.writer:
            self.not_judged("the history does not show who shut a server down, or when")
        elif event.writer not in states.CONTROLLER or (ending := self.view[Endings].of(event)).pod == "succeeded":
            return
        elif ending.pod:
            self.not_judged("a server's Pod may have been stopped first")
        else:
            horizon = self.view[Families].horizon(event.time)
            load = self.view[SimulatedNodeLoads].of(before.object.status.node_name)
            fullness = (
                load.servers + 1 if load and load.rose_at < horizon and before.object.status.state == "Ready" else 0
            )
            ending.kept = True
            self._victims.setdefault(family, []).append(_Victim(before, event, horizon, fullness))

    def standings(self) -> Iterator[Standing]:
        for family in list(self._victims):
            self._sift(family)
            if family.seen and family in self._victims:
                victim = self._victims[family][0]
                assert victim.rival
                gone, kept = (each.object.metadata.name for each in (victim.after, victim.rival))
                lapse = f"{title(family.seen)} removed {gone} and kept {kept}, which {victim.reason}"
                watches = GameServerSetSeen, GameServerSeen, PodSeen
                yield Standing(family.shrank or family.seen, lapse, (victim.rival, victim.after), watches)

    def _sift(self, family: SetFamily) -> None:
        """Keep the victims that still have a rival."""
        victims, left = self._victims.pop(family), []
        survivors: _Survivors | None = None
        for victim in victims:
            spec = self._spec_behind(victim, family)
            if spec is not None:
                if not (victim.rival and self.view.servers.get(victim.rival.object.metadata.uid) is victim.rival):
                    survivors = survivors or _Survivors(self, family, spec)
                    survivors.find_rival(victim)
                if victim.rival:
                    left.append(victim)
                    continue
            self.view[Endings].of(victim.after).kept = False
        if left:
            self._victims[family] = left

    def _spec_behind(self, victim: _Victim, family: SetFamily) -> ReplicaSpec | None:
        """None unless the set chose this server, and by a known order."""
        if family.removed_at is not None or self.view[Endings].of(victim.after).pod == "succeeded":
            return None
        specs = [each.object.spec for each in family.editions]
        if family.shrank is None or family.shrank.time < victim.horizon:
            self.not_judged("a server was shut down, and its set had not been seen to shrink")
        elif any((each.scheduling, each.priorities) != (specs[0].scheduling, specs[0].priorities) for each in specs):
            self.not_judged("a set's scheduling or priorities had just changed")
        elif self.view[Controller].upset(victim.horizon):
            self.not_judged("the controller was disturbed")
        else:
            return specs[0]
        return None


class _Survivors:
    """The servers that a set could have chosen instead, in the order in which they should go."""

    def __init__(self, check: ScaleDownOrder, family: SetFamily, spec: ReplicaSpec) -> None:
        self._check = check
        self._ranking = ranking = Ranking(spec, check.coverage.header)
        self._groups: dict[str, list[GameServerSeen]] = defaultdict(list)
        for each in sorted(check.view[Families].servers(family), key=lambda each: ranking.rank(each.object)):
            if each.object.live and each.object.status.state in REMOVABLE:
                self._groups[ranking.group(each.object)].append(each)

    def find_rival(self, victim: _Victim) -> None:
        uncertain = False
        for rival, reason in self._ahead_of(victim):
            if reason and victim.follows(rival):
                victim.rival, victim.reason = rival, reason
                return
            uncertain = True
        victim.rival, server, ranking = None, victim.before.object, self._ranking
        peers = self._groups.get(ranking.group(server))
        if uncertain:
            self._check.not_judged("Agones may have seen the other servers or nodes otherwise")
        elif self._groups.keys() - {ranking.group(server)} or (
            peers and ranking.rank(peers[-1].object) > ranking.rank(server)
        ):
            self._check.judged()

    def _ahead_of(self, victim: _Victim) -> Iterator[tuple[GameServerSeen, str]]:
        """Each server that may have been due first, with the reason if the order is certain."""
        ranking, server = self._ranking, victim.before.object
        own = ranking.group(server)
        for each in self._groups.get(own, ()):
            if ranking.rank(each.object) >= ranking.rank(server):
                break
            yield each, ranking.reason(each.object, server)
        if not own:
            return
        for node, servers in self._groups.items():
            load = self._check.view[SimulatedNodeLoads].of(node)
            if not node and server.status.state == "Ready":
                yield from ((each, "had no node") for each in servers)
            elif node != own and load and load.changed_at < victim.horizon and victim.fullness:
                if load.servers < victim.fullness:
                    reason = f"was on a node with {load.servers} Ready and Allocated servers, against {victim.fullness}"
                    yield from ((each, reason) for each in servers)
            elif node != own:
                yield servers[0], ""
