"""Where a fault acts."""

from collections.abc import Sequence
from typing import Any, cast

from agonize.cluster.kube import Json
from agonize.errors import Unsupported
from agonize.history.events import PodSeen, SystemPodSeen
from agonize.history.objects import Pod
from agonize.install.installation import Installation
from agonize.record.world import Tracked
from agonize.scenario.workspace import Workspace


class Site:
    """A fault of your own may use `namespace`, `request` and `run_on_node`."""

    def __init__(self, workspace: Workspace, installation: Installation) -> None:
        self.namespace = workspace.namespace
        self.workspace = workspace
        self.cluster = workspace.cluster
        self.kube = workspace.kube
        self.home = installation.rendering.home
        self.has_chaos_mesh = installation.chaos_mesh

    def request(self, method: str, path: str, body: Json | None = None) -> dict[str, Any]:
        """To the API server of the cluster under test. A PATCH is a merge patch."""
        return self.kube.request(method, path, body)

    def run_on_node(self, node: str, command: Sequence[str]) -> str:
        self.require_nodes("a command on a node")
        return self.cluster.run_on_node(node, command)

    def require_nodes(self, what: str, or_else: str = "") -> None:
        if not self.cluster.owned:
            raise Unsupported(f"{what} takes a cluster that agonize made{or_else}")

    def pods(self) -> list[Tracked[Pod]]:
        """The test's own and Agones's. No fault is aimed at any other."""
        world = self.workspace.world
        return self.workspace.read(
            lambda: [
                *world.present(PodSeen.watch, Pod),
                *(each for each in world.present(SystemPodSeen.watch, Pod) if each.view.role),
            ]
        )

    def pods_of(self, role: str) -> list[Tracked[Pod]]:
        found = (each for each in self.pods() if each.view.role == role and not each.view.finished)
        return sorted(found, key=lambda each: each.view.metadata.name)

    def pod(self, uid: str) -> Tracked[Pod]:
        return cast(Tracked[Pod], self.workspace.world.of_watch(PodSeen.watch)[uid])
