"""One test's namespace: the recorded ways to change it, and the way to wait on it."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from agonize.cluster.kube import ApiError, Json, Kube, Resource
from agonize.cluster.provider import Cluster
from agonize.history.events import Target
from agonize.history.objects import Object
from agonize.measure.dead_servers import DeadServers
from agonize.record.recorder import Ending, Operations, Recorder
from agonize.record.tap.container import objection_to_the_tap
from agonize.record.world import Tracked
from agonize.report.summary import Question
from agonize.scenario.outlook import LOOK_EVERY, Outlook

__tracebackhide__ = True

# Long, because a wait ends as soon as its goal is reached or has become impossible.
WAIT_LIMIT = 90.0
# Longer than the 30 s after which Agones looks at every object again.
SETTLE_LIMIT = 45.0
_SETTLE_LIMIT_AFTER_FAILURE = 3.0
# After a fault the checks first give a new controller time to take over.
_SETTLE_LIMIT_AFTER_FAULTS = SETTLE_LIMIT + 25
# Added for each simulated server: about ten times what one takes to start on two cores.
SECONDS_PER_SERVER = 0.5
_LOOK_A_SERVER = 0.001  # each look at a wait goes through its servers

T = TypeVar("T")


class WaitFailed(AssertionError):
    """What a scenario waited for did not happen."""

    last_state: str | None = None  # of the first server that it was stuck on, if the time ran out


class GameFailed(WaitFailed):
    """A studio's own game crashed, or never called the SDK as it should."""


class Refused(AssertionError):
    """Kubernetes, Agones or the SDK said no. The message is theirs."""


@dataclass(frozen=True)
class Goal:
    wanted: str
    reached: Callable[[], object]
    seen: Callable[[], str]
    # Why it can no longer be reached, if so.
    impossible: Callable[[], str | None] = lambda: None
    # Of the first server that keeps it from being reached. Triage tells time-outs apart by it.
    last_state: Callable[[], str | None] = lambda: None
    # The object that is waited on. What the checks have found of it may end the wait early.
    subject: Tracked[Any] | None = None


@dataclass
class Findings:
    """What a scenario reports besides passing or failing."""

    notices: list[str] = field(default_factory=list)
    measurements: list[Json] = field(default_factory=list)
    faults: list[Json] = field(default_factory=list)
    # Of a rehearsal: what it was asked, its outcome in sentences, and what was changed in the user's manifests.
    question: Question | None = None
    answers: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)
    # Known faults that it reports and does not fail on, if this Agones is expected to have them.
    tolerated: Collection[str] = ()
    # What shows its known fault, where no guarantee is broken and so no check can.
    fault_seen: str | None = None


class Workspace:
    def __init__(
        self,
        cluster: Cluster,
        kube: Kube,
        namespace: str,
        recorder: Recorder,
        simulated: int = 0,
        gates: Mapping[str, bool] | None = None,
    ) -> None:
        """`simulated` is how many servers its simulated nodes are for, or 0 if its Pods are real."""
        self.cluster = cluster
        self.kube = kube
        self.namespace = namespace
        self.recorder = recorder
        self.world = recorder.world
        self.dead_servers = DeadServers()
        recorder.listeners.append(self.dead_servers.observe)
        self.operations = Operations(recorder)
        self.outlook = Outlook(recorder)
        self.findings = Findings()
        self.simulated = simulated
        self.gates = gates or {}
        self.wait_limit = WAIT_LIMIT + simulated * SECONDS_PER_SERVER
        self._look_every = max(LOOK_EVERY, simulated * _LOOK_A_SERVER)
        # What acts in the background, and must stop when the test does.
        self.activities = ExitStack()
        # What follows that, unless the run is being interrupted.
        self.epilogues: list[Callable[[], None]] = []
        self._goals: dict[int, Goal] = {}

    @cached_property
    def objection_to_the_tap(self) -> str | None:
        cluster = self.cluster
        return None if cluster.owned else objection_to_the_tap(self.kube, self.namespace, cluster.python_image)

    def read(self, reader: Callable[[], T]) -> T:
        with self.recorder.changed:
            return reader()

    def wait(self, goal: Goal, timeout: float | None = None) -> None:
        timeout = self.wait_limit if timeout is None else timeout
        thread = threading.get_ident()
        self._goals[thread] = goal
        try:
            self._wait(goal, timeout)
        finally:
            del self._goals[thread]

    def _wait(self, goal: Goal, timeout: float) -> None:
        deadline, hopeless = time.monotonic() + timeout, None
        progress = self.outlook.follow(goal.subject) if goal.subject else None
        while True:
            left = deadline - time.monotonic()
            turn = 0 if hopeless else min(left, self._look_every) if progress else left
            with self.recorder.changed:
                self.recorder.wait_for(lambda: goal.reached() or goal.impossible(), turn)
                if goal.reached():
                    return
                if cause := goal.impossible() or hopeless:
                    raise WaitFailed(f"Gave up waiting for {goal.wanted}: {cause}.\nLast seen: {goal.seen()}")
                if turn >= left:
                    failure = WaitFailed(f"Waited {timeout:g} s for {goal.wanted}.\nLast seen: {goal.seen()}")
                    failure.last_state = goal.last_state()
                    raise failure
            hopeless = self.outlook.hopeless(progress) if progress else None

    def settle(self, *, failed: bool = False) -> None:
        usual = _SETTLE_LIMIT_AFTER_FAULTS if self.findings.faults else SETTLE_LIMIT
        with self.recorder.changed:
            self.outlook.settle(_SETTLE_LIMIT_AFTER_FAILURE if failed else usual, _SETTLE_LIMIT_AFTER_FAILURE)

    def waiting_for(self) -> list[str]:
        return self.read(lambda: [f"{goal.wanted}.\nLast seen: {goal.seen()}" for goal in list(self._goals.values())])

    def create(self, resource: Resource, manifest: Json) -> Tracked[Any]:
        target = Target(resource.kind, self.namespace, manifest["metadata"]["name"])
        return self._write(
            "create", target, manifest, lambda: self.kube.create(resource.path(self.namespace), manifest)
        )

    def patch(self, resource: Resource, view: Object, patch: Json, subresource: str = "") -> None:
        path = resource.path(self.namespace, view.metadata.name, subresource)
        request = {"patch": patch, "subresource": subresource}
        self._write("patch", self.target(resource, view), request, lambda: self.kube.patch(path, patch))

    def create_unwatched(self, resource: Resource, manifest: Json) -> None:
        with self.performing("create", Target(resource.kind, self.namespace, manifest["metadata"]["name"]), manifest):
            self.kube.create(resource.path(self.namespace), manifest)

    def delete(self, resource: Resource, view: Object) -> None:
        with self.performing("delete", self.target(resource, view), {}):
            self.kube.delete(resource.path(self.namespace, view.metadata.name))

    @contextmanager
    def performing(self, action: str, target: Target, request: Json) -> Iterator[Ending]:
        """A recorded request to the API server, whose refusal becomes the scenario's to expect."""
        try:
            with self.operations.perform(action, target, request) as ending:
                yield ending
        except ApiError as error:
            if error.refused:
                raise Refused(f"Cannot {action} {target.kind} {target.name}: {error.message}") from None
            raise

    def target(self, resource: Resource, view: Object) -> Target:
        return Target(resource.kind, self.namespace, view.metadata.name, view.metadata.uid)

    def _write(self, action: str, target: Target, request: Json, send: Callable[[], Json]) -> Tracked[Any]:
        """Return once the watch has shown the write, so that no later wait can be met by an older version."""
        with self.performing(action, target, request) as ending:
            stored = send()["metadata"]
            ending.result = {"uid": stored["uid"], "resourceVersion": stored["resourceVersion"]}
        known = self.world.of_watch(target.kind.lower())
        uid, version = stored["uid"], int(stored["resourceVersion"])
        self.wait(
            Goal(
                f"the watch to show version {version} of {target.kind} {target.name}",
                reached=lambda: uid in known and (known[uid].gone or known[uid].view.version >= version),
                seen=lambda: f"version {known[uid].view.version}" if uid in known else "nothing of it",
            )
        )
        return known[uid]
