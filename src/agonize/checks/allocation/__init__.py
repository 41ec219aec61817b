"""Guarantees about allocation."""

from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.allocation.stored import AllocationStored

CHECKS = (SingleAllocation, AllocationStored)
