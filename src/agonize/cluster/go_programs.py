"""Programs that neither conda-forge nor Debian has at the right version. Each is built once from its Go module."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from agonize.cluster.cache import cached, is_cached
from agonize.cluster.commands import CommandFailed, failing_as, run
from agonize.cluster.programs import GO
from agonize.cluster.progress import Progress
from agonize.cluster.temporary import temporary_folder
from agonize.errors import Unavailable

_OLDEST_GO = (1, 26)


@dataclass(frozen=True)
class GoProgram:
    title: str
    version: str
    module: str
    package: str  # under the module
    # Of the modules that its own go.sum does not pin: itself, and any others of its repository.
    hashes: tuple[str, ...]
    compiler_flags: str = ""

    def __str__(self) -> str:
        return f"{self.title} {self.version}"

    @property
    def name(self) -> str:
        return self.title.lower()

    def is_obtained(self) -> bool:
        return bool(self._on_path()) or is_cached(self._entry)

    def obtain(self, progress: Progress) -> Path:
        """The program: from the PATH if it has this version, or else from the cache."""
        return self._on_path() or cached(self._entry, lambda folder: self._build(folder, progress)) / self.name

    @property
    def _entry(self) -> str:
        return f"programs/{self.name}-{self.version}"

    def _on_path(self) -> Path | None:
        program = shutil.which(self.name)
        return Path(program) if program and _version(program, "--version")[:3] == _numbers(self.version) else None

    def _build(self, folder: Path, progress: Progress) -> None:
        compiler = shutil.which("go")
        env = {name: value for name, value in os.environ.items() if name not in ("GOOS", "GOARCH")}
        if not compiler or _version(compiler, "version") < _OLDEST_GO:
            compiler = str(GO.obtain(progress) / "bin/go")
            env.pop("GOROOT", None)
        advice = f"Check the network and GOPROXY, or put {self.name} {self.version} on the PATH."
        with (
            failing_as(Unavailable, f"Cannot build {self.title}", advice),
            progress.step(f"Building {self}, which takes a minute or two, once"),
            temporary_folder() as work,
        ):
            # A killed Go leaves its files, so they go where they will be cleared away.
            (module := work / "module").mkdir()
            env |= {"CGO_ENABLED": "0", "GOWORK": "off", "GOTMPDIR": str(work)}

            def go(*words: str | Path) -> str:
                return run([compiler, "-C", module, *words], timeout=1800, env=env)

            # `go install` refuses a module that has `replace` lines, so an empty module of ours requires it.
            go("mod", "init", "built")
            source = msgspec.json.decode(go("mod", "download", "-json", f"{self.module}@v{self.version}"))["Dir"]
            shutil.copyfile(Path(source, "go.sum"), module / "go.sum")
            go("get", f"{self.module}{self.package}@v{self.version}")
            flags = ["-trimpath", f"-gcflags=all=-dwarf=false {self.compiler_flags}", "-ldflags=-s -w"]
            go("build", *flags, "-o", folder / self.name, self.module + self.package)
            built_from = go("version", "-m", folder / self.name)
        if not all(each in built_from for each in self.hashes):
            raise Unavailable(f"The Go proxy served another {self} than the one released. Check GOPROXY.")


KWOK = GoProgram(
    "KWOK",
    "0.8.0",
    "sigs.k8s.io/kwok",
    "/cmd/kwok",
    ("h1:OTIOTwgROqPMovcTwxICx2eYQ4AwLpSx5EpjbDKF4SQ=",),
    compiler_flags="-l",  # inlining is a third of the time that it takes to compile, and KWOK mostly waits
)
ETCD = GoProgram(
    "etcd",
    "3.6.18",
    "go.etcd.io/etcd/server/v3",
    "",
    (
        "h1:BNfVbdLLF3OLlqJLs4piAS4uU9QlFFKQKQZ05F1ATCs=",
        "h1:r6zYW7giSw/aevBlwPAhOMX9O7kSm3CrEPUCyQNHbQg=",
        "h1:gPx9PkJGd0bio4eNeOnWdLllBcTFhIFgPPUrLwn80HM=",
        "h1:WvqxvYdE9b0TkY4q0rf8MKDtzxOzURqUFo8fu2kLktU=",
        "h1:lbCY6sNEqzNeTyO5iNCQ8dA0Hi1VDrf+NM+RNFlh9cA=",
    ),
)


def _version(*command: str) -> tuple[int, ...]:
    with suppress(CommandFailed):
        if found := re.search(r"\d+(\.\d+)+", run(command, timeout=30)):
            return _numbers(found[0])
    return ()


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
