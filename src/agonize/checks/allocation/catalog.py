"""The checks of this package, in the order of the manual."""

from agonize.checks.allocation.acknowledged import AllocationAcknowledged
from agonize.checks.allocation.allocatable import ReadyAllocatable
from agonize.checks.allocation.best import BestServerChosen
from agonize.checks.allocation.kept import AllocationKept
from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.allocation.stored import AllocationStored, SelectorMatched
from agonize.checks.allocation.validated import AllocationValidated
from agonize.checks.base import Check

CHECKS: tuple[type[Check], ...] = (
    SingleAllocation,
    AllocationStored,
    AllocationKept,
    AllocationAcknowledged,
    SelectorMatched,
    BestServerChosen,
    ReadyAllocatable,
    AllocationValidated,
)
