"""Reading and verifying image archives, as `docker save` writes them."""

import gzip
import hashlib
import lzma
import re
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

import msgspec
from msgspec import Struct

from agonize.cluster.cache import cached
from agonize.errors import BadInput

SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_BLOBS = "blobs/sha256/"
_DIGEST = re.compile("[0-9a-f]{64}")
_SAVE_AGAIN = "Write it again with `docker save IMAGE:TAG -o FILE`."


class Archive(Struct, frozen=True):
    path: Path
    # The full name of each image, and its id: the digest of its configuration, which covers its layers.
    images: dict[str, str]
    architectures: dict[str, str] = {}

    def require_architecture(self, of_nodes: str) -> None:
        for name, architecture in self.architectures.items():
            if architecture not in ("", of_nodes):
                raise BadInput(
                    f"{name} in {self.path} is for {architecture}, and the nodes are {of_nodes}. "
                    f"Build or pull it with --platform linux/{of_nodes}."
                )

    @contextmanager
    def uncompressed(self) -> Iterator[IO[bytes]]:
        with tarfile.open(self.path) as tar:
            stream = cast(IO[bytes], tar.fileobj)
            stream.seek(0)
            yield stream


class _ManifestEntry(Struct, rename="pascal"):
    config: str
    layers: list[str]
    repo_tags: list[str] | None = None


class _Rootfs(Struct):
    diff_ids: list[str]


class _Config(Struct):
    rootfs: _Rootfs
    architecture: str = ""


class _Image(NamedTuple):
    digest: str
    architecture: str


def full_name(image: str) -> str:
    """The name as a container runtime spells it: `game` is `docker.io/library/game:latest`."""
    registry, slash, name = image.partition("/")
    if not slash or ("." not in registry and ":" not in registry and registry != "localhost"):
        registry, name = "docker.io", image
    if registry in ("docker.io", "index.docker.io"):
        registry, name = "docker.io", name if "/" in name else f"library/{name}"
    return f"{registry}/{name}" if ":" in name else f"{registry}/{name}:latest"


def read_archives(paths: Iterable[Path]) -> list[Archive]:
    """The archives at these paths, each a file or a folder of them."""
    try:
        archives = [read_archive(file) for path in paths for file in _files(path)]
    except OSError as error:
        raise BadInput(f"Cannot read {error.filename}: {error.strerror}. Check the path given to --images.") from None
    holders: dict[str, Archive] = {}
    for archive in archives:
        for name, digest in archive.images.items():
            other = holders.setdefault(name, archive)
            if other.images[name] != digest:
                raise BadInput(
                    f"{other.path} and {archive.path} hold different images named {name}. Remove one of them."
                )
    return archives


def read_archive(path: Path) -> Archive:
    """Verify every layer, once for each version of the file."""
    stat = path.stat()
    version = (str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)

    def verify(folder: Path) -> None:
        (folder / "images.json").write_bytes(msgspec.json.encode(_verified_images(path)))

    folder = cached(f"verified/{cache_key(version, _Image._fields)}", verify)
    found = msgspec.json.decode((folder / "images.json").read_bytes(), type=dict[str, _Image]).items()
    return Archive(path, {name: each.digest for name, each in found}, {name: each.architecture for name, each in found})


def cached_archive(entry: str, write: Callable[[Path], object]) -> Archive:
    """An archive in the cache. `write` is given its file, in a folder of its own."""
    return read_archive(cached(entry, lambda folder: write(folder / "image.tar")) / "image.tar")


def cache_key(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _files(path: Path) -> list[Path]:
    try:
        path.stat()  # from Python 3.14, `exists` hides every other cause too
    except FileNotFoundError:
        raise BadInput(f"There is no image archive at {path}. Give --images a file or a folder of them.") from None
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise BadInput(f"{path} is a pipe or a device, and an image archive is read more than once. {_SAVE_AGAIN}")
    # A link to nowhere stays in, to be reported: without it a published image would stand in for the user's.
    files = sorted(
        file
        for file in path.iterdir()
        if not file.is_dir() and file.name.lower().endswith(SUFFIXES) and not file.name.startswith(".")
    )
    if not files:
        raise BadInput(
            f"{path} holds no image archive ({', '.join(SUFFIXES)}). "
            "Write them there with `docker save IMAGE:TAG -o FILE.tar`."
        )
    return files


def _verified_images(path: Path) -> dict[str, _Image]:
    try:
        with tarfile.open(path) as tar:
            if "manifest.json" not in tar.getnames():
                raise BadInput(f"{path} is cut short or is no image archive: it has no manifest.json. {_SAVE_AGAIN}")
            while tar.fileobj.read(1 << 20):  # a compressed file's checksum comes after the tar's end
                pass
            _verify_blobs(tar)
            entries = msgspec.json.decode(_member(tar, "manifest.json").read(), type=list[_ManifestEntry])
            verified = [_verified_image(tar, entry) for entry in entries]
    except PermissionError:
        raise BadInput(f"The image archive {path} cannot be read. Check its permissions.") from None
    except (tarfile.TarError, OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        cause = "it is not a tar file" if "could not be opened" in str(error) else error
        raise BadInput(f"The image archive {path} is corrupt: {cause}. {_SAVE_AGAIN}") from None
    images = {
        full_name(tag): image for entry, image in zip(entries, verified, strict=True) for tag in entry.repo_tags or ()
    }
    if not images:
        raise BadInput(f"The image in {path} has no name, as when it is saved by its id. {_SAVE_AGAIN}")
    return images


def _verify_blobs(tar: tarfile.TarFile) -> None:
    """Docker 25 and later name each part after its digest, and runtimes read more parts than manifest.json lists."""
    for member in tar:
        if member.isfile() and member.name.startswith(_BLOBS):
            found = hashlib.file_digest(_member(tar, member.name), "sha256").hexdigest()
            if member.name != _BLOBS + found:
                raise ValueError(f"{member.name} does not match its digest")


def _verified_image(tar: tarfile.TarFile, entry: _ManifestEntry) -> _Image:
    config = _member(tar, entry.config).read()
    digest = hashlib.sha256(config).hexdigest()
    if _DIGEST.search(entry.config) and digest not in entry.config:
        raise ValueError(f"{entry.config} does not match its digest")
    described = msgspec.json.decode(config, type=_Config)
    diff_ids = described.rootfs.diff_ids
    if len(diff_ids) != len(entry.layers):
        raise ValueError(f"manifest.json lists {len(entry.layers)} layers for an image of {len(diff_ids)}")
    for layer, diff_id in zip(entry.layers, diff_ids, strict=True):
        if layer.startswith(_BLOBS):
            _member(tar, layer)  # verified by its name already
            continue
        # The configuration gives the digest of a plain layer. A compressed one is usually named after its own.
        unpack = layer.endswith("gz") and not _DIGEST.search(layer)
        stored = _member(tar, layer)
        found = hashlib.file_digest(gzip.GzipFile(fileobj=stored) if unpack else stored, "sha256").hexdigest()
        if f"sha256:{found}" != diff_id and found not in layer:
            raise ValueError(f"the layer {layer} does not match its digest")
    return _Image(f"sha256:{digest}", described.architecture)


def _member(tar: tarfile.TarFile, name: str) -> tarfile.ExFileObject:
    try:
        member = tar.extractfile(name)
    except KeyError:
        member = None
    if not isinstance(member, tarfile.ExFileObject):
        raise ValueError(f"{name} is missing")
    return member
