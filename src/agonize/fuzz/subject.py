"""Learns what the Agones under test can be asked to do, and what this run must leave out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from agonize.cluster.kube import FLEET_AUTOSCALERS, FLEETS, GAME_SERVERS, Kube
from agonize.errors import Unsupported
from agonize.faults.base import FAULT_KINDS, FaultKind
from agonize.fuzz.draw.chance import Chance
from agonize.fuzz.draw.draft import Subject
from agonize.fuzz.draw.schema import installed_schema
from agonize.install.installation import REPLICATED, Installation
from agonize.program.file import AnyStep
from agonize.run.requirements import Requirements
from agonize.settings import COMPONENTS

_SMALL_RANGE = 20
_THROUGH_THE_API = ("delete", "evict", "scale-to-zero", "quota")
_BY_CHAOS_MESH = ("kill", "partition", "delay", "stress")
# How often a batch changes a gate. One that is off hides a feature, and most users keep on what is on.
_TURNED_ON, _TURNED_OFF, _REPLICATED = 0.75, 0.15, 0.3


@dataclass(frozen=True)
class Wishes:
    areas: Sequence[str]
    faults: bool = True
    simulates: bool = True
    opening: Sequence[AnyStep] = ()


def subject_of(installation: Installation, kube: Kube, wishes: Wishes) -> Subject:
    routes = {"kubernetes": (), "rest": ("allocator",), "grpc": ("allocator", "grpc")}
    sizes = {name: last - first + 1 for name, (first, last) in installation.rendering.port_ranges.items()}
    return Subject(
        server=installed_schema(kube, GAME_SERVERS),
        fleet=installed_schema(kube, FLEETS),
        autoscaler=installed_schema(kube, FLEET_AUTOSCALERS),
        gates=installation.gates,
        routes=[name for name, needs in routes.items() if _can(installation, Requirements(needs=needs))],
        port_ranges={name: size for name, size in sizes.items() if size <= _SMALL_RANGE and installation.cluster.owned},
        areas=wishes.areas,
        faults=[name for name, kind in FAULT_KINDS.items() if wishes.faults and _can_inject(installation, kind)],
        can_simulate=wishes.simulates,
        has_metrics=_can(installation, Requirements(needs=["real-agones"])),
        opening=wishes.opening,
    )


def left_out(installation: Installation, wishes: Wishes) -> Iterator[str]:
    """What no trial of this run will try."""
    if others := [each for each in COMPONENTS if each not in wishes.areas]:
        yield f"the areas {', '.join(others)}, by --area"
    if not wishes.faults:
        yield "every fault, by --no-faults"
    elif not installation.cluster.owned:
        yield "faults that need a cluster's nodes, and named port ranges"
    for capability in ("allocator", "grpc", "gate-switching"):
        try:
            Requirements(needs=[capability]).require(installation, ())
        except Unsupported as reason:
            yield str(reason).removeprefix("it needs ")
    yield "multi-cluster allocation, upgrades, the gRPC SDK, and fleets of over a few servers: no step has them"


def other_gates(installation: Installation, chance: Chance) -> dict[str, bool]:
    """Changes to the run's own. There are none if no gate can be switched."""
    gates = switchable(installation)
    odds = {
        name: _REPLICATED if name == REPLICATED else _TURNED_ON if on else _TURNED_OFF for name, on in gates.items()
    }
    return {name: on for name, on in gates.items() if chance.one_in(1 / odds[name])} or dict(list(gates.items())[:1])


def switchable(installation: Installation) -> dict[str, bool]:
    """Each gate that can be switched, with the value that it does not have."""
    flipped = {name: not on for name, on in sorted(installation.gates.items())}
    gates = {name: on for name, on in flipped.items() if _can(installation, Requirements(gates={name: on}))}
    can_replicate = not installation.rendering.replicated and _can(installation, Requirements(replicated=True))
    return gates | ({REPLICATED: True} if can_replicate else {})


def _can(installation: Installation, requirements: Requirements) -> bool:
    try:
        requirements.require(installation, ())
    except Unsupported:
        return False
    return True


def _can_inject(installation: Installation, kind: FaultKind) -> bool:
    if "processor" in kind.aim.arguments and not installation.gates.get("ProcessorAllocator"):
        return False
    actions = _THROUGH_THE_API + _BY_CHAOS_MESH * installation.chaos_mesh
    on_a_pod = kind.aim.among != "nodes" and (kind.aim.target or kind.aim.arguments or not kind.aim.disruptive)
    return installation.cluster.owned or bool(kind.fault.action in actions and on_a_pod)
