"""`agonize prepare`, `up`, `down` and `exec`."""

import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

from agonize.cluster import registry
from agonize.cluster.existing.provider import ExistingCluster
from agonize.cluster.programs import HELM, find_kubectl, kubernetes_is_packaged
from agonize.cluster.provider import Cluster
from agonize.cluster.registry import provider_asked_for
from agonize.cluster.temporary import clear_abandoned_folders
from agonize.errors import BadInput, SetupError, Unavailable
from agonize.history.standin import caveat_for, title_of
from agonize.report.terminal import TerminalProgress, say
from agonize.run.configuration import load_settings
from agonize.run.owner import keep_installation
from agonize.run.prefetch import prefetch
from agonize.settings import Settings, names_in


class Launch(NamedTuple):
    words: list[str]
    environment: dict[str, str]


def prepare_ahead(options: dict[str, Any]) -> None:
    prefetch(load_settings(**options), TerminalProgress())
    say("A run with these options has nothing left to download or compile.")


def bring_up(options: dict[str, Any]) -> None:
    installation = keep_installation(load_settings(**options), TerminalProgress())
    cluster = installation.cluster
    say(f"The cluster {cluster.folder.name} is ready, with {title_of(installation.system)}.")
    say(f"Its kubeconfig is {cluster.kubeconfig}")
    if caveat := caveat_for(installation.system):
        say(caveat)


def bring_down(name: str | None) -> None:
    named = registry.cluster_named(load_settings(name=name).name)
    clusters = registry.all_clusters()
    if not clusters:
        say("There is no cluster to remove.")
    failures = []
    for cluster in clusters:
        try:
            say(_remove(cluster, is_named=cluster.folder == named.folder, with_those_of_runs=not name))
        except SetupError as error:
            failures.append(str(error))
    for folder in clear_abandoned_folders():
        say(f"Removed {folder}, which a killed run left.")
    if failures:
        raise Unavailable("\n".join(failures))


def _remove(cluster: Cluster, is_named: bool, with_those_of_runs: bool) -> str:
    name = cluster.folder.name
    if not (is_named or registry.is_leftover(cluster) or (with_those_of_runs and registry.made_by_a_run(cluster))):
        return f"Left the cluster {name}; `agonize down --name {name}` removes it."
    if registry.unless_in_use(cluster, cluster.destroy):
        return f"Removed the cluster {name}." if cluster.owned else f"Removed the namespaces of {name}."
    if is_named:
        raise Unavailable(f"A run is using the cluster {name}. Let it end, or interrupt it.")
    return f"Left the cluster {name}, which a run is using."


def execute_inside(name: str | None, command: list[str]) -> NoReturn:
    words, environment = launch_inside(running_cluster(name), command)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execvpe(words[0], words, environment)


def launch_inside(cluster: Cluster, command: list[str]) -> Launch:
    """How to start a command in the cluster's network, with its kubeconfig, kubectl and helm."""
    progress = TerminalProgress()
    tools = [str(HELM.obtain(progress) / "bin")]
    if kubernetes_is_packaged():
        tools.append(str(find_kubectl(progress).parent))
    elif command[0] == "kubectl":
        find_kubectl(progress)  # to say where to get it
    path = os.pathsep.join([*tools, os.environ.get("PATH", os.defpath)])
    if not shutil.which(command[0], path=path):
        raise BadInput(f"There is no program {command[0]!r}. Try `agonize exec -- kubectl get gameservers -A`.")
    words = list(map(str, cluster.inside(command)))
    return Launch(words, os.environ | {"PATH": path, "KUBECONFIG": str(cluster.kubeconfig)})


@contextmanager
def cluster_to_read(options: dict[str, Any]) -> Iterator[Cluster]:
    """An existing cluster if the options name one, or else a running one of ours."""
    settings = load_settings(**options)
    if provider_asked_for(settings) != "existing":
        yield running_cluster(options["name"])
        return
    progress = TerminalProgress()
    cluster = ExistingCluster(registry.cluster_for_one_run().folder, settings.only("cluster", *names_in("existing")))
    with registry.using(cluster, progress):
        try:
            cluster.log_in(progress)
            yield cluster
        finally:
            cluster.destroy()


def running_cluster(name: str | None) -> Cluster:
    """The named one, or the default one, or else the only one."""
    name = load_settings(name=name).given.get("name")
    running = {cluster.folder.name: cluster for cluster in registry.all_clusters() if cluster.running}
    if cluster := running.get(name or Settings.name):
        return cluster
    running = {name: cluster for name, cluster in running.items() if cluster.owned}  # an existing one must be named
    if not running:
        raise Unavailable("No cluster is running. Start one with `agonize up`.")
    if name or len(running) > 1:
        raise BadInput(f"Choose a running cluster with --name: {', '.join(running)}.")
    return next(iter(running.values()))
