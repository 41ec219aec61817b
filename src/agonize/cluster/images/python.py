"""The image that the game, the stubs and the relay run on."""

import shutil
import sys
from pathlib import Path

from agonize.cluster.commands import run
from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import add_host_libraries, assembled
from agonize.cluster.images.pull import is_pulled, pull
from agonize.cluster.paths import is_cached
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
