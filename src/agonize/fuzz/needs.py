"""What a program asks of the cluster while it runs."""

from dataclasses import dataclass

from agonize.cluster.kube import Json
from agonize.install.installation import REPLICATED
from agonize.program.file import Program
from agonize.program.steps.faults import Inject
from agonize.program.steps.objects import CreateAutoscaler, CreateFleet, CreateServer, Edit, RollOut, Scale, uses_stub
from agonize.run.requirements import Requirements

_ADDED_BY_AN_AUTOSCALER = 3
_SIMULATED = "simulated nodes"


@dataclass(frozen=True)
class Needs:
    pods: int  # about as many real games as it has at its peak
    has_stub: bool
    shared: frozenset[str]  # what only one trial can have at a time
    disruptive: bool  # it has a fault that reaches beyond its namespace
    has_autoscalers: bool


def needs_of(program: Program) -> Needs:
    steps = list(program.every_step())
    templates = [each.options for each in steps if isinstance(each, CreateServer | CreateFleet | RollOut)]
    shared = {name for options in templates for name in _shared_ports(options)}
    real = [
        each for each in steps if isinstance(each, CreateServer | CreateFleet) and "development" not in each.options
    ]
    has_autoscalers = any(isinstance(each, CreateAutoscaler) for each in steps)
    sizes = [each.replicas for each in steps if isinstance(each, CreateFleet | Scale)]
    peak = max([*sizes, _ADDED_BY_AN_AUTOSCALER * has_autoscalers])
    pods = 0 if program.simulated else sum(peak if isinstance(each, CreateFleet) else 1 for each in real)
    policies = (
        each.patch if isinstance(each, Edit) else each.policy
        for each in steps
        if isinstance(each, Edit | CreateAutoscaler)
    )
    return Needs(
        pods,
        any(map(uses_stub, policies)),
        frozenset(shared | ({_SIMULATED} if program.simulated else set())),
        any(isinstance(each, Inject) and each.fault_kind.aim.disruptive for each in steps),
        has_autoscalers,
    )


def requirements_of(program: Program, crashes: bool = False) -> Requirements:
    """As the markers of a test of it would give them. With `crashes`, it is expected to crash Agones."""
    needs = needs_of(program)
    return Requirements(
        pods=needs.pods + needs.has_stub,
        alone=crashes or needs.disruptive or bool(needs.shared - {_SIMULATED}),
        simulated=program.simulated,
        disruptive=crashes or needs.disruptive or needs.has_autoscalers,
        replicated=program.gates.get(REPLICATED, False),
        gates={name: on for name, on in program.gates.items() if name != REPLICATED},
    )


def _shared_ports(options: Json) -> set[str]:
    ports = options.get("ports", ())
    static = {"static ports" for each in ports if each.get("portPolicy") == "Static"}
    return static | {f"the port range {each['range']}" for each in ports if each.get("range")}
