"""Running Helm apart from the user's own Helm set-up and current context, and the release that it installs."""

import os
from pathlib import Path
from typing import NamedTuple

from agonize.cluster.cache import cache_folder
from agonize.cluster.commands import failing_as, run
from agonize.cluster.kube import Home, Kube
from agonize.cluster.programs import HELM
from agonize.cluster.progress import Progress
from agonize.cluster.provider import Cluster
from agonize.errors import BadInput
from agonize.install.deployed import find_controller


def helm(*arguments: str | Path, progress: Progress, timeout: float, kubeconfig: Path | None = None) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    env |= {f"HELM_{kind}_HOME": str(cache_folder() / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
    env["KUBECONFIG"] = str(kubeconfig or os.devnull)
    return run([HELM.obtain(progress) / "bin/helm", *arguments], timeout=timeout, env=env)


class HelmRelease(NamedTuple):
    """One of our own, or the one that an existing cluster has."""

    name: str = "agones"
    home: Home = Home()
    values: Path | None = None  # what its owner gave it, in place of the harness's own


def values_option(file: Path) -> str:
    """Helm reads --values as a row of CSV, so a path with a comma in it needs quotes."""
    return '--values="{}"'.format(str(file).replace('"', '""'))


def release_in(kube: Kube, cluster: Cluster, progress: Progress) -> HelmRelease:
    controller = find_controller(kube)
    if controller is None:
        return HelmRelease()
    name = controller.metadata.get("annotations", {}).get("meta.helm.sh/release-name")
    if not name:
        raise BadInput("Helm did not install this cluster's Agones, so it cannot change it. Leave --agones out.")
    values = cluster.folder / "release-values.yaml"
    if not values.exists():  # later they would hold the gates of some test
        arguments = ["get", "values", name, f"--namespace={controller.namespace}", "--output=yaml"]
        with failing_as(BadInput, f"Cannot read the Helm release {name}", "Leave --agones out."):
            values.write_text(helm(*arguments, progress=progress, timeout=60, kubeconfig=cluster.kubeconfig), "utf-8")
    return HelmRelease(name, controller.home, values)
