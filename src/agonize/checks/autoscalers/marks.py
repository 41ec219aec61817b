"""The exact marks of the known faults that these checks can find."""

from collections.abc import Sequence

from agonize.checks.base import Finding, Marks
from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.model.autoscaling.outcome import Outcome
from agonize.model.autoscaling.rulings import WrongSize
from agonize.model.autoscaling.specs import able, kind_of, leaves, policy_of, settings_of
from agonize.model.autoscaling.stub import LAST_COUNT, Stubs
from agonize.model.view import View


def _declined_scaling_resizes_fleet(finding: Finding, view: View) -> bool:
    """The answer was `scale: false`, and the Fleet was resized to the number of servers in its status."""
    facts = finding.facts
    return (
        isinstance(facts, WrongSize)
        and facts.shown_by == "resize"
        and any(each.kind == "declined" for each in facts.allowed)
        and facts.size == facts.fleet.status.replicas
    )


def _capacity_autoscaler_flaps(finding: Finding, view: View) -> bool:
    """The size is the one that the policy would give if scaling down could remove servers that are in use."""
    facts = finding.facts
    if (
        not isinstance(facts, WrongSize)
        or not facts.fleet.status.allocated_replicas + facts.fleet.status.reserved_replicas
    ):
        return False
    right = _sizes(facts.allowed)
    if not right or facts.size in right or facts.size not in _sizes(facts.if_those_in_use_could_go):
        return False
    # The same mistake can keep a server too many, but so would almost any other.
    release = view.coverage.header.system.get("version", "")
    return facts.size < min(right) or KNOWN_FAULTS["capacity-autoscaler-flaps"].expected_in(release)


def _wasm_state_lost(finding: Finding, view: View) -> bool:
    """The counting function stays at its first answer, while its module is downloaded again and again."""
    facts = finding.facts
    if not isinstance(facts, WrongSize) or facts.shown_by != "rest" or not able(facts.scaler):
        return False
    modules = [settings_of(each) for each in leaves(policy_of(facts.scaler)) if kind_of(each) == "Wasm"]
    counting = [each for each in modules if (each.get("function") or "scale") == "scale"]
    return (
        facts.size == facts.fleet.spec.replicas == 1
        and _sizes(facts.allowed) == {LAST_COUNT}
        and any(view[Stubs].downloads(each) >= LAST_COUNT for each in counting)
    )


def _sizes(outcomes: Sequence[Outcome]) -> set[int]:
    return {each.size for each in outcomes if each.kind == "size"}


MARKS: dict[str, Marks] = {
    "declined-scaling-resizes-fleet": _declined_scaling_resizes_fleet,
    "capacity-autoscaler-flaps": _capacity_autoscaler_flaps,
    "wasm-state-lost": _wasm_state_lost,
}
