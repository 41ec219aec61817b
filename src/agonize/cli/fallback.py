"""For the Makefile alone: prints `--agones=standin` if a command would need a release that cannot be downloaded.

Its arguments are the command's. `agonize` and pytest never swap what they test, so neither imports this.
"""

import argparse
import os
import sys
import threading
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from urllib.request import urlopen

from agonize.agones.install.chart import DEFAULT_RELEASE, DEFAULT_REPOSITORY, release_folder
from agonize.agones.settings import load_settings
from agonize.agones.staging import kept_cluster
from agonize.cluster.errors import SetupError
from agonize.cluster.paths import is_cached
from agonize.history.standin import NOT_AGONES, STANDIN

PATIENCE = 6.0
_INDEX_LIMIT = 16 * 2**20


def falls_back(arguments: list[str]) -> bool:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in ("agones", "chart-repo", "name", "cluster", "node-image", "kubernetes"):
        parser.add_argument(f"--{name}", f"--agonize-{name}")
    try:
        settings = load_settings(vars(parser.parse_known_args([word for word in arguments if word != "--"])[0]))
        # A kept or an existing cluster goes on with the build that it has.
        if settings.agones or _named_to_pytest() or settings.cluster == "existing" or kept_cluster(settings):
            return False
        repository = settings.chart_repo or DEFAULT_REPOSITORY
        is_address = repository.lower().startswith(("http://", "https://"))
        return is_address and not (is_cached(release_folder(DEFAULT_RELEASE, repository)) or _offers(repository))
    except (argparse.ArgumentError, SetupError):
        return False  # the command will say what is wrong


def _named_to_pytest() -> bool:
    """In its `addopts`. Make runs beside pyproject.toml."""
    texts = [os.environb.get(b"PYTEST_ADDOPTS", b""), *map(Path.read_bytes, Path().glob("pyproject.toml"))]
    return any(option in text for text in texts for option in (b"--agonize-agones", b"--agonize-context"))


def _offers(repository: str) -> bool:
    """Asked in a thread, because no time-out covers the lookup of a name."""
    offered = threading.Event()

    def ask() -> None:
        with suppress(OSError, HTTPException, ValueError), urlopen(f"{repository.rstrip('/')}/index.yaml") as index:
            if DEFAULT_RELEASE.encode() in index.read(_INDEX_LIMIT):  # a proxy's login page has no such line
                offered.set()

    asking = threading.Thread(target=ask, daemon=True)
    asking.start()
    asking.join(PATIENCE)
    return offered.is_set()


if __name__ == "__main__" and falls_back(sys.argv[1:]):
    print(f"{NOT_AGONES} Agones {DEFAULT_RELEASE} cannot be downloaded; AGONES names a local build.", file=sys.stderr)
    print(f"--agones={STANDIN}")
