"""`agonize doctor`: what this machine can run, what it lacks, what a run will download, and what earlier runs left."""

from collections.abc import Callable, Iterator

from agonize.cluster import registry
from agonize.cluster.checkup import CheckupLine
from agonize.cluster.docker import docker, engine
from agonize.cluster.embedded.host import require_capable_host
from agonize.cluster.kind.program import SUPPORTED, is_supported, kind_on_path
from agonize.cluster.kind.provider import CLUSTER_LABEL, NAME_PREFIX, KindCluster
from agonize.cluster.programs import find_kubectl, kubernetes_is_packaged
from agonize.cluster.provider import Cluster
from agonize.cluster.temporary import abandoned_folders
from agonize.errors import SetupError, Unavailable
from agonize.report.terminal import TerminalProgress, say
from agonize.run.configuration import load_settings
from agonize.run.owner import (
    machine_findings,
    planned_cluster,
    planned_settings,
    still_to_fetch,
)
from agonize.settings import Settings


def examine() -> int:
    settings, providers = load_settings(), [_provider("kind", _kind), _provider("embedded", _embedded)]
    usable = [each.subject for each in providers if each.mark == "ok"]
    _show([*providers, _provider("existing", _existing)])
    try:
        cluster = planned_cluster(settings)
    except Unavailable:  # the lines above say why
        cluster = None
    findings = [*machine_findings(cluster, settings), *_downloads(cluster, settings)] if cluster else []
    _show([*findings, *_leftovers(engine_answers="kind" in usable)])
    if not cluster:
        kind = f"{settings.cluster or 'kind'} " * bool(usable)
        say(f"\nNo {kind}cluster can be started on this machine.")
    elif any(each.mark == "lacking" for each in findings):
        say(f"\nRuns on {cluster.provider} will stop until what is lacking is mended.")
    else:
        say(f"\nRuns will use {cluster.provider} by default.")
        return 0
    return Unavailable.exit_status


def _show(findings: list[CheckupLine]) -> None:
    for subject, mark, text in findings:
        say(f"{subject:<10}{mark:<9}" + text.replace("\n", "\n" + " " * 19))


def _provider(name: str, examine: Callable[[], str]) -> CheckupLine:
    try:
        return CheckupLine(name, "ok", examine())
    except Unavailable as error:
        return CheckupLine(name, "lacking", str(error))


def _kind() -> str:
    found, own = engine(), kind_on_path()
    program = "kind is downloaded when it is needed."
    if own and is_supported(own[1]):
        program = f"kind {own[1]} is on the PATH."
    elif own:
        program = f"kind {own[1]} on the PATH is not {SUPPORTED[0]} to {SUPPORTED[-1]}, so another is downloaded."
    return f"Docker {found.server_version} answers, for {found.architecture}. {program}"


def _embedded() -> str:
    require_capable_host()
    return "Namespaces and network devices can be made."


def _existing() -> str:
    if not kubernetes_is_packaged():
        find_kubectl(TerminalProgress())
    return "Give --cluster existing --context NAME."


def _downloads(cluster: Cluster, settings: Settings) -> Iterator[CheckupLine]:
    if not cluster.owned:
        return
    try:
        missing = list(still_to_fetch(cluster, planned_settings(settings), TerminalProgress()))
    except SetupError as error:
        yield CheckupLine("agones", "lacking", str(error))
        return
    if missing:
        lines = ["Runs will fetch these when they need them, or `agonize prepare` does it now:", *missing]
        yield CheckupLine("downloads", "needed", "\n  ".join(lines))
    else:
        yield CheckupLine("downloads", "ok", "All is here.")


def _leftovers(engine_answers: bool) -> Iterator[CheckupLine]:
    for cluster in registry.all_clusters():
        name = f"{cluster.folder.name} ({cluster.provider})"
        if registry.unless_in_use(cluster):
            removal = f"`agonize down --name {cluster.folder.name}` removes it."
            yield CheckupLine("cluster", "leftover" if registry.is_leftover(cluster) else "kept", f"{name}. {removal}")
        else:
            yield CheckupLine("cluster", "in use", name)
    if engine_answers:  # clusters whose folder is gone. They may be another user's, so nothing removes them
        known = {cluster.name for cluster in registry.all_clusters() if isinstance(cluster, KindCluster)}
        names = docker("ps", "--all", f"--filter=label={CLUSTER_LABEL}", f'--format={{{{.Label "{CLUSTER_LABEL}"}}}}')
        for name in sorted(set(names.split()) - known):
            if name.startswith(NAME_PREFIX):
                removal = f"docker rm -fv $(docker ps -aqf label={CLUSTER_LABEL}={name})"
                yield CheckupLine("cluster", "leftover", f"{name} (kind), with no folder of this user's.\n{removal}")
    for folder in abandoned_folders():
        yield CheckupLine("folder", "leftover", f"{folder}. `agonize down` removes it.")
