"""Finding the Helm chart that `--agones` names: a release, a folder, an archive or the stand-in's."""

import hashlib
import os
import re
import tarfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import yaml

from agonize.cluster.cache import cached
from agonize.cluster.commands import CommandFailed
from agonize.cluster.images.archive import Archive, cache_key
from agonize.cluster.images.assemble import assembled, compile_modules, python_image
from agonize.cluster.programs import HELM, PYTHON, PYTHON_VERSION
from agonize.cluster.progress import Progress
from agonize.errors import BadInput, Unavailable
from agonize.history.standin import STANDIN
from agonize.install.features import declared_capabilities
from agonize.install.helm import helm
from agonize.settings import RELEASE_NAME, Settings

_SOURCE = Path(__file__).parents[1] / "standin"
_IMAGE = "agonize.invalid/standin:1"  # as in the chart's values
_ENTRYPOINT = ["python", "-I", "-S", "-m", "agonize.standin"]

STANDIN_CHART = _SOURCE / "chart"
TRY_THE_STANDIN = f"To try agonize without Agones, give --agones {STANDIN}."

# Helm's own limit. Agones's chart is under 1 MiB.
_SIZE_LIMIT = 100 * 2**20

_Shape = TypeVar("_Shape")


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

    digest = cache_key(python.images, _ENTRYPOINT, modules)
    return assembled(f"standin-{digest[:16]}", _IMAGE, populate, base=python.path)


class NoNetwork(Unavailable):
    """Not even a connection could be made, to the repository or to a proxy."""

    def __init__(self, message: str, cause: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass(frozen=True)
class Product:
    """Whose chart is wanted, and the advice that goes with each failure to get it."""

    chart: str
    title: str
    what_to_give: str
    when_offline: str
    in_source_tree: str  # the option, and the chart's folder in a checkout


_AGONES = Product(
    "agones",
    "Agones",
    what_to_give=f"Give --agones a release, such as {Settings.agones}, or a chart's folder or .tgz archive.",
    when_offline=f"Check the network, or test a local build with --agones CHART --images ARCHIVES. {TRY_THE_STANDIN}",
    in_source_tree="--agones install/helm/agones",
)


class _About(msgspec.Struct, rename="camel"):
    name: str
    version: str
    app_version: str = ""
    annotations: dict[str, str] | str = {}  # text if the key is left empty


@dataclass(frozen=True)
class Chart:
    path: Path
    released: bool
    digest: str
    name: str
    version: str
    default_gates: dict[str, bool]
    capabilities: list[str]

    @property
    def system(self) -> dict[str, str]:
        return {"name": self.name, "version": self.version}


def find_chart(source: str, repository: str, progress: Progress) -> Chart:
    if source == STANDIN:
        return _read(_AGONES, STANDIN_CHART, released=False)
    return find_product(_AGONES, source, repository, progress)


def find_product(product: Product, source: str, repository: str, progress: Progress) -> Chart:
    if release := RELEASE_NAME.fullmatch(source):
        return _read(product, _download(product, release[1], repository, progress), released=True)
    return _read(product, Path(source), released=False)


def release_folder(version: str, repository: str) -> str:
    """Where in the cache its chart is kept."""
    return f"charts/{version}-{hashlib.sha256(repository.encode()).hexdigest()[:8]}"


def _download(product: Product, version: str, repository: str, progress: Progress) -> Path:
    if not repository.lower().startswith(("http://", "https://")):
        raise BadInput(f"{repository} is no Helm repository. Give --chart-repo a URL, such as {Settings.chart_repo}.")

    def pull(folder: Path) -> None:
        HELM.obtain(progress)  # a step of its own, and steps do not nest
        arguments = ["pull", product.chart, f"--repo={repository}", f"--version={version}", f"--destination={folder}"]
        try:
            with progress.step(f"Downloading the chart of {product.title} {version}"):
                helm(*arguments, progress=progress, timeout=15)
        except CommandFailed as error:
            if f'version "{version}" not found' in error.complaint:
                raise BadInput(f"{repository} has no {product.title} {version}. {product.what_to_give}") from None
            message = (
                f"Cannot download {product.title} {version} from {repository}: {error.complaint}\n"
                + product.when_offline
            )
            cause = _failure_to_connect(error.complaint, repository)
            raise (NoNetwork(message, cause) if cause else Unavailable(message)) from None
        # Helm saves whatever it is sent, such as a proxy's login page, and the cache would keep that for good.
        try:
            _read(product, next(folder.iterdir()).replace(folder / f"{product.chart}.tgz"), released=True)
        except BadInput:
            raise Unavailable(
                f"What {repository} sent for {product.title} {version} is no whole chart. {product.when_offline}"
            ) from None

    folder = cached(release_folder(version, repository), pull)
    return next(folder.glob("*.tgz"))


def _failure_to_connect(complaint: str, repository: str) -> str | None:
    """Go's words for it. Only the first request counts: a redirect or an index is an answer, so there is a network."""
    index = re.escape(f"{repository.rstrip('/')}/index.yaml")
    found = re.search(rf'Get "{index}": ((proxyconnect tcp: )?dial tcp\b.*)', complaint)
    return found[1] if found else None


def _read(product: Product, path: Path, released: bool) -> Chart:
    try:
        files = _folder_files(product, path) if path.is_dir() else _archive_files(product, path)
    except FileNotFoundError:
        raise BadInput(f"There is no chart at {path}. {product.what_to_give}") from None
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged, or is not a .tgz archive ({error})"
        raise BadInput(f"Cannot read the chart {path}: {cause}. {product.what_to_give}") from None
    if "Chart.yaml" not in files:
        option, inner = product.in_source_tree.split()
        advice = f"Try {option} {path / inner}." if (path / inner).is_dir() else product.what_to_give
        raise BadInput(f"{path} is no Helm chart: it has no Chart.yaml. {advice}")
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(f"{name!r} {len(content)}".encode() + content)
    about = _parse(files, "Chart.yaml", _About, path)
    gates = _parse(files, "defaultfeaturegates.yaml", dict[str, bool], path)
    annotations = about.annotations if isinstance(about.annotations, dict) else {}
    version, capabilities = about.app_version or about.version, declared_capabilities(annotations)
    return Chart(path, released, digest.hexdigest(), about.name, version, gates, capabilities)


def _folder_files(product: Product, folder: Path) -> dict[str, bytes]:
    if not (folder / "Chart.yaml").is_file():
        return {}  # it may be a whole source tree
    # Helm follows links to folders, so what is behind them belongs in the digest.
    entries = (Path(parent, name) for parent, _, names in os.walk(folder, followlinks=True) for name in names)
    files = [file for file in entries if file.is_file()]
    _require_small(product, folder, (file.stat().st_size for file in files))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _archive_files(product: Product, archive: Path) -> dict[str, bytes]:
    with tarfile.open(archive, "r:gz") as tar:
        _require_small(product, archive, (member.size for member in tar))
        tar.fileobj.read(_SIZE_LIMIT)  # gzip's checksum comes after the tar's end
        contents = {member.name: tar.extractfile(member) for member in tar if member.isfile()}
        return {name.partition("/")[2]: content.read() for name, content in contents.items() if content}


def _require_small(product: Product, path: Path, sizes: Iterable[int]) -> None:
    total = 0
    for size in sizes:
        total += size
        if total > _SIZE_LIMIT:
            raise BadInput(f"{path} is over the limit of {_SIZE_LIMIT >> 20} MiB for a chart. {product.what_to_give}")


def _parse(files: dict[str, bytes], name: str, shape: type[_Shape], chart: Path) -> _Shape:
    try:
        # This loader leaves scalars as text, where another would make 1.6 of the version 1.60.
        return msgspec.convert(yaml.load(files.get(name, b""), yaml.BaseLoader) or {}, shape, strict=False)
    except yaml.YAMLError as error:
        raise BadInput(f"{name} of the chart {chart} is not valid YAML: {error}\nMend that file.") from None
    except msgspec.ValidationError as error:
        raise BadInput(f"{name} of the chart {chart} is wrong: {error}. Mend that file.") from None
