"""The checks that judge every history."""

from agonize.checks.allocation.acknowledged import AllocationAcknowledged
from agonize.checks.allocation.allocatable import ReadyAllocatable
from agonize.checks.allocation.kept import AllocationKept
from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.allocation.stored import AllocationStored, SelectorMatched
from agonize.checks.autoscalers.policies import BufferPolicy, CapacityPolicy, PolicyErrorHarmless
from agonize.checks.base import Check
from agonize.checks.faults import FaultsLanded
from agonize.checks.fleets.allocations import AllocationsCounted
from agonize.checks.fleets.convergence import SizeConverges, StatusConverges
from agonize.checks.fleets.overflow import OverflowMarked
from agonize.checks.fleets.pause import RolloutPauses
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.fleets.surge import SurgeBounded
from agonize.checks.sdk.accepted import SdkCallsAccepted
from agonize.checks.sdk.bounds import CounterBounds
from agonize.checks.sdk.conserved import CountersConserved
from agonize.checks.sdk.reads import SdkReadsOwnWrites
from agonize.checks.sdk.stored import SdkWritesStored
from agonize.checks.servers.leftovers import FinalizersReleased, NoOrphanedPods
from agonize.checks.servers.lifecycle import AddressFixed, LegalTransitions
from agonize.checks.servers.losses import GameAlive, LostPodNoticed
from agonize.checks.servers.one_pod import OnePodPerServer
from agonize.checks.servers.ports import PortsInRange, UniqueHostPorts
from agonize.checks.servers.stability import ComponentsStable

CHECKS: tuple[type[Check], ...] = (
    LegalTransitions,
    UniqueHostPorts,
    PortsInRange,
    OnePodPerServer,
    AddressFixed,
    LostPodNoticed,
    GameAlive,
    FinalizersReleased,
    NoOrphanedPods,
    ComponentsStable,
    SingleAllocation,
    AllocationStored,
    AllocationKept,
    AllocationAcknowledged,
    SelectorMatched,
    ReadyAllocatable,
    AllocatedSpared,
    StatusConverges,
    SizeConverges,
    SurgeBounded,
    RolloutPauses,
    OverflowMarked,
    AllocationsCounted,
    BufferPolicy,
    CapacityPolicy,
    PolicyErrorHarmless,
    SdkWritesStored,
    SdkCallsAccepted,
    SdkReadsOwnWrites,
    CounterBounds,
    CountersConserved,
    FaultsLanded,
)
