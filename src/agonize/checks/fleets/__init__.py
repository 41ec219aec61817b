"""Guarantees about Fleets and GameServerSets."""
