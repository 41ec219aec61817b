"""Programs from conda-forge, at pinned versions, installed into the cache on first use."""

import hashlib
import platform
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from agonize.cluster.cache import cache_folder, cached, is_cached
from agonize.cluster.progress import Progress
from agonize.errors import Unavailable
from agonize.settings import Settings


@dataclass(frozen=True)
class Bundle:
    name: str
    pins: tuple[str, ...]

    @property
    def key(self) -> str:
        return f"{self.name}-{hashlib.sha256(' '.join(self.pins).encode()).hexdigest()[:8]}"

    def is_obtained(self) -> bool:
        return is_cached(f"programs/{self.key}")

    def obtain(self, progress: Progress) -> Path:
        """The prefix that holds the bundle's `bin` and `lib`."""

        def fill(prefix: Path) -> None:
            with progress.step(f"Downloading {self.name} from conda-forge") as report:
                _install(self, prefix, report)

        return cached(f"programs/{self.key}", fill)


KUBERNETES_VERSION = Settings.kubernetes
PYTHON_VERSION = "3.12"

KUBERNETES = Bundle(
    "kubernetes",
    (
        f"kubernetes-server=={KUBERNETES_VERSION}",
        f"kubernetes-node=={KUBERNETES_VERSION}",
        "runc==1.4.1",
        "cni-plugins==1.3.0",
        "coredns==1.8.4",
    ),
)
KUBECTL = Bundle("kubectl", (f"kubernetes-client=={KUBERNETES_VERSION}",))
HELM = Bundle("helm", ("kubernetes-helm==4.2.0",))
KIND = Bundle("kind", ("kubernetes-kind==0.31.0",))
CRANE = Bundle("crane", ("crane==0.21.6",))
GO = Bundle("go", ("go-nocgo==1.26.3",))
PYTHON = Bundle("python", (f"python=={PYTHON_VERSION}.15",))


def kubernetes_is_packaged() -> bool:
    """conda-forge builds it, kubectl included, neither for Linux on Arm nor for Intel Macs."""
    return (sys.platform, platform.machine()) in (("linux", "x86_64"), ("darwin", "arm64"))


def _install(bundle: Bundle, prefix: Path, report: Callable[[str], None]) -> None:
    # Imported here because a run with a warm cache needs none of them.
    import asyncio

    import rattler
    from rattler import exceptions

    # Not kept: installed files are hard links into it, so it would hand their damage on to the next install.
    downloads = prefix / ".downloads"

    async def solve_and_install() -> None:
        report("reading the index")
        records = await rattler.solve(
            ["conda-forge"],
            bundle.pins,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        megabytes = sum(record.size or 0 for record in records) / 1e6
        report(f"{len(records)} packages, {megabytes:.0f} MB")
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    try:
        asyncio.run(solve_and_install())
    except exceptions.SolverError as error:
        raise Unavailable(f"conda-forge has no build of {', '.join(bundle.pins)} for this machine: {error}") from None
    except (exceptions.GatewayError, exceptions.InstallerError, exceptions.IoError) as error:
        raise Unavailable(
            f"Cannot download {bundle.name} from conda-forge: {str(error).strip()}\n"
            f"Check the network and the free space in {cache_folder()}, then run this again."
        ) from None
    finally:
        shutil.rmtree(downloads, ignore_errors=True)


def find_kubectl(progress: Progress) -> Path:
    """The pinned one, or the user's on machines that conda-forge builds none for."""
    if kubernetes_is_packaged():
        return KUBECTL.obtain(progress) / "bin/kubectl"
    if own := shutil.which("kubectl"):
        return Path(own)
    raise Unavailable(
        "This needs kubectl, which is not on the PATH, and conda-forge has none for this machine.\n"
        "Install it: https://kubernetes.io/docs/tasks/tools/"
    )
