"""Guarantees about one GameServer and its Pod, and about Agones's own Pods."""
