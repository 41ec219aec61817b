"""Who has a cluster, and what marks it as kept."""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from rig import PROGRESS

from agonize.cluster import registry


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    cluster = registry.cluster_for_one_run()
    cluster.folder.mkdir()
    return cluster


def test_cluster_in_use_is_spared_and_goes_with_its_lock_afterwards(cluster):
    with registry.using(cluster, PROGRESS):
        registry.clear_leftovers(PROGRESS)
        assert not registry.unless_in_use(cluster, cluster.destroy)
        assert cluster.folder.exists()

    registry.clear_leftovers(PROGRESS)

    assert list(cluster.folder.parent.iterdir()) == []


def test_second_run_waits_for_the_first(cluster):
    waiting, order = threading.Event(), []

    @contextmanager
    def step(title):
        waiting.set()
        yield

    def second():
        with registry.using(cluster, SimpleNamespace(step=step)):
            order.append("second")

    with registry.using(cluster, PROGRESS):
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(30)
        order.append("first")
    thread.join()

    assert order == ["first", "second"]


def test_mark_of_a_kept_cluster_is_the_file_that_earlier_versions_wrote(cluster):
    cluster.keep()

    assert (cluster.kept, [file.name for file in cluster.folder.iterdir()]) == (True, ["kept"])
