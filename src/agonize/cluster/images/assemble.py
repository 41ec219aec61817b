"""Making an image archive from a folder, with no container engine."""

import hashlib
import io
import json
import platform
import re
import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path


def architecture() -> str:
    """This machine's processor, as images name it."""
    machine = platform.machine()
    return {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)


def add_host_libraries(root: Path, programs: Iterable[Path]) -> None:
    """Copy into `root` the loader and the libraries that programs in it take from this machine."""
    # ldd fails on a static program, which needs nothing.
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, env={"PATH": "/usr/bin:/bin"})
    for library in map(Path, set(re.findall(r"\s(/.+) \(0x", listing.stdout))):
        if not library.resolve().is_relative_to(root.resolve()):
            copy = root / library.relative_to("/")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(library, copy)


def write_archive(archive: Path, name: str, root: Path, entrypoint: Sequence[str] = ()) -> None:
    """Write the files under `root` as an image of one layer."""
    with tempfile.TemporaryFile(dir=archive.parent) as layer, tarfile.open(archive, "w") as tar:
        with tarfile.open(fileobj=layer, mode="w") as files:
            for top in sorted(root.iterdir()):
                files.add(top, top.name, filter=_for_any_user)
        member = tarfile.TarInfo("layer.tar")
        member.size = layer.tell()
        layer.seek(0)
        diff_id = hashlib.file_digest(layer, "sha256").hexdigest()
        layer.seek(0)
        tar.addfile(member, layer)

        config = json.dumps(
            {
                "architecture": architecture(),
                "os": "linux",
                "config": {"Entrypoint": list(entrypoint), "Env": ["PATH=/usr/local/bin"]},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{diff_id}"]},
            }
        ).encode()
        config_name = f"{hashlib.sha256(config).hexdigest()}.json"
        manifest = [{"Config": config_name, "RepoTags": [name], "Layers": [member.name]}]
        for file, content in ((config_name, config), ("manifest.json", json.dumps(manifest).encode())):
            member = tarfile.TarInfo(file)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def _for_any_user(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """Leave out this machine's owners, times and umask."""
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member
