"""The clusters that exist on this machine, and who is using them."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from agonize.cluster.embedded.provider import EmbeddedCluster
from agonize.cluster.existing.provider import ExistingCluster
from agonize.cluster.kind.provider import KindCluster
from agonize.cluster.paths import clusters_folder
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.cluster.temporary import clear_abandoned_folders
from agonize.errors import BadInput, SetupError

_RUN_PREFIX = "run-"


def cluster_at(folder: Path) -> Cluster:
    for provider in (KindCluster, ExistingCluster):
        if (folder / provider.RECORD).exists():
            return provider(folder)
    return EmbeddedCluster(folder)


def cluster_named(name: str) -> Cluster:
    """The cluster of this name, whether or not it exists yet."""
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,38}[a-z0-9])?", name):
        raise BadInput(f"{name!r} cannot name a cluster. Use up to 40 lower-case letters, digits and inner hyphens.")
    return cluster_at(clusters_folder() / name)


def cluster_for_one_run() -> Cluster:
    return cluster_named(_RUN_PREFIX + secrets.token_hex(4))


def all_clusters() -> list[Cluster]:
    return [cluster_at(folder) for folder in sorted(clusters_folder().iterdir()) if folder.is_dir()]


def made_by_a_run(cluster: Cluster) -> bool:
    return cluster.folder.name.startswith(_RUN_PREFIX)


def is_leftover(cluster: Cluster) -> bool:
    """True also of a cluster that a run is using."""
    return not (cluster.kept and cluster.running)


@contextmanager
def using(cluster: Cluster, progress: Progress) -> Iterator[None]:
    """Have a cluster to ourselves: a second run could reinstall Agones under the first."""
    with ExitStack() as held:
        try:
            held.enter_context(_locked(cluster, blocking=False))
        except Timeout:
            with progress.step(f"Waiting for another run to finish with the cluster {cluster.folder.name}"):
                held.enter_context(_locked(cluster, blocking=True))
        yield


def unless_in_use(cluster: Cluster, act: Callable[[], None] = lambda: None) -> bool:
    """Whether no run was using it."""
    try:
        with _locked(cluster, blocking=False):
            act()
    except Timeout:
        return False
    return True


def clear_leftovers(progress: Progress) -> None:
    """Remove what killed runs and reboots have left."""
    clear_abandoned_folders()
    for found in all_clusters():
        try:
            with suppress(Timeout), _locked(found, blocking=False):
                cluster = cluster_at(found.folder)
                # A kept kind cluster only sleeps while Docker does, so it waits for `agonize down` or `up`.
                if not (cluster.kept and isinstance(cluster, KindCluster)) and is_leftover(cluster):
                    cluster.destroy()
        except SetupError as error:
            progress.note(f"Warning: cannot clear what is left of the cluster {found.folder.name}. {error}")


@contextmanager
def _locked(cluster: Cluster, blocking: bool) -> Iterator[None]:
    # Beside the folder, so that it can be held while the folder is made and removed.
    file = cluster.folder.with_suffix(".lock")
    with FileLock(file, thread_local=False).acquire(blocking=blocking):
        try:
            yield
        finally:
            if made_by_a_run(cluster) and not cluster.folder.exists():
                file.unlink(missing_ok=True)  # nobody will ask for this name again
