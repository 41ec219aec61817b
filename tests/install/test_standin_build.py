from pathlib import Path

import pytest

from agonize.cluster.images.archive import Archive
from agonize.errors import BadInput
from agonize.install.chart import find_chart
from agonize.install.features import CAPABILITIES
from agonize.run.configuration import load_settings


@pytest.fixture(autouse=True)
def no_image(monkeypatch):
    """Assembling it takes seconds, and the tests on a cluster run it."""
    monkeypatch.setattr("agonize.install.build.standin_image", lambda progress, architecture: Archive(Path(), {}))


def test_standin_is_a_name_and_a_folder_of_that_name_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert load_settings(agones="standin").agones == "standin"
    assert load_settings(agones="./standin").agones == str(tmp_path / "standin")


def test_standin_declares_its_capabilities(progress):
    chart = find_chart("standin", repository="", progress=progress)

    assert (chart.name, chart.capabilities) == ("standin", ["allocator"])


@pytest.mark.parametrize("annotations", ["", "annotations:\n", "annotations: {category: games}\n"])
def test_chart_that_declares_none_has_them_all(build, chart, annotations):
    with (chart / "Chart.yaml").open("a") as about:
        about.write(annotations)

    assert build().chart.capabilities == list(CAPABILITIES)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"set": ("fault=stale-raeds",)}, 'no planted bug "stale-raeds". Its chart lists them in planted-bugs.yaml'),
        ({"set": ("fault=7",)}, 'no planted bug "7"'),
        ({"gates": ("SidecarContainers=false",)}, "cannot switch the feature gate SidecarContainers"),
        ({"gates": ("WasmAutoscaler=true",)}, "cannot switch the feature gate WasmAutoscaler"),
    ],
)
def test_standin_refuses_what_it_cannot_be(build, settings, complaint):
    with pytest.raises(BadInput, match=complaint):
        build(agones="standin", **settings)


def test_standin_takes_a_gate_that_it_has(build):
    assert build(agones="standin", gates=("CountsAndLists=true",)).gates["CountsAndLists"]
