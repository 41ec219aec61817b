"""Guarantees about FleetAutoscalers."""

CHECKS = ()
