"""What the embedded cluster needs of the machine, checked before anything is made."""

import os
import shutil
import sys

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.programs import kubernetes_is_packaged
from agonize.errors import Unavailable

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_PACKAGES = {
    "ip": "iproute2",
    "mount": "mount",
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "ldd": "libc-bin",
}


def system_program(name: str) -> str | None:
    return shutil.which(name, path=SYSTEM_PATH)


def require_capable_host() -> None:
    if sys.platform != "linux":
        raise Unavailable("The embedded cluster is made of Linux namespaces. Run agonize on Linux.")
    if not kubernetes_is_packaged():
        raise Unavailable(
            "The embedded cluster needs x86-64: conda-forge has no Kubernetes for this processor. Use kind."
        )
    if os.geteuid() != 0:
        raise Unavailable("The embedded cluster needs root, to make namespaces and cgroups. Run this again with sudo.")
    for program, package in _PACKAGES.items():
        if not system_program(program):
            raise Unavailable(f"The embedded cluster needs `{program}`. Install the package {package}.")
    try:
        probe = [
            "unshare",
            "--net",
            "--mount",
            "--pid",
            "--fork",
            "ip",
            "link",
            "add",
            "probe",
            "type",
            "bridge",
        ]
        run(probe, timeout=10, env={"PATH": SYSTEM_PATH})
    except CommandFailed as error:
        raise Unavailable(
            f"The embedded cluster needs to make namespaces and network devices, and cannot: "
            f"{error.complaint}\nRun with CAP_SYS_ADMIN and CAP_NET_ADMIN; in a container, --privileged."
        ) from None
