"""Guarantees about FleetAutoscalers."""

from agonize.checks.autoscalers.errors import PolicyErrorHarmless
from agonize.checks.autoscalers.policies import BufferPolicy, CapacityPolicy

CHECKS = (BufferPolicy, CapacityPolicy, PolicyErrorHarmless)
