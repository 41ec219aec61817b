"""The clusters that exist on this machine, who is using them, and which provider makes a new one."""

import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from agonize.cluster.cache import clusters_folder
from agonize.cluster.docker import engine
from agonize.cluster.embedded.host import require_capable_host
from agonize.cluster.embedded.provider import EmbeddedCluster
from agonize.cluster.existing.provider import ExistingCluster
from agonize.cluster.kind.program import node_image
from agonize.cluster.kind.provider import KindCluster
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.cluster.temporary import clear_abandoned_folders
from agonize.errors import BadInput, SetupError, Unavailable
from agonize.settings import OPTIONS, Settings, names_in

_PROVIDERS = ("kind", "embedded", "existing")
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


def provider_asked_for(settings: Settings) -> str | None:
    """An option of kind's asks for kind. An existing cluster must be asked for in so many words."""
    own = settings.only(*names_in("kind", "existing")).given
    provider = settings.cluster or ("kind" if own.keys() & set(names_in("kind")) else None)
    if provider and provider not in _PROVIDERS:
        raise BadInput(f"There is no cluster provider {provider!r}. Give --cluster one of: {', '.join(_PROVIDERS)}.")
    for name in own:
        if (group := OPTIONS[name].option.group) != provider:
            raise BadInput(f"--{name} goes only with --cluster {group}.")
    if provider == "existing" and not settings.context:
        raise BadInput("--cluster existing needs --context NAME. The current context is never used.")
    if provider == "kind":
        node_image(settings)
    return provider


def new_cluster(folder: Path, settings: Settings) -> Cluster:
    """One that is yet to start. Refuses a provider that this machine cannot run."""
    provider = provider_asked_for(settings)
    if provider == "existing":
        return ExistingCluster(folder, _choosing(settings))
    no_engine = None
    if provider != "embedded":
        try:
            engine()
            return KindCluster(folder, _choosing(settings))
        except Unavailable as error:
            if provider:
                raise
            no_engine = error
    try:
        require_capable_host()
    except Unavailable as error:
        raise Unavailable(f"No cluster can run here.\n{no_engine}\n{error}") if no_engine else error from None
    return EmbeddedCluster(folder)


def mismatch(cluster: Cluster, settings: Settings) -> str | None:
    """An option that a running cluster does not answer to."""
    has = cluster.settings.replace(cluster=cluster.provider).given
    for name, value in _choosing(settings).given.items():
        if has.get(name) != value:
            return f"--{name}" if value is True else f"--{name} {value}"
    return None


def _choosing(settings: Settings) -> Settings:
    return settings.only("cluster", *names_in("kind", "existing"))
