"""The checks that judge every history."""

from agonize.checks.allocation.single import SingleAllocation
from agonize.checks.allocation.stored import AllocationStored
from agonize.checks.base import Check
from agonize.checks.fleets.spared import AllocatedSpared
from agonize.checks.fleets.status import StatusConverges
from agonize.checks.lifecycle import LegalTransitions
from agonize.checks.ports import UniqueHostPorts

CHECKS: tuple[type[Check], ...] = (
    LegalTransitions,
    SingleAllocation,
    AllocationStored,
    AllocatedSpared,
    StatusConverges,
    UniqueHostPorts,
)
