"""kubectl: the pinned one, or the user's on machines that conda-forge builds none for."""

import shutil
from pathlib import Path

from agonize.cluster.programs import KUBECTL, kubernetes_is_packaged
from agonize.cluster.progress import Progress
from agonize.errors import Unavailable


def find_kubectl(progress: Progress) -> Path:
    if kubernetes_is_packaged():
        return KUBECTL.obtain(progress) / "bin/kubectl"
    if own := shutil.which("kubectl"):
        return Path(own)
    raise Unavailable(
        "This needs kubectl, which is not on the PATH, and conda-forge has none for this machine.\n"
        "Install it: https://kubernetes.io/docs/tasks/tools/"
    )
