"""Making images with no container engine, among them the Python that the game, the stubs and the relay run on."""

import hashlib
import io
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import IO, cast

from agonize.cluster.cache import is_cached
from agonize.cluster.commands import run
from agonize.cluster.images.archive import Archive, cached_archive
from agonize.cluster.images.sources import is_pulled, pull
from agonize.cluster.processors import architecture
from agonize.cluster.programs import PYTHON, PYTHON_VERSION
from agonize.cluster.progress import Progress

PUBLIC_PYTHON = f"docker.io/library/python:{PYTHON_VERSION}.12-slim-bookworm"
_OWN_PYTHON = f"agonize.invalid/python:{PYTHON_VERSION}"
_OWN_KEY = f"{PYTHON.key}-1"

# Every node unpacks the image at every start, so it holds only what a server can use.
_UNUSED_MODULES = (
    "__pycache__", "config-*", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "site-packages", "test",
    "tkinter", "turtle*", "_test*", "_tkinter*", "_curses*", "readline*", "_sqlite*", "sqlite3", "_codecs_*",
)  # fmt: skip
_LIBRARIES = ("bz2", "crypto", "expat", "ffi", "lzma", "ssl", "uuid", "z")


def add_host_libraries(root: Path, programs: Iterable[Path]) -> None:
    """Copy into `root` the loader and the libraries that programs in it take from this machine."""
    # ldd fails on a static program, which needs nothing.
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
    for name, found in set(re.findall(r"^\s+(?:(.+) => )?(/.+) \(0x", listing.stdout, re.MULTILINE)):
        if not Path(found).resolve().is_relative_to(root.resolve()):
            # The kernel looks for the loader by the path in the program, and on Arch ldd finds it under another.
            for place in {found, name} if name.startswith("/") else {found}:
                copy = root / place.lstrip("/")
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(found, copy)


def assembled(key: str, name: str, populate: Callable[[Path], list[str]], base: Path | None = None) -> Archive:
    """An image in the cache. `populate` fills its top layer, and returns its entry point."""

    def write(file: Path) -> None:
        root = file.with_name("root")
        (root / "usr/local/bin").mkdir(parents=True)
        write_archive(file, name, root, populate(root), base)
        shutil.rmtree(root)

    return cached_archive(f"images/{key}", write)


def write_archive(
    archive: Path, name: str, root: Path, entrypoint: Sequence[str] = (), base: Path | None = None
) -> None:
    """Write the files under `root` as an image's top layer. `base` is an archive of one image."""
    with tempfile.TemporaryFile(dir=archive.parent) as layer, tarfile.open(archive, "w") as tar:
        layers, diff_ids, processor = _copy_layers(base, tar) if base else ([], [], architecture())
        with tarfile.open(fileobj=layer, mode="w") as files:
            for top in sorted(root.iterdir()):
                files.add(top, top.name, filter=_for_any_user)
        digest = _add_named_by_digest(tar, layer, ".tar")

        config = {
            "architecture": processor,
            "os": "linux",
            "config": {"Entrypoint": list(entrypoint), "Env": ["PATH=/usr/local/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [*diff_ids, f"sha256:{digest}"]},
        }
        image_id = _add_named_by_digest(tar, io.BytesIO(json.dumps(config).encode()), ".json")
        entry = {"Config": f"{image_id}.json", "RepoTags": [name], "Layers": [*layers, f"{digest}.tar"]}
        _add(tar, "manifest.json", io.BytesIO(json.dumps([entry]).encode()))


def _copy_layers(base: Path, tar: tarfile.TarFile) -> tuple[list[str], list[str], str]:
    """Returns their names, their digests when unpacked, and the processor that they are for."""
    with tarfile.open(base) as lower:

        def member(name: str) -> IO[bytes]:
            return cast(IO[bytes], lower.extractfile(name))

        [entry] = json.load(member("manifest.json"))
        config = json.load(member(entry["Config"]))
        for layer in dict.fromkeys(entry["Layers"]):
            _add(tar, layer, member(layer))
    return entry["Layers"], config["rootfs"]["diff_ids"], config["architecture"]


def _add_named_by_digest(tar: tarfile.TarFile, content: IO[bytes], suffix: str) -> str:
    content.seek(0)
    digest = hashlib.file_digest(cast(io.BufferedIOBase, content), "sha256").hexdigest()
    _add(tar, digest + suffix, content)
    return digest


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = content.seek(0, io.SEEK_END)
    content.seek(0)
    tar.addfile(member, content)


def _for_any_user(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Leave out this machine's owners, times and umask."""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def python_image_name(nodes_architecture: str) -> str:
    """Our own starts sooner and needs no registry, but is made of this machine's libraries."""
    return _OWN_PYTHON if (sys.platform, architecture()) == ("linux", nodes_architecture) else PUBLIC_PYTHON


def has_python_image(nodes_architecture: str) -> bool:
    if python_image_name(nodes_architecture) == PUBLIC_PYTHON:
        return is_pulled(PUBLIC_PYTHON, nodes_architecture)
    return is_cached(f"images/{_OWN_KEY}")


def python_image(progress: Progress, nodes_architecture: str) -> Archive:
    if python_image_name(nodes_architecture) == PUBLIC_PYTHON:
        return pull(PUBLIC_PYTHON, progress, nodes_architecture, tag_may_move=False)

    def populate(root: Path) -> list[str]:
        prefix = PYTHON.obtain(progress)
        with progress.step("Assembling the Python image"):
            _copy_python(root, prefix)
        return []

    return assembled(_OWN_KEY, _OWN_PYTHON, populate)


def compile_modules(python: Path, folder: Path) -> None:
    """Compiling them anew in each Pod would cost more than all the rest of its start."""
    # Without -B it would rewrite files of its own in the cache, which would then count as damaged.
    run([python, "-IB", "-m", "compileall", "-qf", "--invalidation-mode=unchecked-hash", folder], timeout=300)


def _copy_python(root: Path, prefix: Path) -> None:
    local = root / "usr/local"
    python = Path(shutil.copy(prefix / "bin/python", local / "bin"))
    modules = f"lib/python{PYTHON_VERSION}"
    shutil.copytree(prefix / modules, local / modules, ignore=shutil.ignore_patterns(*_UNUSED_MODULES))
    for name in _LIBRARIES:
        for library in (prefix / "lib").glob(f"lib{name}.so.*"):
            shutil.copy(library, local / "lib", follow_symlinks=False)
    add_host_libraries(root, [python, *(local / modules / "lib-dynload").glob("*.so")])
    compile_modules(python, local)
