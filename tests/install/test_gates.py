import pytest

from agonize.errors import BadInput
from agonize.install.features import gates_in_effect, parse_gates, refuse_impossible_gates

KNOWN = {"Lanterns": True, "Moats": False}


@pytest.mark.parametrize(
    "text",
    [
        "Lanterns=false,Moats=true",
        "Lanterns=false&Moats=true",
        "Lanterns=false Moats=true",
        " Lanterns = false ,\r\n Moats= true, ",
        "Lanterns=FALSE,Moats=True",
        "Lanterns=0&&Moats=t",
        "Moats=false,Lanterns=false,Moats=true",
    ],
)
def test_gates_are_read_however_they_are_typed(text):
    assert parse_gates(text, KNOWN) == {"Lanterns": False, "Moats": True}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("Lantern=true", "no feature gate 'Lantern'. Did you mean Lanterns"),
        ("MOATS=true", "Did you mean Moats"),
        ("Xyz=true", "no feature gate 'Xyz'. Choose from: Lanterns, Moats"),
        ("Moats", "Write Moats=true or Moats=false"),
        ("Moats=yes", "'Moats=yes' is neither on nor off"),
        ("Moats= Lanterns=true", "neither on nor off"),
    ],
)
def test_a_wrong_gate_is_refused_with_advice(text, complaint):
    with pytest.raises(BadInput, match=complaint):
        parse_gates(text, KNOWN)


def test_the_option_is_merged_over_the_gates_of_a_values_file(build, tmp_path):
    values = tmp_path / "values.yaml"
    values.write_text("agones:\n  featureGates: Moats=true&Turrets=true\n")

    built = build(values=(str(values),), gates=("Turrets=false", "Lanterns=false"))

    assert built.rendering.gates == "Lanterns=false&Moats=true&Turrets=false"
    assert built.gates == {"Lanterns": False, "Moats": True, "Turrets": False}


def test_the_option_is_merged_with_the_gates_of_set_and_the_defaults(build):
    built = build(set=("agones.featureGates=Moats=true",), gates=("Turrets=true",))

    assert built.rendering.gates == "Moats=true&Turrets=true"
    assert built.gates == {"Lanterns": True, "Moats": True, "Turrets": True}


def test_gates_from_values_alone_reach_agones_in_its_own_spelling(build):
    built = build(set=(r"agones.featureGates=Moats=T\,Lanterns=f",))

    assert built.rendering.gates == "Lanterns=false&Moats=true"


def test_an_unknown_gate_in_the_values_is_refused(build):
    with pytest.raises(BadInput, match="Did you mean Moats"):
        build(set=("agones.featureGates=Moat=true",))


@pytest.mark.parametrize("assignment", ["agones.featureGates=Moats=true,Turrets=true", "Turrets=true"])
def test_a_gate_that_helm_would_drop_is_refused(build, assignment):
    with pytest.raises(BadInput, match="Give it as --gates Turrets=true"):
        build(set=(assignment,))


def test_a_chart_that_lists_no_gates_takes_any(build, chart):
    (chart / "defaultfeaturegates.yaml").unlink()

    assert build(gates=("Ladders=true",)).gates == {"Ladders": True}


@pytest.mark.parametrize(
    ("version", "stable"), [("1.61.0", False), ("1.62.0", True), ("1.100.1-dev-abc", True), ("latest", False)]
)
def test_a_stable_gate_is_on_whatever_agones_was_given(version, stable):
    given = {"CountsAndLists": False, "SidecarContainers": False, "Example": True}

    assert gates_in_effect(given, version) == given | {"CountsAndLists": stable}


def test_asking_for_a_stable_gate_to_be_off_is_refused():
    refuse_impossible_gates({"CountsAndLists": False, "PortRanges": True}, "1.61.0")

    with pytest.raises(BadInput, match=r"CountsAndLists is always on in Agones 1\.62\.0"):
        refuse_impossible_gates({"PortRanges": True, "CountsAndLists": False}, "1.62.0")


def test_a_build_has_its_stable_gates_on(build, chart):
    (chart / "defaultfeaturegates.yaml").write_text("CountsAndLists: true\n")

    assert build(set=("agones.featureGates=CountsAndLists=false",)).gates == {"CountsAndLists": True}
    with pytest.raises(BadInput, match="always on"):
        build(gates=("CountsAndLists=false",))


def test_a_gate_whose_feature_is_unfinished_is_refused():
    refuse_impossible_gates({"ProcessorAllocator": True}, "1.58.0")

    with pytest.raises(BadInput, match="does not work yet"):
        refuse_impossible_gates({"ProcessorAllocator": True}, "1.57.0")
