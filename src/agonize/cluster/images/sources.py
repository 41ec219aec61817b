"""Getting an image into the cache, for nodes that reach no registry: from a registry, or from the Docker engine."""

import hashlib
import io
import os
import tarfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from agonize.cluster.cache import is_cached
from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.docker import HELPER_FAILED, docker, image_id
from agonize.cluster.images.archive import Archive, cache_key, cached_archive, full_name, read_archive
from agonize.cluster.programs import CRANE
from agonize.cluster.progress import Progress
from agonize.cluster.temporary import temporary_folder

# A runtime would take the names from these instead of manifest.json.
_OTHER_INDEXES = ("manifest.json", "index.json", "oci-layout", "repositories")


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


def built_name(image: str, architecture: str) -> str:
    """Agones's own build puts the processor after the tag."""
    return f"{image}-{architecture}"


def from_engine(image: str, architecture: str, progress: Progress) -> Archive | None:
    """The suffixed name comes first: the plain one is a copy that `make kind-push` took of an earlier build."""
    for name in (built_name(image, architecture), image):
        if found := image_id(name):
            progress.note(f"Taking {name} from the Docker engine")
            return cached_archive(f"saved/{cache_key(found, image)}", partial(_save, name, image))
    return None


def renamed(archive: Archive, names: Mapping[str, str]) -> Archive:
    """A copy in which each image that is a key of `names` has the value as its name."""
    return cached_archive(f"renamed/{cache_key(archive.images, names)}", partial(_write_renamed, archive, names))


def _save(name: str, wanted_name: str, target: Path) -> None:
    saved = target.with_name("saved.tar")
    docker("save", f"--output={saved}", "--", name, timeout=900)
    _write_renamed(read_archive(saved), {name: wanted_name}, target)
    saved.unlink()


def _write_renamed(archive: Archive, names: Mapping[str, str], target: Path) -> None:
    with tarfile.open(archive.path) as old, tarfile.open(target, "w") as new:
        for member in old:
            if member.name not in _OTHER_INDEXES:
                new.addfile(member, old.extractfile(member) if member.isfile() else None)
            elif member.name == "manifest.json" and (listing := old.extractfile(member)):
                entries = msgspec.json.decode(listing.read())
                for entry in entries:
                    entry["RepoTags"] = [names.get(full_name(tag), tag) for tag in entry.get("RepoTags") or ()]
                content = msgspec.json.encode(entries)
                member.size = len(content)
                new.addfile(member, io.BytesIO(content))
