"""The `agones` fixture."""

import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, Literal, TypeVar, Unpack

from agonize.cluster.endpoint import Route
from agonize.cluster.kube import (
    ALLOCATION_POLICIES,
    FLEET_AUTOSCALERS,
    FLEETS,
    GAME_SERVERS,
    SERVICE_ACCOUNTS,
)
from agonize.cluster.simulated.nodes import placement
from agonize.install.installation import Installation
from agonize.scenario.allocation import SERVER_LABEL, Allocation, Allocator, narrowed, request_allocation
from agonize.scenario.allocator.certificates import Certificate
from agonize.scenario.autoscaler import Autoscaler, Stub
from agonize.scenario.fleet import Fleet
from agonize.scenario.metrics import Metrics
from agonize.scenario.node import Node
from agonize.scenario.pod_security import enforce_pod_security
from agonize.scenario.quota import ResourceQuota
from agonize.scenario.remote_cluster import remote_cluster
from agonize.scenario.server import GameServer
from agonize.scenario.template import ServerOptions, Templates, merged, server_template
from agonize.scenario.workspace import Refused, Workspace

__tracebackhide__ = True

_ALLOCATION_TRIES = 5
# So that a name that is too long is Agones's to refuse.
_LONGEST_LABEL = 63

T = TypeVar("T")


class Agones:
    """Agones, as seen from a namespace that this test has to itself."""

    def __init__(self, workspace: Workspace, installation: Installation, seed: str, attempt: int = 1) -> None:
        self.namespace = workspace.namespace
        self.attempt = attempt
        self.version = installation.system["version"]
        self.gates = dict(installation.gates)
        self.port_ranges = dict(installation.rendering.port_ranges)
        self.random = random.Random(seed)
        self._workspace = workspace
        self._placement = placement(workspace.namespace) if workspace.simulated else None
        self._rendering = installation.rendering
        self._account = installation.rendering.sdk_account
        self._allocator = Allocator(workspace.cluster, workspace.kube, installation.rendering)
        self._numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def server(self, name: str | None = None, **options: Unpack[ServerOptions]) -> GameServer:
        """Create a GameServer that belongs to no Fleet."""
        name = name or self._new_name("server")
        template = server_template(
            options, self._workspace.cluster.python_image, self._placement, self._may_tap(options)
        )
        metadata = {"name": name, "labels": {SERVER_LABEL: name[:_LONGEST_LABEL]}}
        manifest = merged(GAME_SERVERS.manifest(**template), {"metadata": metadata})
        return GameServer(self._workspace, self._workspace.create(GAME_SERVERS, manifest), since=0)

    def fleet(
        self,
        name: str | None = None,
        *,
        replicas: int,
        strategy: Literal["RollingUpdate", "Recreate"] = "RollingUpdate",
        fleet_spec: dict[str, Any] | None = None,
        **options: Unpack[ServerOptions],
    ) -> Fleet:
        templates = Templates(options, self._workspace.cluster.python_image, self._placement, self._may_tap(options))
        spec = {"replicas": replicas, "strategy": {"type": strategy}, "template": templates.current()}
        manifest = FLEETS.manifest(
            metadata={"name": name or self._new_name("fleet")}, spec=merged(spec, fleet_spec or {})
        )
        return Fleet(self._workspace, self._workspace.create(FLEETS, manifest), templates)

    def autoscaler(
        self, fleet: Fleet, policy: dict[str, Any], *, every: int | None = 1, name: str | None = None
    ) -> Autoscaler:
        """It syncs `every` so many seconds or, given None, as often as Agones does by default."""
        sync = {"sync": {"type": "FixedInterval", "fixedInterval": {"seconds": every}}} if every else {}
        manifest = FLEET_AUTOSCALERS.manifest(
            metadata={"name": name or self._new_name("autoscaler")},
            spec={"fleetName": fleet.name, "policy": policy, **sync},
        )
        return Autoscaler(self._workspace, self._workspace.create(FLEET_AUTOSCALERS, manifest))

    def stub(self) -> Stub:
        """Start a server for Webhook and Wasm policies to call. It counts as one Pod."""
        return Stub(self._workspace, self._new_name("stub"), self._account)

    def quota(self, hard: dict[str, int]) -> ResourceQuota:
        """Put a ResourceQuota on the namespace, and return once it is in force."""
        return ResourceQuota(self._workspace, self._new_name("quota"), hard)

    def pod_security(self, level: Literal["baseline", "restricted"]) -> None:
        """Have the namespace enforce a Pod Security Standard, and return once it does."""
        enforce_pod_security(self._workspace, level, self._account)

    def service_account(self) -> str:
        """Create one that has no permissions, and return its name."""
        name = self._new_name("account")
        self._workspace.create_unwatched(SERVICE_ACCOUNTS, SERVICE_ACCOUNTS.manifest(metadata={"name": name}))
        return name

    def node(self, **addresses: str) -> Node:
        """Add a node that runs nothing, with addresses such as `InternalIP="127.3.0.1"`, in that order."""
        return Node(self._workspace, f"{self.namespace}-{self._new_name('node')}", addresses)

    def metrics(self) -> Metrics:
        """Read and record what Agones's programs now report about this namespace."""
        return Metrics(self._workspace)

    def allocation_policy(self, spec: dict[str, Any], *, labels: dict[str, str] | None = None) -> None:
        """Create a GameServerAllocationPolicy, for requests with `multiClusterSetting` enabled."""
        metadata = {"name": self._new_name("policy"), "labels": labels or {}}
        self._workspace.create_unwatched(
            ALLOCATION_POLICIES, ALLOCATION_POLICIES.manifest(metadata=metadata, spec=spec)
        )

    def remote_cluster(self) -> dict[str, Any]:
        """A policy's `connectionInfo` that leads, as if to another cluster, back here. It counts as one Pod."""
        return remote_cluster(self._workspace, self._new_name("remote"), self._account, self._rendering)

    def allocate(
        self,
        source: Fleet | GameServer | None = None,
        *,
        spec: dict[str, Any] | None = None,
        route: Route = "kubernetes",
    ) -> Allocation:
        """Allocate a server, or fail the test.

        Agones chooses from a cache that may lag, and so may refuse while a server is free. This asks
        again a few times, as a matchmaker would.
        """
        answers = []
        for _ in range(_ALLOCATION_TRIES):
            allocation = self.try_allocate(source, spec=spec, route=route)
            if allocation.allocated:
                return allocation
            answers.append(f"{allocation.state} {allocation.message}".strip())
            if allocation.state == "Invalid":
                break
        there = self._workspace.read(lambda: [GameServer(self._workspace, s) for s in self._workspace.world.servers()])
        raise Refused(f"No server was allocated. Agones answered {answers}, and there are {there}")

    def try_allocate(
        self,
        source: Fleet | GameServer | None = None,
        *,
        spec: dict[str, Any] | None = None,
        route: Route = "kubernetes",
        certificate: Certificate = "trusted",
    ) -> Allocation:
        """Ask once, and return whatever Agones answers. `source` narrows each selector of `spec`."""
        return request_allocation(self._workspace, self._allocator, route, narrowed(spec or {}, source), certificate)

    def allocate_at_once(
        self,
        source: Fleet | GameServer | None = None,
        *,
        clients: int,
        spec: dict[str, Any] | None = None,
        route: Route = "kubernetes",
    ) -> list[Allocation]:
        """Have many clients each ask once, all at the same time."""
        return self.at_once(*[lambda: self.try_allocate(source, spec=spec, route=route)] * clients)

    def at_once(self, *actions: Callable[[], T]) -> list[T]:
        """Call these at the same time, and return what each did. If any raises, so does this, once all have ended."""
        threads = ThreadPoolExecutor(len(actions))
        try:
            begun = [threads.submit(action) for action in actions]
            wait(begun)
            return [each.result() for each in begun]
        finally:
            threads.shutdown(wait=False)  # a time limit must not wait for them

    def pause(self, seconds: float) -> None:
        """Do nothing for this long. It is for a test of timing: to wait for something, use that object's waits."""
        self._workspace.recorder.wait_for(lambda: False, seconds)

    def settle(self) -> None:
        """Wait until the checks await nothing more, or what they await is overdue."""
        self._workspace.recorder.catch_up()
        self._workspace.settle()

    def measure(self, name: str, value: float, unit: str, better: Literal["lower", "higher"] = "lower") -> None:
        """Put a figure in the run's summary."""
        self._workspace.findings.measurements.append({"name": name, "value": value, "unit": unit, "better": better})

    def notice(self, text: str) -> None:
        """Put in the run's summary something that Agones did and does not promise either way."""
        self._workspace.findings.notices.append(text)

    def saw_known_fault(self, evidence: str) -> None:
        """For a test marked `known_fault` whose fault breaks no guarantee, so that no check can see it."""
        self._workspace.findings.fault_seen = evidence

    def _may_tap(self, options: ServerOptions) -> bool:
        workspace = self._workspace
        return workspace.cluster.owned or bool(options.get("image") and not workspace.objection_to_the_tap)

    def _new_name(self, kind: str) -> str:
        return f"{kind}-{next(self._numbers[kind])}"
