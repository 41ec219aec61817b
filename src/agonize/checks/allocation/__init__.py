"""Guarantees about allocation."""
