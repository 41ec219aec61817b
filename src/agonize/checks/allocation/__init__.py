"""Guarantees about allocation."""

from agonize.checks.allocation.acknowledged import AllocationAcknowledged
from agonize.checks.allocation.allocatable import ReadyAllocatable
from agonize.checks.allocation.kept import AllocationKept
from agonize.checks.allocation.matched import SelectorMatched
from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.allocation.stored import AllocationStored

CHECKS = (SingleAllocation, AllocationStored, AllocationKept, AllocationAcknowledged, SelectorMatched, ReadyAllocatable)
