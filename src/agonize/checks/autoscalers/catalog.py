"""The checks of this package, in the order of the manual."""

from agonize.checks.autoscalers.policies import BufferPolicy, CapacityPolicy, PolicyErrorHarmless
from agonize.checks.base import Check

CHECKS: tuple[type[Check], ...] = (
    BufferPolicy,
    CapacityPolicy,
    PolicyErrorHarmless,
)
