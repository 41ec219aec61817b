"""The two images that other clusters pull: the Pod sandbox, and Python for the game server."""

import shutil
from collections.abc import Callable
from pathlib import Path

from agonize.cluster.commands import run
from agonize.cluster.images.archive import Archive, read_archive
from agonize.cluster.images.assemble import add_host_libraries, write_archive
from agonize.cluster.paths import cached
from agonize.cluster.programs import PYTHON, PYTHON_VERSION
from agonize.cluster.progress import Progress

SANDBOX_IMAGE = "agonize.invalid/sandbox:1"
PYTHON_IMAGE = f"agonize.invalid/python:{PYTHON_VERSION}"

# Every node unpacks the image at every start, so it holds only what a server can use.
_UNUSED_MODULES = (
    "__pycache__", "config-*", "ensurepip", "idlelib", "lib2to3", "pydoc_data", "site-packages", "test",
    "tkinter", "turtle*", "_test*", "_tkinter*", "_curses*", "readline*", "_sqlite*", "sqlite3", "_codecs_*",
)  # fmt: skip
_LIBRARIES = ("bz2", "crypto", "expat", "ffi", "lzma", "ssl", "uuid", "z")


def base_images(progress: Progress) -> list[Archive]:
    return [_image("sandbox-1", SANDBOX_IMAGE, _sandbox), python_image(progress)]


def python_image(progress: Progress) -> Archive:
    def python(root: Path) -> list[str]:
        prefix = PYTHON.obtain(progress)
        with progress.step("Assembling the Python image"):
            return _python(root, prefix)

    return _image(f"{PYTHON.key}-1", PYTHON_IMAGE, python)


def compile_modules(python: Path, folder: Path) -> None:
    """Compiling them anew in each Pod would cost more than all the rest of its start."""
    run([python, "-I", "-m", "compileall", "-qf", "--invalidation-mode=unchecked-hash", folder], timeout=300)


def _image(key: str, name: str, populate: Callable[[Path], list[str]]) -> Archive:
    def fill(folder: Path) -> None:
        root = folder / "root"
        (root / "usr/local/bin").mkdir(parents=True)
        write_archive(folder / "image.tar", name, root, entrypoint=populate(root))
        shutil.rmtree(root)

    return read_archive(cached(f"images/{key}", fill) / "image.tar")


def _sandbox(root: Path) -> list[str]:
    sleep = Path(shutil.copy("/bin/sleep", root / "usr/local/bin"))
    add_host_libraries(root, [sleep])
    return ["sleep", "infinity"]


def _python(root: Path, prefix: Path) -> list[str]:
    local = root / "usr/local"
    python = Path(shutil.copy(prefix / "bin/python", local / "bin"))
    modules = f"lib/python{PYTHON_VERSION}"
    shutil.copytree(prefix / modules, local / modules, ignore=shutil.ignore_patterns(*_UNUSED_MODULES))
    for name in _LIBRARIES:
        for library in (prefix / "lib").glob(f"lib{name}.so.*"):
            shutil.copy(library, local / "lib", follow_symlinks=False)
    add_host_libraries(root, [python, *(local / modules / "lib-dynload").glob("*.so")])
    compile_modules(python, local)
    return []
