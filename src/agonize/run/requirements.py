"""What a test asks of its run, and whether this Agones can give it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from agonize.checks.known_faults import KNOWN_FAULTS
from agonize.errors import BadInput, Unsupported
from agonize.history.releases import minor_release
from agonize.history.standin import title_of
from agonize.install.features import CAPABILITIES, is_stable, is_unfinished, parse_gates
from agonize.install.installation import REPLICATED, Installation
from agonize.report.budgets import parse_budgets

__tracebackhide__ = True


@dataclass(frozen=True, kw_only=True)
class Requirements:
    """Each field is the pytest marker of the same name."""

    pods: int = 3
    alone: bool = False
    simulated: bool = False
    disruptive: bool = False
    replicated: bool = False
    since: str | None = None
    gates: Mapping[str, bool] = field(default_factory=dict)
    needs: Sequence[str] = ()
    known_fault: str | None = None
    spoiled_by: str | None = None
    budget: Sequence[str] = ()  # the last that applies counts

    def __post_init__(self) -> None:
        if not all(isinstance(name, str) and name in CAPABILITIES for name in self.needs):
            raise BadInput(f"`needs` takes some of: {', '.join(CAPABILITIES)}.")
        if self.since is not None and not (isinstance(self.since, str) and minor_release(self.since)):
            raise BadInput("`since` takes a release as text, such as '1.59'.")
        for name in ("known_fault", "spoiled_by"):
            if getattr(self, name) not in (None, *KNOWN_FAULTS):
                raise BadInput(f"`{name}` takes one of: {', '.join(KNOWN_FAULTS)}.")
        parse_budgets(self.budget)

    @property
    def runs_alone(self) -> bool:
        return self.alone or self.simulated

    @property
    def may_disturb(self) -> bool:
        return self.runs_alone and self.disruptive

    def differences(self, gates: Mapping[str, bool]) -> dict[str, bool]:
        wanted = {**self.gates, **({REPLICATED: True} if self.replicated else {})}
        return {name: bool(on) for name, on in wanted.items() if gates.get(name, False) != bool(on)}

    def require(self, installation: Installation, expected_faults: Collection[str]) -> dict[str, bool]:
        """How the run's gates must differ for this test. Raises `Unsupported` if it cannot run at all."""
        for name in [*self.needs, *["known-faults"] * bool(self.known_fault)]:
            _require_capability(installation, name, CAPABILITIES[name])
        if self.simulated and not installation.cluster.owned:
            raise Unsupported("it needs simulated nodes, which are not added to an existing cluster")
        if self.disruptive and not installation.may_disturb:
            raise Unsupported("it can disturb the rest of the cluster, which takes --allow-disruption")
        oldest = minor_release(self.since or "")
        if oldest and (minor_release(installation.system["version"]) or oldest) < oldest:
            raise Unsupported(f"it needs Agones {self.since} or later")
        # Only where the fault's own scenario can run, so that the skip hides nothing.
        if self.spoiled_by in expected_faults and "known-faults" in installation.capabilities:
            raise Unsupported(f"{title_of(installation.system)} has the known fault {self.spoiled_by}")
        changes = self.differences(installation.gates | {REPLICATED: installation.rendering.replicated})
        for name, on in changes.items():
            _require_gate(installation, name, on)
        return changes


def _require_capability(installation: Installation, capability: str, words: str) -> None:
    if capability not in installation.capabilities:
        raise Unsupported(f"it needs {words}, which {title_of(installation.system)} lacks")
    if capability in installation.lacking:
        raise Unsupported(f"it needs {words}, {installation.lacking[capability]}")


def _require_gate(installation: Installation, name: str, on: bool) -> None:
    title, version = title_of(installation.system), installation.system["version"]
    if name == REPLICATED:
        _require_capability(installation, "gate-switching", "two replicas of each program")
        return
    if name not in installation.gates:
        raise Unsupported(f"{title} has no feature gate {name}")
    if is_stable(name, version):
        raise Unsupported(f"it needs {name}=false, and {title} always has it on")
    if on and is_unfinished(name, version):
        raise Unsupported(f"it needs {name}, which does not work yet in {title}")
    _require_capability(installation, "gate-switching", f"{name}={str(on).lower()}")
    if name in parse_gates(installation.rendering.gates, installation.gates):
        raise Unsupported(f"it needs {name}={str(on).lower()}, and the run was given the opposite")
