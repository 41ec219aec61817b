"""KWOK, built once from its Go module, since neither conda-forge nor Debian has it."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from agonize.cluster.commands import CommandFailed, run
from agonize.cluster.paths import cached, is_cached
from agonize.cluster.programs import GO
from agonize.cluster.progress import Progress
from agonize.cluster.temporary import temporary_folder
from agonize.errors import Unavailable

VERSION = "0.8.0"
# The module's own go.sum pins all that it imports.
_MODULE_HASH = "h1:OTIOTwgROqPMovcTwxICx2eYQ4AwLpSx5EpjbDKF4SQ="
_OLDEST_GO = (1, 26)
_ENTRY = f"programs/kwok-{VERSION}"


def find_kwok(progress: Progress) -> Path:
    return _on_path() or cached(_ENTRY, lambda folder: _build(folder, progress)) / "kwok"


def has_kwok() -> bool:
    return bool(_on_path()) or is_cached(_ENTRY)


def _on_path() -> Path | None:
    program = shutil.which("kwok")
    return Path(program) if program and _version(program, "--version")[:3] == _numbers(VERSION) else None


def _build(folder: Path, progress: Progress) -> None:
    go = shutil.which("go")
    env = {name: value for name, value in os.environ.items() if name not in ("GOOS", "GOARCH")}
    if not go or _version(go, "version") < _OLDEST_GO:
        go = str(GO.obtain(progress) / "bin/go")
        env.pop("GOROOT", None)
    env |= {"GOBIN": str(folder), "CGO_ENABLED": "0"}
    # Inlining is a third of the time that it takes to compile, and KWOK mostly waits.
    flags = ["-trimpath", "-gcflags=all=-l -dwarf=false", "-ldflags=-s -w"]
    try:
        with progress.step(f"Building KWOK {VERSION}, which takes a minute or two, once"), temporary_folder() as work:
            install = [go, "install", *flags, f"sigs.k8s.io/kwok/cmd/kwok@v{VERSION}"]
            run(install, timeout=1800, env=env | {"GOTMPDIR": str(work)})  # a killed Go leaves its files
    except CommandFailed as error:
        raise Unavailable(
            f"Cannot build KWOK: {error.complaint}\nCheck the network and GOPROXY, or put kwok {VERSION} on the PATH."
        ) from None
    if _MODULE_HASH not in run([go, "version", "-m", folder / "kwok"], timeout=60, env=env):
        raise Unavailable(f"The Go proxy served another KWOK than the released {VERSION}. Check GOPROXY.")


def _version(*command: str) -> tuple[int, ...]:
    with suppress(CommandFailed):
        if found := re.search(r"\d+(\.\d+)+", run(command, timeout=30)):
            return _numbers(found[0])
    return ()


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
