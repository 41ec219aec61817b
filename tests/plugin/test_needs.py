"""Which tests a build's capabilities let run."""

from types import SimpleNamespace

import pytest

from agonize.plugin.needs import gates_to_change, require_capabilities

STANDIN = {"name": "standin", "version": "1.60.0"}


def stage(*capabilities):
    rendering = SimpleNamespace(gates="")
    return SimpleNamespace(system=STANDIN, capabilities=capabilities, gates={"Moats": False}, rendering=rendering)


def changes_for(node, marker, on):
    node.add_marker(marker)
    require_capabilities(node, on)
    return gates_to_change(node, on)


@pytest.mark.parametrize(
    ("marker", "capability", "words"),
    [
        (pytest.mark.needs("rest-allocator", "grpc"), "grpc", "gRPC"),
        (pytest.mark.known_fault("false-unallocated"), "known-faults", "the known faults of Agones"),
        (pytest.mark.gates(Moats=True), "gate-switching", "Moats=true"),
    ],
)
def test_missing_capability_skips_with_its_name(request, marker, capability, words):
    with pytest.raises(pytest.skip.Exception, match=f"it needs {words}, which the stand-in lacks"):
        changes_for(request.node, marker, stage("rest-allocator"))

    try:
        changes_for(request.node, marker, stage("rest-allocator", capability))
    except pytest.skip.Exception as skip:
        pytest.fail(f"it skipped with the capability too: {skip}")


@pytest.mark.parametrize("name", ["gprc", ["grpc"]])
def test_misspelt_capability_fails_instead_of_skipping(request, name):
    with pytest.raises(pytest.fail.Exception, match="takes some of: rest-allocator, grpc"):
        changes_for(request.node, pytest.mark.needs(name), stage("grpc"))
