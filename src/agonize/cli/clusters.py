"""`agonize prepare`, `up`, `down` and `exec`."""

import os
import signal
from typing import Any, NoReturn

from agonize.cluster import registry
from agonize.cluster.provider import Cluster, launch_inside
from agonize.cluster.temporary import clear_abandoned_folders
from agonize.errors import SetupError, Unavailable
from agonize.history.standin import caveat_for, title_of
from agonize.report.terminal import TerminalProgress, say
from agonize.run.configuration import load_settings
from agonize.run.owner import (
    keep_installation,
    prefetch,
    running_cluster,
)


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
    words, environment = launch_inside(running_cluster(name), command, TerminalProgress())
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that
    os.execvpe(words[0], words, environment)
