"""The checks that judge every history."""

from agonize.checks import allocation, autoscalers, fleets, sdk, servers
from agonize.checks.base import Check
from agonize.checks.faults import FaultsLanded

CHECKS: tuple[type[Check], ...] = (
    *servers.CHECKS,
    *allocation.CHECKS,
    *fleets.CHECKS,
    *autoscalers.CHECKS,
    *sdk.CHECKS,
    FaultsLanded,
)
