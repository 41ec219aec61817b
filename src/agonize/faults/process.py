"""The first process of a container, as its node sees it."""

from agonize.cluster.commands import failing_as
from agonize.errors import Unsupported
from agonize.faults.base import NotYet, Site
from agonize.faults.targets import TrackedContainer

_CTR = ("ctr", "--namespace=k8s.io")


class Process:
    """It is found through the container's id each time, so a number that has been reused is never acted on."""

    def __init__(self, site: Site, container: TrackedContainer, sandbox: bool = False) -> None:
        """The `sandbox` holds the Pod's network, and outlives its containers."""
        self._site = site
        self._container = container
        self._sandbox = sandbox
        self._id = "" if sandbox else container.status.container_id.partition("://")[2]

    def on_node(self, *command: str) -> str:
        return self._site.run_on_node(self._container.node, command)

    def find(self) -> str | None:
        """Its id on the node, or None once it has ended."""
        tasks = {words[0]: words[1:] for words in map(str.split, self.on_node(*_CTR, "tasks", "list").splitlines())}
        if self._sandbox and not self._id:
            self._id = next((each for each in self._sandboxes() if each in tasks), "")
        pid, state = tasks.get(self._id, ("", "STOPPED"))
        return None if state == "STOPPED" else pid

    @property
    def pid(self) -> str:
        if (pid := self.find()) is None:
            raise NotYet(f"{self._container} has ended")
        return pid

    def signal(self, name: str) -> None:
        self.on_node(*_CTR, "tasks", "kill", "--all", f"--signal={name}", self._id)

    def state(self) -> str:
        return self.on_node("cat", f"/proc/{self.pid}/stat").rpartition(")")[2].split()[0]

    def in_network(self, *command: str) -> str:
        return self.on_node("nsenter", f"--target={self.pid}", "--net", "--", *command)

    def _sandboxes(self) -> list[str]:
        ours = f'labels."io.kubernetes.pod.uid"=={self._container.pod.metadata.uid}'
        return self.on_node(
            *_CTR, "containers", "list", "--quiet", f'{ours},labels."io.cri-containerd.kind"==sandbox'
        ).split()


def require_own_networks(containers: list[TrackedContainer]) -> None:
    for each in containers:
        if each.tracked.manifest["spec"].get("hostNetwork"):
            raise Unsupported(f"{each} shares its node's network, which a network fault would break")


def require_netem(site: Site, containers: list[TrackedContainer]) -> None:
    for node in {each.node for each in containers}:
        with failing_as(Unsupported, "network delay needs netem in the kernel"):
            site.run_on_node(node, ["unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem"])
