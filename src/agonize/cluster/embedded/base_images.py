"""The two images that other clusters pull: the Pod sandbox, and Python for the game server."""

import shutil
from pathlib import Path

from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import add_host_libraries, assembled
from agonize.cluster.images.python import python_image
from agonize.cluster.processors import architecture
from agonize.cluster.progress import Progress

SANDBOX_IMAGE = "agonize.invalid/sandbox:1"


def base_images(progress: Progress) -> list[Archive]:
    return [assembled("sandbox-1", SANDBOX_IMAGE, _sandbox), python_image(progress, architecture())]


def _sandbox(root: Path) -> list[str]:
    sleep = Path(shutil.copy("/bin/sleep", root / "usr/local/bin"))
    add_host_libraries(root, [sleep])
    return ["sleep", "infinity"]
