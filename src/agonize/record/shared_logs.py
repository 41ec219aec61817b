"""The logs of Agones and of Kubernetes, which speak of everybody's objects and sometimes dump them whole."""

import re
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path

from agonize.cluster.kube import NAMESPACES, ApiError, Kube
from agonize.cluster.provider import Cluster
from agonize.history.redact import redact_bytes

_SYSTEM_NAMESPACES = ("kube-system", "kube-node-lease", "kube-public")
# How a line names the namespace of an object, at any depth of quoting.
_MENTION = re.compile(
    rb'(?:[Nn]amespace\\*"?[:=] ?\\*"?|/namespaces/)([a-z0-9][a-z0-9-]*)(?![\w.])'
    rb'|(?:[a-z]Key|\bkey|\bpod)\\*"?[:=] ?\\*"?([a-z0-9][a-z0-9-]*)/'
)
# Where kind puts the logs of Pods: POD_NAMESPACE_CONTAINER.log, and NAMESPACE_POD_UID/.
_OF_A_POD = re.compile(r"containers/[^/_]+_([^/_]+)_|pods/([^/_]+)_")


class NamespaceFilter:
    """Tells the lines that are about some namespaces, or about none, from those about others."""

    def __init__(self, ours: Collection[str], existing: Iterable[str]) -> None:
        self.ours = {*ours, *_SYSTEM_NAMESPACES}
        self._ours = {name.encode() for name in self.ours}
        others = "|".join(sorted(set(existing) - self.ours)) or "(?!)"
        # In a message an object is just NAMESPACE/NAME, or to the kubelet NAME_NAMESPACE(UID).
        self._other = re.compile(rf"(?<![\w.-])(?:{others})/|_(?:{others})[_(]".encode())

    def lines_of(self, log: Iterable[bytes]) -> Iterator[bytes]:
        """Those that concern us, redacted. An indented line goes with the one that it continues."""
        kept = True
        for line in log:
            mentioned = {b"".join(found) for found in _MENTION.findall(line)}
            kept = (kept or not line[:1].isspace()) and mentioned <= self._ours and not self._other.search(line)
            if kept:
                yield redact_bytes(line)


def namespace_filter(kube: Kube, *ours: str) -> NamespaceFilter:
    with suppress(ApiError):  # it may be the cluster that failed
        return NamespaceFilter(ours, [each["metadata"]["name"] for each in kube.items(NAMESPACES.path())])
    return NamespaceFilter(ours, ["default"])


def save_cluster_logs(cluster: Cluster, folder: Path, ours: Collection[str]) -> None:
    """Of Kubernetes itself. The logs of games and of Agones are saved with each attempt."""
    with closing(Kube(cluster.kubeconfig)) as kube:
        log_filter = namespace_filter(kube, *ours)
    with tempfile.TemporaryDirectory(dir=cluster.folder) as private:
        cluster.export_logs(exported := Path(private, "logs"))
        for file in (each for each in exported.rglob("*") if each.is_file()):
            name = file.relative_to(exported)
            pod = _OF_A_POD.search(name.as_posix())
            if not pod or (pod[1] or pod[2]) in _SYSTEM_NAMESPACES:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                with file.open("rb") as whole, (folder / name).open("wb") as saved:
                    saved.writelines(log_filter.lines_of(whole))
