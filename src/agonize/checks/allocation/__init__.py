"""Guarantees about allocation."""

from agonize.checks.allocation.acknowledged import AllocationAcknowledged
from agonize.checks.allocation.allocatable import ReadyAllocatable
from agonize.checks.allocation.kept import AllocationKept
from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.allocation.stored import AllocationStored, SelectorMatched

CHECKS = (SingleAllocation, AllocationStored, AllocationKept, AllocationAcknowledged, SelectorMatched, ReadyAllocatable)
