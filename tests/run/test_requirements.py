"""Which tests a build's capabilities let run."""

from types import SimpleNamespace

import pytest

from agonize.errors import BadInput, Unsupported
from agonize.plugin.markers import requirements_of

STANDIN = {"name": "standin", "version": "1.60.0"}


def installation(*capabilities, replicated=False):
    rendering = SimpleNamespace(gates="", replicated=replicated)
    return SimpleNamespace(
        system=STANDIN,
        capabilities=capabilities,
        gates={"Moats": False},
        rendering=rendering,
        lacking={},
        may_disturb=True,
    )


def gates_to_change(node, on, expected_faults=()):
    return requirements_of(node).require(on, expected_faults)


def changes_for(node, marker, on):
    node.add_marker(marker)
    return gates_to_change(node, on)


@pytest.mark.parametrize(
    ("marker", "capability", "words"),
    [
        (pytest.mark.needs("allocator", "grpc"), "grpc", "gRPC"),
        (pytest.mark.known_fault("false-unallocated"), "known-faults", "the known faults of Agones"),
        (pytest.mark.gates(Moats=True), "gate-switching", "Moats=true"),
    ],
)
def test_missing_capability_skips_with_its_name(request, marker, capability, words):
    with pytest.raises(Unsupported, match=f"it needs {words}, which the stand-in lacks"):
        changes_for(request.node, marker, installation("allocator"))

    changes_for(request.node, marker, installation("allocator", capability))


@pytest.mark.parametrize("name", ["gprc", ["grpc"]])
def test_misspelt_capability_fails_instead_of_skipping(request, name):
    with pytest.raises(BadInput, match="takes some of: allocator, grpc"):
        changes_for(request.node, pytest.mark.needs(name), installation("grpc"))


def test_capability_that_this_run_cannot_use_skips_with_the_reason(request):
    on = installation("gate-switching")
    on.lacking["gate-switching"] = "and that takes a flag"

    with pytest.raises(Unsupported, match="it needs Moats=true, and that takes a flag"):
        changes_for(request.node, pytest.mark.gates(Moats=True), on)


@pytest.mark.parametrize(
    ("release", "outcome"),
    [("1.9", None), ("1.60", None), ("1.100", Unsupported), (1.60, BadInput)],
)
def test_scenario_for_a_later_release_skips(request, release, outcome):
    request.node.add_marker(pytest.mark.since(release))
    raised = None

    try:
        gates_to_change(request.node, installation())
    except (Unsupported, BadInput) as error:
        raised = type(error)

    assert raised is outcome


def test_a_gate_that_this_agones_lacks_counts_as_off(request):
    assert changes_for(request.node, pytest.mark.gates(Unheard=False), installation()) == {}


def test_a_test_that_needs_a_stable_gate_off_is_skipped(request):
    on = installation("gate-switching")
    on.system, on.gates = {"name": "agones", "version": "1.62.0"}, {"CountsAndLists": True}

    with pytest.raises(Unsupported, match="always has it on"):
        changes_for(request.node, pytest.mark.gates(CountsAndLists=False), on)


def test_a_test_that_needs_an_unfinished_feature_is_skipped(request):
    on = installation("gate-switching")
    on.system, on.gates = {"name": "agones", "version": "1.58.0"}, {"ProcessorAllocator": False}
    assert changes_for(request.node, pytest.mark.gates(ProcessorAllocator=True), on) == {"ProcessorAllocator": True}

    on.system["version"] = "1.57.0"
    with pytest.raises(Unsupported, match="does not work yet"):
        gates_to_change(request.node, on)


@pytest.mark.parametrize(
    ("capabilities", "expected", "skips"),
    [(["known-faults"], ["wasm-state-lost"], True), (["known-faults"], [], False), ([], ["wasm-state-lost"], False)],
)
def test_a_test_skips_only_where_the_fault_that_spoils_it_is_expected(request, capabilities, expected, skips):
    request.node.add_marker(pytest.mark.spoiled_by("wasm-state-lost"))
    skipped = False

    try:
        gates_to_change(request.node, installation(*capabilities), expected)
    except Unsupported:
        skipped = True

    assert skipped == skips


@pytest.mark.parametrize(
    ("marked", "replicated", "changes"),
    [(True, False, {"replicated": True}), (True, True, {}), (False, False, {}), (False, True, {})],
)
def test_agones_is_reinstalled_only_for_a_marked_test_that_lacks_replicas(request, marked, replicated, changes):
    if marked:
        request.node.add_marker("replicated")

    assert gates_to_change(request.node, installation("gate-switching", replicated=replicated)) == changes


def test_marked_test_skips_where_replicas_cannot_be_added(request):
    request.node.add_marker("replicated")
    assert gates_to_change(request.node, installation(replicated=True)) == {}

    with pytest.raises(Unsupported, match="it needs two replicas of each program"):
        gates_to_change(request.node, installation())
