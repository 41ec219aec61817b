"""`agonize prepare`, and what `doctor` says is still to come, with a chart and a registry on loopback."""

import tarfile
from types import SimpleNamespace

import pytest
import yaml
from test_pulled_images import publish  # noqa: F401
from typer.testing import CliRunner

import agonize.cli.clusters  # noqa: F401 (loaded by a command, it would keep what a test has patched)
from agonize.cli.main import app
from agonize.cluster import checkup, programs
from agonize.cluster.checkup import Download
from agonize.cluster.processors import architecture
from agonize.install.build import ImageGatherer, resolve_build
from agonize.run import owner
from agonize.settings import Settings

CLUSTER = SimpleNamespace(owned=True, provider="embedded", architecture=architecture(), settings=Settings())


@pytest.fixture
def release(site, chart, publish, tmp_path):  # noqa: F811
    publish("brain"), publish("helper")
    with tarfile.open(tmp_path / "chart.tgz", "w:gz") as tar:
        tar.add(chart, "agones")
    entry = {"apiVersion": "v2", "name": "agones", "version": "9.1.0", "urls": ["agones-9.1.0.tgz"]}
    site.files["/index.yaml"] = yaml.dump({"apiVersion": "v1", "entries": {"agones": [entry]}}).encode()
    site.files["/agones-9.1.0.tgz"] = (tmp_path / "chart.tgz").read_bytes()
    return Settings(
        agones="9.1.0", chart_repo=f"http://{site.address}", set=(f"agones.image.registry={site.address}/toy",)
    )


def test_after_prepare_a_run_asks_the_network_for_nothing(release, site, progress, monkeypatch):
    tools = {"start", "later"}
    for need in tools:
        tool = Download(need, 0, lambda progress, need=need: tools.remove(need))
        monkeypatch.setattr(owner, f"missing_for_{need}", lambda cluster, tool=tool: [tool] * (tool.title in tools))
    monkeypatch.setattr(owner, "planned_cluster", lambda settings: CLUSTER)

    def missing():
        return [each for each in owner.still_to_fetch(CLUSTER, release, progress) if "crane" not in each]

    assert missing() == ["start", "the chart of Agones 9.1.0", "the images of Agones 9.1.0", "later"]
    assert site.asked == []
    resolve_build(release, progress, gathering=None)
    assert missing()[1:-1] == [f"the image {site.address}/toy/{name}:one" for name in ("brain", "helper")]

    options = ["--agones=9.1.0", f"--chart-repo={release.chart_repo}", f"--set={release.set[0]}"]
    assert CliRunner().invoke(app, ["prepare", *options]).exit_code == 0

    site.asked.clear()
    assert len(resolve_build(release, progress, ImageGatherer(architecture(), False, progress)).archives) == 2
    assert (missing(), site.asked) == ([], [])


@pytest.mark.parametrize(
    ("provider", "wanted"),
    [
        ("kind", ["helm from", "kind from", "the node image kindest/node:v1.34.3", "Python", "kubectl", "KWOK"]),
        ("embedded", ["helm from", "kubernetes from", "Python", "kubectl", "KWOK"]),
    ],
)
def test_empty_cache_lacks_all_that_the_provider_needs(tmp_path, monkeypatch, provider, wanted):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(checkup, "kubernetes_is_packaged", lambda: True)
    cluster = SimpleNamespace(**vars(CLUSTER) | {"provider": provider})

    titles = [each.title for each in (*checkup.missing_for_start(cluster), *checkup.missing_for_later(cluster))]

    assert [words for words in wanted if not any(title.startswith(words) for title in titles)] == []


@pytest.mark.compiles
def test_emptied_program_is_installed_again_whole(tmp_path, monkeypatch, progress):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    program = programs.CRANE.obtain(progress) / "bin/crane"
    size = program.stat().st_size
    program.write_bytes(b"")

    programs.CRANE.obtain(progress)

    assert program.stat().st_size == size
