"""The Docker engine, as its command line shows it."""

import platform
import shutil
from pathlib import Path

import msgspec
from msgspec import Struct, field

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.processors import architecture
from agonize.errors import Unavailable

# How docker and crane start their complaint about a credential helper.
HELPER_FAILED = "error getting credentials"


class Engine(Struct, rename="pascal"):
    id: str = field(name="ID", default="")
    server_version: str = ""
    server_errors: list[str] | None = None
    operating_system: str = ""
    name: str = ""
    kernel_version: str = ""
    docker_root_dir: str = ""
    cores: int = field(name="NCPU", default=1)
    mem_total: int = 0
    machine: str = field(name="Architecture", default="")

    @property
    def architecture(self) -> str:
        return architecture(self.machine)

    @property
    def runs_here(self) -> bool:
        """As against in a virtual machine, or on another host."""
        return (self.name, self.kernel_version) == (platform.node(), platform.release())


def docker(*arguments: str | Path, timeout: float = 120) -> str:
    return run(["docker", *arguments], timeout=timeout)


def engine() -> Engine:
    if not shutil.which("docker"):
        raise Unavailable(
            "kind needs Docker, and `docker` is not on the PATH.\nInstall Docker Engine or Docker Desktop."
        )
    try:
        found = msgspec.json.decode(docker("info", "--format={{json .}}", timeout=20), type=Engine)
        cause = "; ".join(found.server_errors or ())  # some versions still exit with 0
    except CommandFailed as error:
        cause = error.complaint.splitlines()[-1].strip()
    except msgspec.DecodeError:
        cause = "`docker info` does not answer as Docker does"
    if cause or not found.server_version:
        refused = "permission denied" in cause.lower()
        advice = "Join the group `docker`, and log in again." if refused else "Start Docker, or set DOCKER_HOST."
        raise Unavailable(f"kind needs a Docker engine, and none answers: {cause[:300] or 'no server'}\n{advice}")
    return found


def image_id(image: str) -> str | None:
    """None if the engine does not hold it."""
    try:
        return docker("image", "inspect", "--format={{.Id}}", "--", image).strip()
    except CommandFailed:
        return None
