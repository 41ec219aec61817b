"""Bringing a cluster's Agones in line with a build, changing only what differs."""

from contextlib import closing, nullcontext
from functools import partial

import msgspec
from msgspec import Struct

from agonize.cluster.commands import failing_as
from agonize.cluster.kube import DEPLOYMENTS, PODS, REPLICA_SETS, SECRETS, SYSTEM_NAMESPACE, Kube
from agonize.cluster.progress import Progress, wait_out
from agonize.cluster.provider import Cluster
from agonize.cluster.signals import uninterrupted
from agonize.errors import Unavailable
from agonize.files import load_json, save_json
from agonize.history.standin import title_of
from agonize.install.build import Build
from agonize.install.chaos_mesh import install_chaos_mesh
from agonize.install.deployed import find_controller
from agonize.install.helm import HelmRelease, helm
from agonize.install.namespaces import ensure_namespaces
from agonize.install.readiness import wait_until_ready

_RECORD = "installed.json"


class _Holdings(Struct):
    """What a cluster holds, by digest. An entry is absent while it is being changed."""

    loaded: dict[str, str] = {}
    release: dict[str, str] = {}
    chaos_mesh: list[str] = []


def load_images(build: Build, cluster: Cluster, progress: Progress) -> None:
    loaded = _recorded(cluster).loaded
    if stale := [each for each in build.archives if not each.images.items() <= loaded.items()]:
        images = {name: digest for archive in stale for name, digest in archive.images.items()}
        _record(cluster, loaded={name: digest for name, digest in loaded.items() if name not in images})
        with progress.step(f"Loading {len(images)} image{'s' * (len(images) > 1)}"):
            cluster.load_images(stale)
        _record(cluster, loaded=loaded | images)


def install(build: Build, cluster: Cluster, progress: Progress) -> None:
    load_images(build, cluster, progress)
    held = _recorded(cluster)

    if mesh := build.chaos_mesh:
        digests = [mesh.chart.digest, *(held.loaded.get(image, "") for image in mesh.images)]
        if held.chaos_mesh != digests:
            install_chaos_mesh(mesh, cluster, progress)
            _record(cluster, chaos_mesh=digests)

    wanted = {"chart": build.chart.digest, "values": build.values_digest}
    wanted |= {image: held.loaded.get(image, "") for image in build.rendering.images}
    differing = [part for part, digest in wanted.items() if held.release.get(part) != digest]
    name = title_of(build.chart.system)
    title = f"Reinstalling {name} (changed: {', '.join(differing)})" if held.release else f"Installing {name}"
    with closing(Kube(cluster.kubeconfig)) as kube:
        if not differing:
            wait_until_ready(kube, cluster, build.rendering, lambda detail: None)
            return
        forget_release(cluster)
        with progress.step(title) as report:
            if cluster.owned:
                _clear_the_way(kube)
            _upgrade(build, cluster, kube, progress)
            wait_until_ready(kube, cluster, build.rendering, report)
    _record(cluster, release=wanted)


def forget_release(cluster: Cluster) -> None:
    """Have the next `install` make Agones's Pods anew."""
    _record(cluster, release={})


def upgrade_in_place(build: Build, cluster: Cluster, progress: Progress) -> str:
    """As an operator would: Helm alone replaces what is running."""
    with closing(Kube(cluster.kubeconfig)) as kube:
        _upgrade(build, cluster, kube, progress)
        return _deployed_revision(kube)


def roll_back(cluster: Cluster, progress: Progress) -> str:
    release = HelmRelease()
    options = [f"--namespace={release.home.namespace}", "--server-side=false"]
    with failing_as(Unavailable, "Helm could not roll Agones back"):
        helm("rollback", release.name, *options, progress=progress, timeout=300, kubeconfig=cluster.kubeconfig)
    with closing(Kube(cluster.kubeconfig)) as kube:
        return _deployed_revision(kube)


def _deployed_revision(kube: Kube) -> str:
    records = kube.items(SECRETS.path(SYSTEM_NAMESPACE), labelSelector="owner=helm,name=agones,status=deployed")
    controller = find_controller(kube)
    if not (records and controller):
        raise Unavailable("Helm ended, and the cluster has no deployed release of Agones.")
    return f"Helm deployed revision {records[-1]['metadata']['labels']['version']}, with {controller.image}"


def _upgrade(build: Build, cluster: Cluster, kube: Kube, progress: Progress) -> None:
    namespace = build.release.home.namespace
    ensure_namespaces(kube, {namespace, *build.rendering.namespaces})
    # Server-side apply, Helm 4's default, rejects the chart's CRDs.
    options = [f"--namespace={namespace}", "--install", "--server-side=false", *["--history-max=2"] * cluster.owned]
    arguments = ["upgrade", build.release.name, str(build.chart.path), *options, *build.helm_arguments]
    advice = "Mend the chart or its values." + " On a kept cluster, `agonize down` starts afresh." * cluster.owned
    # Cut short, it would leave somebody else's release unable to be upgraded.
    shielded = nullcontext() if cluster.owned else uninterrupted()
    with failing_as(Unavailable, "Helm could not install Agones", advice), shielded:
        helm(*arguments, progress=progress, timeout=300, kubeconfig=cluster.kubeconfig)


def _clear_the_way(kube: Kube) -> None:
    """A rebuilt image that kept its tag would change no Deployment, so Helm has to make them all anew.

    The Pods are orphaned first: if their owners deleted them, nothing could shorten their long drain.
    """
    # Helm will not follow an operation that was interrupted.
    pending = "owner=helm,status in (pending-install,pending-upgrade,pending-rollback)"
    kube.delete(SECRETS.path(SYSTEM_NAMESPACE), labelSelector=pending)
    for owners in (DEPLOYMENTS.path(SYSTEM_NAMESPACE), REPLICA_SETS.path(SYSTEM_NAMESPACE)):
        kube.delete(owners, propagationPolicy="Orphan")
        wait_out(partial(_first_name, kube, owners), "the old Agones to go", timeout=120)
    kube.delete(PODS.path(SYSTEM_NAMESPACE), gracePeriodSeconds=1)


def _first_name(kube: Kube, path: str) -> str | None:
    return next((each["metadata"]["name"] for each in kube.items(path)), None)


def _recorded(cluster: Cluster) -> _Holdings:
    record = cluster.folder / _RECORD
    return load_json(record, _Holdings) if record.exists() else _Holdings()


def _record(cluster: Cluster, **changes: object) -> None:
    save_json(cluster.folder / _RECORD, msgspec.structs.replace(_recorded(cluster), **changes))
