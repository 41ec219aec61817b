"""What a test's markers say that it needs, and the order that this puts tests in."""

from contextlib import suppress

import pytest

from agonize.agones.install.capabilities import CAPABILITIES
from agonize.agones.install.gates import is_stable, is_unfinished, parse_gates
from agonize.agones.install.versions import minor_release
from agonize.agones.stage import REPLICATED, Stage
from agonize.agones.staging import planned_gates
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.cluster.errors import SetupError
from agonize.history.standin import title_of
from agonize.plugin.run import settings_of
from agonize.report.progress import TerminalProgress

__tracebackhide__ = True


def marked_number(item: pytest.Item, name: str, default: float) -> float:
    marker = item.get_closest_marker(name)
    if marker is None:
        return default
    match [*marker.args, *marker.kwargs.values()]:
        case [int() | float() as number] if number >= 0:
            return number
    pytest.fail(f"The marker `{name}` takes one number, as in @pytest.mark.{name}(10).", pytrace=False)


def runs_alone(item: pytest.Item) -> bool:
    return any(map(item.get_closest_marker, ("alone", "simulated")))


def may_disturb(item: pytest.Item) -> bool:
    return runs_alone(item) and item.get_closest_marker("disruptive") is not None


def marked_fault(item: pytest.Item, name: str = "known_fault") -> str | None:
    marker = item.get_closest_marker(name)
    if marker and not (len(marker.args) == 1 and marker.args[0] in KNOWN_FAULTS):
        pytest.fail(f"The marker `{name}` takes one of: {', '.join(KNOWN_FAULTS)}.", pytrace=False)
    return str(marker.args[0]) if marker else None


def require_capabilities(item: pytest.Item, stage: Stage) -> None:
    needed = [name for marker in item.iter_markers("needs") for name in marker.args]
    if not all(isinstance(name, str) and name in CAPABILITIES for name in needed):
        pytest.fail(f"The marker `needs` takes some of: {', '.join(CAPABILITIES)}.", pytrace=False)
    for name in [*needed, *["known-faults"] * bool(marked_fault(item))]:
        _require(stage, name, CAPABILITIES[name])
    if item.get_closest_marker("simulated") and not stage.cluster.owned:
        pytest.skip("it needs simulated nodes, which are not added to an existing cluster")
    if item.get_closest_marker("disruptive") and not stage.may_disturb:
        pytest.skip("it can disturb the rest of the cluster, which takes --allow-disruption")


def require_release(item: pytest.Item, stage: Stage) -> None:
    for marker in item.iter_markers("since"):
        oldest = minor_release(marker.args[0]) if [type(each) for each in marker.args] == [str] else None
        if oldest is None:
            pytest.fail("The marker `since` takes a release as text, as in since('1.59').", pytrace=False)
        if (minor_release(stage.system["version"]) or oldest) < oldest:
            pytest.skip(f"it needs Agones {marker.args[0]} or later")


def require_unspoiled(item: pytest.Item, stage: Stage, expected_faults: list[str]) -> None:
    """Only where the fault's own scenario can run, so that the skip hides nothing."""
    if (fault := marked_fault(item, "spoiled_by")) in expected_faults and "known-faults" in stage.capabilities:
        pytest.skip(f"{title_of(stage.system)} has the known fault {fault}")


def _require(stage: Stage, capability: str, words: str) -> None:
    if capability not in stage.capabilities:
        pytest.skip(f"it needs {words}, which {title_of(stage.system)} lacks")
    if capability in stage.lacking:
        pytest.skip(f"it needs {words}, {stage.lacking[capability]}")


def gates_to_change(item: pytest.Item, stage: Stage) -> dict[str, bool]:
    """How the run's gates must differ for this test. Skips it if they cannot."""
    changes = _differences(item, stage.gates | {REPLICATED: stage.rendering.replicated})
    set_by_user = parse_gates(stage.rendering.gates, stage.gates)
    for name, on in changes.items():
        if name == REPLICATED:
            _require(stage, "gate-switching", "two replicas of each program")
            continue
        if name not in stage.gates:
            pytest.skip(f"{title_of(stage.system)} has no feature gate {name}")
        if is_stable(name, stage.system["version"]):
            pytest.skip(f"it needs {name}=false, and {title_of(stage.system)} always has it on")
        if on and is_unfinished(name, stage.system["version"]):
            pytest.skip(f"it needs {name}, which does not work yet in {title_of(stage.system)}")
        _require(stage, "gate-switching", f"{name}={str(on).lower()}")
        if name in set_by_user:
            pytest.skip(f"it needs {name}={str(on).lower()}, and the run was given the opposite")
    return changes


def order_by_gates(items: list[pytest.Item], config: pytest.Config) -> None:
    """Tests of one combination together, the run's own first."""
    if any(item.get_closest_marker(name) for item in items for name in ("gates", REPLICATED)):
        with suppress(SetupError):  # starting the cluster will say so
            gates = planned_gates(settings_of(config), TerminalProgress())
            if gates is not None:
                items.sort(key=lambda item: (sorted(_differences(item, gates).items()), _turn(item)))


def _turn(item: pytest.Item) -> tuple[bool, bool]:
    """Known faults lead, since they wait longest. Tests that run alone come last, or each would hold up the rest."""
    return runs_alone(item), item.get_closest_marker("known_fault") is None


def _differences(item: pytest.Item, gates: dict[str, bool]) -> dict[str, bool]:
    nearest_last = reversed(list(item.iter_markers("gates")))
    wanted = {name: bool(on) for marker in nearest_last for name, on in marker.kwargs.items()}
    if item.get_closest_marker(REPLICATED):
        wanted[REPLICATED] = True
    return {name: on for name, on in wanted.items() if gates.get(name, False) != on}
