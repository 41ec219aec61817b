"""Pulling images into the cache, for nodes that cannot reach a registry."""

import hashlib
import os
from pathlib import Path

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.docker import HELPER_FAILED
from agonize.cluster.images.archive import Archive, cached_archive
from agonize.cluster.paths import is_cached
from agonize.cluster.programs import CRANE
from agonize.cluster.progress import Progress
from agonize.cluster.temporary import temporary_folder


def pull(image: str, progress: Progress, architecture: str, *, tag_may_move: bool) -> Archive:
    """The image as an archive. The registry is asked again only if its tag may have moved."""

    def crane(*arguments: str | Path, timeout: float) -> str:
        command = [CRANE.obtain(progress) / "bin/crane", "--platform", f"linux/{architecture}", *arguments]
        return _with_or_without_login(command, timeout)

    def digest() -> str:
        return crane("digest", image, timeout=15)

    def download(file: Path) -> None:
        if not tag_may_move:
            digest()  # an unreachable registry is known in seconds, where a pull may take minutes
        with progress.step(f"Pulling {image}"):
            crane("pull", image, file, timeout=900)

    return cached_archive(_entry(image, architecture, digest() if tag_may_move else ""), download)


def is_pulled(image: str, architecture: str) -> bool:
    """Of an image whose tag does not move."""
    return is_cached(_entry(image, architecture))


def is_refusal(complaint: str) -> bool:
    """Whether a registry wants a login, or another one."""
    return any(sign in complaint for sign in ("UNAUTHORIZED", "Unauthorized", "unauthorized", "DENIED", "Forbidden"))


def _entry(image: str, architecture: str, digest: str = "") -> str:
    return f"pulled/{hashlib.sha256((image + architecture + digest).encode()).hexdigest()[:24]}"


def _with_or_without_login(command: list[str | Path], timeout: float) -> str:
    """crane gives up when one of Docker's credential helpers fails, though a public image needs none."""
    try:
        return run(command, timeout=timeout)
    except CommandFailed as error:
        if HELPER_FAILED not in error.complaint:
            raise
        helper = " ".join(error.complaint[error.complaint.rindex(HELPER_FAILED) :].split())
    with temporary_folder() as folder:
        (folder / "config.json").write_text("{}")
        try:
            return run(command, timeout=timeout, env=os.environ | {"DOCKER_CONFIG": str(folder)})
        except CommandFailed as error:
            if is_refusal(error.complaint):
                raise CommandFailed(command, f"it needs a login, and Docker's helper failed: {helper}") from None
            raise
