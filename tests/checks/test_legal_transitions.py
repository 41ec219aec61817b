import pytest
from history_builder import CUT, assert_verdict, case, complete, deleted, gap, patch_state, server, table
from pod_builder import judged

from agonize.checks.servers.lifecycle import LegalTransitions
from agonize.history.objects import DEVELOPMENT_ANNOTATION

DEVELOPMENT = {DEVELOPMENT_ANNOTATION: "192.0.2.1"}


@table(
    case(
        "a whole life",
        server("PortAllocation"),
        server("Creating", by="controller"),
        server("Starting", by="controller"),
        server("Scheduled", by="controller"),
        server("RequestReady", by="sdk-server"),
        server("Ready", by="controller"),
        server("Allocated", by="extensions"),
        server("Shutdown", by="sdk-server"),
        server("Shutdown", by="sdk-server", deleting=True),
        deleted(server("Shutdown", by="sdk-server", deleting=True)),
        verdict="valid",
    ),
    case("no change of state", server("Ready"), server("Ready", labels={"a": "b"}), verdict="not-checked"),
    case(
        "the game outruns the controller",
        server("Creating"),
        server("Allocated", by="sdk-server"),
        verdict="valid",
    ),
    case(
        "Ready without asking",
        server("Scheduled"),
        server("Ready"),
        server("Allocated"),
        verdict="invalid",
        says="from Scheduled to Ready",
    ),
    case("Reserved straight to Ready", server("Reserved"), server("Ready"), verdict="invalid"),
    case("back from Unhealthy", server("Unhealthy"), server("RequestReady"), verdict="invalid"),
    case("back from Shutdown", server("Shutdown"), server("Allocated"), verdict="invalid"),
    case(
        "a state that does not exist",
        server("Ready"),
        server("Dozing"),
        server("Shutdown"),
        verdict="invalid",
        says="Dozing",
    ),
    case(
        "the allocator takes a Reserved server",
        server("Reserved"),
        server("Allocated", by="allocator"),
        verdict="invalid",
        says="by allocator, but only sdk-server",
    ),
    case(
        "the game takes its Reserved server",
        server("Reserved"),
        server("Allocated", by="sdk-server"),
        verdict="valid",
    ),
    case(
        "a set clears an Unhealthy server",
        server("Unhealthy"),
        server("Shutdown", by="controller"),
        verdict="valid",
    ),
    case(
        "an Unhealthy server with no set is cleared",
        server("Unhealthy", owner=None),
        server("Shutdown", by="controller", owner=None),
        verdict="invalid",
    ),
    case(
        "a move while being deleted",
        server("Ready", deleting=True),
        server("Allocated", deleting=True),
        verdict="invalid",
        says="while it was being deleted",
    ),
    case(
        "a label while being deleted",
        server("RequestReady"),
        server("Ready"),
        server("Ready", deleting=True),
        server("Ready", deleting=True, labels={"a": "b"}),
        verdict="valid",
    ),
    case(
        "a name is reused",
        server("Shutdown"),
        deleted(server("Shutdown")),
        server("Creating", uid="new"),
        server("Starting", uid="new"),
        verdict="valid",
    ),
    case("the harness writes", server("Unhealthy"), server("Ready", by="agonize"), verdict="not-checked"),
    case("an outsider writes", server("Unhealthy"), server("Ready", by="kubectl-edit"), verdict="not-checked"),
    case(
        "a patch explains an unsigned move",
        server("Unhealthy"),
        patch_state("Ready"),
        server("Ready"),
        complete("patch"),
        verdict="not-checked",
    ),
    case(
        "a patch of another state does not",
        server("Unhealthy"),
        patch_state("Reserved"),
        server("Ready"),
        verdict="invalid",
    ),
    case(
        "a failed patch does not",
        server("Unhealthy"),
        patch_state("Ready"),
        complete("patch", "failed"),
        server("Ready"),
        verdict="invalid",
    ),
    case(
        "a patch does not explain the controller's move",
        server("Unhealthy"),
        patch_state("Ready"),
        server("Ready", by="controller"),
        verdict="invalid",
    ),
    case(
        "a development server skips to Ready",
        server("Creating", annotations=DEVELOPMENT),
        server("Ready", by="controller", annotations=DEVELOPMENT),
        verdict="valid",
    ),
    case(
        "another server skips to Ready",
        server("Creating"),
        server("Ready", by="controller"),
        verdict="invalid",
    ),
    case(
        "a development server is edited",
        server("Allocated", annotations=DEVELOPMENT),
        server("Ready", annotations=DEVELOPMENT),
        verdict="not-checked",
    ),
    case(
        "several moves in a gap",
        server("Creating"),
        gap("gameserver", server("Allocated", by="extensions")),
        verdict="valid",
    ),
    case(
        "no way across a gap",
        server("Ready"),
        gap("gameserver", server("Starting")),
        verdict="invalid",
        says="no legal moves",
    ),
    case(
        "a patch in a gap",
        server("Unhealthy"),
        patch_state("Ready"),
        gap("gameserver", server("Allocated", by="extensions")),
        verdict="not-checked",
    ),
    case(
        "a gap excuses nothing after it",
        server("Creating"),
        gap("gameserver", server("Scheduled")),
        server("Ready"),
        verdict="invalid",
    ),
    case("cut short after a bad move", server("Scheduled"), server("Ready"), CUT, verdict="invalid"),
)
def test_legal_transitions(steps, verdict, says):
    assert_verdict(LegalTransitions, steps, verdict, says)


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        pytest.param(server("Ready", by="controller"), "invalid", id="by Agones"),
        pytest.param(server("Ready", by="kubectl-edit"), "not-checked", id="by another client"),
        pytest.param(server("Ready"), "unknown", id="by nobody known"),
        pytest.param(gap("gameserver", server("Ready", by="controller")), "unknown", id="in a gap"),
        pytest.param(server("Shutdown"), "valid", id="legal, by nobody known"),
    ],
)
def test_an_observer_broke_a_promise_only_for_its_own_moves(step, verdict):
    assert judged(LegalTransitions, server("Unhealthy"), step, observed=True).verdict == verdict


def test_a_server_with_more_ports_than_its_range_may_go_to_error():
    assert judged(LegalTransitions, server("PortAllocation"), server("Error", by="controller")).verdict == "valid"
