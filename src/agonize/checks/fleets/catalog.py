"""The checks of this package, in the order of the manual."""

from agonize.checks.base import Check
from agonize.checks.fleets.allocations import AllocationsCounted
from agonize.checks.fleets.convergence import OldSetsDeleted, SizeConverges
from agonize.checks.fleets.creations import ReplicasNotExceeded
from agonize.checks.fleets.inheritance import EditsReachSet, SetInherits, TemplateFollowed
from agonize.checks.fleets.order import ScaleDownOrder
from agonize.checks.fleets.overflow import OverflowMarked
from agonize.checks.fleets.recreate import RecreateClearsFirst
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.fleets.status import StatusConverges
from agonize.checks.fleets.surge import SurgeBounded
from agonize.checks.fleets.unavailable import RolloutPauses, UnavailableBounded

CHECKS: tuple[type[Check], ...] = (
    AllocatedSpared,
    StatusConverges,
    SizeConverges,
    ReplicasNotExceeded,
    ScaleDownOrder,
    SurgeBounded,
    UnavailableBounded,
    RolloutPauses,
    RecreateClearsFirst,
    OldSetsDeleted,
    SetInherits,
    EditsReachSet,
    TemplateFollowed,
    OverflowMarked,
    AllocationsCounted,
)
