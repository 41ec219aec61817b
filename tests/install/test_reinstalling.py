"""What is installed again, going by the record of what the cluster holds."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from agonize.errors import Unavailable
from agonize.install.reconcile import forget_release, install


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    cluster = Mock(folder=tmp_path)
    for name in ("Kube", "wait_until_ready", "_clear_the_way", "_upgrade"):
        monkeypatch.setitem(install.__globals__, name, getattr(cluster, name))
    return cluster


def build_of(image_digest):
    return SimpleNamespace(
        archives=[SimpleNamespace(images={"brain": image_digest})],
        chart=SimpleNamespace(digest="chart", system={"name": "agones", "version": "9.1.0"}),
        values_digest="values",
        rendering=SimpleNamespace(images=["brain"]),
        chaos_mesh=None,
    )


def test_only_a_change_is_installed(cluster, progress):
    counts = []
    for digest in ("one", "one", "two"):
        install(build_of(digest), cluster, progress)
        counts.append((cluster.load_images.call_count, cluster._upgrade.call_count))
    forget_release(cluster)
    install(build_of("two"), cluster, progress)

    assert counts == [(1, 1), (1, 1), (2, 2)]
    assert (cluster.load_images.call_count, cluster._upgrade.call_count) == (2, 3)


@pytest.mark.parametrize("step", ["load_images", "_upgrade"])
def test_step_that_failed_is_repeated_even_for_the_build_before(cluster, progress, step):
    install(build_of("one"), cluster, progress)
    getattr(cluster, step).side_effect = [Unavailable("cut short"), None]
    with pytest.raises(Unavailable):
        install(build_of("two"), cluster, progress)

    install(build_of("one"), cluster, progress)

    assert getattr(cluster, step).call_count == 3
