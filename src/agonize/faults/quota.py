"""A ResourceQuota as a fault."""

import secrets

from agonize.cluster.kube import GAME_SERVERS, RESOURCE_QUOTAS, ApiError
from agonize.faults.base import Aim, Effect, Fault, NotYet, StormKind
from agonize.history.events import Target
from agonize.install.readiness import probe_server
from agonize.scenario.workspace import wait_until_in_force

__all__ = ["Quota"]


class Quota(Fault):
    """The test's namespace may have no further GameServer."""

    name = action = "quota"
    effects = (Effect.BLOCK_CREATION,)
    in_storms = (StormKind(name, Aim(waits_for="extensions"), order=18),)  # its proof passes through their webhook

    def __init__(self) -> None:
        self._name = f"fault-{secrets.token_hex(3)}"

    def inject(self) -> None:
        spec = {"hard": {"count/gameservers.agones.dev": 0}}
        manifest = RESOURCE_QUOTAS.manifest(metadata={"name": self._name}, spec=spec)
        self.site.workspace.create_unwatched(RESOURCE_QUOTAS, manifest)
        wait_until_in_force(self.site.kube, self.site.namespace, manifest)

    def proof(self) -> str:
        try:
            self.site.kube.create(GAME_SERVERS.path(self.site.namespace), probe_server(self._name), dryRun="All")
        except ApiError as error:
            if "exceeded quota" in error.message:
                return f"a new GameServer is refused: {error.message}"
            raise
        raise NotYet("a new GameServer is accepted")

    def undo(self) -> None:
        namespace = self.site.namespace
        with self.site.workspace.operations.perform("delete", Target(RESOURCE_QUOTAS.kind, namespace, self._name), {}):
            self.site.kube.delete(RESOURCE_QUOTAS.path(namespace, self._name))
