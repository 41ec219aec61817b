"""`agonize doctor`: what this machine can run, what it lacks, and what earlier runs left."""

import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agonize.cluster import registry
from agonize.cluster.docker import docker, engine
from agonize.cluster.embedded.host import require_capable_host
from agonize.cluster.errors import Unavailable
from agonize.cluster.kind.program import SUPPORTED, is_supported, kind_on_path
from agonize.cluster.kind.provider import CLUSTER_LABEL, NAME_PREFIX, KindCluster
from agonize.cluster.paths import cache_folder
from agonize.cluster.processors import usable_cores

_GIGABYTE = 10**9
_SPACE = 5 * _GIGABYTE
_MEMORY = 4 * _GIGABYTE
# Below these, kind's documentation warns that Pods fail with "too many open files".
_INOTIFY = {"max_user_instances": 512, "max_user_watches": 524288}
_INOTIFY_FOLDER = Path("/proc/sys/fs/inotify")


class Finding(NamedTuple):
    subject: str
    mark: str
    text: str


def examine() -> int:
    providers = [*_kind(), *_embedded()]
    usable = [each.subject for each in providers if each.mark == "ok"]
    existing = Finding("existing", "ok", "Needs nothing here. Give --cluster existing --context NAME.")
    for subject, mark, text in [*providers, existing, *_machine(), *_clusters(), *_strays("kind" in usable)]:
        print(f"{subject:<10}{mark:<9}" + text.replace("\n", "\n" + " " * 19))
    print(f"\nRuns will use {usable[0]} by default." if usable else "\nNo cluster can be started on this machine.")
    return 0 if usable else Unavailable.exit_status


def _kind() -> Iterator[Finding]:
    try:
        found = engine()
    except Unavailable as error:
        yield Finding("kind", "lacking", str(error))
        return
    own = kind_on_path()
    program = "kind is downloaded when it is needed."
    if own and is_supported(own[1]):
        program = f"kind {own[1]} is on the PATH."
    elif own:
        program = f"kind {own[1]} on the PATH is not {SUPPORTED[0]} to {SUPPORTED[-1]}, so another is downloaded."
    yield Finding("kind", "ok", f"Docker {found.server_version} answers, for {found.architecture}. {program}")
    if 0 < found.mem_total < _MEMORY:
        advice = f"Docker has {found.mem_total / _GIGABYTE:.1f} GB of memory. Give it {_MEMORY // _GIGABYTE} GB."
        yield Finding("kind", "advice", advice)
    if sys.platform == "linux" and _INOTIFY_FOLDER.is_dir():
        low = {name: least for name, least in _INOTIFY.items() if int((_INOTIFY_FOLDER / name).read_text()) < least}
        if settings := " ".join(f"fs.inotify.{name}={least}" for name, least in low.items()):
            yield Finding("kind", "advice", f"Pods may fail with 'too many open files'.\nsudo sysctl {settings}")


def _embedded() -> Iterator[Finding]:
    try:
        require_capable_host()
    except Unavailable as error:
        yield Finding("embedded", "lacking", str(error))
    else:
        yield Finding("embedded", "ok", "Namespaces and network devices can be made.")


def _machine() -> Iterator[Finding]:
    free = shutil.disk_usage(cache_folder()).free
    text = f"{usable_cores()} cores, and {free / _GIGABYTE:.0f} GB free for {cache_folder()}."
    if free < _SPACE:
        yield Finding("machine", "advice", f"{text}\nFree {_SPACE // _GIGABYTE} GB there, or set XDG_CACHE_HOME.")
    else:
        yield Finding("machine", "ok", text)


def _clusters() -> Iterator[Finding]:
    for cluster in registry.all_clusters():
        name = f"{cluster.folder.name} ({cluster.provider})"
        removal = f"`agonize down --name {cluster.folder.name}` removes it."
        if not registry.unless_in_use(cluster):
            yield Finding("cluster", "in use", name)
        elif registry.is_leftover(cluster):
            yield Finding("cluster", "leftover", f"{name}. {removal}")
        else:
            yield Finding("cluster", "kept", f"{name}. {removal}")


def _strays(engine_answers: bool) -> Iterator[Finding]:
    """Clusters whose folder is gone. They may be another user's, so nothing removes them."""
    if engine_answers:
        known = {cluster.name for cluster in registry.all_clusters() if isinstance(cluster, KindCluster)}
        names = docker("ps", "--all", f"--filter=label={CLUSTER_LABEL}", f'--format={{{{.Label "{CLUSTER_LABEL}"}}}}')
        for name in sorted(set(names.split()) - known):
            if name.startswith(NAME_PREFIX):
                removal = f"docker rm -fv $(docker ps -aqf label={CLUSTER_LABEL}={name})"
                yield Finding("cluster", "leftover", f"{name} (kind), with no folder of this user's.\n{removal}")
