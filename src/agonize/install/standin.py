"""The stand-in as a build: its chart, and an image of its code on top of Python."""

import hashlib
from pathlib import Path

from agonize.cluster.images.archive import Archive
from agonize.cluster.images.assemble import assembled, compile_modules, python_image
from agonize.cluster.programs import PYTHON, PYTHON_VERSION
from agonize.cluster.progress import Progress

_SOURCE = Path(__file__).parents[1] / "standin"
_IMAGE = "agonize.invalid/standin:1"  # as in the chart's values
_ENTRYPOINT = ["python", "-I", "-S", "-m", "agonize.standin"]

STANDIN_CHART = _SOURCE / "chart"


def standin_image(progress: Progress, architecture: str) -> Archive:
    python = python_image(progress, architecture)
    modules = {file.name: file.read_bytes() for file in sorted(_SOURCE.glob("*.py"))}

    def populate(root: Path) -> list[str]:
        package = root / f"usr/local/lib/python{PYTHON_VERSION}/agonize/standin"
        package.mkdir(parents=True)
        for name, code in modules.items():
            (package / name).write_bytes(code)
        compile_modules(PYTHON.obtain(progress) / "bin/python", root)
        return _ENTRYPOINT

    digest = hashlib.sha256(repr((python.images, _ENTRYPOINT, modules)).encode()).hexdigest()
    return assembled(f"standin-{digest[:16]}", _IMAGE, populate, base=python.path)
