"""Images that were built on this machine: in the Docker engine, or under the names that Agones's build gives."""

import io
import tarfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import msgspec

from agonize.cluster.docker import docker, image_id
from agonize.cluster.images.archive import Archive, cache_key, cached_archive, full_name, read_archive
from agonize.cluster.progress import Progress

# A runtime would take the names from these instead of manifest.json.
_OTHER_INDEXES = ("manifest.json", "index.json", "oci-layout", "repositories")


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
