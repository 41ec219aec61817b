"""Guarantees about Fleets and GameServerSets."""

from agonize.checks.fleets.allocations import AllocationsCounted
from agonize.checks.fleets.convergence import SizeConverges, StatusConverges
from agonize.checks.fleets.overflow import OverflowMarked
from agonize.checks.fleets.pause import RolloutPauses
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.fleets.surge import SurgeBounded

CHECKS = (
    AllocatedSpared,
    StatusConverges,
    SizeConverges,
    SurgeBounded,
    RolloutPauses,
    OverflowMarked,
    AllocationsCounted,
)
