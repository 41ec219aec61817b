"""Finding the Helm chart that `--agones` names: a release, a folder or an archive."""

import hashlib
import re
import tarfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from agonize.agones.install.helm import helm
from agonize.cluster.commands import CommandFailed
from agonize.cluster.errors import BadInput, Unavailable
from agonize.cluster.paths import cached
from agonize.cluster.progress import Progress

DEFAULT_RELEASE = "1.60.0"
DEFAULT_REPOSITORY = "https://agones.dev/chart/stable"

# Helm's own limit. Agones's chart is under 1 MiB.
_SIZE_LIMIT = 100 * 2**20
_WHAT_TO_GIVE = f"Give --agones a release, such as {DEFAULT_RELEASE}, or a chart's folder or .tgz archive."


@dataclass(frozen=True)
class Chart:
    path: Path
    released: bool
    digest: str
    name: str
    version: str
    default_gates: dict[str, bool]


def find_chart(source: str | None, repository: str | None, progress: Progress) -> Chart:
    source = source or DEFAULT_RELEASE
    if release := re.fullmatch(r"v?(\d+\.\d+\.\d+(-[\w.-]+)?)", source):
        return _read(_download(release[1], repository or DEFAULT_REPOSITORY, progress), released=True)
    if not Path(source).exists():
        raise BadInput(f"There is no chart at {source}. {_WHAT_TO_GIVE}")
    return _read(Path(source), released=False)


def _download(version: str, repository: str, progress: Progress) -> Path:
    def pull(folder: Path) -> None:
        arguments = [
            "pull",
            "agones",
            f"--repo={repository}",
            f"--version={version}",
            f"--destination={folder}",
        ]
        try:
            with progress.step(f"Downloading the chart of Agones {version}"):
                helm(*arguments, progress=progress, timeout=15)
        except CommandFailed as error:
            if f'version "{version}" not found' in error.complaint:
                raise BadInput(f"{repository} has no Agones {version}. {_WHAT_TO_GIVE}") from None
            raise Unavailable(
                f"Cannot download Agones {version} from {repository}: {error.complaint}\n"
                "Check the network, or test a local build with --agones CHART --images ARCHIVES."
            ) from None

    folder = cached(f"charts/{version}-{hashlib.sha256(repository.encode()).hexdigest()[:8]}", pull)
    return next(folder.glob("*.tgz"))


def _read(path: Path, released: bool) -> Chart:
    try:
        files = _folder_files(path) if path.is_dir() else _archive_files(path)
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        cause = "it is not a .tgz archive" if "could not be opened" in str(error) else error
        raise BadInput(f"Cannot read the chart {path}: {cause}. {_WHAT_TO_GIVE}") from None
    if "Chart.yaml" not in files:
        inner = path / "install/helm/agones"
        advice = f"Try --agones {inner}." if inner.is_dir() else _WHAT_TO_GIVE
        raise BadInput(f"{path} is no Helm chart: it has no Chart.yaml. {advice}")
    digest = hashlib.sha256()
    for name, content in sorted(files.items()):
        digest.update(f"{name!r} {len(content)}".encode() + content)
    about = _mapping(files, "Chart.yaml", path)
    version = str(about.get("appVersion") or about.get("version"))
    gates = _mapping(files, "defaultfeaturegates.yaml", path)
    return Chart(path, released, digest.hexdigest(), str(about.get("name")), version, gates)


def _folder_files(folder: Path) -> dict[str, bytes]:
    if not (folder / "Chart.yaml").is_file():
        return {}  # it may be a whole source tree
    files = [file for file in folder.rglob("*") if file.is_file()]
    _require_small(folder, (file.stat().st_size for file in files))
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _archive_files(archive: Path) -> dict[str, bytes]:
    with tarfile.open(archive) as tar:
        _require_small(archive, (member.size for member in tar))
        contents = {member.name: tar.extractfile(member) for member in tar if member.isfile()}
        return {name.partition("/")[2]: content.read() for name, content in contents.items() if content}


def _require_small(path: Path, sizes: Iterable[int]) -> None:
    total = 0
    for size in sizes:
        total += size
        if total > _SIZE_LIMIT:
            raise BadInput(f"{path} is over the limit of {_SIZE_LIMIT >> 20} MiB for a chart. {_WHAT_TO_GIVE}")


def _mapping(files: dict[str, bytes], name: str, chart: Path) -> dict[str, Any]:
    try:
        found = yaml.safe_load(files.get(name, b"{}"))
    except yaml.YAMLError as error:
        raise BadInput(f"{name} of the chart {chart} is not valid YAML: {error}\nMend that file.") from None
    if not isinstance(found, dict):
        raise BadInput(f"{name} of the chart {chart} is not a YAML mapping. Mend that file.")
    return found
