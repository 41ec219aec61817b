"""The stand-in as a build: its chart, and an image of its code on top of Python."""

import hashlib
import shutil
from pathlib import Path

from agonize.cluster.embedded.base_images import compile_modules, python_image
from agonize.cluster.images.archive import Archive, read_archive
from agonize.cluster.images.assemble import write_archive
from agonize.cluster.paths import cached
from agonize.cluster.programs import PYTHON, PYTHON_VERSION
from agonize.cluster.progress import Progress

_SOURCE = Path(__file__).parents[2] / "standin"
_IMAGE = "agonize.invalid/standin:1"  # as in the chart's values
_ENTRYPOINT = ["python", "-I", "-S", "-m", "agonize.standin"]

STANDIN_CHART = _SOURCE / "chart"


def standin_image(progress: Progress) -> Archive:
    python = python_image(progress)
    modules = {file.name: file.read_bytes() for file in sorted(_SOURCE.glob("*.py"))}

    def fill(folder: Path) -> None:
        root = folder / "root"
        package = root / f"usr/local/lib/python{PYTHON_VERSION}/agonize/standin"
        package.mkdir(parents=True)
        for name, code in modules.items():
            (package / name).write_bytes(code)
        compile_modules(PYTHON.obtain(progress) / "bin/python", root)
        write_archive(folder / "image.tar", _IMAGE, root, _ENTRYPOINT, base=python.path)
        shutil.rmtree(root)

    digest = hashlib.sha256(repr((python.images, _ENTRYPOINT, modules)).encode()).hexdigest()
    return read_archive(cached(f"images/standin-{digest[:16]}", fill) / "image.tar")
