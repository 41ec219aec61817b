"""Guarantees about what a game asks of its sidecar, counters and lists included."""
