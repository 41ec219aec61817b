"""`agonize up` on a cluster that is there already, and `exec` and `down`."""

import json
import shutil
from contextlib import closing
from types import SimpleNamespace

import pytest
from rig import CHART, Footprint, agonize, context_of, write_hollow_image

from agonize.cluster import registry
from agonize.cluster.kube import Home, Kube
from agonize.errors import Unavailable
from agonize.install import readiness

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("build")
    shutil.copytree(CHART, folder / "chart")
    write_hollow_image(folder / "image.tar")
    assert agonize("up", "--agones=chart", "--images=image.tar", "--nodes=1", cwd=folder).returncode == 0
    return folder


def controller():
    done = agonize("exec", "--", "kubectl", "get", "pods", "--namespace=agones-system", "-o", "json")
    (pod,) = json.loads(done.stdout)["items"]
    env = {variable["name"]: variable.get("value") for variable in pod["spec"]["containers"][0]["env"]}
    return {"pod": pod["metadata"]["uid"], "image": pod["status"]["containerStatuses"][0]["imageID"], **env}


def test_nothing_is_reinstalled_when_nothing_differs(build):
    before = controller()
    write_hollow_image(build / "image.tar")

    done = agonize("up")

    assert (done.returncode, "install" in done.output, controller()) == (0, False, before)


def test_rebuilt_image_with_the_same_tag_is_what_runs(build):
    before = controller()
    write_hollow_image(build / "image.tar", "second build")

    done = agonize("up")

    assert "changed: agonize.invalid/hollow:1)" in done.output
    assert controller()["image"] != before["image"]


def test_changed_gates_and_chart_are_installed(build):
    with (build / "chart/values.yaml").open("a") as values:
        values.write("# edited\n")

    done = agonize("up", "--gates=Example=true", "--set=agones.cloudProduct=auto")

    assert "changed: chart, values)" in done.output
    assert controller().items() >= {"FEATURE_GATES": "Example=true", "CLOUD_PRODUCT": "generic"}.items()


@pytest.mark.usefixtures("build")
def test_component_that_keeps_crashing_is_named_and_the_cluster_can_be_mended():
    # Nothing is allocated on this chart, so a moment of running would pass for being ready.
    done = agonize("up", "--set=command={sleep,never},minReadySeconds=30")

    assert done.returncode == 3
    assert "keeps crashing" in done.stderr
    assert "never" in done.stderr
    assert "Traceback" not in done.output
    assert agonize("up").returncode == 0


@pytest.mark.usefixtures("build")
def test_running_pods_are_not_enough_to_be_ready(monkeypatch):
    monkeypatch.setattr(readiness, "_TIMEOUT", 1)
    cluster = registry.cluster_named("default")

    with closing(Kube(cluster.kubeconfig)) as kube, pytest.raises(Unavailable) as failure:
        readiness.wait_until_ready(kube, cluster, SimpleNamespace(game_namespace="default", home=Home()), print)

    assert "for a GameServer to become Ready" in str(failure.value)


@pytest.mark.usefixtures("build")
def test_another_number_of_nodes_is_refused():
    done = agonize("up", "--nodes=3")

    assert (done.returncode, "has 1 nodes, not 3" in done.stderr) == (2, True)


@pytest.mark.usefixtures("build")
def test_exec_passes_on_arguments_and_status():
    assert agonize("exec", "--", "sh", "-c", 'test "$0" = "a  b" && exit 7', "a  b").returncode == 7
    assert agonize("exec", "no-such-program").returncode == 2


@pytest.mark.usefixtures("build")
def test_as_an_existing_cluster_its_release_is_upgraded_with_its_own_values(tmp_path):
    host = registry.cluster_named("default")
    (tmp_path / "test_it.py").write_text("def test_it(agones): assert agones.gates['Example']")
    where = [f"--context={context_of(host)}", f"--kubeconfig={host.kubeconfig}", f"--python-image={host.python_image}"]
    helm = ["exec", "--", "helm", "--namespace=agones-system"]
    assert agonize(*helm, "upgrade", "agones", CHART, "--set=theirs=kept", "--server-side=false").returncode == 0

    done = agonize("run", "--cluster=existing", *where, f"--agones={CHART}", "--gates=Example=true", ".", cwd=tmp_path)

    assert done.returncode == 0
    values = json.loads(agonize(*helm, "get", "values", "agones", "--output=json").stdout)
    assert values == {"theirs": "kept", "agones": {"featureGates": "Example=true"}}


@pytest.mark.usefixtures("build")
def test_down_removes_it_unless_a_run_is_using_it():
    cluster = registry.cluster_named("default")
    footprint = Footprint.of(cluster)
    with registry.using(cluster, progress=None):
        assert (agonize("down").returncode, cluster.running) == (3, True)

    assert agonize("down").returncode == 0

    assert footprint.remains() == []
    assert "No cluster is running" in agonize("exec", "true").stderr
