"""The checks that judge every history."""

from agonize.checks.allocation import catalog as allocation
from agonize.checks.autoscalers import catalog as autoscalers
from agonize.checks.base import Check
from agonize.checks.faults import FaultsLanded
from agonize.checks.fleets import catalog as fleets
from agonize.checks.sdk import catalog as sdk
from agonize.checks.servers import catalog as servers

CHECKS: tuple[type[Check], ...] = (
    *servers.CHECKS,
    *allocation.CHECKS,
    *fleets.CHECKS,
    *autoscalers.CHECKS,
    *sdk.CHECKS,
    FaultsLanded,
)
