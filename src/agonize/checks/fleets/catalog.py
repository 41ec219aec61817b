"""The checks of this package, in the order of the manual."""

from agonize.checks.base import Check
from agonize.checks.fleets.allocations import AllocationsCounted
from agonize.checks.fleets.convergence import SizeConverges, StatusConverges
from agonize.checks.fleets.overflow import OverflowMarked
from agonize.checks.fleets.pause import RolloutPauses
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.fleets.surge import SurgeBounded

CHECKS: tuple[type[Check], ...] = (
    AllocatedSpared,
    StatusConverges,
    SizeConverges,
    SurgeBounded,
    RolloutPauses,
    OverflowMarked,
    AllocationsCounted,
)
