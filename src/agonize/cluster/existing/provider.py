"""An existing cluster behind the provider protocol. All that it makes there is in labelled namespaces."""

import socket
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NoReturn

import msgspec

from agonize.cluster.commands import Command
from agonize.cluster.existing.access import only_context, require_login, require_permissions
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import PUBLIC_PYTHON
from agonize.cluster.kube import NAMESPACES, NODES, ApiError, Kube
from agonize.cluster.processors import architecture
from agonize.cluster.progress import Progress, wait_out
from agonize.cluster.provider import RUN_LABEL, Cluster, Transport
from agonize.cluster.relay.pod import Relay
from agonize.cluster.undo import UndoLog
from agonize.errors import BadInput, SetupError, Unavailable
from agonize.files import load_json, save_json
from agonize.settings import Settings

NO_LOADING = (
    "Images cannot be loaded into an existing cluster. Push them to a registry that its nodes reach, "
    "and name them with --set agones.image.registry=... and --set agones.image.tag=..."
)
_REMOVAL_TIMEOUT = 120


class ExistingCluster(Cluster):
    provider = "existing"
    owned = False
    architecture = architecture()  # it matters only to images that are loaded
    RECORD = "existing.json"

    def __init__(self, folder: Path, settings: Settings | None = None) -> None:
        self.folder = folder
        self._settings = settings or load_json(folder / self.RECORD, Settings)
        self._context = self.settings.context or ""
        self._written_to = folder / "written-to"
        self._relay = Relay(self.kubeconfig, folder.name)

    @property
    def settings(self) -> Settings:
        return self._settings

    @property
    def python_image(self) -> str:
        return self.settings.python_image or PUBLIC_PYTHON

    @property
    def nodes(self) -> list[str]:
        with closing(Kube(self.kubeconfig)) as kube:
            return [node["metadata"]["name"] for node in kube.items(NODES.path()) if not node["spec"].get("taints")]

    @property
    def running(self) -> bool:
        return self._written_to.exists()

    def log_in(self, progress: Progress) -> None:
        """Enough to read the cluster. It writes nothing there."""
        self._copy_login()
        require_login(self.kubeconfig, self._context, progress)

    def start(self, nodes: int, progress: Progress) -> None:
        self.log_in(progress)
        with progress.step(f"Joining the cluster of the context {self._context}") as report:
            with closing(Kube(self.kubeconfig)) as kube:
                require_permissions(kube, self._context)
            report("the relay")
            self._written_to.touch()
            self._relay.start(self.python_image)

    def _tear_down(self) -> None:
        ours = f"{RUN_LABEL}={self.folder.name}"
        try:
            if self.running:
                self._clear(ours)
        except (ApiError, SetupError) as error:
            # The login goes all the same. The next try copies a fresh one.
            for file in self.folder.iterdir():
                if file.is_file() and file.name not in (self.RECORD, self._written_to.name):
                    file.unlink()
            raise Unavailable(
                f"Namespaces labelled {ours} may be left in the cluster of the context {self._context}: {error}\n"
                f"`agonize down` tries again. If that cluster is gone, delete {self.folder}."
            ) from None

    def connect(self, address: str, port: int, transport: Transport, timeout: float) -> socket.socket:
        if not self.running:
            raise Unavailable(f"The relay in the cluster of the context {self._context} is not running.")
        return self._relay.connect(address, port, transport, timeout)

    def direct(self, address: str, node_port: int) -> tuple[str, int] | None:
        """From here, a node's private address may be a stranger's."""
        return None

    def load_images(self, archives: Sequence[Archive]) -> None:
        raise BadInput(NO_LOADING)

    def export_logs(self, folder: Path) -> None:
        """They are its owner's."""

    def pause_node(self, node: str) -> NoReturn:
        raise Unavailable("The nodes of an existing cluster cannot be paused, killed or restarted. Use kind.")

    resume_node = kill_node = restart_node = pause_node

    def run_on_node(self, node: str, command: Command) -> NoReturn:
        raise Unavailable("Nothing is run on the nodes of an existing cluster. Use kind.")

    def kill_api_server(self) -> NoReturn:
        raise Unavailable("The API server of an existing cluster cannot be killed. Use kind.")

    def _copy_login(self) -> None:
        config = only_context(self._context, self.settings.kubeconfig)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        save_json(self.folder / self.RECORD, self.settings)
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_bytes(msgspec.json.encode(config))

    def _clear(self, selector: str) -> None:
        if not self.kubeconfig.exists():
            self._copy_login()
        UndoLog(self).play()
        with closing(Kube(self.kubeconfig)) as kube:

            def left() -> list[str]:
                return [each["metadata"]["name"] for each in kube.items(NAMESPACES.path(), labelSelector=selector)]

            for name in left():
                kube.delete(NAMESPACES.path("", name))
            wait_out(lambda: ", ".join(left()[:5]), "them to go", _REMOVAL_TIMEOUT, interval=0.5)
