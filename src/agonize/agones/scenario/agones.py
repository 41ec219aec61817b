"""The `agones` fixture."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Unpack

from agonize.agones.resources import FLEETS, GAME_SERVERS
from agonize.agones.scenario.allocation import Allocation, request_allocation
from agonize.agones.scenario.fleet import Fleet
from agonize.agones.scenario.server import GameServer
from agonize.agones.scenario.template import ServerOptions, Templates, merged, server_template
from agonize.agones.scenario.workspace import Refused, Workspace
from agonize.agones.stage import Stage
from agonize.history.objects import FLEET_LABEL

__tracebackhide__ = True

# Lets an allocation select one server that is in no Fleet.
_SERVER_LABEL = "agonize.dev/server"
_ALLOCATION_TRIES = 5


class Agones:
    """Agones, as seen from a namespace that this test has to itself."""

    def __init__(self, workspace: Workspace, stage: Stage, seed: str) -> None:
        self.namespace = workspace.namespace
        self.version = stage.system["version"]
        self.gates = dict(stage.gates)
        self.random = random.Random(seed)
        self._workspace = workspace
        self._numbers: defaultdict[str, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def server(self, name: str | None = None, **options: Unpack[ServerOptions]) -> GameServer:
        """Create a GameServer that belongs to no Fleet."""
        name = name or self._new_name("server")
        template = server_template(options, self._workspace.cluster.python_image)
        manifest = merged(
            GAME_SERVERS.manifest(**template), {"metadata": {"name": name, "labels": {_SERVER_LABEL: name}}}
        )
        return GameServer(self._workspace, self._workspace.create(GAME_SERVERS, manifest), since=0)

    def fleet(
        self,
        name: str | None = None,
        *,
        replicas: int,
        strategy: Literal["RollingUpdate", "Recreate"] = "RollingUpdate",
        **options: Unpack[ServerOptions],
    ) -> Fleet:
        templates = Templates(options, self._workspace.cluster.python_image)
        manifest = FLEETS.manifest(
            metadata={"name": name or self._new_name("fleet")},
            spec={"replicas": replicas, "strategy": {"type": strategy}, "template": templates.current()},
        )
        return Fleet(self._workspace, self._workspace.create(FLEETS, manifest), templates)

    def allocate(self, source: Fleet | GameServer, *, spec: dict[str, Any] | None = None) -> Allocation:
        """Allocate a server, or fail the test.

        Agones chooses from a cache that may lag, and so may refuse while a server is free. This asks
        again a few times, as a matchmaker would.
        """
        answers = []
        for _ in range(_ALLOCATION_TRIES):
            allocation = self.try_allocate(source, spec=spec)
            if allocation.allocated:
                return allocation
            answers.append(allocation.state)
        there = source.servers() if isinstance(source, Fleet) else [source]
        raise Refused(f"No server of {source.name} was allocated. Agones answered {answers}, and there are {there}")

    def try_allocate(self, source: Fleet | GameServer, *, spec: dict[str, Any] | None = None) -> Allocation:
        """Ask once, and return whatever Agones answers. `spec` is merged over the request's."""
        label = FLEET_LABEL if isinstance(source, Fleet) else _SERVER_LABEL
        return request_allocation(
            self._workspace, merged({"selectors": [{"matchLabels": {label: source.name}}]}, spec or {})
        )

    def allocate_at_once(
        self, source: Fleet | GameServer, *, clients: int, spec: dict[str, Any] | None = None
    ) -> list[Allocation]:
        """Have many clients each ask once, all at the same time."""
        threads = ThreadPoolExecutor(clients)
        try:
            return list(threads.map(lambda _: self.try_allocate(source, spec=spec), range(clients)))
        finally:
            threads.shutdown(wait=False)  # a time limit must not wait for them

    def _new_name(self, kind: str) -> str:
        return f"{kind}-{next(self._numbers[kind])}"
