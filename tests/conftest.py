import os

import pytest

from agonize.cluster import registry
from agonize.cluster.errors import Unavailable


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("cluster"):
        try:
            registry.require_provider("embedded")
        except Unavailable as reason:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"This machine cannot run a cluster. {reason}")


@pytest.fixture(scope="module", autouse=True)
def own_clusters(tmp_path_factory):
    """Each module sees only the clusters that it made, never the developer's, and leaves none."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
        for cluster in registry.all_clusters():
            cluster.destroy()
