"""containerd and iptables, which conda-forge lacks, from the host or else from its distribution.

Packages are unpacked into the cache and never installed: that would start a service on the host.
"""

import os
import shutil
from pathlib import Path

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.embedded.host import SYSTEM_PATH, system_program
from agonize.cluster.paths import cached, is_cached
from agonize.cluster.progress import Progress
from agonize.errors import Unavailable

_PROGRAMS = {
    "containerd": ("containerd", "ctr", "containerd-shim-runc-v2"),
    "iptables": ("iptables", "iptables-save", "iptables-restore"),
}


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
    try:
        run([*apt, "update"], timeout=300, env=env)
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", "--yes"]
        run([*apt, *download, *packages], timeout=900, env=env)
    except CommandFailed as error:
        raise Unavailable(f"Cannot download {' and '.join(packages)}: {error.complaint}\n{advice}") from None
    for package in (work / "archives").glob("*.deb"):
        run(["dpkg-deb", "--extract", package, root], timeout=120, env=env)
    shutil.rmtree(work)
    if "iptables" in packages:
        # The package leaves these names to its install script.
        for name in _PROGRAMS["iptables"]:
            (root / "usr/sbin" / name).symlink_to("xtables-nft-multi")
