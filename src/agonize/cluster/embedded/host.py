"""What the embedded cluster needs of the machine: checked before anything is made, or fetched from its distribution."""

import os
import shutil
import sys
from pathlib import Path

from agonize.cluster.cache import cached, is_cached
from agonize.cluster.commands import failing_as, run
from agonize.cluster.programs import kubernetes_is_packaged
from agonize.cluster.progress import Progress
from agonize.errors import Unavailable

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_PACKAGES = {
    "ip": "iproute2",
    "mount": "mount",
    "nsenter": "util-linux",
    "unshare": "util-linux",
    "ldd": "libc-bin",
}
# conda-forge lacks these, so they come from the host or else from its distribution.
_PROGRAMS = {
    "containerd": ("containerd", "ctr", "containerd-shim-runc-v2"),
    "iptables": ("iptables", "iptables-save", "iptables-restore"),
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
    advice = "Run with CAP_SYS_ADMIN and CAP_NET_ADMIN; in a container, --privileged."
    need = "The embedded cluster needs to make namespaces and network devices, and cannot"
    with failing_as(Unavailable, need, advice):
        probe = ["unshare", "--net", "--mount", "--pid", "--fork", "ip", "link", "add", "probe", "type", "bridge"]
        run(probe, timeout=10, env={"PATH": SYSTEM_PATH})


def obtain_missing(progress: Progress) -> Path:
    """A folder laid out like `/`, with the programs that the host lacks. It may be empty."""
    missing = _not_on_the_host()

    def fill(root: Path) -> None:
        if missing:
            with progress.step(f"Downloading {' and '.join(missing)} from the distribution"):
                _unpack(missing, root)

    return cached(_entry(missing), fill)


def yet_to_download() -> list[str]:
    missing = _not_on_the_host()
    return [] if is_cached(_entry(missing)) else missing


def _not_on_the_host() -> list[str]:
    return [name for name, programs in _PROGRAMS.items() if not all(map(system_program, programs))]


def _entry(packages: list[str]) -> str:
    return "-".join(["programs/distribution", *packages])


def environment(root: Path, seen_at: Path) -> dict[str, str]:
    """What a process needs in order to use `root`, which it sees at `seen_at`."""

    def joined(*patterns: str) -> str:
        found = [path for pattern in patterns for path in sorted(root.glob(pattern))]
        return ":".join(str(seen_at / path.relative_to(root)) for path in found)

    variables = {
        "PATH": ":".join(filter(None, [joined("usr/bin", "usr/sbin"), SYSTEM_PATH])),
        "LD_LIBRARY_PATH": joined("usr/lib/*-linux-gnu", "lib/*-linux-gnu"),
        "XTABLES_LIBDIR": joined("usr/lib/*-linux-gnu/xtables"),
    }
    return {name: value for name, value in variables.items() if value}


def _unpack(packages: list[str], root: Path) -> None:
    """Into the cache, and never installed: that would start a service on the host."""
    advice = f"Install {' and '.join(packages)} with your package manager, then run this again."
    if not system_program("apt-get"):
        raise Unavailable(f"The embedded cluster needs {' and '.join(packages)}. {advice}")
    work = root / "apt"
    for folder in ("lists", "archives"):
        (work / folder / "partial").mkdir(parents=True)
    # The host's hooks expect the host's own lists, and some talk to its services.
    hooks = ("Pre-Invoke", "Post-Invoke", "Post-Invoke-Success", "Post-Invoke-Stats")
    (work / "apt.conf").write_text("".join(f"#clear APT::Update::{hook};\n" for hook in hooks))
    apt = [
        "apt-get",
        f"--config-file={work}/apt.conf",
        f"-oDir::State::Lists={work}/lists",
        f"-oDir::Cache={work}",
        f"-oDir::Cache::Archives={work}/archives",
        "-oDebug::NoLocking=true",
    ]
    env = {**os.environ, "PATH": SYSTEM_PATH}
    with failing_as(Unavailable, f"Cannot download {' and '.join(packages)}", advice):
        run([*apt, "update"], timeout=300, env=env)
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"]
        run([*apt, *download, *packages], timeout=900, env=env)
    for package in (work / "archives").glob("*.deb"):
        run(["dpkg-deb", "--extract", package, root], timeout=120, env=env)
    shutil.rmtree(work)
    if "iptables" in packages:
        # The package leaves these names to its install script.
        for name in _PROGRAMS["iptables"]:
            (root / "usr/sbin" / name).symlink_to("xtables-nft-multi")
