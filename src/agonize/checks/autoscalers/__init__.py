"""Guarantees about FleetAutoscalers."""
