"""Pulling images into the cache, for nodes that cannot reach a registry."""

import hashlib
from pathlib import Path

from agonize.cluster.commands import run
from agonize.cluster.images.archive import Archive, read_archive
from agonize.cluster.paths import cached
from agonize.cluster.programs import CRANE
from agonize.cluster.progress import Progress


def pull(image: str, progress: Progress, architecture: str, *, tag_may_move: bool) -> Archive:
    """The image as an archive. The registry is asked again only if its tag may have moved."""
    crane = [str(CRANE.obtain(progress) / "bin/crane"), "--platform", f"linux/{architecture}"]

    def digest() -> str:
        return run([*crane, "digest", image], timeout=15)

    def download(folder: Path) -> None:
        if not tag_may_move:
            digest()  # an unreachable registry is known in seconds, where a pull may take minutes
        with progress.step(f"Pulling {image}"):
            run([*crane, "pull", image, folder / "image.tar"], timeout=900)

    version = image + architecture + (digest() if tag_may_move else "")
    folder = cached(f"pulled/{hashlib.sha256(version.encode()).hexdigest()[:24]}", download)
    return read_archive(folder / "image.tar")
