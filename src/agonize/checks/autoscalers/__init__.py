"""Guarantees about FleetAutoscalers."""

from agonize.checks.autoscalers.buffer import BufferPolicy
from agonize.checks.autoscalers.capacity import CapacityPolicy
from agonize.checks.autoscalers.errors import PolicyErrorHarmless

CHECKS = (BufferPolicy, CapacityPolicy, PolicyErrorHarmless)
