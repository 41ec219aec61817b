"""Helm, as a program, kept apart from the user's own Helm set-up and current context."""

import os
from pathlib import Path

from agonize.cluster.commands import run
from agonize.cluster.paths import cache_folder
from agonize.cluster.programs import HELM
from agonize.cluster.progress import Progress


def helm(*arguments: str | Path, progress: Progress, timeout: float, kubeconfig: Path | None = None) -> str:
    env = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    env |= {f"HELM_{kind}_HOME": str(cache_folder() / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
    env["KUBECONFIG"] = str(kubeconfig or os.devnull)
    return run([HELM.obtain(progress) / "bin/helm", *arguments], timeout=timeout, env=env)
