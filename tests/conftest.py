import gc
import os
import signal

import pytest
from rig import see_only_clusters_in

from agonize.cluster import registry
from agonize.cluster.docker import engine
from agonize.cluster.embedded.host import require_capable_host
from agonize.cluster.processors import usable_cores
from agonize.errors import Unavailable
from agonize.history.concealed import CONCEALED

DOCKER_SETTINGS = {name: os.environ.get(name) for name in ("DOCKER_HOST", "DOCKER_CONTEXT")}


def pytest_configure():
    # A shell starts background jobs with Ctrl-C ignored, and the tests that send one would wait for ever.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # The tests start Python hundreds of times and keep an API server busy, so they trade disk and memory for time.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["GOGC"] = "400"
    gc.set_threshold(50_000)


def pytest_xdist_auto_num_workers():
    return usable_cores() + 1  # many tests wait for another process


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One cluster at a time, while another worker runs the rest."""
    for item in items:
        if item.get_closest_marker("cluster") or item.get_closest_marker("docker"):
            item.add_marker(pytest.mark.xdist_group("cluster"))


def pytest_collection_finish():
    gc.freeze()  # or the collector walks thousands of test items again and again


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster"):
        try:
            require_capable_host()
        except Unavailable as reason:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This machine cannot run a cluster. {reason}")


@pytest.fixture(scope="module", autouse=True)
def own_clusters(tmp_path_factory):
    """Each module sees only the clusters that it made, and leaves none."""
    with see_only_clusters_in(tmp_path_factory.mktemp("state")) as patch:
        yield patch
        for cluster in sorted(registry.all_clusters(), key=lambda each: each.owned):
            cluster.destroy()


@pytest.fixture(scope="module")
def docker_engine(own_clusters):
    """Gives the rest of the module this machine's engine."""
    for name, value in DOCKER_SETTINGS.items():
        own_clusters.setenv(name, value) if value else own_clusters.delenv(name, raising=False)
    try:
        return engine()
    except Unavailable as reason:
        pytest.skip(str(reason).splitlines()[0])


@pytest.fixture(autouse=True)
def nothing_concealed():
    """What one test conceals would be masked in the next one's output."""
    CONCEALED.__init__()
