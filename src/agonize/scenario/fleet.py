"""A Fleet, as a scenario holds it."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Self, Unpack

from agonize.cluster.kube import FLEETS, GAME_SERVER_SETS
from agonize.history import objects
from agonize.history.describe import hopeless
from agonize.model.fleets.families import IN_USE
from agonize.model.strategy import is_current, keeps_surge, kept_surge, surged_sizes
from agonize.record.world import Tracked
from agonize.scenario.handle import Handle
from agonize.scenario.server import GameServer, account_of, require_state
from agonize.scenario.template import ServerOptions, Templates, replacing, revision_of
from agonize.scenario.workspace import Workspace

__tracebackhide__ = True

_AT_REST = ("Ready", *IN_USE)


def _by_name(servers: Iterable[Tracked[objects.GameServer]]) -> list[Tracked[objects.GameServer]]:
    return sorted(servers, key=lambda each: each.view.metadata.name)


class GameServerSet(Handle[objects.GameServerSet]):
    _resource = GAME_SERVER_SETS


class Fleet(Handle[objects.Fleet]):
    _resource = FLEETS

    def __init__(self, workspace: Workspace, tracked: Tracked[objects.Fleet], templates: Templates | None) -> None:
        """One that comes from a manifest has no `templates`."""
        super().__init__(workspace, tracked)
        self._templates = templates

    def servers(self, state: str | None = None) -> list[GameServer]:
        """Its servers by name, without those that are shut down or being deleted."""
        if state:
            require_state(state)
        with self._workspace.recorder.changed:
            return [
                GameServer(self._workspace, each)
                for each in _by_name(self._members())
                if each.view.live and state in (None, each.view.status.state)
            ]

    def pick(self, place: float = 0, timeout: float | None = None) -> GameServer:
        """One of its Ready and Allocated servers, once it has any. `place` runs through their names from 0 to 1."""

        def in_service() -> list[GameServer]:
            return [each for each in self.servers() if each.state in ("Ready", "Allocated")]

        with self._workspace.recorder.changed:
            self._wait("to have a server to pick", lambda: None if in_service() else "none is in service", timeout)
            servers = in_service()
            return servers[min(int(place * len(servers)), len(servers) - 1)]

    def sets(self) -> list[GameServerSet]:
        """Its GameServerSets by name."""
        with self._workspace.recorder.changed:
            return [GameServerSet(self._workspace, each) for each in self._tracked_sets()]

    def read_scale(self) -> dict[str, Any]:
        """Its scale subresource, as a HorizontalPodAutoscaler would read it."""
        return self._workspace.kube.get(FLEETS.path(self._workspace.namespace, self.name, "scale"))

    def scale(self, replicas: int, *, subresource: bool = False) -> Self:
        """Patch the Fleet, or else its scale subresource, as `kubectl scale` does."""
        self._workspace.patch(FLEETS, self._tracked.view, {"spec": {"replicas": replicas}}, "scale" * subresource)
        return self

    def roll_out(self, **changes: Unpack[ServerOptions]) -> Self:
        """Change the template. Options that are not given stay as they were."""
        if self._templates is None:
            raise ValueError("This Fleet comes from a manifest. Change it with patch(), or use rehearsal.rollout().")
        old, new = self._templates.current(), self._templates.change(changes)
        if new == old:
            raise ValueError("roll_out() changed nothing in the template. Try labels={'version': '2'}.")
        self._workspace.patch(FLEETS, self._tracked.view, {"spec": {"template": replacing(old, new)}})
        return self

    def ready(self, timeout: float | None = None) -> Self:
        """Wait until it has as many servers as it should, all of them started, and its status says so."""
        return self._wait("to be ready", self._unready, timeout)

    def settled(self, timeout: float | None = None) -> Self:
        """Wait until it is ready, what it shut down is gone, and only servers in use have an old template."""
        return self._wait("to settle", lambda: self._unready() or self._unsettled(), timeout)

    def has(
        self, count: int, state: str, *, labels: dict[str, str] | None = None, timeout: float | None = None
    ) -> list[GameServer]:
        """Wait until just that many of its servers are in this state, with these labels, and return them."""

        def matching() -> list[GameServer]:
            return [each for each in self.servers(state) if not labels or labels.items() <= each.labels.items()]

        def obstacle() -> str | None:
            return None if len(matching()) == count else f"it has {len(matching())}"

        with self._workspace.recorder.changed:
            self._wait(f"to have {count} {state} servers{f' with {labels}' if labels else ''}", obstacle, timeout)
            return matching()

    def reaches(self, count: int, timeout: float | None = None) -> Self:
        """Wait until the number of its started servers has come to this one, or gone past it."""

        def started() -> int:
            return sum(each.view.live and each.view.status.state in _AT_REST for each in self._members())

        rising = self._workspace.read(started) < count

        def obstacle() -> str | None:
            return None if started() == count or (started() > count) == rising else f"it has {started()}"

        return self._wait(f"to reach {count} started servers", obstacle, timeout)

    def _wait(self, wanted: str, obstacle: Callable[[], str | None], timeout: float | None) -> Self:
        return self._await(wanted, lambda: not obstacle(), timeout, self._hopeless, seen=obstacle)

    def _members(self) -> list[Tracked[objects.GameServer]]:
        return self._workspace.world.servers_of(self.name)

    def _tracked_sets(self) -> list[Tracked[objects.GameServerSet]]:
        sets = self._workspace.world.sets()
        own = [each for each in sets if each.view.metadata.labels.get(objects.FLEET_LABEL) == self.name]
        return sorted(own, key=lambda each: each.view.metadata.name)

    def _sets(self) -> list[objects.GameServerSet]:
        return [each.view for each in self._tracked_sets()]

    def _current_sets(self) -> dict[str, objects.GameServerSet]:
        revision = revision_of(self._tracked.view.spec.template)
        return {each.metadata.uid: each for each in self._sets() if revision_of(each.spec.template) == revision}

    def _sizes(self, in_use: int) -> range:
        """The numbers of servers that it may have at rest."""
        fleet = self._tracked.view
        if not keeps_surge(self._workspace.gates):
            wanted = max(fleet.spec.replicas, in_use)
            return range(wanted, wanted + 1)
        servers = (each.view for each in self._members() if each.view.live and each.view.status.state in IN_USE)
        by_set = Counter(owner.uid for each in servers if (owner := each.owner("GameServerSet")))
        # Not by revision: a template that patch() changed keeps its own, and is rolled out all the same.
        current = [by_set[each.metadata.uid] for each in self._sets() if is_current(each, fleet)]
        return surged_sizes(fleet, in_use, current)

    def _unready(self) -> str | None:
        fleet = self._tracked.view
        states = Counter(each.view.status.state for each in self._members() if each.view.live)
        sizes = self._sizes(sum(states[state] for state in IN_USE))
        if states.total() not in sizes or states.keys() - _AT_REST:
            have = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
            return f"it should have {sizes[0]} servers, and has {have}"
        status = fleet.status
        reported = (status.replicas, status.ready_replicas, status.allocated_replicas, status.reserved_replicas)
        real = (states.total(), *(states[state] for state in _AT_REST))
        if reported != real:
            return f"its status counts {reported} servers (all, Ready, Allocated, Reserved), and it has {real}"
        return None

    def _unsettled(self) -> str | None:
        fleet = self._tracked.view
        current = self._current_sets()
        if not current:
            return "no GameServerSet has its template"
        old_in_use = 0
        for server in (each.view for each in self._members()):
            if not server.live:
                return f"{server.metadata.name} is still going"
            if not ((owner := server.owner("GameServerSet")) and owner.uid in current):
                if server.status.state not in IN_USE:
                    return f"{server.metadata.name} has an old template"
                old_in_use += 1
        # The counts can be right by chance before the controller has seen a change.
        asked = sum(each.spec.replicas for each in current.values())
        surge = kept_surge(fleet, old_in_use) if keeps_surge(self._workspace.gates) else 0
        if not max(0, fleet.spec.replicas + surge - old_in_use) <= asked <= fleet.spec.replicas:
            return f"its GameServerSet asks for {asked} servers"
        return None

    def _hopeless(self) -> str | None:
        if self._tracked.gone or self._tracked.view.terminating:
            return "it has been deleted"
        current = self._current_sets()
        for server in (each.view for each in self._members() if self._tracked.view.spec.replicas):
            owner, pod = server.owner("GameServerSet"), self._workspace.world.pod_of(server)
            if server.live and owner and owner.uid in current and pod and (cause := hopeless(pod)):
                return cause
        return None

    def _restless(self) -> list[Tracked[objects.GameServer]]:
        return _by_name(each for each in self._members() if not each.view.live or each.states[-1] not in _AT_REST)

    def _last_state(self) -> str | None:
        return next((each.states[-1] for each in self._restless()), None)

    def _account(self) -> str:
        world = self._workspace.world
        warnings = [
            event for each in (self._tracked.view, *self._sets()) for event in world.warnings(each.metadata.name)
        ]
        lines = [f"{event.reason}: {event.message}" for event in warnings[-3:]]
        return "\n".join([*lines, *(account_of(each, world) for each in self._restless()[:3])])
